"""First-try successes on loopback, one at a time: bare httpx, reprise and two peers.

Then the same through aiohttp and requests, and the cost of a durable key.
"""

import asyncio
import io
import itertools
import json
import random
import statistics
import tempfile
import time
import tracemalloc
from functools import partial

import aiohttp
import httpx
import httpx_retries
import requests
import tenacity

import reprise
from dialects import OPENAI
from fakes import ROOT, SECRET, TOKEN, Fakes
from reprise.aiohttp import RetryMiddleware
from reprise.httpx import AsyncRetryTransport, RetryTransport
from reprise.requests import RetryAdapter
from table import print_table

SECONDS_EACH = 4
KEYED_CALLS = 10_000
CONTENDERS = ["bare httpx", "reprise", "httpx-retries", "tenacity"]
FILE = random.randbytes(20_000_000)
FROM_MEMORY = httpx.MockTransport(lambda _: httpx.Response(200, json={"ok": True} | OPENAI.whole))
MESSAGE = {"chat_id": 1, "text": "hello", "allow_paid_broadcast": True}
POST = {"channel": "C1", "text": "hello"}
TELEGRAM, DISCORD, MODEL = f"/bot{TOKEN}", "/api/v10/channels/1/messages", "/v1/chat/completions"


def prompt(text, **more):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}], **more})
    return lambda: {"content": body, "headers": {"content-type": "application/json"}}


def upload(fields):
    return lambda: {"data": fields, "files": {"file": ("file.bin", io.BytesIO(FILE))}}


# A name, a provider, a path, the request's arguments, and whether to stop at the first chunk.
STREAM = ("openai", f"{MODEL}?stream=1000", prompt("hello", stream=True))
WORKLOADS = [
    ("small JSON", "telegram", f"{TELEGRAM}/sendMessage", lambda: {"json": MESSAGE}, False),
    ("small JSON", "discord", DISCORD, lambda: {"json": {"content": "hello"}}, False),
    ("small JSON", "slack", "/api/chat.postMessage", lambda: {"json": POST}, False),
    ("small JSON", "openai", MODEL, prompt("hello"), False),
    ("1 MB prompt", "openai", MODEL, prompt("word " * 200_000), False),
    ("20 MB upload", "telegram", f"{TELEGRAM}/sendDocument", upload(MESSAGE), False),
    ("20 MB upload", "discord", DISCORD, upload({"payload_json": '{"content":"hello"}'}), False),
    ("stream, first content", *STREAM, True),
    ("stream, 1,000 events", *STREAM, False),
]


def contenders(provider, is_async, inner):
    """For each of `CONTENDERS`, a client and the way to send through it."""
    client, ours = (
        (httpx.AsyncClient, AsyncRetryTransport) if is_async else (httpx.Client, RetryTransport)
    )
    transports = [
        inner,
        ours(inner, policy=reprise.Policy(provider=provider, isolated=True)),
        httpx_retries.RetryTransport(inner, httpx_retries.Retry(total=2, allowed_methods=["POST"])),
        inner,
    ]
    headers = {"authorization": f"Bot {SECRET}"}
    clients = [client(transport=transport, headers=headers) for transport in transports]
    sends = [client.send for client in clients]
    sends[-1] = tenacity.retry(stop=tenacity.stop_after_attempt(3))(sends[-1])
    return list(zip(clients, sends, strict=True))


async def time_one(client, send, url, arguments, is_to_first_chunk):
    started, first = time.perf_counter(), None
    request = client.build_request("POST", url, **arguments)
    if isinstance(client, httpx.AsyncClient):
        async for _ in (response := await send(request, stream=True)).aiter_bytes():
            first = first or time.perf_counter()
    else:
        for _ in (response := send(request, stream=True)).iter_bytes():
            first = first or time.perf_counter()
    ended = first if is_to_first_chunk else time.perf_counter()
    assert response.status_code == 200
    return (ended - started) * 1e6


