"""Every client library, with and without reprise, behind one async interface."""

import asyncio
import importlib
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import aiohttp
import requests
import yarl

import reprise
from fakes import Fetched
from reprise.aiohttp import RetryMiddleware
from reprise.requests import RetryAdapter

# httpx2 shares all of our code with httpx. The SDKs' tests run on it, sync and async.
NAMES = ["httpx-sync", "httpx-async", "httpx2-async", "requests", "aiohttp"]


class Host:
    """With no policy it is the bare library. Blocking ones run on a thread for each call."""

    def __init__(self, policy, pool):
        self.policy, self._threads = policy, ThreadPoolExecutor(512)
        self.client = self._connect(pool)

    async def fetch(self, method, url, headers=None, content=None, seconds=30, follow=False):
        fetched = Fetched()
        try:
            fetched.response = await self.open(method, url, headers, content, seconds, follow)
            async for chunk in self.chunks(fetched.response):
                fetched.body += chunk
        except Exception as error:
            fetched.error = error
        if fetched.response is not None:
            await self.close(fetched.response)
        return fetched

    async def chunks(self, response):
        chunks = self._chunks(response)
        while (chunk := await self._run(next, chunks, None)) is not None:
            yield chunk

    async def close(self, closable):
        closable.close()

    def source(self, chunks):
        """`chunks` as a request body that can be read only once."""
        return iter(chunks)

    def _run(self, function, *arguments, **options):
        return asyncio.wrap_future(self._threads.submit(function, *arguments, **options))


class AsyncHost(Host):
    def chunks(self, response):
        return self._chunks(response)

    async def source(self, chunks):
        for chunk in chunks:
            yield chunk


class Httpx(Host):
    kinds = ("Client", "RetryTransport")

    def __init__(self, library, *arguments):
        self.http = importlib.import_module(library)
        super().__init__(*arguments)

    def _connect(self, pool):
        client, transport = self.kinds
        options = {"verify": False, "limits": self.http.Limits(max_connections=pool)}
        if self.policy is not None:
            ours = importlib.import_module(f"reprise.{self.http.__name__}")
            options = {"transport": getattr(ours, transport)(policy=self.policy, **options)}
        return getattr(self.http, client)(**options)

    def open(self, method, url, headers=None, content=None, seconds=30, follow=False):
        request = self.client.build_request(
            method, url, headers=headers, content=content, timeout=seconds
        )
        return self._run(self.client.send, request, stream=True, follow_redirects=follow)

    def _chunks(self, response):
        return response.iter_bytes()


class AsyncHttpx(AsyncHost, Httpx):
    kinds = ("AsyncClient", "AsyncRetryTransport")

    def _run(self, function, *arguments, **options):
        return function(*arguments, **options)

    def _chunks(self, response):
        return response.aiter_bytes()

    async def close(self, closable):
        await closable.aclose()


class Requests(Host):
    def _connect(self, pool):
        session, options = requests.Session(), {"pool_maxsize": pool, "pool_block": True}
        ours = self.policy and RetryAdapter(policy=self.policy, **options)
        for prefix in ("http://", "https://"):
            session.mount(prefix, ours or requests.adapters.HTTPAdapter(**options))
        return session

    def open(self, method, url, headers=None, content=None, seconds=30, follow=False):
        options = {"headers": headers, "data": content, "timeout": seconds, "stream": True}
        return self._run(self.client.request, method, url, allow_redirects=follow, **options)

    def _chunks(self, response):
        return response.iter_content(None)


class Aiohttp(AsyncHost):
    def _connect(self, pool):
        middlewares = [RetryMiddleware(policy=self.policy)] if self.policy else []
        connector = aiohttp.TCPConnector(limit=pool)
        return aiohttp.ClientSession(connector=connector, middlewares=middlewares)

    async def open(self, method, url, headers=None, content=None, seconds=30, follow=False):
        return await self.client.request(
            method,
            yarl.URL(url, encoded=True),
            headers=headers,
            data=content or None,
            timeout=aiohttp.ClientTimeout(sock_read=seconds),
            allow_redirects=follow,
            skip_auto_headers=["content-type"],
        )

    def _chunks(self, response):
        return response.content.iter_any()

    async def close(self, closable):
        if closable is self.client:
            await closable.close()
        else:
            closable.release()


@asynccontextmanager
async def connect(name, policy, pool=100):
    library, _, kind = name.partition("-")
    if kind:
        host = (AsyncHttpx if kind == "async" else Httpx)(library, policy, pool)
    else:
        host = {"requests": Requests, "aiohttp": Aiohttp}[name](policy, pool)
    try:
        yield host
    finally:
        await host.close(host.client)
        host._threads.shutdown(wait=False)


def quick(events=None, config=None, **options):
    """A policy with an engine of its own and short backoffs."""
    retry = {"minDelayMs": 10, **options.pop("retry", {})}
    listener = None if events is None else events.append
    return reprise.Policy(isolated=True, on_event=listener, config=config, retry=retry, **options)


async def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came about"
        await asyncio.sleep(0.005)
