"""What history adds to a call, beside Git on the same tree."""

from __future__ import annotations

import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .clients import Stdio, expect, shim

ROUNDS = 41
WORDS = [f"word{number}" for number in range(5000)]


def make_tree(root: Path, files: int) -> None:
    """Text files of about 2 KB, 20 to a directory."""
    chance = random.Random(files)
    for number in range(files):
        directory = root / f"part{number // 1000}" / f"folder{number // 20}"
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"{number}.txt").write_text(" ".join(chance.choices(WORDS, k=chance.randrange(450))))


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def size_of(directory: str) -> int:
    return sum(file.stat().st_size for file in Path(directory).glob("history/*/*"))


def command(server: Stdio, text: str) -> None:
    expect(server.call("execute_command", command=text)["exitCode"], 0)


def print_history() -> None:
    print("\n| History | It adds, in ms | Beside | Its time | Ratio | Target |")
    print("|---" * 6 + "|")
    for files in 10_000, 100_000:
        with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as data:
            make_tree(Path(project), files)
            print_rows(files, project, data)


def print_rows(files: int, project: str, data: str) -> None:
    def git(*words: str) -> None:
        identity = ["-c", "user.name=Bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"]
        subprocess.run(["git", *identity, *words], cwd=project, check=True, capture_output=True)

    def row(title: str, added: float, peer: str, theirs: float, target: float) -> None:
        ratio = added / theirs
        verdict = "met" if ratio <= target else "missed"
        print(
            f"| {title}, {files:,} files | {added:.1f} | `{peer}` | {theirs:.0f} | {ratio:.3f} | {target}: {verdict} |"
        )

    git("init")
    adding = timed(partial(git, "add", "-A"))
    git("commit", "-m", "all")
    flags = ["--workspace", project, "--data-dir", data]
    with shim("bubblewrap", *flags, "--no-history") as plain, shim("bubblewrap", *flags) as recorded:
        command(plain, "true")
        row("The first recording", timed(partial(command, recorded, "true")), "git add -A", adding, 1)
        first_size = size_of(data)
        for title, text, target in [
            ("A call that changes nothing", "true", 0.1),
            ("A call that changes a file", "echo more >> part0/folder0/0.txt", 0.5),
        ]:
            works = [partial(command, recorded, text), partial(command, plain, text), partial(git, "status")]
            rounds = [[timed(work) for work in works] for _ in range(ROUNDS)]
            ours, without, status = (statistics.median(times) for times in zip(*rounds))
            row(title, ours - without, "git status", status, target)
        growth = (size_of(data) - first_size) / 1e6
        print(
            f"| Stored at first, and added by {2 * ROUNDS} calls | {first_size / 1e6:.0f} MB, {growth:.1f} MB | | | | |"
        )
