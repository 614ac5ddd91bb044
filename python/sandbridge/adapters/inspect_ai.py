"""A sandbox for Inspect, which finds it by its entry point: `Task(..., sandbox="sandbridge")`."""

from __future__ import annotations

import errno
from typing import Any

from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
)
from pydantic import BaseModel, ConfigDict

from .. import AsyncSandbox, OutputLimitError, RunTimeoutError, SandboxError

#: The exit code by which a shell says that it found no such program.
NOT_FOUND = 127


class SandbridgeConfig(BaseModel):
    """The arguments of `Sandbox`. Inspect writes them in its logs, so a bridge's token goes in `SANDBRIDGE_TOKEN`."""

    model_config = ConfigDict(frozen=True, extra="allow")

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


@sandboxenv(name="sandbridge")
class SandbridgeEnvironment(SandboxEnvironment):
    def __init__(self, sandbox: AsyncSandbox) -> None:
        super().__init__()
        self.sandbox = sandbox

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return SandbridgeConfig(**config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        if config is not None and not isinstance(config, SandbridgeConfig):
            raise ValueError(f"the sandbridge sandbox takes a SandbridgeConfig, and not {config!r}")
        settings = config.model_dump() if config else {}
        if shared := {"name", "token"} & settings.keys():
            raise ValueError(f"a SandbridgeConfig is logged, and is for every sample, so it takes no {shared.pop()}")
        return {"default": cls(AsyncSandbox(**settings))}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await environment.as_type(cls).sandbox.close()

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        _refuse(user)
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        try:
            done = await self.sandbox.run(cmd, stdin=input, cwd=cwd, env=env, timeout=timeout, max_output=limit)
        except RunTimeoutError as error:
            raise SandboxTimeoutError(str(error), _text(error.result.stdout), reason="command") from error
        except OutputLimitError as error:
            limit_text = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR
            raise OutputLimitExceededError(limit_text, _text(error.result.stdout)) from error
        except SandboxError as error:
            raise SandboxUnavailableError(str(error)) from error
        except FileNotFoundError as error:
            return ExecResult(success=False, returncode=NOT_FOUND, stdout="", stderr=f"{error}\n")
        return ExecResult(done.exit_code == 0, done.exit_code, _text(done.stdout), _text(done.stderr))

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        _refuse(user)
        await self.sandbox.write(file, contents)

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> Any:
        _refuse(user)
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        try:
            content = await self.sandbox.read(file, max_size=limit)
        except OSError as error:
            if error.errno != errno.EFBIG:
                raise
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None) from error
        return content.decode() if text else content


def _refuse(user: str | None) -> None:
    if user is not None:
        raise SandboxUserUnsupportedError(f"a Sandbridge sandbox has one user, and cannot act as {user!r}")


def _text(output: bytes) -> str:
    return output.decode(errors="replace")
