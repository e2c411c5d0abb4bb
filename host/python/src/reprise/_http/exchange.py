"""One request through a transport: doing what the policy says, until the call is over.

It is a coroutine for both kinds of transport. A sync transport's I/O blocks instead of
suspending, so there the coroutine runs to its end in one step.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

from .._outcome import attach
from .._records import Collect, Conclusion, Inspect, Send, Wait
from . import failure, redact
from .incoming import Incoming
from .outgoing import Outgoing, header_lines

if TYPE_CHECKING:
    import httpx

    from .._call import Call
    from .._policy import Policy
    from .library import Library


class Io(Protocol):
    """All that differs between sync and async."""

    library: Library
    upload: type[Any]
    reader: type[Any]

    async def send(self, request: httpx.Request, seconds: float) -> httpx.Response: ...

    async def wait(self, call: Call, step: Wait) -> None: ...


async def exchange(policy: Policy, io: Io, request: httpx.Request) -> httpx.Response:
    outgoing = Outgoing(request, io.library, io.upload)
    url = str(request.url).partition("#")[0]
    response: httpx.Response | None = None
    incoming: Incoming | None = None
    error: Exception | None = None

    def hold() -> Incoming | None:
        """Wraps the response only when the policy has more to say than "done"."""
        if incoming is None and response is not None:
            return Incoming(response, io.library, io.reader)
        return incoming

    call = policy.call(outgoing.method, url, outgoing.header_lines, outgoing.body)
    try:
        while not isinstance(step := call.next(), Conclusion):
            if isinstance(step, Send):
                if incoming := hold():
                    await incoming.discard()
                response = incoming = error = None
                if outgoing.follows_redirect:
                    call.redirected()
                try:
                    response = await io.send(outgoing.request(step), step.seconds)
                except (io.library.TransportError, OSError) as raised:
                    error = failure.without_secrets(raised, io.library)
                    call.fail(failure.name(raised, io.library))
                else:
                    outgoing.lift_timeout()
                    call.observe(response.status_code, header_lines(response.headers))
            elif isinstance(step, Collect):
                await outgoing.collect(step)
                call.arrive()
            elif isinstance(step, Inspect):
                incoming = hold()
                assert incoming is not None, "the policy inspects only a response"
                call.inspect(*await incoming.inspect(step))
            else:
                if incoming := hold():
                    await incoming.drain()
                await io.wait(call, step)
    except BaseException as interruption:
        attach(call.cancel(), interruption)
        if incoming := hold():
            await incoming.discard()
        raise

    if step.reply is not None or step.reason == "policy-failed":
        if incoming := hold():
            await incoming.discard()
        response = step.reply and io.library.Response(step.reply.status, content=step.reply.body)
    if response is None:
        error = error or io.library.TransportError(f"reprise: {step.outcome} ({step.reason})")
        attach(step, error)
        raise error
    for name, value in step.headers:
        response.headers[name] = value
    if response.has_redirect_location:
        outgoing.mark_redirected()
    redact.last_url.set(request.url)
    return response
