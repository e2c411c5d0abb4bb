"""Failover and hedging, with no code but the config."""

import asyncio
import json
import logging
import time
from itertools import cycle
from types import SimpleNamespace

import pytest

import reprise
import wire
from dialects import CHAT, JSON, OPENAI, prompt, stream
from fakes import SECRET
from hosts import connect, quick, until

OTHER_KEY = "OTHERSECRET"
TROUBLES = {
    "throttled for an hour": {"status": 429, "headers": {"retry-after": "3600"}, "json": {}},
    "always wait 45 s": {"status": 429, "headers": {"retry-after": "45"}, "json": {}},
    "out of quota": {"status": 402, "json": {"error": {"code": "insufficient_quota"}}},
    "refuses its key": {"status": 401, "json": {}},
    "down": {"fault": "reset"},
}


def pair(first, second):
    targets = [
        {"name": "main"},
        {"name": "spare", "baseUrl": second, "key": OTHER_KEY, "model": "n"},
    ]
    return {"failover": [{"baseUrl": first, "targets": targets}]}


def connect_pair(sdk, first, second, mode=None, **retry):
    sdk.connect(first, mode, retry, pair(sdk.base_url(first), sdk.base_url(second)))


@pytest.mark.parametrize(("trouble", "mode"), list(zip(TROUBLES, cycle([None, "plain"]))))
def test_calls_move_to_the_next_target_with_its_own_key(fakes, sdk, trouble, mode, caplog):
    caplog.set_level(logging.DEBUG, logger="reprise")
    first, second = fakes.script(TROUBLES[trouble]), fakes.script(sdk.dialect.reply)
    connect_pair(sdk, first, second, mode)
    assert all("Danube" in sdk.create().to_json() for _ in range(20))
    assert len(first.requests) <= (3 if "headers" in TROUBLES[trouble] else 10)
    assert OTHER_KEY not in json.dumps(first.requests) + caplog.text
    assert SECRET not in json.dumps(second.requests).replace(OTHER_KEY, "")
    last = second.requests[-1]
    assert (last["fields"]["model"], OTHER_KEY in str(last["headers"])) == ("n", True)
    assert f"http://{last['headers']['host']}" == second.url
    assert {event.target for event in sdk.events if event.outcome} == {"spare"}


def test_traffic_returns_at_the_first_targets_hint(fakes, sdk):
    refusal = {"status": 429, "headers": {"retry-after": "2"}, "json": {}}
    first, second = fakes.script(refusal, sdk.dialect.reply), fakes.script(sdk.dialect.reply)
    connect_pair(sdk, first, second)
    sdk.create()
    time.sleep(2.6)
    sdk.create()
    assert [event.target for event in sdk.events if event.outcome] == ["spare", "main"]


def test_a_stream_with_no_content_is_answered_by_the_next_target(fakes, sdk):
    first = fakes.script(stream(sdk.dialect.opening, fault="stall"))
    connect_pair(sdk, first, fakes.script(sdk.dialect.good_stream), firstContentTimeoutMs=700)
    text = sdk.text(answer := sdk.create(stream=True))
    assert (text.count("Danube"), text.count("assistant"), len(first.requests)) == (1, 1, 1)
    assert answer.response.headers["reprise-target"] == "spare"


def test_a_bad_request_and_one_that_may_have_had_an_effect_stay_put(fakes, sdk):
    first, second = (
        fakes.script({"status": 400, "json": {}}, {"fault": "reset"}),
        fakes.script({"status": 200}),
    )
    connect_pair(sdk, first, second)
    with pytest.raises(sdk.module.BadRequestError):
        sdk.create()
    with pytest.raises(sdk.module.APIStatusError, match="outcome unknown"):
        sdk.run(
            sdk.client.post(
                "/v1/batches".removeprefix("/v1" * (sdk.name == "openai")), cast_to=object, body={}
            )
        )
    assert (len(first.requests), second.requests) == (2, [])


