"""The OpenAI and Anthropic SDKs, sync and async, behind one blocking interface."""

import asyncio
import inspect

import anthropic
import httpx2
import openai

import reprise.anthropic
import reprise.httpx2
import reprise.openai
from dialects import DIALECTS, MESSAGES
from fakes import SECRET

FAST = {"minDelayMs": 10}


class Sdk:
    """Either SDK, sync or async."""

    def __init__(self, name):
        self.name, _, kind = name.partition("-")
        self.is_async, self.dialect = kind == "async", DIALECTS[self.name]
        self.module = {"openai": openai, "anthropic": anthropic}[self.name]
        preset = getattr(reprise, self.name)
        self.options = preset.async_options if self.is_async else preset.options
        client = "OpenAI" if self.module is openai else "Anthropic"
        self.Client = getattr(self.module, "Async" * self.is_async + client)
        self.loop, self.events = asyncio.new_event_loop(), []

    def base_url(self, run):
        return run.url + ("/v1" if self.module is openai else "")

    def connect(self, run, mode=None, retry=None, config=None, **more):
        """Under the preset, or with the mode `plain` on a transport with default settings."""
        options = {"retry": FAST | (retry or {}), "config": config, "on_event": self.events.append}
        if mode == "plain":
            prefix = "Async" * self.is_async
            transport = getattr(reprise.httpx2, f"{prefix}RetryTransport")(**options)
            arguments = {"http_client": getattr(httpx2, f"{prefix}Client")(transport=transport)}
        else:
            options["retry"] |= {"mode": mode} if mode else {}
            arguments = self.options(**options)
        self.client = self.Client(api_key=SECRET, base_url=self.base_url(run), **arguments, **more)

    def run(self, result):
        return self.loop.run_until_complete(result) if inspect.isawaitable(result) else result

    def create(self, model="m", **more):
        api = self.client.chat.completions if self.module is openai else self.client.messages
        return self.run(api.create(model=model, max_tokens=8, messages=MESSAGES, **more))

    def items(self, stream):
        while item := self.run(anext(stream, None)) if self.is_async else next(stream, None):
            yield item

    def text(self, stream):
        return "".join(item.to_json() for item in self.items(stream))

    @property
    def outcomes(self):
        return [(event.outcome, event.reason) for event in self.events if event.outcome]

    def finish(self):
        self.run(self.client.close())
        self.loop.run_until_complete(self.loop.shutdown_asyncgens())
        self.loop.close()
