"""The real OpenAI and Anthropic SDKs against the fakes, judged by the server's ledger."""

import anthropic
import httpx2
import openai
import pytest

import reprise
import virtual
from dialects import DIALECTS, JSON, MESSAGES, stream
from fakes import SECRET
from reprise.httpx2 import AsyncRetryTransport, RetryTransport
from sdks import FAST

set_ups = pytest.mark.parametrize("mode", [None, "plain"], ids=["preset", "default"])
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


@pytest.mark.parametrize(
    "reply",
    [{"fault": "stall"}, stream(": ping\n\n", fault="stall")],
    ids=["no head", "no content"],
)
def test_a_timeout_is_the_sdks_timeout_error(fakes, sdk, reply):
    sdk.connect(run := fakes.script(reply), timeout=0.4)
    with pytest.raises(sdk.module.APITimeoutError) as raised:
        sdk.create(stream=True)
    assert (len(run.requests), reprise.conclusion_of(raised.value).outcome) == (3, "exhausted")


@set_ups
@pytest.mark.parametrize("fault", ["error inside", "breaks off"])
def test_a_bad_200_is_retried(fakes, sdk, mode, fault):
    broken = {"headers": JSON, "chunks": [{"afterMs": 0, "body": '{"id":'}], "fault": "reset"}
    bad = {"status": 200} | (broken if fault == "breaks off" else {"json": sdk.dialect.error})
    sdk.connect(run := fakes.script(bad, sdk.dialect.reply), mode)
    assert "Danube" in sdk.create().to_json()
    assert (len(run.requests), sdk.outcomes) == (2, [("ok", "succeeded")])


@set_ups
def test_a_200_that_is_always_an_error_raises_after_three_requests(fakes, sdk, mode):
    sdk.connect(run := fakes.script({"status": 200, "json": sdk.dialect.error}), mode)
    with pytest.raises(sdk.module.APIError) as raised:
        sdk.create()
    assert (len(run.requests), reprise.conclusion_of(raised.value).outcome) == (3, "exhausted")


@set_ups
@pytest.mark.parametrize("fault", ["error", "end", "reset", "stall"])
def test_a_stream_that_fails_before_content_is_retried_unseen(fakes, sdk, mode, fault):
    words = sdk.dialect
    bodies = [words.opening, words.ping, *[words.failure] * (fault == "error")]
    bad = stream(*bodies, fault=fault if fault in ("reset", "stall") else None)
    run = fakes.script(bad, words.good_stream)
    sdk.connect(run, mode, {"firstContentTimeoutMs": 1000})
    text = sdk.text(answer := sdk.create(stream=True))
    assert (text.count("Danube"), text.count("assistant"), len(run.requests)) == (1, 1, 2)
    assert sdk.outcomes == [("ok", "succeeded")]
    assert reprise.conclusion_of(answer.response)[:3] == ("ok", "succeeded", 2)


@set_ups
@pytest.mark.parametrize("reason", ["truncated", "stream-error", "stalled"])
def test_a_stream_that_fails_after_content_raises_and_is_not_retried(fakes, sdk, mode, reason):
    words = sdk.dialect
    bodies = [words.opening, words.content, *[words.failure] * (reason == "stream-error")]
    run = fakes.script(stream(*bodies, gap_ms=5, fault="stall" if reason == "stalled" else None))
    sdk.connect(run, mode, {"idleTimeoutMs": 1000})
    answer, seen = sdk.create(stream=True), []
    with pytest.raises((sdk.module.APIError, httpx2.TransportError)) as raised:
        seen.extend(item.to_json() for item in sdk.items(answer))
    assert ("Danube" in "".join(seen), len(run.requests)) == (True, 1)
    assert sdk.outcomes == [("exhausted", reason)]
    for result in (raised.value, answer.response):
        assert reprise.conclusion_of(result)[:2] == ("exhausted", reason)


@set_ups
def test_a_redirect_that_is_not_followed_is_rejected(fakes, sdk, mode):
    sdk.connect(fakes.script({"status": 307, "headers": {"location": "/elsewhere"}}), mode)
    with pytest.raises(sdk.module.APIStatusError) as raised:
        sdk.run(sdk.client.post("/batches", cast_to=object, options={"follow_redirects": False}))
    assert reprise.conclusion_of(raised.value)[:2] == ("rejected", "redirected")


@pytest.mark.parametrize("name", DIALECTS)
def test_a_stream_with_90_seconds_of_pings_is_delivered_at_its_first_content(name):
    words = DIALECTS[name]
    reply = stream(words.opening, *[words.ping] * 8, words.content, words.ending, gap_ms=10_000)
    script = virtual.Script([reply], httpx2)

    async def scenario():
        policy = reprise.Policy(clock=(clock := virtual.LoopClock()))
        http = httpx2.AsyncClient(transport=AsyncRetryTransport(script, policy=policy))
        kind = openai.AsyncOpenAI if name == "openai" else anthropic.AsyncAnthropic
        # It is looked up on a thread, for which virtual time does not wait.
        (client := kind(api_key=SECRET, http_client=http))._platform = "Linux"
        api = client.chat.completions if name == "openai" else client.messages
        started = clock.now()
        answer = await api.create(model="m", max_tokens=8, messages=MESSAGES, stream=True)
        times = [clock.now() - started async for item in answer if "Danube" in item.to_json()]
        return times, reprise.conclusion_of(answer.response).outcome

    assert virtual.run(scenario()) == ([pytest.approx(100_000, abs=1)], "ok")
    assert len(script.requests) == 1
