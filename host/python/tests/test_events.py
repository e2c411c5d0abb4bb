"""Given the same seed and clock, this host emits the events that the Rust host does."""

import asyncio
import contextlib
import itertools

import httpx

from fakes import request_of
from reprise.httpx import AsyncRetryTransport
from reprise.testing import VirtualClock

FIELDS = ("kind", "provider", "route", "attempt", "reason", "status")
FIELDS += ("delayMs", "delaySource", "ground", "outcome")


class Script(httpx.AsyncBaseTransport):
    """Plays a case's replies with no network, moving the clock as they would take time."""

    def __init__(self, replies, clock):
        self.replies = itertools.chain(replies, itertools.repeat(replies[-1]))
        self.clock = clock

    async def handle_async_request(self, request):
        reply, timeout = next(self.replies), request.extensions["timeout"]["read"]
        fault, delay = reply.get("fault"), reply.get("delayMs", 0) / 1e3
        if fault == "refuse":
            raise httpx.ConnectError("refused")
        if delay > timeout or (fault == "stall" and "chunks" not in reply):
            self.clock.advance(timeout)
            raise httpx.ReadTimeout("stalled")
        self.clock.advance(delay)
        if fault and "chunks" not in reply:
            raise httpx.ReadError("reset")
        return httpx.Response(reply["status"], headers=reply["headers"], content=self.body(reply))

    async def body(self, reply):
        for chunk in reply.get("chunks") or [{"afterMs": 0, "body": reply.get("body", "")}]:
            # The limit on an inspection runs in real time.
            await asyncio.sleep(chunk["afterMs"] / 1e3)
            self.clock.advance(chunk["afterMs"] / 1e3)
            yield chunk["body"].encode()
        if reply.get("fault") == "stall":
            await asyncio.sleep(60)
        if reply.get("fault"):
            raise httpx.ReadError("reset")


async def events_of(run, expected):
    events, clock = [], VirtualClock(expected["epochMs"])
    high, low = expected["seed"]
    policy = run.policy(on_event=events.append, clock=clock, seed=high << 64 | low)
    transport = AsyncRetryTransport(Script(run.description["replies"], clock), policy=policy)
    async with httpx.AsyncClient(transport=transport, timeout=None) as client:
        with contextlib.suppress(httpx.TransportError):
            async with client.stream(**request_of(run.description["calls"][0])):
                pass
    return [dict(zip(FIELDS, event, strict=True)) for event in events]


def test_events_are_identical_to_the_rust_hosts(fakes):
    cases = {
        name: (fakes.start(f"/cases/{index}"), expected)
        for index, name in enumerate(fakes.ask("GET", "/cases"))
        if (expected := fakes.ask("GET", f"/cases/{index}/events"))
    }

    async def play_all():
        return await asyncio.gather(*(events_of(*case) for case in cases.values()))

    assert cases
    emitted = dict(zip(cases, asyncio.run(play_all()), strict=True))
    assert emitted == {name: expected["events"] for name, (_, expected) in cases.items()}
