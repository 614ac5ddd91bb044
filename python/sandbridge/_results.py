"""What runs and cells give."""

from __future__ import annotations

import base64
import signal
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]


class Output(NamedTuple):
    """A piece of a run's output."""

    stream: Literal["stdout", "stderr"]
    data: bytes


class Notice(NamedTuple):
    """Something that the sandbox observed beside the output, such as a limit that was reached."""

    kind: str
    message: str


@dataclass(frozen=True)
class Picture:
    mime_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Completed:
    """A process that has ended."""

    exit_code: int
    """Its own, or 128 plus the number of the signal that ended it. It is 137 if the sandbox stopped it."""
    stdout: bytes
    stderr: bytes
    cpu_seconds: float
    """Its processor time, with that of the descendants that ended before it."""
    peak_memory: int
    """The most bytes that any one of those processes had in memory."""
    notices: tuple[Notice, ...]

    @property
    def out_of_memory(self) -> bool:
        """Whether it passed `max_memory`, or the sandbox ran out."""
        return any(notice.kind == "out_of_memory" for notice in self.notices)


@dataclass(frozen=True)
class CellError:
    """What a cell raised. Its name is `Exited` if the cell ended in another way, as by `sys.exit(1)` or a crash."""

    name: str
    message: str
    traceback: str


@dataclass(frozen=True)
class Cell:
    """A cell that has ended."""

    value: str | None
    """The last expression, as the language would show it."""
    stdout: str
    stderr: str
    error: CellError | None
    pictures: tuple[Picture, ...]
    notices: tuple[Notice, ...]


@dataclass
class Reply:
    """All that the server has sent for one call."""

    stdout: bytes
    stderr: bytes
    images: list[Json]
    outcome: Json

    def notices(self) -> tuple[Notice, ...]:
        return tuple(Notice(**notice) for notice in self.outcome.get("notices", ()))

    def completed(self) -> Completed:
        code, usage = self.outcome["exitCode"], self.outcome.get("usage", {})
        return Completed(
            exit_code=128 + signal.SIGKILL if code < 0 else code,
            stdout=self.stdout,
            stderr=self.stderr,
            cpu_seconds=usage.get("cpuMicros", 0) / 1e6,
            peak_memory=usage.get("peakMemory", 0),
            notices=self.notices(),
        )

    def cell(self) -> Cell:
        error = None
        if "exception" in self.outcome:
            error = CellError(**self.outcome["exception"])
        elif not self.outcome["success"]:
            said = " ".join(notice.message for notice in self.notices())
            error = CellError("Exited", said or f"exit code {self.outcome['exitCode']}", "")
        return Cell(
            value=self.outcome.get("value"),
            stdout=self.stdout.decode(errors="replace"),
            stderr=self.stderr.decode(errors="replace"),
            error=error,
            pictures=tuple(Picture(image["mimeType"], base64.b64decode(image["data"])) for image in self.images),
            notices=self.notices(),
        )
