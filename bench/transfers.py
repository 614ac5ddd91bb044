"""A directory's upload, beside `cp -r`."""

from __future__ import annotations

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .clients import expect, shim

FILES = 5000
ROUNDS = 7
TARGET = 3


def milliseconds(work: Callable[[], object]) -> float:
    # What an earlier round wrote is not left for this one to flush.
    subprocess.check_call(["sync"])
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def make_tree(root: Path) -> None:
    for number in range(FILES):
        file = root / f"package{number // 500}" / f"module{number // 25}" / f"{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"print({number})\n" * (number % 800))


def print_upload() -> None:
    print(f"\n| Uploading {FILES:,} files | Time | cp -r | Ratio | Target |\n|---|---|---|---|---|")
    for backend in "bubblewrap", "docker":
        with tempfile.TemporaryDirectory() as scratch, shim(backend, "--upload-dir", scratch) as server:
            make_tree(tree := Path(scratch, "tree"))
            checksum = "find . -type f | LC_ALL=C sort | xargs cat | cksum"
            wanted, uploads, copies = subprocess.check_output(checksum, shell=True, cwd=tree, text=True), [], []
            for session in map(str, range(ROUNDS)):
                call = partial(server.call, sessionId=session)
                call("execute_command", command="true")
                uploads.append(milliseconds(partial(call, "upload_files", paths=[str(tree)])))
                copies.append(milliseconds(partial(subprocess.check_call, ["cp", "-r", tree, f"{tree}{session}"])))
                expect(call("execute_command", command=f"cd files/tree && {checksum}")["stdout"], wanted)
        ours, theirs = statistics.median(uploads), statistics.median(copies)
        verdict = "met" if ours <= TARGET * theirs else "missed"
        print(f"| {backend} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f} | {TARGET}: {verdict} |")
