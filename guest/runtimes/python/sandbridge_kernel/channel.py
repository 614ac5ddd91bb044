"""The socket to the guest. The guest sends a line of words and then a body, and we send one JSON object a line."""

from __future__ import annotations

import _thread
import os

from . import interrupts

INHERITED = 3
# The socket is moved to this descriptor, clear of the low numbers that a cell may write to or replace.
DESCRIPTOR = 63
# Strings are escaped by hand, since `json` takes longer to import than the whole kernel.
ESCAPES = {**{code: f"\\u{code:04x}" for code in range(32)}, ord('"'): '\\"', ord("\\"): "\\\\"}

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


def quote(text: str) -> str:
    return f'"{text.translate(ESCAPES)}"'


def has_message() -> bool:
    return bool(_unread)


def receive() -> tuple[str, list[int], str]:
    """Waits for the next message: its kind, its numbers and its body. Ends the process when the guest has gone."""
    while b"\n" not in _unread:
        _read()
    start = _unread.index(b"\n") + 1
    kind, length, *numbers = _unread[:start].decode().split()
    end = start + int(length)
    while len(_unread) < end:
        _read()
    body = _unread[start:end].decode()
    del _unread[:end]
    return kind, list(map(int, numbers)), body


def _read() -> None:
    try:
        chunk = os.read(DESCRIPTOR, 1 << 16)
    except ConnectionError:
        chunk = b""
    if not chunk:
        os._exit(0)
    _unread.extend(chunk)
