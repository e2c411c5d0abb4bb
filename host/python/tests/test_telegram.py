"""python-telegram-bot and aiogram against the fake Telegram, judged by the server's ledger."""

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


