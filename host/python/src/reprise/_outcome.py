"""Putting a call's conclusion on its error, and finding it again."""

from collections.abc import Iterator

from ._call import SUCCEEDED
from ._records import Conclusion


def attach(end: Conclusion, error: BaseException) -> None:
    """Makes `error` carry the outcome, as a response does in its headers."""
    vars(error).update(
        outcome=end.outcome, reason=end.reason, attempts=end.attempts, wait_ms=end.wait_ms
    )


def conclusion_of(result: object) -> Conclusion | None:
    """How the call behind a response or an error ended.

    It looks through the errors that client libraries wrap around either, and gives None
    for an error that leads to neither. A response without outcome headers is a first-try
    success.
    """
    if not isinstance(result, BaseException):
        return _of_response(result)
    for error in causes(result):
        match vars(error):
            case {"outcome": outcome, "reason": reason, "attempts": attempts, "wait_ms": wait_ms}:
                return Conclusion(outcome, reason, attempts, wait_ms)
        if end := _of_response(getattr(error, "response", None)):
            return end
    return None


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error, and then each that was explicitly raised `from` behind it."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__


def _of_response(response: object) -> Conclusion | None:
    headers = getattr(response, "headers", None)
    if headers is None:
        return None
    if "reprise-outcome" not in headers:
        return SUCCEEDED
    wait_ms = headers.get("reprise-wait-ms")
    return Conclusion(
        headers["reprise-outcome"],
        headers["reprise-reason"],
        int(headers["reprise-attempts"]),
        None if wait_ms is None else float(wait_ms),
    )
