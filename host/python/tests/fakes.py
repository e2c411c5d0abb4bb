"""The fake providers, and replaying their runs. The tests and the benchmarks share it."""

import asyncio
import base64
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import httpx

import reprise

ROOT = Path(__file__).parents[3]
SECRET = "FAKESECRET"
TOKEN = f"123:{SECRET}"


def binary(variable, name):
    return ROOT / os.environ.get(variable, f".tools/bin/{name}")


class Fakes:
    """The control API of `reprise-fakes`, which runs for the length of a `with` block."""

    def __enter__(self):
        command = [binary("REPRISE_FAKES", "reprise-fakes")]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=ROOT)
        url = self._process.stdout.readline().strip()
        self._client = httpx.Client(base_url=url, timeout=60, trust_env=False)
        return self

    def __exit__(self, *_):
        self._client.close()
        self._process.communicate(timeout=30)

    def ask(self, method, path, body=None):
        response = self._client.request(method, path, json=body)
        assert response.is_success, response.text
        return response.json()

    def start(self, path, body=None):
        return Run(self, self.ask("POST", path, body))

    def script(self, *replies):
        return self.start("/script", {"replies": replies})

    def world(self, *faults, **spec):
        return self.start("/world", {"faults": {"script": faults}, **spec})


class Run:
    """One server, and the calls to make to it if it plays a case or a scenario."""

    def __init__(self, fakes, description):
        self._fakes, self._path = fakes, f"/runs/{description['id']}"
        self.url = description["url"]
        self.description = description

    @property
    def requests(self):
        return self._fakes.ask("GET", self._path)["requests"]

    @property
    def texts(self):
        return [message["text"] for message in self._fakes.ask("GET", self._path)["delivered"]]

    def policy(self, **options):
        run = self.description
        return reprise.Policy(
            provider=run["provider"],
            config_text=run["config"],
            env=run["env"],
            isolated=True,
            **options,
        )

    def check(self, results, **more):
        verdict = self._fakes.ask("POST", f"{self._path}/check", {"results": results, **more})
        self.end()
        return verdict

    def end(self):
        self._fakes.ask("DELETE", self._path)


@dataclass
class Fetched:
    """All that a caller saw of one request."""

    response: object = None
    body: bytes = b""
    error: Exception | None = None

    @property
    def status(self):
        return getattr(self.response, "status_code", None) or getattr(self.response, "status", None)

    @property
    def headers(self):
        return {name.lower(): value for name, value in self.response.headers.items()}

    @property
    def end(self):
        return reprise.conclusion_of(self.response if self.error is None else self.error)


def request_of(call):
    content = base64.b64decode(call["bodyBase64"])
    return {key: call[key] for key in ("method", "url", "headers")} | {"content": content}


def result_of(fetched):
    """What the fakes want to know of a call."""
    if (end := fetched.end) is None:
        raise fetched.error or AssertionError("the response has no outcome")
    result = {
        "outcome": end.outcome,
        "reason": end.reason,
        "attempts": end.attempts,
        "waitMs": end.wait_ms and round(end.wait_ms),
    }
    if fetched.response is None:
        return result
    text = fetched.body.decode(errors="replace")
    return result | {"status": fetched.status, "headers": fetched.headers, "body": text}


async def replay(run, send):
    """Starts each call at its time, in order, through the coroutine function `send`."""
    calls, now = run.description["calls"], asyncio.get_running_loop().time
    started = now()

    def elapsed_ms():
        return (now() - started) * 1e3

    async def timed(call):
        started_ms = elapsed_ms()
        return await send(request_of(call)) | {"startedMs": started_ms, "endedMs": elapsed_ms()}

    tasks = {}
    for index, call in sorted(enumerate(calls), key=lambda pair: pair[1]["atMs"]):
        if (early_ms := call["atMs"] - elapsed_ms()) > 0:
            await asyncio.sleep(early_ms / 1e3)
        tasks[index] = asyncio.create_task(timed(call))
    return [await tasks[index] for index in range(len(calls))]


def sender(client):
    """A `send` for `replay`, through an async client of httpx's or httpx2's."""

    async def send(request):
        fetched = Fetched()
        try:
            async with client.stream(**request) as fetched.response:
                async for chunk in fetched.response.aiter_bytes():
                    fetched.body += chunk
        except Exception as error:
            fetched.error = error
        return result_of(fetched)

    return send
