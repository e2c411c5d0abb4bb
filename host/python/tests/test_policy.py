"""The bare policy, its settings, its events and the test mode."""

import logging
import os
import subprocess
import sys

import httpx
import pytest

import reprise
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


def test_equal_settings_share_an_engine_whatever_their_source():
    one = reprise.Policy(config_text=block(9))
    same = reprise.Policy(config={"providers": {"http": {"retry": {"attempts": 9}}}})
    others = (
        reprise.Policy(config_text=block(8)),
        reprise.Policy(config_text=block(9), isolated=True),
    )
    with one.call("GET", URL):
        assert [policy.census().calls for policy in (same, *others)] == [1, 0, 0]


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
def test_parts_and_splices_do_not_care_where_chunks_end(chunk_size):
    field = '--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n'
    file = '--b\r\nContent-Disposition: form-data; name="f"; FILENAME="x"\r\n\r\n'
    content = f"{field}{file}{SECRET}\r\n--b--\r\n".encode()
    body = reprise.Body(content_type='Multipart/form-data; boundary="b"', complete=False)
    for at in range(0, len(content), chunk_size):
        body.push(content[at : at + chunk_size])
    assert list(body.parts(1000)) == [(0, len(field), field), (len(field), len(file) + 12, file)]
    body.splice([(0, 0, "é"), (2, 9, ""), (len(content), len(content), "z")])
    assert b"".join(body) == "é".encode() + content[:2] + content[9:] + b"z"
    assert body.size == len(content) - 4


def test_a_large_body_is_glimpsed_at_its_ends():
    assert len(reprise.Body(b"a" * 16384).glimpse()) == 16384
    assert reprise.Body(b"a" * 9000 + b"z" * 7385).glimpse() == "a" * 2048 + "\0" + "z" * 2048


def test_it_starts_with_nowhere_to_cache(tmp_path):
    (file := tmp_path / "not-a-folder").touch()
    env = os.environ | {"HOME": str(file), "XDG_CACHE_HOME": str(file)}
    code = "import reprise; print(reprise.Policy().census().calls)"
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "0\n"
