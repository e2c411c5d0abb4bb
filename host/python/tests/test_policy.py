"""The bare policy, its settings, its events and the test mode."""

import json
import logging
import os
import subprocess
import sys

import httpx
import pytest

import reprise
from dialects import CHAT, OPENAI, prompt
from fakes import SECRET
from reprise.httpx import RetryTransport
from reprise.testing import VirtualClock, no_waits

URL = "http://example.invalid/path"


def attempts_under(policy):
    """Drives one call by hand against a server that is always busy."""
    with no_waits(), policy.call("GET", URL) as call:
        for _ in range(100):
            match step := call.next():
                case reprise.Send():
                    call.observe(429, "")
                case reprise.Inspect():
                    call.inspect(b"", "ended")
                case reprise.Wait():
                    call.wait(step)
                case reprise.Conclusion():
                    return step.attempts
    raise AssertionError("the call never ended")


def block(attempts):
    return f"{{providers: {{http: {{retry: {{attempts: {attempts}}}}}}}}}"


def test_later_layers_of_settings_win(tmp_path):
    (tmp_path / "openclaw.json").write_text("{$include: 'more.json5'}")
    (tmp_path / "more.json5").write_text(block(4))
    (tmp_path / "own.json5").write_text(block(5))
    env = {"OPENCLAW_CONFIG_PATH": str(tmp_path / "openclaw.json"), "HOME": "\udcff"}
    layers = [
        {"env": {}},
        {"env": env},
        {"env": env, "config": tmp_path / "own.json5"},
        {"env": env, "config": {"providers": {"http": {"retry": {"attempts": 6}}}}},
        {"env": env, "config_text": block(6), "retry": {"attempts": 7}},
    ]
    assert [attempts_under(reprise.Policy(**layer)) for layer in layers] == [3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"provider": "telegraph"}, "telegram"),
        ({"retry": {"atempts": 1}}, "atempts"),
        ({"retry": {"attempts": True}}, "attempts"),
        ({"retry": {"attempts": 10**400}}, "attempts"),
        ({"retry": {"mode": "\udcff"}}, "mode"),
        ({"config": "no-such-file.json5"}, "no-such-file"),
        ({"config": "."}, "directory"),
        ({"config": "a\0b"}, "not valid"),
    ],
)
def test_bad_settings_are_refused_by_name(options, message):
    with pytest.raises(reprise.SettingsError, match=message):
        reprise.Policy(**options)


@pytest.mark.parametrize(
    "content",
    [f"{{token: {SECRET}}}".encode(), SECRET.encode() + b"\xff", b"{}".ljust((4 << 20) + 1)],
    ids=["syntax", "encoding", "size"],
)
def test_a_bad_file_is_named_and_never_quoted(tmp_path, content):
    (path := tmp_path / "bad.json5").write_bytes(content)
    with pytest.raises(reprise.SettingsError, match=r"bad\.json5") as raised:
        reprise.Policy(config=path)
    assert SECRET not in str(raised.value)


def test_a_file_of_exactly_the_limit_is_read(tmp_path):
    (path := tmp_path / "large.json5").write_text(block(2).ljust(4 << 20))
    assert attempts_under(reprise.Policy(config=path)) == 2


def test_policies_share_one_engine_whatever_their_settings():
    one, other = (reprise.Policy(config_text=block(attempts)) for attempts in (8, 9))
    apart, before = reprise.Policy(isolated=True), other.census().calls
    with one.call("GET", URL):
        assert (other.census().calls, apart.census().calls) == (before + 1, 0)
    assert [attempts_under(policy) for policy in (one, other)] == [8, 9]


