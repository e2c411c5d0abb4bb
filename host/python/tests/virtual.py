"""An event loop on virtual time, and a transport that plays the fakes' scripts on it."""

import asyncio
import base64
import itertools
import selectors

import httpx

from reprise.testing import VirtualClock


class Loop(asyncio.SelectorEventLoop):
    """Jumps to its next timer whenever it has nothing else to do."""

    def __init__(self):
        self.seconds = 0.0
        loop = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                assert timeout is not None, "every task is waiting for another"
                loop.seconds += timeout
                return super().select(0)

        super().__init__(Selector())

    def time(self):
        return self.seconds


class LoopClock(VirtualClock):
    """The running loop's time."""

    def now(self):
        return self._now + asyncio.get_running_loop().time() * 1e3

    def approach(self, until):
        # A little over, as a real timer is, so that rounding cannot leave a wait unfinished.
        return max(until - self.now(), 0.0) / 1e3 + 1e-6


def run(coroutine):
    loop = Loop()
    try:
        return loop.run_until_complete(coroutine)
    finally:
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()


class Script(httpx.AsyncBaseTransport):
    """Plays replies in turn, with no network. `requests` is what the fakes' checker takes."""

    def __init__(self, replies, http=httpx):
        self.replies, self.http = itertools.chain(replies, itertools.repeat(replies[-1])), http
        self.requests = []

    async def handle_async_request(self, request):
        reply, timeout = next(self.replies), request.extensions["timeout"]["read"]
        fault, delay = reply.get("fault"), reply.get("delayMs", 0) / 1e3
        if fault == "refuse":
            raise self.http.ConnectError("refused")
        self.requests.append(
            {
                "atMs": asyncio.get_running_loop().time() * 1e3,
                "method": request.method,
                "url": str(request.url),
                "headers": dict(request.headers),
                "bodyBase64": base64.b64encode(await request.aread()).decode(),
            }
        )
        if delay > timeout or (fault == "stall" and "chunks" not in reply):
            await asyncio.sleep(timeout)
            raise self.http.ReadTimeout("stalled")
        await asyncio.sleep(delay)
        if fault and "chunks" not in reply:
            raise self.http.ReadError("reset")
        body = self._body(reply)
        return self.http.Response(reply["status"], headers=reply.get("headers"), content=body)

    async def _body(self, reply):
        for chunk in reply.get("chunks") or [{"afterMs": 0, "body": reply.get("body", "")}]:
            await asyncio.sleep(chunk["afterMs"] / 1e3)
            yield chunk["body"].encode()
        if reply.get("fault") == "stall":
            await asyncio.sleep(86_400)
        if reply.get("fault"):
            raise self.http.ReadError("reset")
