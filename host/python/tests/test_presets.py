"""The real client libraries against the fake providers, judged by the server's ledger."""

import asyncio
import inspect

import anthropic
import httpx2
import openai
import pytest
import telegram

import reprise.anthropic
import reprise.openai
import reprise.telegram
from fakes import SECRET, TOKEN
from reprise.httpx2 import RetryTransport

LOST_REPLIES = ["reset-after", "bad-gateway-after"]
FAST = {"minDelayMs": 10}


def with_bot(run, act, **options):
    async def scenario():
        request = reprise.telegram.request(retry=FAST, **options)
        try:
            return await act(telegram.Bot(TOKEN, base_url=f"{run.url}/bot", request=request))
        finally:
            await request.shutdown()

    return asyncio.run(scenario())


@pytest.mark.parametrize("fault", LOST_REPLIES)
def test_a_telegram_send_whose_reply_is_lost_is_not_posted_twice(fakes, fault):
    run = fakes.world(fault)
    with pytest.raises(telegram.error.NetworkError, match=r"^reprise: outcome unknown"):
        with_bot(run, lambda bot: bot.send_message(1, "once"))
    assert (run.texts, len(run.requests)) == (["once"], 1)


def test_a_telegram_send_that_outlasts_the_read_timeout_is_unknown(fakes):
    run = fakes.script({"fault": "stall"})
    with pytest.raises(telegram.error.NetworkError, match=r"^reprise: outcome unknown"):
        with_bot(run, lambda bot: bot.send_message(1, "once"), read_timeout=0.5)
    assert len(run.requests) == 1


def test_a_telegram_flood_wait_may_outlast_the_read_timeout(fakes):
    flood = {"ok": False, "error_code": 429, "parameters": {"retry_after": 2}}
    run = fakes.world(refusals=[{"times": 1, "status": 429, "json": flood}])
    assert with_bot(run, lambda bot: bot.send_message(1, "late"), read_timeout=1.5).text == "late"
    first, second = run.requests
    assert second["atMs"] - first["atMs"] >= 2000


@pytest.mark.filterwarnings("ignore:.*retry_after")
def test_a_long_telegram_flood_wait_is_raised_whole_and_holds_the_chat(fakes):
    flood = {"ok": False, "error_code": 429, "parameters": {"retry_after": 3600}}
    run = fakes.world(refusals=[{"status": 429, "json": flood}])
    for _ in range(2):
        with pytest.raises(telegram.error.RetryAfter, match=r"Retry in 3(600|5\d\d) seconds"):
            with_bot(run, lambda bot: bot.send_message(1, "later"))
    assert len(run.requests) == 1


def test_broken_markup_arrives_as_plain_text(fakes):
    run = fakes.world()
    with_bot(run, lambda bot: bot.send_message(1, "<b>1 < 2</b>", parse_mode="HTML"))
    with_bot(run, lambda bot: bot.send_document(1, b"file", "<i>Vec<u8></i>", parse_mode="HTML"))
    assert run.texts == ["1 < 2", "Vec<u8>"]


def test_an_application_has_the_policy_on_both_its_requests_and_restarts(fakes):
    me = {"id": 123, "is_bot": True, "first_name": "Bot"}
    replies = [{"status": 200, "json": {"ok": True, "result": result}} for result in (me, [])]
    run = fakes.script({"status": 503}, replies[0], {"status": 503}, replies[1])
    application = (
        reprise.telegram.builder(retry=FAST).token(TOKEN).base_url(f"{run.url}/bot").build()
    )

    async def scenario():
        async with application:
            assert await application.bot.get_updates() == ()
        await application.bot.request.initialize()
        assert await application.bot.do_api_request("getMyCommands") == []
        await application.bot.request.shutdown()

    asyncio.run(scenario())


class Sdk:
    """Either SDK, sync or async, behind one blocking interface."""

    def __init__(self, name):
        self.name, _, kind = name.partition("-")
        self.module = {"openai": openai, "anthropic": anthropic}[self.name]
        preset = getattr(reprise, self.name)
        self.options = preset.async_options if kind == "async" else preset.options
        prefix = "Async" if kind == "async" else ""
        self.Client = getattr(
            self.module, prefix + {openai: "OpenAI"}.get(self.module, "Anthropic")
        )
        self.loop = asyncio.new_event_loop()

    def connect(self, run, mode=None, **more):
        retry = FAST | ({"mode": mode} if mode else {})
        base_url = run.url + ("/v1" if self.module is openai else "")
        self.client = self.Client(
            api_key=SECRET, base_url=base_url, **self.options(retry=retry), **more
        )

    def run(self, result):
        return self.loop.run_until_complete(result) if inspect.isawaitable(result) else result

    def create(self, model="m", **more):
        api = self.client.chat.completions if self.module is openai else self.client.messages
        messages = [{"role": "user", "content": "hi"}]
        return self.run(api.create(model=model, max_tokens=8, messages=messages, **more))


