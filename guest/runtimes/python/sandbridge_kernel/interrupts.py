"""SIGINT, which interrupts a running cell and nothing else."""

from __future__ import annotations

import _thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # `signal` would import `enum`

MAIN_THREAD = _thread.get_ident()

armed = False
_holding = 0
_held = False


def _interrupt(_number: int, _frame: object) -> None:
    global _held
    if armed and _holding:
        _held = True
    elif armed:
        raise KeyboardInterrupt


def install() -> None:
    """Takes the signal, or takes it back from a cell that set its own handler."""
    signal.signal(signal.SIGINT, _interrupt)


class Postponed:
    """A block that the main thread finishes before it is interrupted."""

    def __enter__(self) -> None:
        global _holding
        if _thread.get_ident() == MAIN_THREAD:
            _holding += 1

    def __exit__(self, *_exception: object) -> None:
        global _holding, _held
        if _thread.get_ident() == MAIN_THREAD:
            _holding -= 1
            if _held and not _holding:
                _held = False
                raise KeyboardInterrupt
