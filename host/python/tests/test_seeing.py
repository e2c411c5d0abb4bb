"""Why a job is slow: the status, events and OpenTelemetry spans."""

import asyncio
import subprocess
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import reprise
import reprise.testing
from dialects import CHAT, JSON, OPENAI, prompt, stream
from fakes import SECRET, TOKEN
from hosts import connect, quick, until

BUSY = {"status": 429, "headers": {"retry-after-ms": "300"}, "json": {}}


async def test_the_status_says_what_holds_calls_up(fakes):
    run = fakes.script({"status": 200, "delayMs": 30_000})
    async with connect("httpx-async", quick(retry={"maxInFlight": 2})) as host:
        url = f"{run.url}/things?key={SECRET}"
        calls = [
            asyncio.create_task(host.fetch("GET", url, {"reprise-tag": f"job {n}"}))
            for n in range(5)
        ]
        await until(lambda: host.policy.status()["waiting"] == 3)
        status = host.policy.status()
        for call in calls:
            call.cancel()
        await asyncio.wait(calls)
    scope = status["scopes"][0]
    assert (status["calls"], scope["inFlight"], scope["waiting"]) == (5, 2, 3)
    assert (scope["limit"]["amount"], scope["oldestTag"].split()[0]) == (2, "job")
    assert scope.keys() == reprise._records.Scope.__annotations__.keys()
    assert SECRET not in str(status)


def test_the_packages_status_covers_every_shared_client():
    with reprise.testing.no_waits(), reprise.Policy().call("GET", "http://example.invalid"):
        assert reprise.status()["calls"] == 1


async def test_an_outcome_says_which_call_it_was_and_how_long_it_waited(fakes, library):
    run = fakes.script(BUSY, OPENAI.reply)
    async with connect(library, quick(events := [])) as host:
        await host.fetch("POST", run.url + CHAT, JSON | {"reprise-tag": "row 7"}, prompt())
    retry, *_, outcome = events
    assert (outcome.tag, outcome.model, outcome.call) == ("row 7", "m", retry.call)
    assert (retry.rule is not None, sum(outcome.waited_ms.values()) >= 250) == (True, True)


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # `set_tracer_provider` works only once in a process.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    return exporter.get_finished_spans


async def test_a_call_is_a_span_with_its_attempts_and_waits_under_it(fakes, library, spans):
    run = fakes.script(BUSY, {"fault": "reset"}, {"status": 200, "json": {"ok": True}})
    async with connect(library, quick()) as host:
        await host.fetch("GET", f"{run.url}/bot{TOKEN}/getMe?key={SECRET}")
    *children, call = spans()
    assert [span.name for span in children] == ["GET", "reprise wait", "GET", "reprise wait", "GET"]
    assert {span.parent.span_id for span in children} == {call.context.span_id}
    names = ("http.request.resend_count", "http.response.status_code", "error.type")
    assert [(span.kind.name, *map(span.attributes.get, names)) for span in children[::2]] == [
        ("CLIENT", None, 429, "429"),
        ("CLIENT", 1, None, "reset"),
        ("CLIENT", 2, 200, None),
    ]
    assert children[1].attributes["reprise.reason"] == "throttled"
    assert (call.attributes["reprise.outcome"], call.status.is_ok) == ("ok", True)
    assert SECRET not in "".join(span.to_json() for span in spans())


async def test_a_streams_span_lasts_until_its_end_under_the_callers_own(fakes, spans):
    run = fakes.script(stream(OPENAI.content, OPENAI.content, gap_ms=50))
    async with connect("httpx-async", quick()) as host:
        with trace.get_tracer(__name__).start_as_current_span("job"):
            await host.fetch("POST", run.url + CHAT, JSON, prompt(stream=True))
    attempt, call, job = spans()
    assert call.parent.span_id == job.context.span_id
    assert [span.attributes["error.type"] for span in (attempt, call)] == ["truncated"] * 2


def test_opentelemetry_is_not_imported_for_us():
    code = (
        "import reprise, sys; reprise.Policy().call('GET', 'http://a.invalid'); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"opentelemetry", "sqlite3", "httpx"} & set(modules)
