"""A backend for Deep Agents: `create_deep_agent(model, backend=SandbridgeBackend(box))`."""

from __future__ import annotations

from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox

from .. import OutputLimitError, RunTimeoutError, Sandbox, SandboxError, SandboxGoneError

MAX_OUTPUT = 10 << 20
#: The exit codes of the `timeout` command at its limit, and of a shell that could not start a program.
TIMED_OUT, NOT_STARTED = 124, 126
FILE_ERRORS: dict[type[Exception], str] = {
    FileNotFoundError: "file_not_found",
    PermissionError: "permission_denied",
    IsADirectoryError: "is_directory",
    NotADirectoryError: "invalid_path",
    ValueError: "invalid_path",
}


class SandbridgeBackend(BaseSandbox):
    """Runs an agent's commands and file tools in `sandbox`. `timeout` is for a command that asks for none."""

    def __init__(self, sandbox: Sandbox, timeout: int = 120) -> None:
        self.sandbox, self.timeout = sandbox, timeout

    @property
    def id(self) -> str:
        return self.sandbox.name

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        # The agent reads one text, so the shell joins the streams, which keeps their order.
        argv = ["bash", "-c", f"exec 2>&1\n{command}"]
        seconds = self.timeout if timeout is None else timeout or None
        try:
            done = self.sandbox.run(argv, timeout=seconds, max_output=MAX_OUTPUT)
        except RunTimeoutError as error:
            return ExecuteResponse(f"{error.result.stdout.decode(errors='replace')}\n{error}", TIMED_OUT)
        except OutputLimitError as error:
            return ExecuteResponse(error.result.stdout.decode(errors="replace"), error.result.exit_code, truncated=True)
        except (OSError, ValueError) as error:
            return ExecuteResponse(str(error), NOT_STARTED)
        told = "".join(f"\n[{notice.message}]" for notice in done.notices)
        return ExecuteResponse(done.stdout.decode(errors="replace") + (told if done.exit_code else ""), done.exit_code)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        try:
            self.sandbox.write(_absolute(path), content)
        except (OSError, ValueError, SandboxError) as error:
            return FileUploadResponse(path, error=_file_error(error))
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        try:
            return FileDownloadResponse(path, self.sandbox.read(_absolute(path)))
        except (OSError, ValueError, SandboxError) as error:
            return FileDownloadResponse(path, error=_file_error(error))


def _absolute(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError("Deep Agents' paths are absolute")
    return path


def _file_error(error: Exception) -> str:
    if isinstance(error, SandboxGoneError):
        raise error
    return FILE_ERRORS.get(type(error), str(error))
