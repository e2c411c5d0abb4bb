"""The cases that every host must pass: on real sockets, and all of them in virtual time."""

import asyncio
import threading
import traceback

import httpx
import pytest

import hosts
import virtual
from fakes import replay, result_of, sender
from reprise.httpx import AsyncRetryTransport

# Enough to overlap the waits, and few enough that a busy machine keeps to the cases' times.
AT_ONCE = 32
FIELDS = ("kind", "provider", "route", "attempt", "reason", "status", "delayMs", "delaySource")
FIELDS += ("ground", "outcome", "call", "tag", "target", "model", "rule", "waitedMs")


def ordered_sender(host, errors):
    """Threads start in any order, so each call has its place in line before the next starts."""
    turn, entered, enter = asyncio.Lock(), threading.Semaphore(0), host.policy.call

    def enter_and_tell(*arguments):
        try:
            return enter(*arguments)
        finally:
            entered.release()

    host.policy.call = enter_and_tell

    async def send(request):
        async with turn:
            sending = asyncio.create_task(host.fetch(**request))
            await hosts.until(lambda: entered.acquire(False) or sending.done())
        fetched = await sending
        errors.extend(filter(None, [fetched.error]))
        return result_of(fetched)

    return send


async def play(fakes, name, index, slots):
    async with slots:
        run, events, errors = fakes.start(f"/cases/{index}"), [], []
        # With a listener the shortcuts are not taken, so some libraries go without.
        listener = events.append if name in ("httpx-sync", "httpx-async", "aiohttp") else None
        async with hosts.connect(name, run.policy(on_event=listener)) as host:
            results = await replay(run, ordered_sender(host, errors))
        # The other libraries quote a request's URL in their errors, with or without reprise.
        errors = errors if name.startswith("httpx") else []
        output = repr(events) + "".join(map("".join, map(traceback.format_exception, errors)))
        return run.check(results, output=output)["problems"]


@pytest.mark.parametrize("name", hosts.NAMES)
def test_every_case_passes_on_real_sockets(fakes, name, caplog):
    cases = fakes.ask("GET", "/cases?clock=real")
    for logger in ("reprise", "httpx", "httpx2"):
        caplog.set_level("INFO", logger=logger)

    async def play_all(cases, at_once):
        slots = asyncio.Semaphore(at_once)
        problems = await asyncio.gather(*(play(fakes, name, one["index"], slots) for one in cases))
        return [
            case | {"found": found} for case, found in zip(cases, problems, strict=True) if found
        ]

    failed = asyncio.run(play_all(cases, AT_ONCE))
    # A case's times hold only if the machine keeps up, so a few get another go alone.
    if len(failed) < len(cases) / 5:
        failed = asyncio.run(play_all(failed, 1))
    assert cases
    assert not failed, "\n".join(f"{case['name']}: {case['found']}" for case in failed)
    assert "HTTP Request: POST http://127.0.0.1" in caplog.text or not name.startswith("httpx")
    assert "FAKESECRET" not in caplog.text


async def play_virtually(run, epoch_ms=None, **options):
    script, clock = virtual.Script(run.description["replies"]), virtual.LoopClock(epoch_ms)
    transport = AsyncRetryTransport(script, policy=run.policy(clock=clock, **options))
    async with httpx.AsyncClient(transport=transport, timeout=None) as client:
        return await replay(run, sender(client)), script.requests


def test_every_case_that_sockets_cannot_stage_passes_in_virtual_time(fakes):
    problems = {}
    for case in fakes.ask("GET", "/cases?clock=virtual"):
        run = fakes.start(f"/cases/{case['index']}")
        results, requests = virtual.run(play_virtually(run))
        problems[case["name"]] = run.check(results, requests=requests)["problems"]
    assert problems
    failed = [f"{name}: {found}" for name, found in problems.items() if found]
    assert not failed, "\n".join(failed)


def comparable(event):
    """Rust's timers run in whole milliseconds, and ours do not."""
    kept = {name: event.get(name) for name in FIELDS if name not in ("call", "waitedMs")}
    return kept | {"delayMs": kept["delayMs"] and pytest.approx(kept["delayMs"], abs=5)}


def test_events_are_those_of_the_rust_host_given_the_same_seed(fakes):
    ours, theirs = {}, {}
    for index, name in enumerate(fakes.ask("GET", "/cases")):
        if expected := fakes.ask("GET", f"/cases/{index}/events"):
            run, events, (high, low) = fakes.start(f"/cases/{index}"), [], expected["seed"]
            options = {"on_event": events.append, "seed": high << 64 | low}
            virtual.run(play_virtually(run, expected["epochMs"], **options))
            run.end()
            ours[name] = [dict(zip(FIELDS, event, strict=True)) for event in events]
            theirs[name] = [comparable(event) for event in expected["events"]]
    for events in ours.values():
        for event in events:
            del event["call"], event["waitedMs"]
    assert theirs
    failed = [
        f"{name}:\n{ours[name]}\n{theirs[name]}" for name in ours if ours[name] != theirs[name]
    ]
    assert not failed, "\n".join(failed)
