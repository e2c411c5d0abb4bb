"""Mixed calls with faults and cancellations: no duplicate, no stuck call, and nothing that grows.

The mix has keyed calls that are made twice, streams that fail early and late, and failover.
Most calls go to a provider in memory, which injects the faults and counts what lands. One
in ten goes over a real socket. Sync threads and an event loop share one engine.
"""

import asyncio
import gc
import itertools
import json
import random
import sys
import tempfile
import threading
import time
from collections import Counter

import httpx
import psutil

import reprise
from dialects import MESSAGES, OPENAI, SSE
from fakes import TOKEN, Fakes
from reprise.httpx import AsyncRetryTransport, RetryTransport
from table import print_table

ROUNDS, TASKS, THREADS = 10, 400, 2
STUCK_SECONDS = 60
# The idle connections that two clients may keep.
POOLED = 40
# Allocators settle during the first rounds, so growth is measured from the middle.
MOST_GROWTH_MB = 10
RETRY = {
    "minDelayMs": 1,
    "maxDelayMs": 4,
    "outageWaitMs": 200,
    "keyLifeMs": 2 * STUCK_SECONDS * 1e3,
}
SHARED = "https://api.openai.com/shared/v1"
TARGETS = [{"name": "first"}, {"name": "spare", "baseUrl": "https://spare.invalid/v1", "key": "k"}]
CONFIG = {"failover": [{"baseUrl": SHARED, "targets": TARGETS}]}
COMPLETION = json.dumps(OPENAI.whole).encode()


class Provider(httpx.BaseTransport, httpx.AsyncBaseTransport):
    """Telegram, Discord and a model, which fail before or after they act."""

    def __init__(self):
        self.landed, self.nonces = Counter(), set()

    def handle_request(self, request, wrap=iter):
        fields, luck = json.loads(b"".join(request.stream)), random.random()
        if luck < 0.01:
            raise httpx.ConnectError("refused")
        if luck < 0.02:
            return httpx.Response(429, headers={"retry-after-ms": "2"}, content=wrap([b"{}"]))
        if "model" not in fields and fields.get("nonce") not in self.nonces:
            self.landed[fields.get("text") or fields["content"]] += 1
            self.nonces.update([fields["nonce"]] if "nonce" in fields else [])
        if luck < 0.03:
            raise httpx.ReadError("reset")
        if luck < 0.04:
            return httpx.Response(502, content=wrap([b"{}"]))
        if fields.get("stream"):
            events = [OPENAI.opening, OPENAI.content, OPENAI.content, OPENAI.ending]
            sent = events[: random.randrange(4)] if luck < 0.08 else events
            return httpx.Response(200, headers=SSE, content=wrap([one.encode() for one in sent]))
        return httpx.Response(200, content=wrap([COMPLETION if "model" in fields else b"{}"]))

    async def handle_async_request(self, request):
        async def wrap(chunks):
            for chunk in chunks:
                await asyncio.sleep(0)
                yield chunk

        await asyncio.sleep(0)
        response = self.handle_request(request, wrap)
        await asyncio.sleep(0)
        return response


