"""python-telegram-bot and aiogram against the fake Telegram, judged by the server's ledger."""

import asyncio
from contextlib import asynccontextmanager, suppress

import aiogram
import pytest
import telegram
from aiogram.client.telegram import TelegramAPIServer
from aiogram.webhook.aiohttp_server import SimpleRequestHandler

import reprise.aiogram
import reprise.telegram
from fakes import TOKEN
from reprise._outcome import attach
from reprise._updates import Replies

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
        assert await application.bot.get_my_commands() == ()
        await application.bot.request.shutdown()

    asyncio.run(scenario())


def test_an_error_of_the_librarys_carries_the_outcome(fakes):
    with pytest.raises(telegram.error.NetworkError) as raised:
        with_bot(fakes.world("reset-after"), lambda bot: bot.send_message(1, "once"))
    assert reprise.conclusion_of(raised.value)[:2] == ("unknown", "reset")


def test_a_send_that_takes_longer_than_the_librarys_five_seconds_succeeds(fakes):
    assert (
        with_bot(fakes.world(latencyMs=5300), lambda bot: bot.send_message(1, "slow")).text
        == "slow"
    )


async def test_the_builders_own_setters_apply(fakes):
    builder = reprise.telegram.builder().token(TOKEN).read_timeout(0.3).connection_pool_size(2)
    run = fakes.script({"fault": "stall"})
    bot = builder.get_updates_read_timeout(9).base_url(f"{run.url}/bot").build().bot
    with pytest.raises(telegram.error.NetworkError, match="outcome unknown"):
        await asyncio.wait_for(bot.send_message(1, "once"), 10)
    assert [request.read_timeout for request in bot._request] == [9, 0.3]
    await bot.request.shutdown()


def update(number):
    chat, user = {"id": 1, "type": "private"}, {"id": 1, "is_bot": False, "first_name": "A"}
    message = {"message_id": number, "date": 1, "chat": chat, "from": user, "text": "hi"}
    return {"update_id": number, "message": message}


@asynccontextmanager
async def python_telegram_bot(run, store):
    """Gives the function that a webhook calls with each update."""
    builder = reprise.telegram.builder(retry=FAST, store=store)
    application = builder.token(TOKEN).base_url(f"{run.url}/bot").updater(None).build()

    async def handle(received, _):
        with suppress(telegram.error.NetworkError):
            await received.message.reply_text("one")
        await received.message.reply_text("two")

    application.add_handler(telegram.ext.MessageHandler(None, handle))
    async with application:
        yield lambda data: application.process_update(
            telegram.Update.de_json(data, application.bot)
        )


@asynccontextmanager
async def aiogram_bot(run, store):
    dispatcher = reprise.aiogram.Dispatcher()

    @dispatcher.message()
    async def handle(message):
        with suppress(aiogram.exceptions.TelegramAPIError):
            await message.answer("one")
        return message.answer("two")

    async with with_aiogram(run, store=store) as bot:
        await bot.get_me()
        webhook = SimpleRequestHandler(dispatcher, bot)
        yield lambda data: webhook._background_feed_update(bot, data)


def with_aiogram(run, **arguments):
    api = TelegramAPIServer.from_base(run.url)
    return aiogram.Bot(TOKEN, session=reprise.aiogram.Session(api=api, retry=FAST, **arguments))


@pytest.mark.parametrize("bot", [python_telegram_bot, aiogram_bot])
@pytest.mark.parametrize("trouble", ["flood wait", "lost reply"])
async def test_a_redelivered_update_posts_each_reply_once(fakes, tmp_path, bot, trouble):
    flood = {"ok": False, "error_code": 429, "parameters": {"retry_after": 2}}
    refusal = {"model": "1", "times": 1, "status": 429, "json": flood}
    run = (
        fakes.world(refusals=[refusal])
        if trouble == "flood wait"
        else fakes.world(None, "reset-after")
    )
    async with bot(run, tmp_path / "keys.db") as deliver:
        first = asyncio.create_task(deliver(update(1)))
        await asyncio.sleep(0.5)
        await asyncio.gather(first, deliver(update(1)))
        await deliver(update(1))
        assert run.texts == ["one", "two"]
        await deliver(update(2))
    assert run.texts == ["one", "two"] * 2


@pytest.mark.parametrize("fault", LOST_REPLIES)
async def test_an_aiogram_send_whose_reply_is_lost_is_not_posted_twice(fakes, fault):
    async with with_aiogram(run := fakes.world(fault, "unavailable")) as bot:
        with pytest.raises(aiogram.exceptions.TelegramAPIError, match="outcome unknown") as raised:
            await bot.send_message(1, "once")
        file = aiogram.types.BufferedInputFile(bytes(200_000), "file")
        await bot.send_document(1, file, caption="<b>1 < 2</b>", parse_mode="HTML")
    assert (run.texts, reprise.conclusion_of(raised.value).outcome) == (
        ["once", "1 < 2"],
        "unknown",
    )


async def test_a_flood_wait_may_outlast_aiograms_timeout(fakes):
    flood = {"ok": False, "error_code": 429, "parameters": {"retry_after": 2}}
    run = fakes.world(refusals=[{"times": 1, "status": 429, "json": flood}])
    async with with_aiogram(run, timeout=1.5) as bot:
        assert (await bot.send_message(1, "late")).text == "late"


def test_a_handler_that_tries_again_keeps_its_key():
    replies, keys = Replies(7), []
    for text, fails in (("a", True), ("b", False), ("a", False), ("a", False)):
        with suppress(OSError), replies.key("sendMessage", {"chat_id": 1, "text": text}) as key:
            keys.append(key.removeprefix("update:7:sendMessage:1:"))
            if fails:
                attach(reprise.Conclusion("deferred", "throttled", 1), error := OSError())
                raise error
    assert keys == ["1", "2", "1", "3"]
