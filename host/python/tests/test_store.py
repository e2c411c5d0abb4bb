"""Keys and the store: reruns, crashes, other processes, and stores that fail."""

import asyncio
import multiprocessing
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing

import httpx
import pytest

import reprise
from fakes import ROOT, SECRET, TOKEN
from hosts import connect, quick, until
from reprise.httpx import RetryTransport

JSON = {"content-type": "application/json"}
FLOOD = {"ok": False, "error_code": 429, "parameters": {"retry_after": 3600}}

# Each sends messages 0 to COUNT under their keys, and prints how each ended.
PYTHON = """
import asyncio, httpx, reprise, reprise.httpx, sys
url, store, count = sys.argv[1:]
async def main():
    transport = reprise.httpx.AsyncRetryTransport(store=store, verify=False)
    async with httpx.AsyncClient(transport=transport) as client:
        async def send(numbers):
            for n in numbers:
                body = {"chat_id": n + 1, "text": str(n), "allow_paid_broadcast": True}
                response = await client.post(url, json=body, headers={"reprise-key": f"k{n}"})
                print(n, reprise.conclusion_of(response).outcome, flush=True)
        numbers = iter(range(int(count)))
        await asyncio.gather(*(send(numbers) for _ in range(4)))
asyncio.run(main())
"""
JAVASCRIPT = """
import { createFetch } from "./host/js/dist/index.js";
const [url, store, count] = process.argv.slice(1);
const send = createFetch({ store });
for (let n = 0; n < Number(count); n++) {
  const body = JSON.stringify({ chat_id: n + 1, text: String(n), allow_paid_broadcast: true });
  const headers = { "content-type": "application/json", "reprise-key": `k${n}` };
  const response = await send(url, { method: "POST", headers, body });
  await response.text();
  console.log(`${n} ${response.headers.get("reprise-outcome") ?? "ok"}`);
}
"""
SENDERS = {
    "python": [sys.executable, "-c", PYTHON],
    "js": [ROOT / ".tools/bin/node", "--no-warnings", "--input-type=module", "-e", JAVASCRIPT],
}


def start(language, run, store, count):
    command = [*SENDERS[language], f"{run.url}/bot{TOKEN}/sendMessage", store, str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT)


def outcomes(process):
    output = process.communicate(timeout=100)[0]
    assert process.returncode == 0
    return dict(line.split() for line in output.splitlines())


def send(policy, run, key, text="hi"):
    with httpx.Client(transport=RetryTransport(policy=policy, verify=False)) as client:
        url, headers = f"{run.url}/bot{TOKEN}/sendMessage", {"reprise-key": key} if key else {}
        return client.post(url, json={"chat_id": 1, "text": text}, headers=headers)


@pytest.mark.parametrize("has_store", [False, True])
async def test_calls_with_one_key_are_one_operation(fakes, library, tmp_path, has_store):
    run = fakes.world(latencyMs=100)
    async with connect(library, quick(store=tmp_path / "keys.db" if has_store else None)) as host:

        def post():
            url, headers = f"{run.url}/bot{TOKEN}/sendMessage", JSON | {"reprise-key": "k"}
            return host.fetch("POST", url, headers, b'{"chat_id":1,"text":"once"}')

        all_three = [*await asyncio.gather(post(), post()), await post()]
    assert (run.texts, len({fetched.body for fetched in all_three})) == (["once"], 1)
    assert [fetched.end.outcome for fetched in all_three] == ["ok"] * 3
    assert all_three[-1].end.reason == "already-applied"
    assert "reprise-key" not in run.requests[0]["headers"]


def test_a_sender_that_is_killed_again_and_again_neither_repeats_nor_loses(fakes, tmp_path):
    run, store, luck = fakes.world(latencyMs=10), tmp_path / "keys.db", random.Random(7)
    for lines in (5, 25, 50, 80):
        with start("python", run, store, 120) as process:
            for _ in range(lines):
                process.stdout.readline()
            time.sleep(luck.uniform(0, 0.02))
            process.kill()
        for file in tmp_path.iterdir():
            assert SECRET.encode() not in file.read_bytes()
            assert stat.S_IMODE(file.stat().st_mode) == 0o600
    ended, posted = outcomes(start("python", run, store, 120)), Counter(run.texts)
    assert (len(ended), set(posted.values())) == (120, {1})
    assert all(text in posted for text, outcome in ended.items() if outcome != "unknown")
    assert Counter(ended.values())["ok"] >= 120 - 4 * 4


def test_a_javascript_process_and_a_python_one_share_a_store(fakes, tmp_path):
    run, store = fakes.world(latencyMs=15), tmp_path / "keys.db"
    processes = [start(language, run, store, 100) for language in SENDERS]
    assert [set(outcomes(process).values()) for process in processes] == [{"ok"}] * 2
    assert sorted(map(int, run.texts)) == list(range(100))


@pytest.mark.parametrize(
    ("first", "then"), [("python", "python"), ("python", "js"), ("js", "python")]
)
def test_a_restart_does_not_send_into_a_wait_that_was_known(fakes, tmp_path, first, then):
    run = fakes.world(refusals=[{"status": 429, "json": FLOOD}])
    for language in (first, then):
        assert outcomes(start(language, run, tmp_path / "keys.db", 1)) == {"0": "deferred"}
    assert len(run.requests) == 1


