"""Every Python snippet in the README and the docs runs, with its requests sent to the fakes."""

import re
import socket
import textwrap

import httpx
import httpx2
import pytest

from fakes import ROOT, SECRET, TOKEN

FENCE = re.compile(r"^ *```(?:python|py)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
SNIPPETS = [
    pytest.param(textwrap.dedent(code), id=f"{page.name}-{number}")
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
    for number, code in enumerate(FENCE.findall(page.read_text(encoding="utf-8")), 1)
]
PROVIDERS = ("api.telegram.org", "discord.com", "api.openai.com", "api.anthropic.com")
KEYS = ("DISCORD_TOKEN", "OPENAI_API_KEY", "ANTHROPIC_API_KEY")


@pytest.fixture
def _offline(fakes, monkeypatch):
    world, other = fakes.world().url, fakes.script({"status": 200, "json": {}}).url

    def diverted(send):
        def divert(transport, request):
            if request.url.host != "127.0.0.1":
                port = httpx.URL(world if request.url.host in PROVIDERS else other).port
                request.url = request.url.copy_with(scheme="http", host="127.0.0.1", port=port)
            return send(transport, request)

        return divert

    for library in (httpx, httpx2):
        for owner, name in (
            (library.HTTPTransport, "handle_request"),
            (library.AsyncHTTPTransport, "handle_async_request"),
        ):
            monkeypatch.setattr(owner, name, diverted(getattr(owner, name)))

    def loopback_only(host, *arguments, resolve=socket.getaddrinfo, **options):
        assert host in ("127.0.0.1", b"127.0.0.1"), "a snippet must not reach a real server"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    for name, value in {"TELEGRAM_TOKEN": TOKEN, **dict.fromkeys(KEYS, SECRET)}.items():
        monkeypatch.setenv(name, value)


@pytest.mark.usefixtures("_offline")
@pytest.mark.parametrize("code", SNIPPETS)
def test_a_snippet_runs(code):
    names = {"__name__": "__main__"}
    exec(code, names)
    for name, value in names.items():
        if name.startswith("test_"):
            value()
