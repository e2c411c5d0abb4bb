"""Libraries that take no transport, through `reprise proxy`."""

import asyncio
import json
import subprocess
from contextlib import contextmanager

import aiogram
import discord
import pytest
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer

from fakes import SECRET, TOKEN, binary

lost_replies = pytest.mark.parametrize("fault", ["reset-after", "bad-gateway-after"])


@contextmanager
def proxy(run, provider):
    command = [binary("REPRISE", "reprise"), "proxy", "--listen", "127.0.0.1:0"]
    command += ["--upstream", run.url, "--provider", provider, "--format", "json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = json.loads(process.stderr.readline())["listening"]
            yield f"http://{address.removeprefix('http://')}"
        finally:
            process.terminate()
            log = process.communicate(timeout=30)[1]
    assert SECRET not in log


def with_discord(run, monkeypatch, act):
    async def scenario():
        async with discord.Client(intents=discord.Intents.none()) as client:
            await client.http.static_login(SECRET)
            return await act(client)

    with proxy(run, "discord") as url:
        monkeypatch.setattr(discord.http.Route, "BASE", f"{url}/api/v10")
        return asyncio.run(scenario())


@lost_replies
def test_a_discord_py_message_whose_reply_is_lost_is_posted_once(fakes, monkeypatch, fault):
    run = fakes.world(None, fault)
    sent = with_discord(run, monkeypatch, lambda c: c.get_partial_messageable(1).send("once"))
    assert (sent.content, run.texts) == ("once", ["once"])
    assert [request["method"] for request in run.requests] == ["GET", "POST", "POST"]


@lost_replies
def test_a_discord_py_webhook_whose_reply_is_lost_is_not_resent(fakes, monkeypatch, fault):
    run = fakes.world(None, fault)
    with pytest.raises(discord.HTTPException, match="reprise: outcome unknown"):
        with_discord(
            run, monkeypatch, lambda c: discord.Webhook.partial(1, SECRET, client=c).send("once")
        )
    assert [request["method"] for request in run.requests] == ["GET", "POST"]


@lost_replies
def test_an_aiogram_send_whose_reply_is_lost_is_not_posted_twice(fakes, fault):
    run = fakes.world(fault, "unavailable")

    async def scenario(url):
        session = AiohttpSession(api=TelegramAPIServer.from_base(url))
        async with aiogram.Bot(TOKEN, session=session) as bot:
            with pytest.raises(aiogram.exceptions.TelegramAPIError, match="outcome unknown"):
                await bot.send_message(1, "once")
            return await bot.send_message(1, "<b>1 < 2</b>", parse_mode="HTML")

    with proxy(run, "telegram") as url:
        assert asyncio.run(scenario(url)).text == "1 < 2"
    assert run.texts == ["once", "1 < 2"]
