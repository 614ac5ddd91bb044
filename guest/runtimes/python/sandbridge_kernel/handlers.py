"""Keeps the cells' signal handlers from raising into the kernel's own code."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FrameType
from typing import Any

from . import cells, interrupts


class _Guarded:
    def __init__(self, handler: Callable[[int, FrameType | None], object]) -> None:
        self.handler = handler

    def __call__(self, number: int, frame: FrameType | None) -> None:
        interrupts.unless_postponed(lambda: self.handle(number, frame))

    def handle(self, number: int, frame: FrameType | None) -> None:
        try:
            self.handler(number, frame)
        except BaseException as error:
            if interrupts.armed or _is_in_a_cell(frame):
                raise
            cells.own("tracebacks").report(error, f"Exception in the handler of signal {number}, between cells:\n")


def _is_in_a_cell(frame: FrameType | None) -> bool:
    """Whether a cell's code is on the stack, as it is in a background task that has set an alarm for itself."""
    return any(it.f_code.co_filename in cells.sources for it in cells.frames(frame))


def adapt_signal(signal: Any) -> None:
    real_signal, real_getsignal = signal.signal, signal.getsignal

    def as_given(handler: Any) -> Any:
        return handler.handler if isinstance(handler, _Guarded) else handler

    @functools.wraps(real_signal)
    def set_handler(signalnum: int, handler: Any) -> Any:
        return as_given(real_signal(signalnum, _Guarded(handler) if callable(handler) else handler))

    @functools.wraps(real_getsignal)
    def getsignal(signalnum: int) -> Any:
        return as_given(real_getsignal(signalnum))

    signal.signal, signal.getsignal = set_handler, getsignal
