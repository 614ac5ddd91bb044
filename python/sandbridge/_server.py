"""The private server: a child process that runs the sandboxes, or passes their calls to a bridge.

It listens nowhere. Each connection is a pair of sockets, one of which is passed to it over its stdin. It exits when
that closes, and so with this process, however that ends.
"""

from __future__ import annotations

import functools
import os
import socket
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Union

from ._errors import SandboxError

_Value = Union[str, int, float, "os.PathLike[str]"]
Setting = Union[bool, _Value, Sequence[_Value], None]
"""The value of a flag of `sandbridge`: `True` for a switch, and a list for a flag that can be repeated."""

_USAGE_ERROR = 2
_MAX_IDLE_CONNECTIONS = 16

# The lock is reentrant, since the garbage collector can close a sandbox at any moment.
_lock = threading.RLock()
#: The server of each local sandbox that has not ended, by its name.
_by_name: dict[str, Server] = {}
_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()


class Server:
    def __init__(self, flags: tuple[str, ...], environment: Mapping[str, str]) -> None:
        self.flags = flags
        self.owner = os.getpid()
        self._idle: list[socket.socket] = []
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the server
        self._control, theirs = _socket_pair()
        with theirs:
            # In a session of its own it does not get Ctrl-C, which is to stop one call and not every sandbox.
            self._process = subprocess.Popen(
                [_program(), "serve-parent", *flags],
                stdin=theirs.fileno(),
                stdout=self._log,
                stderr=self._log,
                env=environment,
                start_new_session=True,
            )
        weakref.finalize(self, _stop, self.owner, self._process, [self._control, self._log], self._idle)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def connect(self) -> socket.socket:
        if os.getpid() != self.owner:
            raise SandboxError("this sandbox belongs to the process that this one was forked from. Make another here")
        with _lock:
            if self._idle:
                return self._idle.pop()
            ours, theirs = _socket_pair()
            with theirs:
                try:
                    socket.send_fds(self._control, [b"+"], [theirs.fileno()])
                    if self._control.recv(1):
                        return ours
                except ConnectionError:
                    pass
        ours.close()
        raise self.cause_of_end()

    def release(self, connection: socket.socket) -> None:
        if len(self._idle) < _MAX_IDLE_CONNECTIONS:
            self._idle.append(connection)
        else:
            connection.close()

    def cause_of_end(self) -> Exception:
        """The error for a server that has hung up."""
        try:
            status = self._process.wait(10)
        except subprocess.TimeoutExpired:
            return SandboxError("Sandbridge closed the connection. The call may or may not have run")
        self._log.seek(0)
        said = self._log.read().decode(errors="replace").partition("\nUsage:")[0].strip()
        if status == _USAGE_ERROR:
            return ValueError(said.removeprefix("error: "))
        return SandboxError(said or f"Sandbridge ended with the status {status}")


def _flags(settings: Mapping[str, Setting]) -> tuple[str, ...]:
    flags = []
    for name, setting in sorted(settings.items()):
        flag = f"--{name.replace('_', '-')}"
        if setting is True:
            flags.append(flag)
        elif setting is not False and setting is not None:
            values = setting if isinstance(setting, (list, tuple)) else [setting]
            flags += [f"{flag}={os.fspath(it) if isinstance(it, os.PathLike) else it}" for it in values]
    return tuple(flags)


def server_for(
    name: str, url: str | None, token: str | None, settings: Mapping[str, Setting], beside: Server | None
) -> Server:
    """The server for the sandbox `name`. A fork's is `beside`, and sandboxes with the same settings share one."""
    if url:
        return beside or _shared({**settings, "backend": "bridge", "bridge_url": url}, token)
    with _lock:
        server = _by_name.get(name)
        if not server or not server.is_alive():
            server = _by_name[name] = beside or _shared(settings, None)
        if server.flags != _flags(settings) or beside not in (None, server):
            raise ValueError(f"the sandbox {name!r} is open with other settings: {' '.join(server.flags) or 'none'}")
        return server


def _shared(settings: Mapping[str, Setting], token: str | None) -> Server:
    environment = dict(os.environ)
    # A variable gives way to an argument, even to `False`. Only an argument leads to a bridge.
    overridden = ["bridge_url", *(key for key, value in settings.items() if value is not None)]
    if token:
        environment["SANDBRIDGE_TOKEN"] = token
        overridden.append("token_file")
    for key in overridden:
        environment.pop(f"SANDBRIDGE_{key.upper()}", None)
    recipe = _flags(settings), tuple(environment.items()), os.getcwd()
    with _lock:
        if not _start(*recipe).is_alive():
            _start.cache_clear()
        return _start(*recipe)


def forget(name: str, server: Server) -> None:
    """Notes that a sandbox has ended, so that it no longer keeps its server running."""
    with _lock:
        if _by_name.get(name) is server:
            del _by_name[name]


@functools.lru_cache(maxsize=4)
def _start(flags: tuple[str, ...], environment: tuple[tuple[str, str], ...], _directory: str) -> Server:
    """Starts a server. The last few are kept even if no sandbox uses them, since they make the next one quick."""
    return Server(flags, dict(environment))


def _stop(
    owner: int, process: subprocess.Popen[bytes], files: list[socket.socket | IO[bytes]], idle: list[socket.socket]
) -> None:
    for file in *files, *idle:
        file.close()
    if os.getpid() == owner:
        process.wait()


def _program() -> Path:
    """The program that came in our wheel. It is in the environment's `bin` or, after `pip --target`, beside us."""
    packages = Path(__file__).parent.parent
    for root in packages, packages.parent.parent.parent:
        if (program := root / "bin" / "sandbridge").is_file():
            return program
    raise SandboxError(f"the program `sandbridge` was not installed with the package in {packages}. Install it again")


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair()
    ours.setblocking(True)
    for end in ours, theirs:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        _sockets.add(end)
    return ours, theirs


def _leave_to_parent() -> None:
    """Closes a forked child's copies of our sockets, which would keep a server or a call going after its owner."""
    global _lock
    _lock = threading.RLock()
    for inherited in list(_sockets):
        inherited.close()
    _by_name.clear()
    _start.cache_clear()


os.register_at_fork(after_in_child=_leave_to_parent)
