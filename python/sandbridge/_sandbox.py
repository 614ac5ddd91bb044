"""A sandbox, and each call that it takes."""

from __future__ import annotations

import contextlib
import math
import os
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypeVar, Union

from ._calls import AsyncConnection, Buffer, Connection, call, finish
from ._errors import SandboxError, SandboxGoneError, checked
from ._job import AsyncJob
from ._results import Cell, Completed, Json, Output, Reply
from ._server import Server, Setting, forget, server_for

StrPath = Union[str, "os.PathLike[str]"]
Self = TypeVar("Self", bound="AsyncSandbox")


class AsyncSandbox:
    """A sandbox with its own files, packages and live interpreters, for asyncio. It begins with its first call.

    With no `name` it is new, and closing it deletes it. Sandboxes of one name are the same one, which lasts until
    `end` or, on this machine, until this process exits. With `create=False` it must exist already.

    With a `url` it is on that bridge, and the default `token` is `SANDBRIDGE_TOKEN`. Any other argument is a flag of
    `sandbridge`, as in `allow_host=["api.example.com"]` or `max_memory="512MiB"`.
    """

    _connection: type[Connection] = AsyncConnection

    def __init__(
        self,
        name: str | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        create: bool = True,
        **settings: Setting,
    ) -> None:
        if name is not None and not name.strip():
            raise ValueError("a sandbox's name cannot be blank")
        if url == "" or (token and not url):
            raise ValueError("a bridge needs its url")
        self.name = name.strip() if name else str(uuid.uuid4())
        self._url, self._token, self._settings = url, token, settings
        self._is_named = name is not None
        # Once it has begun it must go on existing, so that no call finds an empty sandbox in its place.
        self._must_exist = not create
        self._is_closed = False
        self._server: Server | None = None
        self._when_dropped: weakref.finalize[..., AsyncSandbox] | None = None

    async def python(
        self, code: str, *, libraries: Sequence[str] = (), timeout: float | None = None, max_output: int | None = None
    ) -> Cell:
        """Runs a cell in the live Python, after installing `libraries`. Variables last, even through a timeout."""
        return await self._cell("python", code, libraries, timeout, max_output)

    async def javascript(
        self, code: str, *, libraries: Sequence[str] = (), timeout: float | None = None, max_output: int | None = None
    ) -> Cell:
        """Runs a cell in the live Node, after installing `libraries`."""
        return await self._cell("javascript", code, libraries, timeout, max_output)

    async def run(
        self,
        argv: Sequence[StrPath],
        *,
        stdin: Buffer | str | None = None,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        max_memory: int | None = None,
        max_output: int | None = None,
        on_output: Callable[[Output], object] | None = None,
    ) -> Completed:
        """Runs a process to its end. No shell reads `argv`, and `env` is added to the sandbox's variables.

        It is killed if it holds over `max_memory` bytes. If either stream passes `max_output` bytes, 100 MB by default,
        `OutputLimitError` is raised. With `on_output`, the output goes there as it is written, and not into the result.
        """
        content = stdin.encode() if isinstance(stdin, str) else stdin or b""
        run = _process(argv, cwd, env, timeout, max_memory, max_output)
        reply = await self._call({"run": {**run, "stdinFollows": bool(content)}}, content, on_output)
        return checked(reply.completed(), reply.outcome)

    async def spawn(
        self,
        argv: Sequence[StrPath],
        *,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        max_memory: int | None = None,
        max_output: int | None = None,
    ) -> AsyncJob:
        """Starts a process as `run` does, but with no input, and returns at once."""
        run = _process(argv, cwd, env, timeout, max_memory, max_output)
        return AsyncJob(self._call, await self._call({"run": {**run, "waitMs": 0}}))

    async def install(self, *libraries: str, language: Literal["python", "javascript"] = "python") -> None:
        """Installs packages from pip or npm, for cells and processes alike."""
        run = {**_run("terminal", language, "", None, None), "libraries": libraries}
        reply = await self._call({"run": run})
        checked(reply.completed(), reply.outcome)

    async def read(self, path: StrPath, *, max_size: int | None = None) -> bytes:
        """Reads any file that the code could, of up to `max_size` bytes. A relative path starts from the workspace."""
        return (await self._call({"readBytes": {"path": os.fspath(path), "maxSize": max_size}})).stdout

    async def write(self, path: StrPath, content: Buffer | str) -> None:
        """Writes any file that the code could, and makes the directories on the way to it. Text is written as UTF-8."""
        data = memoryview(content.encode() if isinstance(content, str) else content)
        await self._call({"writeBytes": {"path": os.fspath(path), "size": data.nbytes}}, data)

    async def fork(self: Self, name: str | None = None) -> Self:
        """Makes a new sandbox with a copy of this one's files, packages and Python variables."""
        if not self._must_exist:
            await self.run(["true"])
        copy = type(self)(name, url=self._url, token=self._token, create=False, **self._settings)
        copy._connect(self._connect())
        await self._call({"manageSession": {"fork": {"to": f"session-{copy.name}"}}})
        return copy

    async def checkpoint(self) -> None:
        """Marks the files, packages and Python variables, in place of any earlier mark."""
        await self._call({"manageSession": "checkpoint"})

    async def restore(self) -> None:
        """Goes back to the mark, which stays. Every process ends."""
        await self._call({"manageSession": "restore"})

    async def restart(self) -> None:
        """Clears both interpreters. Files and packages stay."""
        await self._call({"manageSession": "restart"})

    async def end(self) -> None:
        """Deletes the sandbox, even if it has a name, and closes it."""
        if self._server or self._is_named:
            await _end(self._connect(), self._connection, self.name)
        if self._when_dropped:
            self._when_dropped.detach()
        self._is_closed, self._server = True, None

    async def close(self) -> None:
        """Lets go of the sandbox, and deletes it unless it has a name."""
        if not self._is_named:
            await self.end()
        self._is_closed, self._server = True, None

    async def __aenter__(self: Self) -> Self:
        # A wrong setting is reported here, rather than by the first call.
        server = self._connect()
        server.release(server.connect())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<sandbox {self.name!r}>"

    async def _cell(
        self, language: str, code: str, libraries: Sequence[str], timeout: float | None, max_output: int | None
    ) -> Cell:
        run = _run({"cell": {"reset": False}}, language, code, timeout, max_output)
        reply = await self._call({"run": {**run, "libraries": _list("libraries", libraries)}})
        return checked(reply.cell(), reply.outcome)

    async def _call(
        self, action: Json, content: Buffer = b"", on_output: Callable[[Output], object] | None = None
    ) -> Reply:
        if self._is_closed:
            raise SandboxGoneError("the sandbox has been closed")
        request = {"sandbox": f"session-{self.name}", "action": action, "mustExist": self._must_exist}
        reply = await call(self._connect(), self._connection, request, content, on_output)
        self._must_exist |= action != {"manageSession": "restart"}
        return reply

    def _connect(self, beside: Server | None = None) -> Server:
        if not self._server:
            self._server = server_for(self.name, self._url, self._token, self._settings, beside)
            if not self._is_named:
                self._when_dropped = weakref.finalize(self, _end_dropped, self._server, self.name)
        return self._server


