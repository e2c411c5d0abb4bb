"""Response bodies, held and delivered, through every library."""

import asyncio
import gc
import gzip
import json
import time
import zlib

import httpx
import pytest

import reprise
import wire
from dialects import CHAT, JSON, OPENAI, prompt, stream
from hosts import connect, quick, until
from reprise.httpx import RetryTransport

STREAM = prompt(stream=True)


def outcomes(events):
    return [(event.outcome, event.reason) for event in events if event.outcome]


def silent_after_content(request):
    request.start_stream()
    request.chunk(OPENAI.content.encode())
    request.await_hang_up()


@pytest.mark.parametrize("is_heard", [False, True])
async def test_a_stalled_stream_ends_in_an_error_and_is_hung_up_on(library, is_heard):
    policy = quick([] if is_heard else None, retry={"idleTimeoutMs": 500})
    with wire.serve(silent_after_content) as server:
        async with connect(library, policy) as host:
            fetched = await host.fetch("POST", server.url + CHAT, JSON, STREAM, seconds=None)
            await until(lambda: server.hung_up)
    assert (fetched.body, fetched.end[:2]) == (OPENAI.content.encode(), ("exhausted", "stalled"))
    assert fetched.error is not None
    assert reprise.conclusion_of(fetched.response) == fetched.end


def test_a_stall_ends_in_blocking_code_that_has_no_socket_to_shut_down():
    def chunks():
        yield OPENAI.content.encode()
        time.sleep(20)

    headers = {"content-type": "text/event-stream"}
    inner = httpx.MockTransport(lambda _: httpx.Response(200, headers=headers, content=chunks()))
    client = httpx.Client(
        transport=RetryTransport(inner, policy=quick(retry={"idleTimeoutMs": 300}))
    )
    with pytest.raises(httpx.ReadTimeout) as raised:
        client.post(f"http://model.invalid{CHAT}", headers=JSON, content=STREAM)
    assert raised.value.reason == "stalled"


@pytest.mark.parametrize("ending", [OPENAI.ending, ""], ids=["whole", "truncated"])
def test_a_mocks_stream_is_judged_too(ending):
    headers, content = {"content-type": "text/event-stream"}, OPENAI.content + ending
    inner = httpx.MockTransport(lambda _: httpx.Response(200, headers=headers, content=content))
    client = httpx.Client(transport=RetryTransport(inner, policy=(policy := quick())))
    request = client.build_request("POST", f"http://m.invalid{CHAT}", headers=JSON, content=STREAM)
    if ending:
        assert client.send(request).text == content
    else:
        with pytest.raises(httpx.ReadError, match="truncated"):
            client.send(request)
    assert policy.census().calls == 0


async def test_pings_do_not_keep_a_stalled_stream_alive(fakes, library):
    run = fakes.script(stream(OPENAI.content, *[OPENAI.ping] * 200, OPENAI.ending, gap_ms=10))
    async with connect(library, quick(retry={"idleTimeoutMs": 500})) as host:
        assert (await host.fetch("POST", run.url + CHAT, JSON, STREAM)).end.reason == "stalled"


async def test_a_slow_reader_is_not_a_stall(fakes, library):
    run = fakes.script(stream(*[OPENAI.content] * 30, OPENAI.ending, gap_ms=50))
    async with connect(library, quick(retry={"idleTimeoutMs": 1000})) as host:
        response, body = await host.open("POST", run.url + CHAT, JSON, STREAM), b""
        assert reprise.conclusion_of(response) is None
        async for chunk in host.chunks(response):
            await asyncio.sleep(0 if body else 1.3)
            body += chunk
    assert body.decode() == OPENAI.content * 30 + OPENAI.ending
    assert reprise.conclusion_of(response).outcome == "ok"


@pytest.mark.parametrize("ending", [OPENAI.ending, ""], ids=["whole", "truncated"])
async def test_an_unread_response_makes_way_and_can_still_be_read(fakes, library, ending):
    run = fakes.script(stream(OPENAI.content, ending, gap_ms=50), OPENAI.good_stream)
    async with connect(library, quick(retry={"maxInFlight": 1})) as host:
        unread, body = await host.open("POST", run.url + CHAT, JSON, STREAM), b""
        assert (await host.fetch("POST", run.url + CHAT, JSON, STREAM)).end.outcome == "ok"
        try:
            async for chunk in host.chunks(unread):
                body += chunk
        except Exception as error:
            body += reprise.conclusion_of(error).reason.encode()
    assert body.decode() == OPENAI.content + (ending or "truncated")


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("how", ["closed", "dropped"])
async def test_a_stream_that_its_caller_leaves_is_cancelled(library, how):
    if (library, how) == ("aiohttp", "dropped"):
        pytest.skip("aiohttp's connection keeps its response alive")
    with wire.serve(silent_after_content) as server:
        async with connect(library, quick(events := [])) as host:
            response = await host.open("POST", server.url + CHAT, JSON, STREAM)
            if how == "closed":
                await host.close(response)
                await until(lambda: server.hung_up)
            del response
            await until(lambda: gc.collect() is not None and outcomes(events))
            assert (outcomes(events), host.policy.census().calls) == (
                [("exhausted", "cancelled")],
                0,
            )


