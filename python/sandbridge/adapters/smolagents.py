"""An executor for smolagents: `CodeAgent(tools, model, executor=SandbridgeExecutor(box))`."""

from __future__ import annotations

import io
from collections.abc import Sequence

import PIL.Image
from smolagents import AgentError, AgentLogger
from smolagents.local_python_executor import CodeOutput
from smolagents.remote_executors import RemotePythonExecutor

from .. import OutputLimitError, RunTimeoutError, Sandbox

MAX_OUTPUT = 10 << 20


class SandbridgeExecutor(RemotePythonExecutor):
    """Runs each step as a cell of the live Python in `sandbox`, after installing `libraries` there."""

    def __init__(
        self, sandbox: Sandbox, libraries: Sequence[str] = (), timeout: float = 120, logger: AgentLogger | None = None
    ) -> None:
        # Pickles stay off, since loading one from the sandbox would run its code outside.
        super().__init__(list(libraries), logger or AgentLogger(), allow_pickle=False)
        self.sandbox, self.timeout = sandbox, timeout
        self.installed_packages = self.install_packages(list(libraries))

    def install_packages(self, additional_imports: list[str]) -> list[str]:
        if additional_imports:
            self.sandbox.install(*sorted(additional_imports))
        return additional_imports

    def run_code_raise_errors(self, code: str) -> CodeOutput:
        try:
            cell = self.sandbox.python(code, timeout=self.timeout, max_output=MAX_OUTPUT)
        except (RunTimeoutError, OutputLimitError) as error:
            raise AgentError(f"{error.result.stdout[:10_000]}\n{error}", self.logger) from error
        if cell.error and cell.error.name == self.FINAL_ANSWER_EXCEPTION:
            answer = self._deserialize_final_answer(cell.error.message, allow_pickle=False)
            return CodeOutput(output=answer, logs=cell.stdout, is_final_answer=True)
        if cell.error:
            raise AgentError(f"{cell.stdout}\n{cell.error.traceback or cell.error.message}", self.logger)
        output = PIL.Image.open(io.BytesIO(cell.pictures[-1].data)) if cell.pictures else cell.value
        return CodeOutput(output=output, logs=cell.stdout + cell.stderr, is_final_answer=False)
