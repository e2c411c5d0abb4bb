"""A call that works through the bare client works through reprise, and our trouble is our own."""

import asyncio
import hashlib
import itertools
import signal
import subprocess
import sys
import time
from pathlib import Path

import aiohttp
import httpx
import pytest
import requests
from aiohttp import web
from aiohttp.test_utils import RawTestServer

import wire
from dialects import CHAT, JSON, OPENAI, prompt, stream
from fakes import TOKEN
from hosts import connect, quick, until
from reprise.aiohttp import RetryMiddleware
from reprise.httpx import RetryTransport
from reprise.requests import RetryAdapter

OK = {"status": 200, "json": {"ok": True}}
DRIP = [{"afterMs": 150, "body": "x"}] * 8
SPEECH = b'{"model":"m","input":"x"}'
# What the server does, and the request that meets it.
SERVERS = {
    "plain": ([OK], "GET", "/things", None),
    "head": ([OK], "HEAD", "/things", None),
    "no content": ([{"status": 204}], "DELETE", "/things/1", None),
    "not modified": ([{"status": 304}], "GET", "/things", None),
    "not found": ([{"status": 404, "body": "no"}], "GET", "/things", None),
    "slow head": ([OK | {"delayMs": 500}], "POST", "/things", b"{}"),
    "slow body": ([{"status": 200, "chunks": DRIP}], "GET", "/file", None),
    "large body": ([{"status": 200, "body": "x" * 3_000_000}], "GET", "/file", None),
    "large request": ([OK], "PUT", "/file", bytes(3_000_000)),
    "other events": ([stream("data: 1\n\n", "data: 2\n\n", gap_ms=50)], "GET", "/feed", None),
    "completion": ([OPENAI.reply], "POST", CHAT, prompt()),
    "not json": ([{"status": 200, "body": "Danube"}], "POST", CHAT, prompt()),
    "stream": ([OPENAI.good_stream], "POST", CHAT, prompt(stream=True)),
    "odd stream": ([stream("data: hi\n\n")], "POST", CHAT, prompt(stream=True)),
    "audio": ([{"status": 200, "chunks": DRIP}], "POST", "/v1/audio/speech", SPEECH),
    "moved": ([{"status": 307, "headers": {"location": "/b"}}, OK], "POST", "/things", b"{}"),
    "see other": ([{"status": 303, "headers": {"location": "/b"}}, OK], "POST", "/things", b"{}"),
    "busy once": ([{"status": 503}, OK], "GET", "/things", None),
    "throttled once": ([{"status": 429}, OK], "POST", "/things", b"{}"),
    "reset once": ([{"fault": "reset"}, OK], "GET", "/things", None),
}  # fmt: skip


@pytest.mark.parametrize("retry", [{}, {"maxInFlight": 5}], ids=["default", "watched"])
async def test_reprise_never_delivers_less_than_the_bare_client(fakes, library, retry):
    async def meet(policy, replies, method, path, content):
        run = fakes.script(*replies)
        async with connect(library, policy) as host:
            fetched = await host.fetch(method, run.url + path, JSON, content, follow=True)
        sent = [(one["method"], one["path"], one["bodyHash"]) for one in run.requests]
        return fetched.status, hashlib.sha256(fetched.body).digest(), repr(fetched.error), sent

    async def compare(name):
        policy = quick(retry=retry | ({"attemptTimeoutMs": 1000} if name == "slow body" else {}))
        bare, ours = [await meet(one, *SERVERS[name]) for one in (None, policy)]
        assert policy.census().calls == 0, name
        if name.endswith("once"):
            assert (ours[0], ours[2], len(ours[3])) == (200, "None", 2), name
        else:
            assert ours == bare, name

    await asyncio.gather(*map(compare, SERVERS))


async def test_a_read_that_is_always_reset_is_sent_three_times(fakes, library):
    run = fakes.script({"fault": "reset"})
    async with connect(library, quick()) as host:
        for _ in range(2):
            assert (await host.fetch("GET", run.url)).end[:3] == ("exhausted", "reset", 3)
    assert len(run.requests) == 6


async def test_a_failure_behind_a_redirected_post_is_unknown(fakes, library, closed_port):
    run = fakes.script({"status": 303, "headers": {"location": closed_port}})
    async with connect(library, quick()) as host:
        assert (await host.fetch("POST", run.url, follow=True)).end.outcome == "unknown"


@pytest.mark.parametrize("reason", ["connect", "dns", "handshake"])
async def test_a_request_that_never_left_is_retried(fakes, library, closed_port, reason):
    plain = fakes.script(OK).url.replace("http:", "https:")
    url = {"connect": closed_port, "dns": "http://name.invalid", "handshake": plain}[reason]
    async with connect(library, quick()) as host:
        assert (await host.fetch("POST", url)).end[:3] == ("exhausted", reason, 3)


async def test_an_upload_that_can_be_read_once_is_edited_and_sent_again(fakes, library):
    fields = {"chat_id": "1", "caption": "<b>1 < 2</b>", "parse_mode": "HTML"}
    form = httpx.Request("POST", "/", data=fields, files={"document": ("a", bytes(100_000))})
    run, content = fakes.world("unavailable"), form.read()
    async with connect(library, quick()) as host:
        body = host.source([content[at : at + 999] for at in range(0, len(content), 999)])
        headers = {"content-type": form.headers["content-type"]}
        fetched = await host.fetch("POST", f"{run.url}/bot{TOKEN}/sendDocument", headers, body)
    assert (fetched.status, run.texts, len(run.requests)) == (200, ["1 < 2"], 3)