async def test_a_compressed_stream_is_watched_and_arrives_as_it_is_sent(library):
    def answer(request):
        packer = zlib.compressobj(wbits=31)
        request.start_stream(content_encoding="gzip")
        request.chunk(packer.compress(OPENAI.content.encode()) + packer.flush(zlib.Z_SYNC_FLUSH))
        request.await_hang_up()

    with wire.serve(answer) as server:
        async with connect(library, quick(retry={"idleTimeoutMs": 500})) as host:
            fetched = await host.fetch("POST", server.url + CHAT, JSON, STREAM)
    assert (fetched.body.decode(), fetched.end.reason) == (OPENAI.content, "stalled")


async def test_an_error_inside_a_compressed_200_is_retried(library):
    def answer(request):
        reply = OPENAI.whole if request.number else OPENAI.error
        request.reply(200, gzip.compress(json.dumps(reply).encode()), content_encoding="gzip")

    with wire.serve(answer) as server:
        async with connect(library, quick()) as host:
            fetched = await host.fetch("POST", server.url + CHAT, JSON, prompt())
    assert (json.loads(fetched.body), fetched.end.attempts) == (OPENAI.whole, 2)
    assert len({port for port, *_ in server.seen}) == 1


async def test_a_reply_too_large_to_hold_arrives_whole(library):
    content = json.dumps(OPENAI.whole | {"padding": "é" * 3_000_000}).encode()
    with wire.serve(lambda request: request.reply(200, content)) as server:
        async with connect(library, quick()) as host:
            response = await host.open("POST", server.url + CHAT, JSON, prompt())
            assert b"".join([chunk async for chunk in host.chunks(response)]) == content
            assert (reprise.conclusion_of(response).outcome, host.policy.census().calls) == (
                "ok",
                0,
            )


async def test_a_refusal_whose_body_is_slow_arrives_whole(fakes, library):
    chunks = [{"afterMs": 0, "body": '{"error":'}, {"afterMs": 2500, "body": '"no"}'}]
    run = fakes.script({"status": 400, "headers": JSON, "chunks": chunks})
    async with connect(library, quick()) as host:
        fetched = await host.fetch("POST", run.url + CHAT, JSON, prompt())
    assert (fetched.body, fetched.error, fetched.end.outcome) == (
        b'{"error":"no"}',
        None,
        "rejected",
    )


async def test_a_character_that_is_split_between_chunks_is_read_whole(library):
    content = '{"code":"überlastet"}'.encode()

    def answer(request):
        if request.number:
            return request.reply()
        request.head(content_type="application/json", transfer_encoding="chunked")
        for part in (content[:10], content[10:], b""):
            request.chunk(part)
            time.sleep(0.05)
        return None

    errors = [{"status": 200, "body": {"/code": "überlastet"}, "is": "throttled"}]
    policy = quick(config={"profiles": {"own": {"errors": errors}}}, provider="own")
    with wire.serve(answer) as server:
        async with connect(library, policy) as host:
            assert (await host.fetch("GET", server.url)).end.attempts == 2


async def test_a_body_that_aiohttp_is_told_not_to_decompress_is_still_judged():
    replies = [gzip.compress(json.dumps(reply).encode()) for reply in (OPENAI.error, OPENAI.whole)]
    with wire.serve(
        lambda one: one.reply(200, replies[one.number], content_encoding="gzip")
    ) as server:
        async with connect("aiohttp", quick()) as host:
            options = {"headers": JSON, "data": prompt(), "auto_decompress": False}
            assert await (await host.client.post(server.url + CHAT, **options)).read() == replies[1]


async def test_a_large_download_that_is_left_unread_makes_way_and_stays_whole(library):
    content = bytes(range(256)) * 50_000
    with wire.serve(lambda request: request.reply(200, content)) as server:
        async with connect(library, quick(retry={"maxInFlight": 1})) as host:
            response = await host.open("GET", server.url)
            await until(lambda: host.policy.census().calls == 0)
            assert b"".join([chunk async for chunk in host.chunks(response)]) == content


async def test_an_error_from_a_body_is_never_ok(fakes, library):
    broken = {"status": 200, "chunks": [{"afterMs": 0, "body": "half"}], "fault": "reset"}
    async with connect(library, quick()) as host:
        fetched = await host.fetch("GET", fakes.script({"status": 503}, broken).url)
    assert fetched.error is not None
    assert fetched.end is None or fetched.end.outcome != "ok"


async def test_an_aiohttp_caller_may_poll_a_stream_with_its_own_timeout(fakes):
    run = fakes.script(stream(OPENAI.content, OPENAI.content, gap_ms=300, fault="stall"))
    async with connect("aiohttp", quick(retry={"idleTimeoutMs": 1500})) as host:
        response, body = await host.open("POST", run.url + CHAT, JSON, STREAM), b""
        for _ in range(200):
            try:
                body += await asyncio.wait_for(response.content.readany(), 0.05)
            except asyncio.TimeoutError as error:
                if end := reprise.conclusion_of(error):
                    break
    assert (body.decode(), end.reason) == (OPENAI.content * 2, "stalled")
