"""One engine under threads, event loops, forks, cancellation and traps."""

import asyncio
import gc
import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import httpx
import pytest

import reprise
from fakes import TOKEN
from reprise.httpx import AsyncRetryTransport, RetryTransport

OK = {"status": 200, "json": {"ok": True}}
FLOOD = {"status": 429, "json": {"ok": False, "error_code": 429, "parameters": {"retry_after": 50}}}
JSON = "content-type: application/json"


def message(text, chat=1):
    return {"chat_id": chat, "text": text, "allow_paid_broadcast": True}


def hold_chat(policy, url):
    """A call that is being sent, so that others to its chat have to wait."""
    call = policy.call("POST", url, JSON, reprise.Body(b'{"chat_id":1,"text":"first"}'))
    assert isinstance(call.next(), reprise.Send)
    return call


async def until(condition):
    with anyio.fail_after(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


def test_threads_and_loops_share_one_line(fakes):
    run, policy = fakes.world(latencyMs=1), reprise.Policy(isolated=True)
    url = f"{run.url}/bot{TOKEN}/sendMessage"
    client = httpx.Client(transport=RetryTransport(policy=policy))
    shared = AsyncRetryTransport(policy=policy, verify=False)

    async def send_async(text):
        async with httpx.AsyncClient(transport=shared) as own:
            await own.post(url, json=message(text))

    def send(n):
        asyncio.run(send_async(str(n))) if n % 2 else client.post(url, json=message(str(n)))

    with client, ThreadPoolExecutor(20) as threads, hold_chat(policy, url):
        sending = []
        for n in range(20):
            sending.append(threads.submit(send, n))
            asyncio.run(until(lambda n=n: policy.census().waiting == n + 1))
    assert [future.result() for future in sending] == [None] * 20
    assert run.texts == [str(n) for n in range(20)]


def test_many_threads_never_overlap_in_the_component():
    policy = reprise.Policy(isolated=True, retry={"minDelayMs": 1})
    echo = httpx.MockTransport(lambda request: httpx.Response(200, content=request.content))
    client = httpx.Client(transport=RetryTransport(echo, policy=policy))

    def send(n):
        url = f"https://api.telegram.org/bot{TOKEN}/sendMessage"
        return client.post(url, json=message(str(n), chat=n % 3)).json()["text"]

    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(send, range(2000))) == [str(n) for n in range(2000)]
    assert policy.census().calls == 0


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_client_outlives_an_event_loop(fakes):
    run, client = fakes.script(OK), httpx.AsyncClient(transport=AsyncRetryTransport())
    assert [asyncio.run(client.post(run.url)).status_code for _ in range(3)] == [200] * 3
    gc.collect()


def test_forked_workers_share_neither_a_nonce_nor_a_connection(fakes):
    run = fakes.world()
    client = httpx.Client(transport=RetryTransport(provider="discord"))

    def send(name):
        for n in range(5):
            url = f"{run.url}/api/v10/channels/1/messages"
            assert (
                client.post(url, json={"content": f"{name}{n}"}).json()["content"] == f"{name}{n}"
            )

    with client:
        send("before")
        fork = multiprocessing.get_context("fork")
        workers = [fork.Process(target=send, args=[name], daemon=True) for name in "ab"]
        for worker in workers:
            worker.start()
        send("after")
        for worker in workers:
            worker.join(60)
    assert [worker.exitcode for worker in workers] == [0, 0]
    assert len({request["fields"]["nonce"] for request in run.requests}) == len(run.texts) == 20


def test_a_fork_from_a_busy_process_does_not_hang():
    # A process of its own has none of the threads that other tests' libraries leave running.
    parent = multiprocessing.get_context("spawn").Process(target=fork_while_busy)
    parent.start()
    parent.join(100)
    parent.kill()
    assert parent.exitcode == 0


def fork_while_busy():
    stop, policy = threading.Event(), reprise.Policy(isolated=True)

    def call():
        with policy.call("GET", "http://example.invalid") as one:
            one.next()
        reprise.Policy(isolated=True)

    def keep_busy():
        while not stop.wait(0.001):
            call()

    with ThreadPoolExecutor(1) as threads:
        busy = threads.submit(keep_busy)
        try:
            for _ in range(10):
                child = multiprocessing.get_context("fork").Process(target=call, daemon=True)
                child.start()
                child.join(30)
                assert child.exitcode == 0
        finally:
            stop.set()
    busy.result()


