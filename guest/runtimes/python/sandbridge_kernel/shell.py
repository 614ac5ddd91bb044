"""The `sh` helper."""

from __future__ import annotations

import contextlib
import os
import selectors
import shutil
import subprocess
import sys
import threading
from typing import IO

CHUNK = 1 << 20  # no less than a pipe holds


class ShellError(subprocess.CalledProcessError):
    """A command failed. Has `returncode`, `stdout` and `stderr`."""

    def __str__(self) -> str:
        return f"{self.cmd!r} failed with exit code {self.returncode}\n{self.stderr or self.stdout}".rstrip()


def program() -> str:
    return shutil.which("bash") or "/bin/sh"


def sh(command: str, *, check: bool = True) -> str:
    """Runs a shell command and returns its stdout. If it fails, raises ShellError unless `check` is false."""
    process = subprocess.Popen([program(), "-c", command], stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)
    try:
        stdout, stderr = (data.decode(errors="replace") for data in _collect(process))
        process.wait()
    except BaseException:
        process.kill()
        process.wait()
        raise
    if check and process.returncode:
        raise ShellError(process.returncode, command, stdout, stderr)
    sys.stderr.write(stderr)
    return stdout


def _collect(process: subprocess.Popen[bytes]) -> tuple[bytearray, bytearray]:
    """Reads until the shell exits, and not until the background jobs that share its pipes do."""
    assert process.stdout and process.stderr
    output = {1: bytearray(), 2: bytearray()}
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ, 1)
        pipes.register(process.stderr, selectors.EVENT_READ, 2)
        has_exited = False
        try:
            while pipes.get_map() and not has_exited:
                has_exited = process.poll() is not None
                for pipe, _ in pipes.select(0 if has_exited else 0.05):
                    if chunk := os.read(pipe.fd, CHUNK):
                        output[pipe.data] += chunk
                    else:
                        pipes.unregister(pipe.fileobj).fileobj.close()  # type: ignore[union-attr]
        finally:
            for pipe in pipes.get_map().values():
                threading.Thread(target=_forward, args=(pipe.fileobj, pipe.data), daemon=True).start()
    return output[1], output[2]


def _forward(pipe: IO[bytes], descriptor: int) -> None:
    """Passes on what a background job writes later. A closed pipe would kill the job."""
    with pipe, contextlib.suppress(OSError):
        while chunk := pipe.read(CHUNK):
            os.write(descriptor, chunk)