@pytest.fixture(params=["openai-sync", "openai-async", "anthropic-sync", "anthropic-async"])
def sdk(request):
    chosen = Sdk(request.param)
    yield chosen
    chosen.run(chosen.client.close())
    chosen.loop.run_until_complete(chosen.loop.shutdown_asyncgens())
    chosen.loop.close()


both_modes = pytest.mark.parametrize("mode", [None, "sdk"], ids=["own", "sdk"])


@both_modes
def test_a_long_hint_raises_and_the_caller_fails_over(fakes, sdk, mode):
    refusal = {"model": "first", "status": 429, "headers": {"retry-after": "120"}, "json": {}}
    sdk.connect(run := fakes.world(refusals=[refusal]), mode)
    with pytest.raises(sdk.module.RateLimitError) as raised:
        sdk.create("first")
    end = reprise.conclusion_of(raised.value)
    assert (end.outcome, round(end.wait_ms, -4)) == ("deferred", 120_000)
    assert sdk.create("second").model == "second"
    assert [request["fields"]["model"] for request in run.requests] == ["first", "second"]


@pytest.mark.parametrize(("mode", "sdk_retries"), [(None, "0"), ("sdk", "1")])
def test_a_short_hint_is_sat_out_by_whoever_owns_the_retries(fakes, sdk, mode, sdk_retries):
    refusal = {"times": 1, "status": 429, "headers": {"retry-after-ms": "300"}, "json": {}}
    sdk.connect(run := fakes.world(refusals=[refusal]), mode)
    sdk.create()
    first, second = run.requests
    assert second["atMs"] - first["atMs"] >= 300
    assert second["headers"]["x-stainless-retry-count"] == sdk_retries


@both_modes
@pytest.mark.parametrize("reply", [{"status": 500}, {"fault": "reset"}], ids=["500", "reset"])
def test_no_more_than_three_requests_are_made(fakes, sdk, mode, reply):
    sdk.connect(run := fakes.script(reply), mode)
    with pytest.raises(sdk.module.APIError) as raised:
        sdk.create()
    assert (len(run.requests), reprise.conclusion_of(raised.value).outcome) == (3, "exhausted")


@both_modes
@pytest.mark.parametrize("reply", [{"status": 502}, {"fault": "reset"}, {"fault": "stall"}])
def test_a_request_with_an_effect_is_not_resent_after_a_lost_reply(fakes, sdk, mode, reply):
    sdk.connect(run := fakes.script(reply), mode, timeout=0.5 if "stall" in reply.values() else 20)
    with pytest.raises(sdk.module.APIStatusError, match="reprise: outcome unknown"):
        sdk.run(sdk.client.post("/batches", cast_to=object, body={}))
    assert len(run.requests) == 1


def test_a_reply_that_breaks_off_is_not_resent(fakes, sdk):
    run = fakes.script({"status": 200, "chunks": [{"afterMs": 0, "body": "{"}], "fault": "stall"})
    sdk.connect(run, timeout=0.5)
    with pytest.raises((sdk.module.APIError, httpx2.TransportError)):
        sdk.run(sdk.client.post("/batches", cast_to=object, body={}))
    assert len(run.requests) == 1


def test_an_sdks_timeout_applies_to_each_attempt(fakes, sdk):
    sdk.connect(run := fakes.script({"fault": "stall"}, {"status": 200, "json": {}}), timeout=1)
    sdk.create()
    assert len(run.requests) == 2


def test_a_stream_arrives_as_it_is_sent(fakes, sdk):
    content = {
        "openai": 'data: {"choices":[{"index":0,"delta":{"content":"word"}}]}\n\n',
        "anthropic": "event: content_block_delta\n"
        'data: {"type":"content_block_delta","delta":{"type":"text_delta","text":"word"}}\n\n',
    }
    reply = {"status": 200, "headers": {"content-type": "text/event-stream"}, "fault": "stall"}
    chunks = [{"afterMs": 0, "body": content[sdk.name]}]
    sdk.connect(fakes.script(reply | {"chunks": chunks}), timeout=20)
    stream = sdk.create(stream=True)
    first = sdk.run(anext(stream) if hasattr(stream, "__anext__") else next(stream))
    assert "word" in first.to_json()
    sdk.run(stream.close())


@pytest.mark.parametrize("retry", [{}, {"mode": "own"}], ids=["auto", "own"])
def test_a_plain_transport_under_an_sdk_makes_three_requests_not_nine(fakes, retry):
    run = fakes.script({"status": 500})
    http_client = httpx2.Client(transport=RetryTransport(retry=FAST | retry))
    client = openai.OpenAI(api_key=SECRET, base_url=f"{run.url}/v1", http_client=http_client)
    with client, pytest.raises(openai.InternalServerError):
        client.chat.completions.create(model="m", messages=[])
    counts = [request["headers"]["x-stainless-retry-count"] for request in run.requests]
    assert counts == list("000" if retry else "012")