class Soak:
    def __init__(self, sink, store):
        self.sink, self.provider, self.outcomes = sink, Provider(), Counter()
        self.policy = reprise.Policy(retry=RETRY, config=CONFIG, store=store, isolated=True)
        self.numbers, self.ended = itertools.count(), {}

    def clients(self, client, transport):
        mounts = {self.sink: transport(policy=self.policy)}
        return client(transport=transport(self.provider, policy=self.policy), mounts=mounts)

    def requests(self, last):
        """Calls until number `last`, over enough credentials that pacing is not the limit."""
        while (number := next(self.numbers)) < last:
            text, chat, key = str(number), random.randrange(5), random.randrange(200)
            match number % 10:
                case 0:
                    url, body = f"{self.sink}/v1/things", {"model": "m"}
                case 1 | 2 | 3:
                    url = f"https://api.telegram.org/bot{key}{TOKEN}/sendMessage"
                    body = {"chat_id": chat, "text": text, "allow_paid_broadcast": True}
                case 4 | 5 | 6:
                    url = f"https://discord.com/api/v10/channels/{chat}/messages"
                    body = {"content": text}
                case _:
                    base = SHARED if number % 30 < 10 else "https://api.openai.com/v1"
                    body = {"model": f"m{chat}", "messages": MESSAGES, "stream": number % 10 > 7}
                    url = f"{base}/chat/completions"
            headers = {"authorization": f"Bot {key}"}
            is_keyed = number % 50 in (1, 4)
            headers |= {"reprise-key": text} if is_keyed else {}
            for _ in range(1 + is_keyed):
                yield text, {"url": url, "json": body, "headers": headers}

    def note(self, text, request, result):
        if (end := reprise.conclusion_of(result)) is None:
            raise result
        if end.outcome == "ok" and request["json"].get("stream"):
            assert result.text.endswith(OPENAI.ending), f"call {text} was not whole"
        self.ended[text] = (end.outcome, "model" not in request["json"])

    def work(self, client, last):
        for text, request in self.requests(last):
            try:
                self.note(text, request, client.post(**request))
            except httpx.TransportError as error:
                self.note(text, request, error)

    async def work_async(self, client, last):
        async def call(text, request):
            try:
                self.note(text, request, await client.post(**request))
            except httpx.TransportError as error:
                self.note(text, request, error)

        for text, request in self.requests(last):
            # The second call under a key may be cancelled, and then nothing is known of either.
            self.ended.pop(text, None)
            task = asyncio.create_task(call(text, request))
            if random.random() < 0.02:
                for _ in range(random.randrange(8)):
                    await asyncio.sleep(0)
                task.cancel()
            done, _ = await asyncio.wait([task], timeout=STUCK_SECONDS)
            assert done, f"call {text} is stuck"
            self.outcomes["cancelled"] += task.cancelled() or bool(task.result())

    def settle(self):
        """Checks the round's outcomes against what landed, and forgets both."""
        landed = self.provider.landed
        assert max(landed.values()) == 1, "a message landed twice"
        for text, (outcome, is_message) in self.ended.items():
            self.outcomes[outcome] += 1
            if is_message and outcome != "unknown":
                assert (text in landed) == (outcome == "ok"), f"call {text} was not {outcome}"
        assert self.policy.census().calls == 0, "a call kept its place"
        for ledger in (landed, self.provider.nonces, self.ended):
            ledger.clear()
        gc.collect()

    async def run(self, calls):
        blocking = self.clients(httpx.Client, RetryTransport)
        process, loop, started = psutil.Process(), asyncio.get_running_loop(), time.monotonic()
        async with self.clients(httpx.AsyncClient, AsyncRetryTransport) as client:
            for last in (calls * (n + 1) // ROUNDS for n in range(ROUNDS)):
                self.numbers = itertools.count(last - calls // ROUNDS)
                threads = [asyncio.to_thread(self.work, blocking, last) for _ in range(THREADS)]
                await asyncio.gather(
                    *threads, *(self.work_async(client, last) for _ in range(TASKS))
                )
                self.settle()
                # The thread that times blocking reads stays for a moment after the last of them.
                await asyncio.sleep(1.5)
                yield {
                    "Calls": last,
                    "Seconds": round(time.monotonic() - started),
                    "Memory, MB": process.memory_info().rss // 10**6,
                    "Open files": process.num_fds(),
                    "Threads": threading.active_count(),
                    "Tasks": len(asyncio.all_tasks()),
                    "Timers": sum(not timer.cancelled() for timer in loop._scheduled),
                    "Scopes": self.policy.census().scopes,
                }
        blocking.close()


async def main(calls):
    with Fakes() as fakes, tempfile.TemporaryDirectory() as folder:
        soak = Soak(fakes.start("/sink").url, f"{folder}/keys.db")
        rows = [row async for row in soak.run(calls)]
    print_table("Python: soak", list(rows[0]), [row.values() for row in rows])
    print("\nOutcomes:", ", ".join(f"{n:,} {name}" for name, n in soak.outcomes.most_common()))
    middle, last = rows[ROUNDS // 2], rows[-1]
    assert last["Memory, MB"] - middle["Memory, MB"] <= MOST_GROWTH_MB, "memory grows"
    assert last["Open files"] <= rows[0]["Open files"] + POOLED, "sockets leak"
    assert (last["Threads"], last["Tasks"], last["Timers"]) == (2 + THREADS, 1, 0), "work is left"


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
