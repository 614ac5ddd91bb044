"""Prints an exception as Python would, without the kernel's frames."""

from __future__ import annotations

import contextlib
import linecache
import os
import sys
import traceback
from typing import Any

from . import cells

OURS = (os.path.dirname(__file__) + os.sep, "<frozen importlib")


def write_error(text: str) -> None:
    """Writes to descriptor 2, whatever a cell has done to `sys.stderr`."""
    with contextlib.suppress(OSError), open(2, "wb", closefd=False) as stream:
        stream.write(text.encode(errors="backslashreplace"))


def remember(error: BaseException | None) -> None:
    """Leaves a cell's exception where `pdb.pm()` looks for it, starting at the cell's own frame."""
    trace = error.__traceback__ if error else None
    while trace and trace.tb_frame.f_code.co_filename.startswith(OURS):
        trace = trace.tb_next
    last = {"last_type": type(error), "last_value": error, "last_exc": error, "last_traceback": trace}
    if error:
        error.__traceback__ = trace
        vars(sys).update(last)
    else:
        for name in last:
            vars(sys).pop(name, None)


def report_from_thread(failure: Any) -> None:
    if failure.exc_type is not SystemExit:
        report(failure.exc_value, f"Exception in thread {getattr(failure.thread, 'name', '')}:\n")


def report(error: BaseException, heading: str = "") -> str:
    """Writes the report of `error`, and returns it."""
    cells.share_sources(linecache)
    if isinstance(error, SyntaxError) and error.text is None and error.filename in cells.sources:
        error.text = linecache.getline(error.filename, error.lineno or 0)
    try:
        summary = traceback.TracebackException.from_exception(error)
        _remove_our_frames(summary)
        text = heading + "".join(summary.format())
    except Exception:  # an exception's attributes can run code of the user's
        text = f"{type(error).__name__} (its traceback could not be printed)\n"
    write_error(text)
    return text


def _remove_our_frames(summary: traceback.TracebackException) -> None:
    pending = [summary]
    while pending:
        current = pending.pop()
        current.stack[:] = [frame for frame in current.stack if not frame.filename.startswith(OURS)]
        linked = [current.__cause__, current.__context__, *(getattr(current, "exceptions", None) or ())]
        pending += [other for other in linked if other is not None]
