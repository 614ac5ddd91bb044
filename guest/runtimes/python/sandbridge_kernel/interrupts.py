"""SIGINT, which interrupts a running cell and nothing else."""

from __future__ import annotations

import _thread
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
else:
    import _signal as signal  # `signal` would import `enum`

MAIN_THREAD = _thread.get_ident()

armed = False
#: A hook that is called before the main thread is interrupted. It returns true if it will interrupt later itself.
divert: Callable[[], bool] | None = None
_holding = 0
_held: list[Callable[[], None]] = []


def _interrupt() -> None:
    if armed and not (divert and divert()):
        raise KeyboardInterrupt


def unless_postponed(handle: Callable[[], None]) -> None:
    """Handles a signal now, or at the end of the `Postponed` block that it arrived in."""
    if _holding:
        _held.append(handle)
    else:
        handle()


def install() -> None:
    """Installs our SIGINT handler, replacing any that a cell has set."""
    signal.signal(signal.SIGINT, lambda _number, _frame: unless_postponed(_interrupt))


def outlive_termination() -> None:
    """Makes SIGTERM harmless, since a shutdown sends it to every process before the variables have been saved.

    A forked child gets the default back. The signal is blocked until then, so that an early one is not lost.
    """

    def ignore(_number: int, _frame: object) -> None:
        """Unlike `SIG_IGN`, a handler is not passed on to the programs that a cell starts."""

    def restore() -> None:
        if signal.getsignal(signal.SIGTERM) is ignore:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

    signal.signal(signal.SIGTERM, ignore)
    os.register_at_fork(
        before=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]),
        after_in_parent=lambda: signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM]),
        after_in_child=restore,
    )


class Postponed:
    """A block that the main thread finishes before it handles a signal."""

    def __enter__(self) -> None:
        global _holding
        if _thread.get_ident() == MAIN_THREAD:
            _holding += 1

    def __exit__(self, *_exception: object) -> None:
        global _holding
        if _thread.get_ident() == MAIN_THREAD:
            _holding -= 1
            while _held and not _holding:
                _held.pop(0)()
