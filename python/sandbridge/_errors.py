"""The exceptions, and which of them each failure becomes."""

from __future__ import annotations

import errno
from typing import Any, TypeVar

from ._results import Cell, Completed, Json

Result = TypeVar("Result", Completed, Cell)


class SandboxError(Exception):
    """A call could not be carried out. Code that ran and failed is a result, and not this."""


class SandboxGoneError(SandboxError):
    """The sandbox has been closed, or has ended or stopped."""


class _StoppedError(SandboxError):
    result: Any
    """The `Completed` or the `Cell`, with the output so far."""


class RunTimeoutError(_StoppedError, TimeoutError):
    """The code was stopped at its timeout."""


class OutputLimitError(_StoppedError):
    """The code's output, or a cell's value or message, passed its limit."""


def error_for(failure: Json) -> Exception:
    if of_system := failure.get("systemError"):
        # `OSError` turns itself into the subclass for that number, such as `FileNotFoundError`.
        return OSError(getattr(errno, of_system["errno"]), failure["error"], of_system["path"])
    kinds: dict[str, type[Exception]] = {"invalid": ValueError, "gone": SandboxGoneError}
    message = ". ".join([failure["error"], *(notice["message"] for notice in failure.get("notices", ()))])
    return kinds.get(failure["kind"], SandboxError)(message)


def checked(result: Result, outcome: Json) -> Result:
    """Returns `result`, unless its code did not get to finish or a part of it is missing."""
    said = {notice.kind: notice.message for notice in result.notices}
    stopped: _StoppedError
    if "timeout" in said:
        stopped = RunTimeoutError(outcome["error"])
    elif "truncated" in said:
        stopped = OutputLimitError(said["truncated"])
    elif "error" in outcome:
        raise SandboxGoneError(outcome["error"])
    else:
        return result
    stopped.result = result
    raise stopped
