"""OpenTelemetry spans, for an application that has set it up: a call, its waits and its attempts.

Nothing here imports OpenTelemetry. An application that uses it has done so.
"""

from __future__ import annotations

import itertools
import sys
from contextlib import AbstractContextManager
from copy import copy
from typing import Any
from urllib.parse import urlsplit

from ._records import Conclusion, Event, Send, Step, Wait


def start(method: str, url: str) -> Spans | None:
    """Starts a call's span, if anything would record it."""
    if (api := sys.modules.get("opentelemetry.trace")) is None:
        return None
    provider = api.get_tracer_provider()
    if type(provider) in (api.ProxyTracerProvider, api.NoOpTracerProvider):
        return None
    return Spans(api, provider.get_tracer("reprise"), method, url)


class Spans:
    """The spans of one call, as one of its ids sees them."""

    def __init__(self, api: Any, tracer: Any, method: str, url: str) -> None:
        self._api, self._tracer, self._method, self._url = api, tracer, method, url
        attributes = {"http.request.method": method, **_server(url)}
        self._call = tracer.start_span(f"reprise {method}", attributes=attributes)
        self._sent = itertools.count()
        self._attempt: Any = None
        self._wait: Any = None
        self._reason: str | None = None
        self._is_over = False

    def fork(self) -> Spans:
        twin = copy(self)
        twin._attempt = twin._wait = twin._reason = None
        return twin

    def sending(self) -> AbstractContextManager[object]:
        """Makes the attempt's span current, so that an instrumented transport nests under it."""
        # An error's message can hold a URL, and so a token.
        scope: AbstractContextManager[object] = self._api.use_span(
            self._attempt, record_exception=False, set_status_on_exception=False
        )
        return scope

    def observe(self, status: int) -> None:
        if self._attempt:
            self._attempt.set_attribute("http.response.status_code", status)
            if status >= 400:
                self._mark_failed(self._attempt, str(status))

    def fail(self, failure: str) -> None:
        if self._attempt:
            self._mark_failed(self._attempt, failure)
            self._end_attempt()

    def follow(self, events: tuple[Event, ...], step: Step, is_beaten: bool) -> None:
        """Takes in a step, and the events that came with it."""
        if self._is_over:
            return
        for event in events:
            self._note(event)
        if isinstance(step, Wait):
            self._end_attempt()
            if self._reason and not self._wait:
                self._wait = self._child("reprise wait", {"reprise.reason": self._reason})
            return
        self._end_wait()
        if isinstance(step, Send):
            self._end_attempt()
            attributes = {"http.request.method": self._method, **_server(step.url or self._url)}
            if resends := next(self._sent):
                attributes["http.request.resend_count"] = resends
            self._attempt = self._child(self._method, attributes, kind=self._api.SpanKind.CLIENT)
        elif isinstance(step, Conclusion):
            self._end_attempt()
            self._is_over = True
            if not is_beaten:
                self._end_call(step)

    def _note(self, event: Event) -> None:
        known = {name: getattr(event, name) for name in ("provider", "route", "tag", "model")}
        judged = {"target": event.target, "rule": event.rule}
        self._call.set_attributes(_ours(known | judged))
        if self._attempt and event.kind in ("retry", "fallback", "outcome"):
            self._attempt.set_attributes(_ours(judged | {"reason": event.reason}))
            # A stream that fails, or a 200 with an error inside, has no status to show for it.
            if event.outcome != "ok" and event.status is not None and event.status < 400:
                self._mark_failed(self._attempt, event.reason)
        if event.kind in ("retry", "wait"):
            self._end_wait()
            self._reason = event.reason

    def _end_call(self, end: Conclusion) -> None:
        fields = {"outcome": end.outcome, "reason": end.reason, "attempts": end.attempts}
        self._call.set_attributes(_ours(fields))
        if end.outcome != "ok":
            self._mark_failed(self._call, end.reason)
        self._call.end()

    def _child(self, name: str, attributes: dict[str, Any], **more: object) -> Any:
        parent = self._api.set_span_in_context(self._call)
        return self._tracer.start_span(name, parent, attributes=attributes, **more)

    def _mark_failed(self, span: Any, kind: str) -> None:
        span.set_attribute("error.type", kind)
        span.set_status(self._api.StatusCode.ERROR)

    def _end_attempt(self) -> None:
        if self._attempt:
            self._attempt.end()
        self._attempt = None

    def _end_wait(self) -> None:
        if self._wait:
            self._wait.end()
        self._wait = self._reason = None


def _ours(fields: dict[str, Any]) -> dict[str, Any]:
    return {f"reprise.{name}": value for name, value in fields.items() if value is not None}


def _server(url: str) -> dict[str, Any]:
    """The path and the query are left out, since either can hold a token."""
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return {}
    return {"server.address": parts.hostname or "", "server.port": port, "url.scheme": parts.scheme}
