"""What a transport does with bodies, connections, timeouts, redirects and errors."""

import gzip
import io
import json
import logging
import ssl
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
import trustme

import reprise
from fakes import SECRET, TOKEN
from reprise.httpx import RetryTransport

OK = {"status": 200, "json": {"ok": True}}
BUSY = {"status": 429, "json": {}}
SSE = {"content-type": "text/event-stream"}
CONTENT = 'data: {"choices":[{"index":0,"delta":{"content":"word"}}]}\n\n'
PREAMBLE = 'data: {"choices":[{"index":0,"delta":{"role":"assistant"}}]}\n\n'
DONE = "data: [DONE]\n\n"
PROMPT = {"model": "m", "messages": [], "stream": True}


def test_a_first_try_success_is_untouched(fakes, flavour):
    response = flavour.run(flavour.client().get(fakes.script(OK).url))
    assert response.json() == {"ok": True}
    assert not [name for name in response.headers if name.startswith("reprise")]
    assert [(event.kind, event.outcome) for event in flavour.events] == [("outcome", "ok")]


def test_a_one_shot_body_is_replayed_whole(fakes, flavour):
    run = fakes.script(BUSY, OK)
    body = flavour.source([bytes([n]) * 50_000 for n in range(20)])
    assert flavour.run(flavour.client().post(run.url, content=body)).status_code == 200
    first, second = run.requests
    assert (first["bodySize"], first["bodyHash"]) == (1_000_000, second["bodyHash"])


@pytest.mark.parametrize(("extra", "requests"), [(0, 2), (1 << 20, 1)])
def test_a_body_over_128_mib_is_streamed_and_sent_once(flavour, extra, requests):
    sizes, mebibyte = [], bytes(1 << 20)

    class Busy(flavour.http.BaseTransport, flavour.http.AsyncBaseTransport):
        def handle_request(self, request):
            sizes.append(sum(map(len, request.stream)))
            return flavour.http.Response(429)

        async def handle_async_request(self, request):
            sizes.append(sum([len(chunk) async for chunk in request.stream]))
            return flavour.http.Response(429)

    client = flavour.client(Busy(), retry={"attempts": 2})
    body = flavour.source([mebibyte] * 128 + [b"x"] * bool(extra) + [bytes(extra)])
    flavour.run(client.post("http://example.invalid", content=body))
    assert sizes == [(128 << 20) + bool(extra) + extra] * requests


def test_an_upload_falls_back_to_plain_text_and_keeps_its_file(fakes, flavour):
    run = fakes.world()
    fields = {"chat_id": "1", "caption": "<b>é 1 < 2</b>", "parse_mode": "HTML"}
    files = {"document": ("a.bin", io.BytesIO(bytes(range(256)) * 1000))}
    url = f"{run.url}/bot{TOKEN}/sendDocument"
    assert flavour.run(flavour.client().post(url, data=fields, files=files)).status_code == 200
    first, second = run.requests
    assert run.texts == ["é 1 < 2"]
    assert second["fields"]["document"] == first["fields"]["document"]
    assert second["bodySize"] == int(second["headers"]["content-length"]) > 256_000


def test_edits_leave_the_callers_request_alone(fakes, flavour):
    run, client = fakes.world(), flavour.client(provider="discord")
    url, headers = f"{run.url}/api/v10/channels/1/messages", {"reprise-priority": "bulk"}
    request = client.build_request("POST", url, json={"content": "hi"}, headers=headers)
    for _ in range(2):
        flavour.run(client.send(request))
    assert run.texts == ["hi", "hi"]
    assert "reprise-priority" not in run.requests[0]["headers"]
    assert (json.loads(request.content), request.headers["reprise-priority"]) == (
        {"content": "hi"},
        "bulk",
    )


@pytest.mark.parametrize("padding", [0, 20 << 20])
def test_a_compressed_error_is_inspected_up_to_the_limit(flavour, padding):
    text = b" " * padding + b'{"error":{"code":"insufficient_quota"}}'
    packed = gzip.compress(text)

    def refuse(_):
        chunks = flavour.source([packed[:15], packed[15:]])
        return flavour.http.Response(429, headers={"content-encoding": "gzip"}, content=chunks)

    client = flavour.client(flavour.http.MockTransport(refuse), provider="openai")
    response = flavour.run(client.post("http://example.invalid/v1/chat/completions", json={}))
    assert response.headers["reprise-reason"] == ("throttled" if padding else "quota-spent")
    assert response.content == text


def test_content_reaches_the_caller_while_the_stream_is_open(fakes, flavour):
    chunks = [{"afterMs": 0, "body": CONTENT}]
    run = fakes.script({"status": 200, "headers": SSE, "chunks": chunks, "fault": "stall"})
    client = flavour.client(provider="openai")
    response = flavour.open(client, "POST", f"{run.url}/v1/chat/completions", json=PROMPT)
    chunks = flavour.chunks(response)
    assert next(chunks) == CONTENT.encode()
    flavour.close(response)


def test_a_stream_that_outlasts_the_attempt_timeout_is_whole(fakes, flavour):
    chunks = [{"afterMs": 0, "body": PREAMBLE}, {"afterMs": 2300, "body": CONTENT + DONE}]
    run = fakes.script({"status": 200, "headers": SSE, "chunks": chunks})
    client = flavour.client(
        provider="openai", retry={"attemptTimeoutMs": 1500, "firstContentTimeoutMs": 20_000}
    )
    response = flavour.run(client.post(f"{run.url}/v1/chat/completions", json=PROMPT))
    assert (response.text, len(run.requests)) == (PREAMBLE + CONTENT + DONE, 1)