def _run(mode: object, language: str, code: str, timeout: float | None, max_output: int | None) -> Json:
    if timeout is not None and not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a number of seconds above 0, or None, and not {timeout!r}")
    limits = {"timeoutMs": timeout and math.ceil(timeout * 1000), "maxOutput": max_output}
    return {"mode": mode, "language": language, "code": code, "wholeOutput": True, **limits}


def _process(
    argv: Sequence[StrPath],
    cwd: StrPath | None,
    env: Mapping[str, str] | None,
    timeout: float | None,
    max_memory: int | None,
    max_output: int | None,
) -> Json:
    program = {
        "argv": _list("argv", argv),
        "cwd": cwd and os.fspath(cwd),
        "env": dict(env or {}),
        "maxMemory": max_memory,
    }
    return {**_run("terminal", "shell", "", timeout, max_output), "program": program}


def _list(name: str, words: Sequence[StrPath]) -> list[str]:
    if isinstance(words, str):
        raise TypeError(f"{name} must be a list of strings, and not one string")
    return [os.fsdecode(word) for word in words]


async def _end(server: Server, kind: type[Connection], name: str) -> None:
    if os.getpid() == server.owner:
        request = {"sandbox": f"session-{name}", "action": {"manageSession": "end"}, "mustExist": True}
        with contextlib.suppress(SandboxGoneError):
            await call(server, kind, request)
        forget(name, server)


def _end_dropped(server: Server, name: str) -> None:
    """Deletes a sandbox that was never closed. There is nobody to tell if that fails."""
    with contextlib.suppress(SandboxError, ValueError):
        finish(_end(server, Connection, name))
