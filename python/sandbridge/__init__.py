"""Runs untrusted code in a sandbox, on this machine or on a bridge.

from sandbridge import Sandbox

with Sandbox() as box:
    box.python("6 * 7").value  # '42'
    box.run(["sort"], stdin=b"b\\na\\n").stdout  # b'a\\nb\\n'
"""

from ._blocking import Job, Sandbox
from ._errors import OutputLimitError, RunTimeoutError, SandboxError, SandboxGoneError
from ._job import AsyncJob
from ._results import Cell, CellError, Completed, Notice, Output, Picture
from ._sandbox import AsyncSandbox
from ._server import Setting

__all__ = [
    "AsyncJob",
    "AsyncSandbox",
    "Cell",
    "CellError",
    "Completed",
    "Job",
    "Notice",
    "Output",
    "OutputLimitError",
    "Picture",
    "RunTimeoutError",
    "Sandbox",
    "SandboxError",
    "SandboxGoneError",
    "Setting",
]
