"""Every failure that a user can be told about. `detail` names the cause and the fix."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, ClassVar, Self, TypeVar, TypeVarTuple

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class HowsureError(Exception):
    """Carries its own HTTP status and problem code; `extra` adds members to the problem."""

    status: ClassVar[int] = 500
    code: ClassVar[str] = "internal_error"
    title: ClassVar[str] = "Internal error"

    def __init__(self, detail: str, **extra: Any) -> None:
        # It may quote half of a surrogate pair, which could not be sent or printed.
        self.detail = detail.encode(errors="backslashreplace").decode()
        super().__init__(self.detail)
        self.extra = extra

    def with_prefix(self, prefix: str) -> Self:
        """Return a copy, made without the constructor, whose parameters differ between types."""
        detail = f"{prefix}: {self.detail}"
        prefixed = type(self).__new__(type(self), detail)
        vars(prefixed).update(vars(self), detail=detail)
        return prefixed

    def problem(self) -> dict[str, Any]:
        """The error as an RFC 9457 problem."""
        members = {"status": self.status, "title": self.title, "detail": self.detail}
        return {**members, "code": self.code, **self.extra}


def caught(function: Callable[[*Ts], T], *arguments: *Ts) -> T | HowsureError:
    """The result or the error, so that one item's failure leaves the rest of its batch alone."""
    try:
        return function(*arguments)
    except HowsureError as error:
        return error.with_traceback(None)


async def awaited(work: Awaitable[T]) -> T | HowsureError:
    """`caught`, for what is asynchronous."""
    try:
        return await work
    except HowsureError as error:
        return error.with_traceback(None)


def raised(result: T | HowsureError) -> T:
    """The reverse of `caught`. An error that many share does not gather their tracebacks."""
    if isinstance(result, HowsureError):
        raise result.with_traceback(None)
    return result


class Unexpected(HowsureError):
    """A bug. Only the exception's type is told, since its message may quote a user's text."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(
            f"howsure failed with {type(error).__name__}. The log shows where; please report it."
        )


class UnreadableRequest(HowsureError):
    status, code, title = 400, "unreadable_request", "Unreadable request"


class Unauthorized(HowsureError):
    status, code, title = 401, "unauthorized", "Unauthorized"


class AdminDisabled(HowsureError):
    status, code, title = 403, "admin_disabled", "Administration is off"


class UnknownHost(HowsureError):
    status, code, title = 403, "unknown_host", "Unknown host"


class ForeignOrigin(HowsureError):
    status, code, title = 403, "foreign_origin", "Another site's request"


class UnknownRoute(HowsureError):
    status, code, title = 404, "unknown_route", "Unknown route"


class WrongMethod(HowsureError):
    status, code, title = 405, "wrong_method", "Method not allowed"


class UnknownCalibration(HowsureError):
    status, code, title = 404, "unknown_calibration", "Unknown calibration"


class UnknownVersion(HowsureError):
    status, code, title = 404, "unknown_version", "Unknown version"


class UnknownJob(HowsureError):
    status, code, title = 404, "unknown_job", "Unknown job"


class CalibrationMismatch(HowsureError):
    status, code, title = 409, "calibration_mismatch", "The calibration does not match the model"


class CannotAppend(HowsureError):
    status, code, title = 409, "cannot_append", "Cannot append"


class TooLarge(HowsureError):
    status, code, title = 413, "too_large", "Too large"


class InvalidRequest(HowsureError):
    status, code, title = 422, "invalid_request", "Invalid request"


class InvalidBatch(HowsureError):
    status, code, title = 422, "invalid_batch", "Invalid labelled batch"


class EncodingError(InvalidBatch):
    """`excerpts` are (line number, bytes) pairs: the user's text, which stays out of `detail`."""

    def __init__(self, detail: str, excerpts: Sequence[tuple[int, bytes]]) -> None:
        super().__init__(detail, errors=[], field="encoding")
        self.excerpts = excerpts


class TooLong(HowsureError):
    status, code, title = 422, "too_long", "Too long for the model"


class OverBudget(TooLong):
    """A check's sources do not fit in one pass."""

    def __init__(self) -> None:
        super().__init__(
            "A sentence of the response, with any question, leaves the sources no room in the "
            "model's prompt. Break it up, or shorten the question."
        )


class UnreadableText(HowsureError):
    status, code, title = 422, "unreadable_text", "The model cannot read this text"


class NoScore(HowsureError):
    status, code, title = 422, "no_score", "The model gave none of the answers"


class RefusedText(HowsureError):
    status, code, title = 422, "refused_text", "The engine refuses this text"


class ModelFailure(HowsureError):
    """The model could not be loaded, or failed on one question."""

    status, code, title = 500, "model_failure", "The model failed"


class StoreFailure(HowsureError):
    """The store is wrong in a way that trying again will not mend."""

    status, code, title = 500, "store_failure", "The store cannot be used"


class NoSpace(HowsureError):
    status, code, title = 507, "no_space", "No room for the upload"


class Unavailable(HowsureError):
    """The same request may succeed after `retry_after` seconds."""

    status = 503

    def __init__(self, detail: str, retry_after: float = 1) -> None:
        super().__init__(detail)
        self.retry_after = retry_after


class Starting(Unavailable):
    code, title = "starting", "Starting"


class Overloaded(Unavailable):
    code, title = "overloaded", "Overloaded"


class EngineUnavailable(Unavailable):
    code, title = "engine_unavailable", "The engine is unavailable"


class Stuck(EngineUnavailable):
    def __init__(self) -> None:
        super().__init__("The model has stopped making progress. Restart this replica.")


class StoreOutage(Unavailable):
    code, title = "store_unavailable", "The store is unavailable"


class Stopping(Unavailable):
    code, title = "stopping", "Stopping"


class Unreachable(Unavailable):
    """Only a Python program sees this: no reply came, or none of howsure's."""

    code, title = "unreachable", "The server cannot be reached"


class JobCancelled(HowsureError):
    status, code, title = 409, "job_cancelled", "The job was cancelled"