async def test_a_targets_key_is_on_nothing_that_the_caller_is_given(fakes, library):
    first, second = fakes.script(TROUBLES["down"]), fakes.script({"status": 400, "json": {}})
    async with connect(
        library, quick(config=pair(first.url, second.url), provider="openai")
    ) as host:
        headers = JSON | {"authorization": f"Bearer {SECRET}"}
        fetched = await host.fetch("POST", first.url + CHAT, headers, prompt())
    request = getattr(fetched.response, "request", None) or fetched.response.request_info
    assert (fetched.status, request.headers["authorization"]) == (400, f"Bearer {SECRET}")
    assert second.requests[0]["headers"]["authorization"] == f"Bearer {OTHER_KEY}"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"keyEnv": "REPRISE_TEST_UNSET"}, "REPRISE_TEST_UNSET"),
        ({"baseUrl": "https://b.invalid"}, "key"),
    ],
)
def test_a_mistake_in_a_target_is_an_error_when_the_client_is_made(target, message):
    group = {"baseUrl": "https://a.invalid", "targets": [{"name": "a"}, {"name": "b", **target}]}
    with pytest.raises(reprise.SettingsError, match=message):
        reprise.Policy(config={"failover": [group]})


# Hedges may add a tenth to the requests, so some calls must go before the slow one.
WARM_UP = 20


def slow_once(is_stream, words=OPENAI):
    def answer(request):
        if is_stream:
            request.start_stream()
            request.chunk(words.opening.encode())
        if request.number == WARM_UP:
            request.await_hang_up()
        elif is_stream:
            request.chunk((words.content + words.ending).encode())
            request.chunk(b"")
        else:
            request.reply(200, words.whole)

    return answer


@pytest.mark.parametrize("is_stream", [False, True], ids=["no head", "no content"])
async def test_a_hedges_loser_is_cancelled_on_the_wire(library, is_stream):
    with wire.serve(slow_once(is_stream)) as server:
        async with connect(library, quick(events := [], retry={"hedgeAfterMs": 700})) as host:
            for _ in range(WARM_UP + 2):
                fetched = await host.fetch(
                    "POST", server.url + CHAT, JSON, prompt(stream=is_stream)
                )
                assert (fetched.body.count(b"Danube"), fetched.end.outcome) == (1, "ok")
            await until(lambda: server.hung_up == [WARM_UP], seconds=5)
            await until(lambda: not host.policy._engine().calls)
            assert host.policy.census().calls == 0
    assert [event.kind for event in events if event.kind != "outcome"] == ["hedge"]
    assert len(server.seen) == WARM_UP + 3


def test_an_sdks_slow_call_is_hedged(sdk):
    with wire.serve(slow_once(True, sdk.dialect)) as server:
        sdk.connect(SimpleNamespace(url=server.url), retry={"hedgeAfterMs": 700})
        assert all("Danube" in sdk.text(sdk.create(stream=True)) for _ in range(WARM_UP + 1))
        asyncio.run(until(lambda: server.hung_up == [WARM_UP], seconds=5))
    assert sdk.outcomes == [("ok", "succeeded")] * (WARM_UP + 1)


@pytest.mark.parametrize("library", ["httpx-async", "aiohttp"])
async def test_cancelling_a_hedged_call_ends_both_of_its_requests(library):
    def answer(request):
        request.reply(200, OPENAI.whole) if request.number < WARM_UP else request.await_hang_up()

    with wire.serve(answer) as server:
        async with connect(library, quick(events := [], retry={"hedgeAfterMs": 700})) as host:
            for _ in range(WARM_UP):
                await host.fetch("POST", server.url + CHAT, JSON, prompt())
            call = asyncio.create_task(host.fetch("POST", server.url + CHAT, JSON, prompt()))
            await until(lambda: len(server.seen) == WARM_UP + 2)
            call.cancel()
            await until(lambda: len(server.hung_up) == 2 and call.done(), seconds=5)
            assert (host.policy.census().calls, asyncio.all_tasks()) == (
                0,
                {asyncio.current_task()},
            )
    assert [event.reason for event in events if event.outcome][WARM_UP:] == ["cancelled"]
