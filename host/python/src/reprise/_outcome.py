"""Putting a call's conclusion on its response or its error, and finding it again."""

from collections.abc import Iterator, Mapping

from ._call import SUCCEEDED
from ._records import Conclusion

_ENDING = "_reprise_ending"
# Far more than the layers between any client library and its socket.
_MOST_CAUSES = 32


class Ending:
    """How a call ends, for a response that was handed over before it did."""

    conclusion: Conclusion | None = None

    def mark(self, carrier: object) -> None:
        """Makes a response, or the request that an SDK's error will name, lead here."""
        vars(carrier)[_ENDING] = self


def attach(end: Conclusion, error: BaseException) -> None:
    """Makes `error` carry the outcome, as a response does in its headers."""
    ending = Ending()
    ending.conclusion = end
    ending.mark(error)
    vars(error).update(
        outcome=end.outcome, reason=end.reason, attempts=end.attempts, wait_ms=end.wait_ms
    )


def attach_from(response: object, error: BaseException) -> None:
    """Gives an error the outcome of the response that a library raised it for, and dropped."""
    if (end := conclusion_of(response)) and end.reason != "succeeded":
        attach(end, error)


def conclusion_of(result: object) -> Conclusion | None:
    """How the call behind a response or an error ended.

    It looks through the errors that client libraries wrap around either. It gives None for an
    error that leads to neither, and for a stream that has not been read to its end or closed.
    """
    if not isinstance(result, BaseException):
        if ending := _ending_of(result):
            return ending.conclusion
        status = getattr(result, "status_code", None) or getattr(result, "status", None)
        # Only a first-try success has no outcome headers.
        is_success = isinstance(status, int) and status < 400
        return _in_headers(result) or (SUCCEEDED if is_success else None)
    for error in causes(result):
        response, request = (getattr(error, "__dict__", {}).get(n) for n in ("response", "request"))
        for carrier in (error, response, request):
            if (ending := _ending_of(carrier)) and (end := ending.conclusion):
                # An error beside a whole response is not that call's doing.
                return end if carrier is error or end.outcome != "ok" else None
        if end := _in_headers(response) or _in_headers(error):
            return None if end.reason == "succeeded" else end
    return None


def causes(error: BaseException) -> Iterator[BaseException]:
    """An error, and then those behind it, the nearest first.

    Libraries wrap an error in every way: `from` it, `from None`, in an argument or in a group.
    """
    found = [error]
    for one in found:
        yield one
        behind = (one.__cause__ or one.__context__, *one.args, *getattr(one, "exceptions", ()))
        for cause in behind:
            is_new = len(found) < _MOST_CAUSES and all(cause is not known for known in found)
            if is_new and isinstance(cause, BaseException):
                found.append(cause)


def _ending_of(carrier: object) -> Ending | None:
    ending: Ending | None = getattr(carrier, "__dict__", {}).get(_ENDING)
    return ending


def _in_headers(carrier: object) -> Conclusion | None:
    headers = getattr(carrier, "headers", None)
    if not isinstance(headers, Mapping) or "reprise-outcome" not in headers:
        return None
    wait_ms = headers.get("reprise-wait-ms")
    return Conclusion(
        headers["reprise-outcome"],
        headers.get("reprise-reason", ""),
        int(headers.get("reprise-attempts", 1)),
        None if wait_ms is None else float(wait_ms),
    )
