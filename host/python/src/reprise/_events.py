"""Handing events to `logging` and to a hook."""

import logging
from collections.abc import Callable

from ._records import Event

log = logging.getLogger("reprise")
log.addHandler(logging.NullHandler())


def emit(event: Event, hook: Callable[[Event], object] | None) -> None:
    """Never raises an `Exception`: a broken hook must not make a delivered message look lost."""
    log.log(_level(event), "%s", event, extra={"reprise": event})
    if hook is not None:
        try:
            hook(event)
        except Exception:
            log.exception("the on_event hook failed")


def _level(event: Event) -> int:
    if event.kind == "wait" or event.outcome == "ok":
        return logging.DEBUG
    return logging.WARNING if event.kind == "outcome" else logging.INFO
