"""The socket to the guest, which carries one JSON object a line."""

from __future__ import annotations

import _json
import _thread
import os

from . import interrupts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

INHERITED = 3
# Clear of the low numbers that a cell may write to or replace.
DESCRIPTOR = 63


class _Decoding:
    """What the C half of `json` wants of a decoder. The Python half takes longer to import than we do."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_int = int
    parse_float = parse_constant = float


_scan = _json.make_scanner(_Decoding)  # type: ignore[arg-type]
quote = _json.encode_basestring_ascii

_owner = os.getpid()
_sending = _thread.allocate_lock()
_unread = bytearray()


def connect() -> None:
    os.dup2(INHERITED, DESCRIPTOR, inheritable=False)
    os.close(INHERITED)
    os.register_at_fork(after_in_child=_disconnect_child)


def _disconnect_child() -> None:
    if os.getppid() == _owner:
        os.close(DESCRIPTOR)


def is_forked() -> bool:
    """Whether this process is a copy that a cell made of the kernel."""
    return os.getpid() != _owner


def send(message: str) -> None:
    if is_forked():
        return
    unsent = memoryview(f"{message}\n".encode())
    with interrupts.Postponed(), _sending:
        while unsent:
            unsent = unsent[os.write(DESCRIPTOR, unsent) :]


def has_message() -> bool:
    return b"\n" in _unread


def receive() -> Any:
    """Waits for the next message. Ends the process when the guest has gone."""
    chunk: bytes | bytearray = _unread
    while b"\n" not in chunk:
        try:
            chunk = os.read(DESCRIPTOR, 1 << 16)
        except ConnectionError:
            chunk = b""
        if not chunk:
            os._exit(0)
        _unread.extend(chunk)
    end = _unread.index(b"\n")
    line = _unread[:end].decode()
    del _unread[: end + 1]
    return _scan(line, 0)[0]