async def test_waiting_for_a_pooled_connection_is_not_attempt_time(fakes, library):
    run = fakes.script(OK | {"delayMs": 600})
    async with connect(library, quick(retry={"attemptTimeoutMs": 1500}), pool=2) as host:
        calls = [host.fetch("POST", f"{run.url}/{n}") for n in range(12)]
        ends = [
            (fetched.end.outcome, fetched.end.attempts) for fetched in await asyncio.gather(*calls)
        ]
    assert (ends, len(run.requests)) == ([("ok", 1)] * 12, 12)


def in_a_process(library, url, body):
    """Runs `body` with a `host`, in a process that the test may starve or stop."""
    code = f"""
import asyncio, os, resource, hosts
async def main(url, events):
    policy = hosts.quick(events, retry={{"attemptTimeoutMs": 2000}})
    async with hosts.connect({library!r}, policy) as host:
        {body}
asyncio.run(main({url!r}, []))
"""
    command, folder = [sys.executable, "-c", code], Path(__file__).parent
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)


def test_running_out_of_descriptors_makes_calls_wait_and_spends_no_attempt(fakes, library):
    run = fakes.script(OK, OK | {"delayMs": 200})
    body = """await host.fetch("GET", url)
        most = len(os.listdir("/dev/fd")) + 6
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        all = await asyncio.gather(*(host.fetch("POST", f"{url}/{n}") for n in range(40)))
        print({(one.end.outcome, one.end.attempts) for one in all}, {e.reason for e in events})"""
    output = in_a_process(library, run.url, body).communicate(timeout=100)[0]
    assert output.startswith("{('ok', 1)}")
    assert "shortage" in output
    assert len(run.requests) == 41


async def test_a_reply_that_came_while_the_process_was_stopped_is_not_lost(library):
    def answer(request):
        time.sleep(0.3)
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.2)
        request.reply()
        time.sleep(2.5)
        process.send_signal(signal.SIGCONT)

    with wire.serve(answer) as server:
        body = 'print((await host.fetch("POST", url)).end.outcome)'
        process = in_a_process(library, server.url, body)
        assert process.communicate(timeout=100)[0] == "ok\n"


async def test_a_reply_that_came_while_the_loop_was_blocked_is_not_lost(library):
    with wire.serve(lambda request: time.sleep(0.2) or request.reply()) as server:
        async with connect(library, quick(retry={"attemptTimeoutMs": 1000})) as host:
            sending = asyncio.create_task(host.fetch("POST", server.url))
            await until(lambda: server.seen)
            time.sleep(1.5)  # noqa: ASYNC251
            assert (await sending).end.outcome == "ok"


async def test_a_connection_is_not_used_when_its_server_is_about_to_close_it(library):
    with wire.serve(lambda request: request.reply(keep_alive="timeout=2, max=100")) as server:
        async with connect(library, quick()) as host:
            for pause in (0, 0.02, 1.3):
                await asyncio.sleep(pause)
                await host.fetch("POST", server.url)
    first, second, third = (port for port, *_ in server.seen)
    assert first == second != third


async def test_a_connection_that_closed_while_the_loop_was_blocked_is_not_used(library):
    with wire.serve(lambda request: request.reply() or request.close_after(0.2)) as server:
        async with connect(library, quick()) as host:
            await host.fetch("POST", server.url)
            time.sleep(0.6)  # noqa: ASYNC251
            assert (await host.fetch("POST", server.url)).end.outcome == "ok"


@pytest.mark.parametrize("name", ["httpx", "aiohttp", "requests"])
async def test_each_attempt_can_be_signed_afresh(fakes, name):
    run, numbers = fakes.script({"status": 429}, OK), itertools.count()

    def sign(request):
        request.headers["signature"] = str(next(numbers))
        return request

    class Transport(httpx.HTTPTransport):
        def handle_request(self, request):
            return super().handle_request(sign(request))

    class Adapter(RetryAdapter):
        def add_headers(self, request, **_):
            sign(request)

    if name == "httpx":
        with httpx.Client(transport=RetryTransport(Transport(), policy=quick())) as client:
            await asyncio.to_thread(client.post, run.url)
    elif name == "requests":
        with requests.Session() as session:
            session.mount("http://", Adapter(policy=quick()))
            session.post(run.url)
    else:
        middlewares = [RetryMiddleware(policy=quick()), lambda request, send: send(sign(request))]
        async with aiohttp.ClientSession(middlewares=middlewares) as session:
            await session.post(run.url)
    assert [request["headers"]["signature"] for request in run.requests] == ["0", "1"]


async def test_a_stated_ceiling_on_calls_in_flight_holds_until_each_body_ends(library):
    running, most = set(), []

    def answer(request):
        running.add(request.number)
        most.append(len(running))
        request.start_stream()
        request.chunk(OPENAI.content.encode())
        time.sleep(0.1)
        running.remove(request.number)
        request.chunk(OPENAI.ending.encode())
        request.chunk(b"")

    with wire.serve(answer) as server:
        async with connect(library, quick(retry={"maxInFlight": 3})) as host:
            calls = [
                host.fetch("POST", server.url + CHAT, JSON, prompt(stream=True)) for _ in range(15)
            ]
            assert {fetched.end.outcome for fetched in await asyncio.gather(*calls)} == {"ok"}
    assert max(most) == 3


@pytest.mark.parametrize("retry", [{}, {"maxInFlight": 5}], ids=["default", "watched"])
async def test_a_websocket_passes_through_the_middleware(retry):
    async def echo(request):
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_str(await socket.receive_str())
        return socket

    async with (
        RawTestServer(echo) as server,
        connect("aiohttp", quick(retry=retry)) as host,
        host.client.ws_connect(server.make_url("/")) as socket,
    ):
        await asyncio.sleep(1.2 if retry else 0)
        await socket.send_str("hi")
        assert (await socket.receive_str(), host.policy.census().calls) == ("hi", 0)
