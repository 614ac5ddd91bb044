"""Workspaces for Pydantic AI: `Agent(model, capabilities=[Sandbridge()])`."""

from __future__ import annotations

import errno
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.workspaces import (
    CommandResult,
    FileEntry,
    Workspace,
    WorkspaceCommand,
    WorkspaceOutputLimitError,
    WorkspaceRef,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)

from .. import AsyncSandbox, Completed, OutputLimitError, RunTimeoutError, SandboxGoneError

PROVIDER = "sandbridge"
MAX_OUTPUT = 10 << 20
#: The exit codes by which a shell says that it could not start a program.
NOT_FOUND, NOT_EXECUTABLE = 127, 126


class Sandbridge(AbstractCapability[Any]):
    """Gives each conversation a sandbox. It takes the arguments of `Sandbox`, apart from a name.

    Pydantic AI never deletes a workspace, so by default one on this machine ends after an idle hour.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self._settings = {"idle_timeout": 3600, **settings}

    def get_workspace(self, ctx: RunContext[Any], *, ref: WorkspaceRef | None) -> SandbridgeWorkspace | None:
        # A ref comes from a message history, which must not be able to choose a sandbox that somebody has named.
        if ref and not (ref.provider == PROVIDER and ref.id.startswith("pydantic-ai-")):
            return None
        return SandbridgeWorkspace(ref, **self._settings)


class _Commands:
    """The part of a workspace that runs commands, from which Pydantic AI can derive the file operations."""

    def __init__(self, ref: WorkspaceRef | None = None, **settings: Any) -> None:
        self.sandbox = AsyncSandbox(ref.id if ref else f"pydantic-ai-{uuid.uuid4()}", create=not ref, **settings)
        self.ref = ref
        self._working_dir: str | None = None

    async def working_dir(self) -> str:
        if self._working_dir is None:
            self._working_dir = (await self.run(["pwd", "-P"])).stdout.removesuffix("\n")
        return self._working_dir

    async def run(
        self,
        command: WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        if isinstance(command, str) != shell:
            raise TypeError("a string needs shell=True, and a list needs shell=False")
        argv = ["sh", "-c", command] if isinstance(command, str) else command
        try:
            with self.in_use():
                done = await self.sandbox.run(argv, env=env, timeout=timeout, max_output=MAX_OUTPUT)
        except RunTimeoutError as error:
            raise WorkspaceTimeoutError(str(error), **_texts(error.result)) from error
        except OutputLimitError as error:
            raise WorkspaceOutputLimitError(str(error), limit=MAX_OUTPUT, **_texts(error.result)) from error
        except OSError as error:
            code = NOT_FOUND if error.errno == errno.ENOENT else NOT_EXECUTABLE
            return CommandResult(exit_code=code, stdout="", stderr=f"{error}\n")
        return CommandResult(exit_code=done.exit_code, **_texts(done))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        # The ref is set before the call, so that it is not lost if the call is cancelled.
        self.ref = WorkspaceRef(provider=PROVIDER, id=self.sandbox.name)
        try:
            yield
        except SandboxGoneError as error:
            raise WorkspaceUnavailableError(str(error)) from error


class SandbridgeWorkspace:
    """A new sandbox, or the one that `ref` names. `await workspace.sandbox.end()` deletes it."""

    def __init__(self, ref: WorkspaceRef | None = None, **settings: Any) -> None:
        self._commands = _Commands(ref, **settings)
        self._by_shell = Workspace(self._commands)
        self.sandbox = self._commands.sandbox
        self.working_dir, self.run = self._commands.working_dir, self._commands.run

    @property
    def ref(self) -> WorkspaceRef | None:
        return self._commands.ref

    async def read_bytes(self, path: str) -> bytes:
        with self._commands.in_use():
            return await self.sandbox.read(path)

    async def write_bytes(self, path: str, data: bytes) -> None:
        with self._commands.in_use():
            await self.sandbox.write(path, data)

    async def stat(self, path: str) -> FileEntry:
        return await self._by_shell.stat(path)

    async def list_dir(self, path: str) -> Sequence[FileEntry]:
        return await self._by_shell.list_dir(path)

    async def make_dir(self, path: str) -> None:
        await self._by_shell.make_dir(path)

    async def remove(self, path: str) -> None:
        await self._by_shell.remove(path)

    async def exists(self, path: str) -> bool:
        return await self._by_shell.exists(path)

    async def realpath(self, path: str) -> str:
        return await self._by_shell.realpath(path)


def _texts(done: Completed) -> dict[str, str]:
    return {"stdout": done.stdout.decode(errors="replace"), "stderr": done.stderr.decode(errors="replace")}
