"""A server for what the fakes do not show: connections, and what a client does to them."""

import json
import select
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_one(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        with self.server.lock:
            self.number = len(self.server.seen)
            self.server.seen.append((self.client_address[1], self.headers, self.body))
        with suppress(ConnectionError):
            self.server.answer(self)

    do_GET = do_POST = do_PUT = handle_one

    def reply(self, status=200, body=None, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body or {}).encode()
        self.head(status, content_length=len(content), content_type="application/json", **headers)
        self.wfile.write(content)

    def head(self, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def start_stream(self, **headers):
        self.head(content_type="text/event-stream", transfer_encoding="chunked", **headers)

    def chunk(self, data):
        """An empty one ends the body."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def await_hang_up(self, seconds=30):
        """Stays silent, and notes it if the client closes the connection meanwhile."""
        self.close_connection = True
        if select.select([self.connection], [], [], seconds)[0]:
            self.server.hung_up.append(self.number)

    def close_after(self, seconds):
        self.wfile.flush()
        time.sleep(seconds)
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False

    def handle_error(self, *_):
        """Clients hang up on purpose."""


@contextmanager
def serve(answer):
    """Runs `answer(handler)` for each request. `seen` has each one's port, headers and body."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.answer, server.seen, server.hung_up = answer, [], []
        server.lock, server.url = threading.Lock(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
