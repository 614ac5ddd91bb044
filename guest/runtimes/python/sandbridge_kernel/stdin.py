"""A cell's input: a file or a terminal that the guest names, or else nothing."""

from __future__ import annotations

import os
import sys

from . import cells, channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

is_attached = False


def attach(path: str) -> None:
    global is_attached
    _read_from(path)
    is_attached = True


def detach() -> None:
    global is_attached
    if is_attached:
        is_attached = False
        _read_from(os.devnull)


def _read_from(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOCTTY)
    if descriptor == 0:  # an earlier cell closed it
        os.set_inheritable(0, True)
    else:
        os.dup2(descriptor, 0)
        os.close(descriptor)
    # `sys.stdin` gets a new stream, since the old one may have buffered earlier input.
    stream = open(0, encoding="utf-8", errors="surrogateescape", closefd=False)  # noqa: SIM115
    for name in ("stdin", "__stdin__"):
        setattr(sys, name, stream)


def note_failure(error: BaseException) -> None:
    """Sends the `needsInput` hint if `error` came from reading stdin.

    The `EOFError` of `input` has this message, and that of `getpass` has none. Any other is not about stdin.
    """
    if isinstance(error, EOFError) and error.args in ((), ("EOF when reading a line",)):
        _note_want()


def _note_want() -> None:
    if not is_attached:
        channel.send('{"type":"hint","hint":"needsInput"}')


def adapt_bdb(bdb: Any) -> None:
    """Keeps debuggers out of the kernel's own code, and ends their stepping with the cell."""
    stop_here, reset = bdb.Bdb.stop_here, bdb.Bdb.reset

    def stop_in_cells(debugger: Any, frame: FrameType) -> bool:
        if frame.f_globals.get("__package__") != __package__:
            return bool(stop_here(debugger, frame))
        if not any(caller.f_code.co_filename in cells.sources for caller in cells.frames(frame)):
            debugger.set_continue()
        return False

    def reset_and_note(debugger: Any) -> None:
        _note_want()
        reset(debugger)

    bdb.Bdb.stop_here, bdb.Bdb.reset = stop_in_cells, reset_and_note
