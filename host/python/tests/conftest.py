"""Fixtures: the fake providers, and one way to use all four kinds of client."""

import asyncio
import importlib
import inspect
import os
import socket

import pytest

import hosts
import reprise
from fakes import Fakes

# LiteLLM fetches these from its makers when it is imported, unless told not to.
for _part in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS"):
    os.environ[f"LITELLM_LOCAL_{_part}"] = "True"


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs an async test on a loop of its own."""
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    asyncio.run(
        test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters})
    )
    return True


@pytest.fixture(scope="session", autouse=True)
def _loopback_only():
    """No library may call a real server, its makers' included."""

    def resolve(host, *arguments, original=socket.getaddrinfo, **options):
        if host not in (None, "127.0.0.1", b"127.0.0.1"):
            raise socket.gaierror(socket.EAI_NONAME, f"the tests do not resolve {host}")
        return original(host, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", resolve)
        yield


@pytest.fixture(params=hosts.NAMES)
def library(request):
    return request.param


@pytest.fixture(params=["openai-sync", "openai-async", "anthropic-sync", "anthropic-async"])
def sdk(request):
    chosen = importlib.import_module("sdks").Sdk(request.param)
    yield chosen
    chosen.finish()


@pytest.fixture
def closed_port():
    """A URL on which nothing listens, and nothing else can start to."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture(scope="session")
def fakes():
    with Fakes() as running:
        yield running


@pytest.fixture(scope="session", autouse=True)
def _plain_environment(tmp_path_factory):
    """Keeps the developer's own proxies and config files out of the tests."""
    empty = tmp_path_factory.mktemp("config") / "openclaw.json"
    empty.write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.lower().endswith("_proxy") or name.startswith(
                ("OPENCLAW_", "LANGSMITH_", "LANGCHAIN_", "REPRISE_CONFIG", "REPRISE_STORE")
            ):
                patch.delenv(name)
        patch.setenv("OPENCLAW_CONFIG_PATH", str(empty))
        yield


class Flavour:
    """A library, sync or async, behind a blocking interface."""

    def __init__(self, name):
        library, _, kind = name.partition("-")
        self.http = importlib.import_module(library)
        self.is_async = kind == "async"
        ours = importlib.import_module(f"reprise.{library}")
        self.Transport = ours.AsyncRetryTransport if self.is_async else ours.RetryTransport
        self.Client = self.http.AsyncClient if self.is_async else self.http.Client
        self.loop = asyncio.new_event_loop()
        self.events = []
        self._clients = []

    def client(self, inner=None, *, provider=None, retry=None, timeout=20, **pool):
        """A client with an engine of its own and short backoffs, whose events go to `events`."""
        retry = {"minDelayMs": 10, **(retry or {})}
        self.policy = reprise.Policy(
            provider=provider, retry=retry, on_event=self.events.append, isolated=True
        )
        transport = self.Transport(inner, policy=self.policy, **pool)
        self._clients.append(self.Client(transport=transport, timeout=timeout))
        return self._clients[-1]

    def run(self, result):
        """The value of a call on a client or a response, awaited if need be."""
        return self.loop.run_until_complete(result) if self.is_async else result

    def source(self, chunks):
        """`chunks` as a one-shot request body."""

        async def generate():
            for chunk in chunks:
                yield chunk

        return generate() if self.is_async else iter(chunks)

    def open(self, client, *arguments, **options):
        """A response whose body has not been read."""
        return self.run(client.send(client.build_request(*arguments, **options), stream=True))

    def chunks(self, response):
        if not self.is_async:
            yield from response.iter_bytes()
            return
        chunks = response.aiter_bytes()
        while (chunk := self.run(anext(chunks, None))) is not None:
            yield chunk

    def close(self, closable):
        self.run(closable.aclose() if self.is_async else closable.close())

    def finish(self):
        for client in self._clients:
            self.close(client)
        self.loop.run_until_complete(self.loop.shutdown_asyncgens())
        self.loop.close()


@pytest.fixture(params=["httpx-sync", "httpx-async", "httpx2-sync", "httpx2-async"])
def flavour(request):
    chosen = Flavour(request.param)
    yield chosen
    chosen.finish()
