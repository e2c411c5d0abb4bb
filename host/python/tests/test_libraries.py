"""Slack's SDK and the model frameworks: no duplicate, no multiplied attempts, and no bypass.

The frameworks take seconds to import, so each is imported by the test that needs it.
"""

import asyncio
import inspect
from urllib.error import URLError

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError

import reprise
import reprise.slack
from dialects import ANTHROPIC, GEMINI, MESSAGES, OPENAI, stream
from fakes import SECRET

FAST = {"minDelayMs": 10}


async def done(result):
    return await result if inspect.isawaitable(result) else result


@pytest.fixture(params=["WebClient", "AsyncWebClient"])
def slack(request):
    kind = getattr(reprise.slack, request.param)
    return lambda run, **more: kind(SECRET, base_url=f"{run.url}/api/", retry=FAST, **more)


@pytest.mark.parametrize("reply", [{"fault": "reset"}, {"status": 502}])
async def test_a_slack_message_whose_reply_is_lost_is_not_posted_twice(fakes, slack, reply):
    with pytest.raises(SlackApiError) as raised:
        await done(slack(run := fakes.script(reply)).chat_postMessage(channel="C1", text="once"))
    assert (len(run.requests), reprise.conclusion_of(raised.value).outcome) == (1, "unknown")


async def test_a_slack_wait_may_outlast_the_timeout(fakes, slack):
    limited = {"status": 429, "headers": {"retry-after": "2"}, "json": {"ok": False}}
    run = fakes.script(limited, {"status": 200, "json": {"ok": True, "ts": "1"}})
    response = await done(slack(run, timeout=1).chat_postMessage(channel="C1", text="late"))
    assert (response["ts"], reprise.conclusion_of(response)[:3]) == ("1", ("ok", "succeeded", 2))
    assert run.requests[1]["fields"]["text"] == "late"


async def test_slacks_error_inside_a_200_is_not_ok(fakes, slack):
    run = fakes.script({"status": 200, "json": {"ok": False, "error": "channel_not_found"}})
    with pytest.raises(SlackApiError, match="channel_not_found") as raised:
        await done(slack(run).chat_postMessage(channel="C1", text="lost"))
    assert reprise.conclusion_of(raised.value).outcome == "rejected"


async def test_a_slack_read_that_fails_raises_the_librarys_usual_error(fakes, slack):
    with pytest.raises((URLError, aiohttp.ClientConnectionError)) as raised:
        await done(slack(run := fakes.script({"fault": "reset"})).conversations_list())
    assert (len(run.requests), reprise.conclusion_of(raised.value).outcome) == (3, "exhausted")


async def test_a_slack_upload_goes_through_the_policy(fakes, slack):
    files = fakes.script({"status": 429}, {"status": 200, "body": "OK"})
    place = {"ok": True, "file_id": "F1", "upload_url": f"{files.url}/upload/v1/x"}
    replies = [
        {"status": 200, "json": json} for json in (place, {"ok": True, "files": [{"id": "F1"}]})
    ]
    await done(slack(fakes.script(*replies)).files_upload_v2(content="text", filename="a.txt"))
    assert [request["bodySize"] for request in files.requests] == [4, 4]


def langchain(url, maker, is_async):
    import langchain_anthropic
    import langchain_openai

    import reprise.langchain

    kind = langchain_openai.ChatOpenAI if maker == "openai" else langchain_anthropic.ChatAnthropic
    model = kind(model="m", api_key=SECRET, base_url=url, **reprise.langchain.options(retry=FAST))
    return model.ainvoke("hi") if is_async else model.invoke("hi")


def pydantic_ai(url, *_):
    import openai
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    import reprise.openai

    options = reprise.openai.async_options(retry=FAST)
    provider = OpenAIProvider(
        openai_client=openai.AsyncOpenAI(api_key=SECRET, base_url=url, **options)
    )
    return Agent(OpenAIChatModel("m", provider=provider)).run("hi")


async def genai(url, _, is_async):
    from google import genai

    import reprise.genai

    options = reprise.genai.http_options(base_url=url, retry=FAST)
    client = genai.Client(api_key=SECRET, http_options=options)
    models = client.aio.models if is_async else client.models
    return await done(models.generate_content(model="m", contents="hi"))


def litellm(url, maker, is_async, **more):
    import litellm

    import reprise.litellm

    litellm.telemetry, litellm.suppress_debug_info = False, True
    reprise.litellm.install(retry=FAST)
    complete = litellm.acompletion if is_async else litellm.completion
    return complete(f"{maker}/m", MESSAGES, api_key=SECRET, api_base=url, max_tokens=8, **more)


FRAMEWORKS = [
    pytest.param(
        call, maker, is_async, id=f"{call.__name__}-{maker}-{'async' if is_async else 'sync'}"
    )
    for call, makers, kinds in (
        (langchain, ["openai", "anthropic"], [False, True]),
        (pydantic_ai, ["openai"], [True]),
        (genai, ["gemini"], [False, True]),
        (litellm, ["openai", "anthropic"], [False, True]),
    )
    for maker in makers
    for is_async in kinds
]


@pytest.mark.xdist_group("frameworks")
@pytest.mark.parametrize(("call", "maker", "is_async"), FRAMEWORKS)
async def test_a_framework_makes_our_attempts_and_shows_our_outcome(fakes, call, maker, is_async):
    good = {"openai": OPENAI.whole, "anthropic": ANTHROPIC.whole, "gemini": GEMINI}[maker]

    async def ask(run):
        return await done(call(run.url + "/v1" * (maker == "openai"), maker, is_async))

    # No library retries an error inside a 200, so only the policy can have.
    inside = {"status": 200, "json": (ANTHROPIC if maker == "anthropic" else OPENAI).error}
    assert "Danube" in repr(await ask(fakes.script(inside, {"status": 200, "json": good})))

    hour = {"status": 429, "headers": {"retry-after": "3600"}, "json": {}}
    for reply, requests, outcome in (
        ({"status": 500, "json": {}}, 3, "exhausted"),
        ({"fault": "reset"}, 3, "exhausted"),
        ({"status": 400, "json": {}}, 1, "rejected"),
        (hour, 1, "deferred"),
    ):
        with pytest.raises(Exception) as raised:  # noqa: PT011
            await asyncio.wait_for(ask(run := fakes.script(reply)), 60)
        end = reprise.conclusion_of(raised.value)
        assert (len(run.requests), end and end.outcome) == (requests, outcome), reply


@pytest.mark.xdist_group("frameworks")
@pytest.mark.parametrize("maker", ["openai", "anthropic"])
def test_a_truncated_stream_through_litellm_is_an_error(fakes, maker):
    words = OPENAI if maker == "openai" else ANTHROPIC
    run = fakes.script(stream(words.opening, words.content))
    with pytest.raises(Exception) as raised:  # noqa: PT011
        list(litellm(run.url + "/v1" * (maker == "openai"), maker, False, stream=True))
    assert reprise.conclusion_of(raised.value)[:2] == ("exhausted", "truncated")