@pytest.mark.parametrize("by", ["task", "scope"])
@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (FLOOD, "exhausted"),
        ({"fault": "stall"}, "unknown"),
        ({"status": 502, "chunks": [{"afterMs": 0, "body": "{"}], "fault": "stall"}, "unknown"),
    ],
    ids=["waiting", "sending", "inspecting"],
)
def test_cancellation_propagates_and_frees_the_line_and_the_pool(fakes, reply, outcome, by):
    run, events = fakes.script(reply, OK), []
    policy = reprise.Policy(isolated=True, on_event=events.append)
    url = f"{run.url}/bot{TOKEN}/sendMessage"

    async def scenario():
        transport = AsyncRetryTransport(policy=policy, limits=httpx.Limits(max_connections=1))
        async with httpx.AsyncClient(transport=transport, timeout=20) as client:
            scope = anyio.CancelScope()

            async def send():
                with scope:
                    await client.post(url, json=message("first"))

            task = asyncio.create_task(send())
            await until(lambda: events if reply is FLOOD else run.requests)
            await asyncio.sleep(0.1)
            task.cancel() if by == "task" else scope.cancel()
            await asyncio.wait([task])
            assert task.cancelled() or scope.cancelled_caught
            assert (await client.post(url, json=message("next", chat=2))).status_code == 200
            assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(scenario())
    assert next(event for event in events if event.kind == "outcome").outcome == outcome
    assert policy.census().calls == 0


def test_a_keyboard_interrupt_ends_a_blocking_wait(fakes):
    policy, url = reprise.Policy(isolated=True), f"{fakes.script(FLOOD).url}/bot{TOKEN}/sendMessage"

    def interrupt():
        asyncio.run(until(lambda: policy.census().waiting))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # A process that was started in the background ignores the signal.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, interrupt).start()
    try:
        client = httpx.Client(transport=RetryTransport(policy=policy))
        with client, pytest.raises(KeyboardInterrupt) as raised:
            client.post(url, json=message("never"))
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert (raised.value.outcome, policy.census().calls) == ("exhausted", 0)


def test_a_waiting_call_holds_no_connection(fakes):
    run = fakes.script({"status": 429, "headers": {"retry-after": "50"}, "body": "later"}, OK)
    policy = reprise.Policy(isolated=True)

    async def scenario():
        transport = AsyncRetryTransport(policy=policy, limits=httpx.Limits(max_connections=1))
        async with httpx.AsyncClient(transport=transport) as client:
            waiting = asyncio.create_task(client.get(f"{run.url}/a"))
            await until(lambda: policy.census().waiting)
            assert (await client.get(f"{run.url}/b")).headers.get("reprise-attempts") is None
            waiting.cancel()

    asyncio.run(scenario())


def test_a_call_on_a_closed_loop_does_not_block_its_line():
    policy, url = reprise.Policy(isolated=True), f"https://api.telegram.org/bot{TOKEN}/sendMessage"
    inner = httpx.MockTransport(lambda _: httpx.Response(200))
    client = httpx.AsyncClient(transport=AsyncRetryTransport(inner, policy=policy))
    with hold_chat(policy, url):
        loop = asyncio.new_event_loop()
        loop.set_exception_handler(lambda *_: None)
        abandoned = loop.create_task(client.post(url, json=message("abandoned")))
        loop.run_until_complete(until(lambda: policy.census().waiting))
        loop.close()
    assert (policy.census().calls, abandoned.done()) == (0, False)


def test_a_trap_ends_calls_honestly_and_the_next_call_works(fakes):
    run = fakes.script({"delayMs": 1500, **OK}, OK)
    policy = reprise.Policy(memory_limit=4 << 20)
    url = f"{run.url}/bot{TOKEN}/sendMessage"

    async def scenario():
        async with httpx.AsyncClient(transport=AsyncRetryTransport(policy=policy)) as client:
            calls = [asyncio.create_task(client.post(url, json=message(text))) for text in "ab"]
            await until(lambda: policy.census().waiting)
            calls.append(client.get(url, headers={"too-much-for-the-guest": "x" * (8 << 20)}))
            errors = await asyncio.gather(*calls, return_exceptions=True)
            return errors, await client.post(url, json=message("c"))

    errors, response = asyncio.run(scenario())
    assert all(isinstance(error, httpx.TransportError) for error in errors)
    assert [(error.outcome, error.reason) for error in errors] == [
        (outcome, "policy-failed") for outcome in ("unknown", "exhausted", "exhausted")
    ]
    assert response.status_code == 200
    assert [request["fields"]["text"] for request in run.requests] == ["a", "c"]
