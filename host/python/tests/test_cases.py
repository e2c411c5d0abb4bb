"""The cases that every host must pass, on real sockets and the real clock."""

import asyncio
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

from fakes import replay, result_of, sender

# Enough to overlap the waits, and few enough that a busy machine keeps to the cases' times.
AT_ONCE = 24


def blocking_sender(client, errors, threads):
    """A `send` for `replay`, through a sync client on a thread for each call."""
    turn = asyncio.Lock()

    def send_now(request):
        response, body = None, b""
        try:
            with client.stream(**request) as response:
                for chunk in response.iter_bytes():
                    body += chunk
        except Exception as error:
            errors.append(error)
            return result_of(response or error, body)
        return result_of(response, body)

    # Threads start in any order, so each call has its place in line before the next starts.
    entered, policy = threading.Semaphore(0), client._transport._policy
    enter = policy.call

    def enter_and_tell(*arguments):
        try:
            return enter(*arguments)
        finally:
            entered.release()

    policy.call = enter_and_tell

    async def send(request):
        loop = asyncio.get_running_loop()
        async with turn:
            sending = loop.run_in_executor(threads, send_now, request)
            await loop.run_in_executor(threads, entered.acquire, True, 10)
        return await sending

    return send


async def play(fakes, flavour, index, slots, threads):
    async with slots:
        run, events, errors = fakes.start(f"/cases/{index}"), [], []
        # With a listener the `finish` shortcut is not taken, so one library goes without.
        listener = events.append if flavour.http.__name__ == "httpx" else None
        transport = flavour.Transport(policy=run.policy(on_event=listener), verify=False)
        client = flavour.Client(transport=transport, timeout=30)
        if flavour.is_async:
            async with client:
                results = await replay(run, sender(client, errors))
        else:
            with client:
                results = await replay(run, blocking_sender(client, errors, threads))
        output = repr(events) + "".join(map("".join, map(traceback.format_exception, errors)))
        return run.check(results, output=output)["problems"]


def test_every_case_passes(fakes, flavour, caplog):
    names = fakes.ask("GET", "/cases")
    caplog.set_level("INFO", logger="reprise")
    caplog.set_level("INFO", logger=flavour.http.__name__)

    async def play_all(threads):
        slots = asyncio.Semaphore(AT_ONCE)
        plays = (play(fakes, flavour, index, slots, threads) for index in range(len(names)))
        return await asyncio.gather(*plays)

    with ThreadPoolExecutor(512) as threads:
        problems = asyncio.run(play_all(threads))
    assert names
    assert {name: found for name, found in zip(names, problems, strict=True) if found} == {}
    assert "HTTP Request: POST http://127.0.0.1" in caplog.text
    assert "FAKESECRET" not in caplog.text