def test_discarded_responses_free_their_connections(fakes, flavour):
    stalled = {"status": 503, "chunks": [{"afterMs": 0, "body": "{"}], "fault": "stall"}
    run = fakes.script(stalled, {"status": 500, "body": "x" * 500_000}, OK)
    client = flavour.client(provider="discord", limits=flavour.http.Limits(max_connections=1))
    assert flavour.run(client.get(run.url)).headers["reprise-attempts"] == "3"
    assert "reprise-io" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize("limit", [{"timeout": 0.5}, {"retry": {"attemptTimeoutMs": 500}}])
def test_the_shorter_timeout_applies_to_each_attempt(fakes, flavour, limit):
    run, client = fakes.script({"fault": "stall"}, OK), flavour.client(**limit)
    assert flavour.run(client.get(run.url)).status_code == 200
    assert (flavour.events[0].kind, flavour.events[0].reason) == ("retry", "timeout")


def test_a_transport_error_is_the_librarys_own_and_carries_the_outcome(flavour, closed_port):
    with pytest.raises(flavour.http.ConnectError) as raised:
        flavour.run(flavour.client().post(closed_port))
    error = raised.value
    assert (error.outcome, error.reason, error.attempts) == ("exhausted", "connect", 3)


@pytest.mark.parametrize(("method", "outcome"), [("POST", "unknown"), ("GET", "exhausted")])
def test_a_failure_behind_a_redirect_does_not_look_unsent(
    fakes, flavour, closed_port, method, outcome
):
    run = fakes.script({"status": 303, "headers": {"location": closed_port}})
    with pytest.raises(flavour.http.ConnectError) as raised:
        flavour.run(flavour.client().request(method, run.url, follow_redirects=True))
    assert (raised.value.outcome, len(run.requests)) == (outcome, 1)


def test_a_request_that_was_once_redirected_is_retried_as_usual(fakes, flavour):
    run = fakes.script({"status": 303, "headers": {"location": "/b"}}, OK, BUSY, OK)
    client = flavour.client()
    request = client.build_request("POST", run.url)
    assert flavour.run(client.send(request, follow_redirects=True)).url.path == "/b"
    assert flavour.run(client.send(request)).headers["reprise-outcome"] == "ok"


def test_a_bad_certificate_is_rejected_and_a_trusted_one_is_not(flavour):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(serving)

    class NoContent(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), NoContent) as server:
        server.socket = serving.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}"
        try:
            with pytest.raises(flavour.http.ConnectError) as raised:
                flavour.run(flavour.client().get(url))
            assert flavour.run(flavour.client(verify=trusting).get(url)).status_code == 204
        finally:
            server.shutdown()
    assert reprise.conclusion_of(raised.value)[:3] == ("rejected", "certificate", 1)


def test_proxy_variables_are_honoured(fakes, flavour, monkeypatch):
    proxy, direct = fakes.script({"status": 403}), fakes.script(OK)
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    secure = direct.url.replace("http:", "https:")
    with pytest.raises(flavour.http.ProxyError):
        flavour.run(flavour.client(retry={"attempts": 1}).get(secure))
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert flavour.run(flavour.client().get(direct.url)).status_code == 200
    assert [request["method"] for request in proxy.requests] == ["CONNECT"]


def test_an_illegal_header_is_not_quoted(fakes, flavour):
    headers = {"authorization": f"Bearer {SECRET}\n"}
    with pytest.raises(flavour.http.LocalProtocolError) as raised:
        flavour.run(flavour.client().get(fakes.script(OK).url, headers=headers))
    assert raised.value.outcome == "rejected"
    assert raised.value.__context__ is None or SECRET not in repr(raised.value.__context__)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_a_complaint_from_h2_may_follow_the_request():
    complaint = type("ProtocolError", (Exception,), {"__module__": "h2.exceptions"})

    def fail(_):
        raise httpx.LocalProtocolError("bad frame") from complaint()

    client = httpx.Client(transport=RetryTransport(httpx.MockTransport(fail)))
    with pytest.raises(httpx.LocalProtocolError) as raised:
        client.post("http://127.0.0.1:1/orders")
    assert raised.value.outcome == "unknown"


def test_only_our_requests_lose_their_path_in_the_librarys_log(fakes, flavour, caplog):
    url = fakes.script(OK).url
    caplog.set_level(logging.INFO, logger=flavour.http.__name__)
    flavour.run(flavour.client().get(f"{url}/bot{TOKEN}/getMe?key={SECRET}"))
    flavour.http.get(f"{url}/theirs")
    assert SECRET not in caplog.text
    assert f"{url}/..." in caplog.text
    assert f"{url}/theirs" in caplog.text


def test_a_body_that_fails_frees_its_place_in_line(fakes, flavour):
    def chunks():
        yield b'{"chat_id":1,'
        raise KeyError("the caller's own")

    run, client = fakes.world(), flavour.client()
    url = f"{run.url}/bot{TOKEN}/sendMessage"
    with pytest.raises(KeyError):
        flavour.run(client.post(url, content=flavour.source(chunks())))
    assert (flavour.policy.census().calls, run.requests) == (0, [])


def test_a_hint_is_sat_out_in_full(fakes, flavour):
    run = fakes.script({"status": 429, "headers": {"retry-after": "0.3"}}, OK)
    client, started = flavour.client(), time.monotonic()
    assert flavour.run(client.post(run.url)).status_code == 200
    assert time.monotonic() - started >= 0.3


def test_options_that_would_be_ignored_are_refused(flavour):
    with pytest.raises(TypeError, match="verify on the inner transport"):
        flavour.Transport(flavour.http.MockTransport(None), verify=False)
    with pytest.raises(TypeError, match="provider on the policy"):
        flavour.Transport(policy=reprise.Policy(), provider="http")