def foreign(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE theirs (a)")


def newer(path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA application_id = 0x72707273; PRAGMA user_version = 2")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (foreign, "another program's"),
        (newer, "version 2"),
        (lambda path: path.write_bytes(b"not a database, but long enough" * 99), "not a database"),
    ],
)
def test_a_file_that_is_not_our_store_is_refused_and_left_alone(tmp_path, spoil, message):
    spoil(path := tmp_path / "keys.db")
    before = path.read_bytes()
    with pytest.raises(reprise.StoreError, match=rf"keys\.db.*{message}"):
        reprise.Policy(store=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("store", "message"),
    [("no/such/folder/keys.db", "No such file"), ("redis://127.0.0.1", "SQLite"), (7, "a path")],
)
def test_a_store_that_cannot_be_made_is_refused(store, message):
    with pytest.raises(reprise.StoreError, match=message):
        reprise.Policy(store=store)


def test_the_sample_of_format_1_is_read(tmp_path):
    store = shutil.copy(ROOT / "tests/stores/version-1.store", tmp_path)
    unreachable = httpx.MockTransport(lambda _: pytest.fail("nothing is to be sent"))
    client = httpx.Client(transport=RetryTransport(unreachable, policy=quick(store=store)))

    def order(key):
        try:
            return client.post("https://shop.example/orders", headers={"reprise-key": key})
        except httpx.TransportError as error:
            return error

    assert (order("sent").status_code, order("sent").json()) == (201, {"order": 17})
    assert reprise.conclusion_of(order("lost")).outcome == "unknown"


def test_a_locked_store_stops_keyed_calls_and_no_others(fakes, tmp_path, caplog):
    run, policy = fakes.world(), quick(env={"REPRISE_STORE": str(tmp_path / "keys.db")})
    with closing(sqlite3.connect(tmp_path / "keys.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert send(policy, run, None, "unkeyed").status_code == 200
        assert reprise.conclusion_of(send(policy, run, "k")).reason == "store-failed"
    assert (run.texts, "locked" in caplog.text) == (["unkeyed"], True)
    assert send(policy, run, "k").status_code == 200


def test_a_full_disk_stops_keyed_calls(fakes, tmp_path):
    code = f"""
import resource, signal, httpx, reprise, reprise.httpx
client = httpx.Client(transport=reprise.httpx.RetryTransport(store={str(tmp_path / "keys.db")!r}))
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
try:
    result = client.post({(run := fakes.world()).url!r}, headers={{"reprise-key": "k"}})
except httpx.TransportError as error:
    result = error
print(reprise.conclusion_of(result).reason)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "store-failed\n"
    assert run.requests == []


class Memory:
    """A store of the user's own."""

    def __init__(self):
        self.records, self.entries, self.swaps = {}, {}, 0

    def swap(self, swap):
        self.swaps += 1
        was = self.records.get(swap.key)
        if swap.value is not None and was == swap.expected:
            self.records[swap.key] = swap.value
        return was

    def put_entries(self, entries):
        self.entries.update((entry.key, entry) for entry in entries)

    def read_entries(self):
        return list(self.entries.values())


def test_a_store_of_the_users_own_keeps_keys_and_holds_for_another_engine(fakes):
    run, store = fakes.world(None, None, refusals=[]), Memory()
    send(quick(store=store), run, None, "unkeyed")
    assert store.swaps == 0
    replies = [send(quick(store=store), run, "k", text).json() for text in ("first", "second")]
    assert (run.texts, replies[0]) == (["unkeyed", "first"], replies[1])

    flooded = fakes.world(refusals=[{"status": 429, "json": FLOOD}])
    ends = [reprise.conclusion_of(send(quick(store=store), flooded, None)) for _ in range(2)]
    assert [(end.outcome, end.attempts) for end in ends] == [("deferred", 1), ("deferred", 0)]


def test_a_stores_thread_ends_with_its_last_client(tmp_path):
    before = set(threading.enumerate())
    policies = [quick(store=tmp_path / "keys.db") for _ in range(5)]
    (thread,) = set(threading.enumerate()) - before
    del policies
    thread.join(20)
    assert not thread.is_alive()


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_forked_workers_share_the_store_that_their_parent_opened(fakes, tmp_path):
    run, policy = fakes.world(latencyMs=20), quick(store=tmp_path / "keys.db")
    send(policy, run, "before", "before")

    def work():
        for key in ("before", "a", "b"):
            assert send(policy, run, key, key).status_code == 200

    workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(2)]
    for worker in workers:
        worker.start()
    work()
    for worker in workers:
        worker.join(60)
    assert ([worker.exitcode for worker in workers], run.texts) == ([0, 0], ["before", "a", "b"])


async def test_a_drain_waits_for_calls_in_flight_and_defers_those_that_would_wait(fakes, library):
    slow = fakes.script({"status": 200, "delayMs": 1000})
    held = fakes.script({"status": 429, "headers": {"retry-after": "50"}})
    async with connect(library, policy := quick()) as host:
        calls = [asyncio.create_task(host.fetch("POST", run.url)) for run in (slow, held)]
        await until(lambda: policy.census()[:2] == (2, 1))
        assert await policy.drain_async(grace=0.1)
        assert policy.census().calls == 0
        assert [(await call).end.outcome for call in calls] == ["ok", "deferred"]


def test_a_drain_says_when_it_ran_out_of_time():
    with (policy := quick()).call("GET", "http://example.invalid"):
        assert not policy.drain(timeout=0.05)
    assert policy.drain()
