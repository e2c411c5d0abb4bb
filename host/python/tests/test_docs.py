"""Every Python snippet in the README and the docs runs, with its requests sent to the fakes."""

import json
import os
import re
import subprocess
import sys
import textwrap
import time

import aiohttp
import httpx
import httpx2
import pytest
import requests

from dialects import ANTHROPIC, GEMINI, OPENAI
from fakes import ROOT, SECRET, TOKEN

FENCE = re.compile(r"^ *```(?:python|py)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
GUIDE = ROOT / "docs/guides/model-batch.md"
SNIPPETS = [
    pytest.param(textwrap.dedent(code), id=f"{page.name}-{number}")
    for page in sorted({*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")} - {GUIDE})
    for number, code in enumerate(FENCE.findall(page.read_text(encoding="utf-8")), 1)
]
KEYS = ("DISCORD_TOKEN", "SLACK_TOKEN", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY")


@pytest.fixture
def sent(fakes, monkeypatch, tmp_path):
    """Diverts every library to the fakes. Gives the hosts that requests were meant for."""
    replies = {
        "api.openai.com": OPENAI.whole,
        "api.anthropic.com": ANTHROPIC.whole,
        "generativelanguage.googleapis.com": GEMINI,
        None: {"ok": True},
    }
    runs = {host: fakes.script({"status": 200, "json": json}) for host, json in replies.items()}
    runs |= dict.fromkeys(("api.telegram.org", "discord.com"), fakes.world())
    hosts = []

    def diverted(url):
        if (url := httpx.URL(str(url))).host == "127.0.0.1":
            return str(url)
        hosts.append(url.host)
        return runs.get(url.host, runs[None]).url + url.raw_path.decode()

    def divert(owner, name):
        original = getattr(owner, name)

        def send(self, request, *more, **named):
            request.url = type(request.url)(diverted(request.url))
            return original(self, request, *more, **named)

        monkeypatch.setattr(owner, name, send)

    for library in (httpx, httpx2):
        divert(library.HTTPTransport, "handle_request")
        divert(library.AsyncHTTPTransport, "handle_async_request")
    divert(requests.adapters.HTTPAdapter, "send")
    divert(aiohttp.BaseConnector, "connect")
    for name, value in {"TELEGRAM_TOKEN": TOKEN, **dict.fromkeys(KEYS, SECRET)}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    return hosts


@pytest.mark.xdist_group("frameworks")
@pytest.mark.parametrize("code", SNIPPETS)
def test_a_snippet_runs_and_its_requests_go_through_the_policy(code, sent, caplog):
    caplog.set_level("DEBUG", logger="reprise")
    exec(code, names := {"__name__": "__main__"})
    for name, value in names.items():
        if name.startswith("test_"):
            value()
    events = [record.reprise for record in caplog.records if hasattr(record, "reprise")]
    assert sum(event.outcome == "ok" or event.kind == "fallback" for event in events) >= len(sent)


def test_the_batch_guide_gets_every_answer_through_a_limit_and_a_kill(fakes, tmp_path):
    (code,) = FENCE.findall(GUIDE.read_text(encoding="utf-8"))
    (tmp_path / "job.py").write_text(code)
    rows = [{"id": f"row-{n}", "prompt": f"prompt {n}"} for n in range(300)]
    (tmp_path / "prompts.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    run = fakes.world(
        "unavailable", "reset-before", latencyMs=20, limit={"perSecond": 50, "burst": 20}
    )
    env = os.environ | {"OPENAI_API_KEY": SECRET, "OPENAI_BASE_URL": f"{run.url}/v1"}
    job = {"args": [sys.executable, "job.py"], "cwd": tmp_path, "env": env, "text": True}

    def results():
        path = tmp_path / "results.jsonl"
        return (
            [json.loads(line) for line in path.read_text().split("\n")[:-1]]
            if path.exists()
            else []
        )

    with subprocess.Popen(**job) as first:
        while len(results()) < 50 and first.poll() is None:
            time.sleep(0.02)
        first.kill()
    answered, before = {result["id"] for result in results()}, len(run.requests)
    assert 50 <= len(answered) < len(rows)

    second = subprocess.run(**job, capture_output=True, timeout=100)
    assert (second.returncode, second.stdout) == (0, "{'ok': 300}\n"), second.stderr
    assert sorted(result["id"] for result in results()) == sorted(row["id"] for row in rows)
    numbers = re.findall(r"prompt (\d+)", str(run.requests[before:]))
    assert numbers
    assert not answered & {f"row-{number}" for number in numbers}
    assert "held by" in second.stderr