def test_two_thousand_clients_leak_nothing():
    code = """
import gc, psutil, reprise
def make(count):
    for n in range(count):
        with reprise.Policy(retry={"minDelayMs": n + 1}).call("GET", "http://a.invalid") as call:
            call.next()
    gc.collect()
    return psutil.Process().memory_info().rss, len(gc.get_objects())
print(*make(200), *make(2000))
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    memory, objects, memory_after, objects_after = map(int, output.split())
    assert memory_after - memory < 1 << 20
    assert objects_after - objects < 200


def test_an_account_has_its_own_block(tmp_path):
    accounts = {"alerts": {"retry": {"attempts": 7}}}
    config = {"channels": {"telegram": {"retry": {"attempts": 2}, "accounts": accounts}}}
    (path := tmp_path / "openclaw.json").write_text(json.dumps(config))
    options = {"provider": "telegram", "env": {"OPENCLAW_CONFIG_PATH": str(path)}}
    policies = reprise.Policy(**options), reprise.Policy(account="alerts", **options)
    assert [attempts_under(policy) for policy in policies] == [2, 7]


def test_a_users_profile_is_found_by_its_host_or_its_name():
    profile = {
        "hosts": ["billing.example"],
        "routes": [{"match": "POST /v1/search", "effect": "none"}],
        "errors": [{"status": 200, "body": {"/code": "SLOW_DOWN"}, "is": "throttled"}],
    }
    for provider, host in ((None, "billing.example"), ("billing", "other.example")):
        replies = iter([(200, {"code": "SLOW_DOWN"}), (502, {}), (200, {"found": 1})])
        inner = httpx.MockTransport(
            lambda _, replies=replies: httpx.Response((reply := next(replies))[0], json=reply[1])
        )
        transport = RetryTransport(
            inner, config={"profiles": {"billing": profile}}, provider=provider
        )
        with no_waits():
            response = httpx.Client(transport=transport).post(f"https://{host}/v1/search")
        assert (response.json(), response.headers["reprise-attempts"]) == ({"found": 1}, "3")


def test_the_bare_loop_ends_whatever_steps_it_ignores(tmp_path):
    policy = reprise.Policy(store=tmp_path / "keys.db", retry={"hedgeAfterMs": 5000}, isolated=True)
    body, steps = reprise.Body(prompt(stream=True), "application/json"), []
    for _ in range(2):
        with policy.call("POST", f"https://api.openai.com{CHAT}", "reprise-key: k", body) as call:
            while not isinstance(step := call.next(), reprise.Conclusion):
                steps.append(type(step))
                match step:
                    case reprise.Send():
                        call.observe(200, "content-type: text/event-stream")
                    case reprise.Inspect():
                        call.inspect((OPENAI.content + OPENAI.ending).encode(), "ended")
                    case reprise.Wait():
                        call.wait(step)
        assert step.outcome == "ok"
    assert (steps.count(reprise.Send), step.reason) == (1, "already-applied")


def test_a_bad_report_is_refused_and_harms_no_call():
    with reprise.Policy(isolated=True).call("GET", URL, "x: \udcff") as call:
        assert isinstance(call.next(), reprise.Send)
        with pytest.raises(ValueError, match="one of dns"):
            call.fail("oops")
        with pytest.raises(ValueError, match="status"):
            call.observe(200 + 2**16, "")
        call.observe(200, "")
        assert call.next() == call.next() == call.cancel() == ("ok", "succeeded", 1, None, (), None)


def test_events_go_to_the_log_and_a_broken_hook_harms_no_call(caplog):
    caplog.set_level(logging.INFO, logger="reprise")
    policy = reprise.Policy(retry={"attempts": 2}, on_event=lambda _: 1 / 0, clock=VirtualClock())
    assert attempts_under(policy) == 2
    logged = [(r.levelname, r.reprise.kind) for r in caplog.records if hasattr(r, "reprise")]
    assert logged == [("INFO", "retry"), ("WARNING", "outcome")]
    assert "ZeroDivisionError" in caplog.text


def test_no_waits_covers_earlier_clients_and_leaks_no_hold():
    replies = iter([(429, "3000"), (200, ""), (429, "9000"), (200, "")])

    def reply(_):
        status, seconds = next(replies)
        return httpx.Response(status, headers={"retry-after": seconds})

    transport = RetryTransport(httpx.MockTransport(reply), retry={"maxWaitMs": 4e6})
    client = httpx.Client(transport=transport)
    with no_waits() as clock:
        started = clock.now()
        assert client.get(URL).status_code == 200
        assert clock.now() - started >= 3e6
        assert reprise.conclusion_of(client.get(URL))[::3] == ("deferred", 9e6)
    assert client.get(URL).status_code == 200


@pytest.mark.parametrize("chunk_size", [1, 2, 3, 5, 7, 1000])
def test_searches_and_splices_do_not_care_where_chunks_end(chunk_size):
    content = "--b\r\né\r\n--b\r\n--b--".encode()
    body = reprise.Body(complete=False)
    for at in range(0, len(content), chunk_size):
        body.push(content[at : at + chunk_size])
    for needle in (b"-", b"--b", b"\r\n--b", content, b"absent"):
        offsets = [at for at in range(len(content)) if content.startswith(needle, at)]
        assert list(body.find(needle)) == offsets
    assert body.text(4, 8) == "\né\r"
    edited = body.spliced([(0, 0, "é"), (2, 9, ""), (len(content), len(content), "z")])
    assert b"".join(edited) == "é".encode() + content[:2] + content[9:] + b"z"
    assert (edited.size, b"".join(body)) == (len(content) - 4, content)


def test_no_error_is_ok_for_want_of_outcome_headers():
    request = httpx.Request("GET", URL)
    for status in (200, 500):
        response = httpx.Response(status, request=request)
        error = httpx.HTTPStatusError("made up by a library", request=request, response=response)
        assert reprise.conclusion_of(error) is None
    assert reprise.conclusion_of(response) is None


def test_it_starts_with_nowhere_to_cache(tmp_path):
    (file := tmp_path / "not-a-folder").touch()
    env = os.environ | {"HOME": str(file), "XDG_CACHE_HOME": str(file)}
    code = "import reprise; print(reprise.Policy().census().calls)"
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "0\n"