async def measure(sink, workload, is_async, inner=None):
    name, provider, path, arguments, is_to_first_chunk = workload
    name += ", answered from memory" if inner else ""
    entrants = [(*entrant, []) for entrant in contenders(provider, is_async, inner)]
    until = time.monotonic() + SECONDS_EACH
    while time.monotonic() < until:
        for client, send, times in random.sample(entrants, len(entrants)):
            times.append(await time_one(client, send, sink + path, arguments(), is_to_first_chunk))

    peaks = []
    for client, send, _ in entrants:
        tracemalloc.start()
        await time_one(client, send, sink + path, arguments(), False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        await client.aclose() if is_async else client.close()

    bare, *others = (statistics.median(times) for *_, times in entrants)
    added = [f"{other - bare:+,.0f} µs, {bare / other:.2f}x" for other in others]
    return [name, provider, f"{bare:,.0f} µs", *added, f"{(peaks[1] - peaks[0]) / 1e6:.1f} MB"]


async def medians(sends):
    """The median microseconds of each coroutine function, taken in turn."""
    entrants, until = [(send, []) for send in sends], time.monotonic() + SECONDS_EACH
    while time.monotonic() < until:
        for send, times in random.sample(entrants, len(entrants)):
            started = time.perf_counter()
            await send()
            times.append((time.perf_counter() - started) * 1e6)
    return [statistics.median(times) for _, times in entrants]


async def measure_others(sink, workload):
    _, provider, path, arguments, _ = workload
    policy, given = reprise.Policy(provider=provider, isolated=True), arguments()
    given["data"] = given.pop("content", None)

    async def through_aiohttp(session):
        async with session.post(sink + path, **given) as response:
            await response.read()

    async def through_requests(session):
        session.post(sink + path, **given)

    async with (
        aiohttp.ClientSession() as bare,
        aiohttp.ClientSession(middlewares=[RetryMiddleware(policy=policy)]) as ours,
    ):
        pairs = [await medians([partial(through_aiohttp, one) for one in (bare, ours)])]
    with requests.Session() as bare, requests.Session() as ours:
        # Reading the proxy variables for each request would hide all else.
        bare.trust_env = ours.trust_env = False
        ours.mount("http://", RetryAdapter(policy=policy))
        pairs.append(await medians([partial(through_requests, one) for one in (bare, ours)]))
    cells = [
        (f"{bare:,.0f} µs", f"{ours - bare:+,.0f} µs, {bare / ours:.2f}x") for bare, ours in pairs
    ]
    return [provider, *itertools.chain(*cells)]


async def measure_keys(sink, has_store, is_keyed):
    """Microseconds of wall time for each call, with 100 in flight."""
    with tempfile.TemporaryDirectory(dir=ROOT / ".tools") as folder:
        policy = reprise.Policy(store=f"{folder}/keys.db" if has_store else None, isolated=True)
        async with aiohttp.ClientSession(middlewares=[RetryMiddleware(policy=policy)]) as session:

            async def work():
                for number in numbers:
                    headers = {"reprise-key": str(number)} if is_keyed else {}
                    async with session.post(
                        f"{sink}/orders/{number}", json={}, headers=headers
                    ) as reply:
                        await reply.read()

            numbers, started = iter(range(KEYED_CALLS)), time.perf_counter()
            await asyncio.gather(*(work() for _ in range(100)))
            return f"{(time.perf_counter() - started) / KEYED_CALLS * 1e6:,.0f} µs"


def main():
    columns = ["Call", "Provider", *CONTENDERS, "Memory that reprise adds"]
    with Fakes() as fakes:
        sink = fakes.start("/sink").url
        for kind in ("sync", "async"):
            rows = [asyncio.run(measure(sink, one, kind == "async")) for one in WORKLOADS]
            rows += [
                asyncio.run(measure(sink, one, kind == "async", FROM_MEMORY))
                for one in WORKLOADS[:4]
            ]
            print_table(f"Python, {kind}: median time added, and throughput", columns, rows)
        rows = [asyncio.run(measure_others(sink, one)) for one in WORKLOADS[:4]]
        columns = ["Provider", "bare aiohttp", "reprise", "bare requests", "reprise"]
        print_table("Python: small JSON through the other libraries", columns, rows)
        row = [
            asyncio.run(measure_keys(sink, *one))
            for one in itertools.product((False, True), repeat=2)
        ]
        columns = ["No key", "Key in memory", "Store, no key", "Store and key"]
        print_table(
            "Python: time for each call, with 100 in flight through aiohttp", columns, [row]
        )


if __name__ == "__main__":
    main()
