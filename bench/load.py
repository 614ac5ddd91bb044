"""Work that comes with no pause, beside plain bubblewrap, sandlock and no sandbox at all."""

from __future__ import annotations

import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from queue import SimpleQueue

from sandbridge import Sandbox

from .clients import ENVIRONMENT, ROOT, expect, shim
from .transfers import milliseconds

#: Does the work once, on this text, and returns what it printed.
Work = Callable[[str], str]
Side = Callable[[], AbstractContextManager[Work]]

ROUNDS = 5
SUM = "print(sum(map(int, input().split())))"
SHELL_SUM = "read a b; echo $((a + b))"
BWRAP = "bwrap", "--ro-bind", "/", "/", "--unshare-all"
FILES = 10_000
INLINE_FILES = 500


@contextmanager
def command(*words: str) -> Iterator[Work]:
    yield lambda text: subprocess.run(words, env=ENVIRONMENT, input=text, capture_output=True, text=True).stdout


@contextmanager
def tool(name: str, **arguments: str) -> Iterator[Work]:
    with shim("bubblewrap") as server:
        yield lambda text: str(server.call(name, stdin=text, **arguments)["stdout"])


@contextmanager
def package() -> Iterator[Work]:
    def work(text: str) -> str:
        with Sandbox(backend="bubblewrap") as box:
            return box.run(["python3", "-c", SUM], stdin=text).stdout.decode()

    os.environ.update(ENVIRONMENT)
    yield work


@contextmanager
def whole_process() -> Iterator[Work]:
    with tempfile.TemporaryDirectory() as empty:
        words = os.environ["SANDBRIDGE_TEST_BIN"], "run", "--backend", "bubblewrap", "-c", SUM
        yield lambda text: subprocess.check_output(words, env=ENVIRONMENT, input=text, text=True, cwd=empty)


@contextmanager
def sandlock() -> Iterator[Work]:
    make = partial(import_module("sandlock").Sandbox, fs_readable=["/usr", "/lib", "/lib64", "/bin", "/etc"])
    # Its `run` takes no input, so the input is a part of the program.
    yield lambda text: str(make().run(["/usr/bin/python3", "-c", SUM.replace("input()", repr(text))]).stdout.decode())


@contextmanager
def forked(*flags: str) -> Iterator[Work]:
    words = "unshare", "-rpf", "--mount-proc", "python3", str(ROOT / "bench/forked.py"), SUM, *flags
    start = partial(subprocess.Popen, words, env=ENVIRONMENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    idle: SimpleQueue[subprocess.Popen[str]] = SimpleQueue()

    def work(text: str) -> str:
        server = stack.enter_context(start()) if idle.empty() else idle.get()
        assert server.stdin and server.stdout
        print(text, end="", file=server.stdin, flush=True)
        printed: str = server.stdout.readline()
        # An empty line follows once the fork has ended.
        expect(server.stdout.readline(), "\n")
        idle.put(server)
        return printed

    with ExitStack() as stack:
        yield work


@dataclass
class Row:
    title: str
    ours: Side
    peers: dict[str, Side]
    target: float
    """Our time over the first peer's."""
    calls: int = 100
    at_once: int = 1


PLAIN_PYTHON: dict[str, Side] = {
    "plain bubblewrap": partial(command, *BWRAP, "python3", "-c", SUM),
    "sandlock": sandlock,
}
WITH_FORK: dict[str, Side] = {**PLAIN_PYTHON, "a bare fork": partial(forked, "--namespaces")}
BARE_PYTHON: dict[str, Side] = {"bare python3": partial(command, "python3", "-c", SUM), "a bare fork": forked}
PLAIN_SHELL: dict[str, Side] = {"plain bubblewrap": partial(command, *BWRAP, "bash", "-c", SHELL_SUM)}
PROGRAM = partial(tool, "execute_code", language="python", code=SUM)
NEW_PROGRAM = partial(PROGRAM, persistenceMode="ephemeral")
SHELL = partial(tool, "execute_command", command=SHELL_SUM)
ROWS = [
    Row("Python in new sandboxes, four at once, MCP", NEW_PROGRAM, WITH_FORK, 0.5, 160, 4),
    Row("Python in new sandboxes, four at once, the package", package, PLAIN_PYTHON, 0.5, 160, 4),
    Row("A shell in a new sandbox", partial(SHELL, persistenceMode="ephemeral"), PLAIN_SHELL, 1),
    Row("`sandbridge run`, whole process", whole_process, PLAIN_PYTHON, 1.5, 20),
    Row("A command in a live session", SHELL, {"bash -c": partial(command, "bash", "-c", SHELL_SUM)}, 1.3, 200),
    Row("`execute_code` in a live session", PROGRAM, BARE_PYTHON, 0.5, 60),
]  # fmt: skip


def milliseconds_each(work: Work, calls: int, at_once: int) -> float:
    def once(_: int) -> None:
        first, second = random.randrange(10**6), random.randrange(10**6)
        expect(work(f"{first} {second}\n"), f"{first + second}\n")

    with ThreadPoolExecutor(at_once) as pool:
        each = pool.map if at_once > 1 else map
        list(each(once, range(3 * at_once)))
        started = time.perf_counter()
        list(each(once, range(calls)))
        return (time.perf_counter() - started) * 1000 / calls


def measure(row: Row) -> list[float]:
    """The median of our rounds, and then of each peer's. The sides take turns."""
    sides = [row.ours, *row.peers.values()]
    rounds = []
    for _ in range(ROUNDS):
        times = []
        for side in sides:
            with side() as work:
                times.append(milliseconds_each(work, row.calls, row.at_once))
        rounds.append(times)
    return [statistics.median(times) for times in zip(*rounds)]


def show(title: str, ours: float, peers: dict[str, float], target: float) -> None:
    ratio = ours / next(iter(peers.values()))
    beside = "; ".join(f"{name}, {theirs:.3g}" for name, theirs in peers.items())
    print(
        f"| {title} | {ours:.3g} | {beside} | {ratio:.2f} | {target}: {'met' if ratio <= target else 'missed'} |",
        flush=True,
    )


def print_fork() -> None:
    fill = f"""
import os
for n in range({FILES}):
    os.makedirs(f"{{n // 100}}", exist_ok=True)
    open(f"{{n // 100}}/{{n}}.txt", "w").write(f"line {{n}}\\n" * (n % 200))"""
    checksum = "find . -type f | LC_ALL=C sort | xargs cat | cksum"
    with tempfile.TemporaryDirectory() as scratch, shim("bubblewrap") as server:
        (tree := Path(scratch, "tree")).mkdir()
        subprocess.check_call(["python3", "-c", fill], cwd=tree)
        server.call("execute_code", language="python", code=fill)
        wanted, forks, copies = subprocess.check_output(checksum, shell=True, cwd=tree, text=True), [], []
        for name in map(str, range(ROUNDS)):
            forks.append(milliseconds(partial(server.call, "manage_session", action="fork", to=name)))
            copies.append(milliseconds(partial(subprocess.check_call, ["cp", "-a", tree, f"{tree}{name}"])))
            expect(server.call("execute_command", command=checksum, sessionId=name)["stdout"], wanted)
    show(f"A fork with {FILES:,} files", statistics.median(forks), {"cp -a": statistics.median(copies)}, 1)


def print_inline_uploads() -> None:
    numbers = count()
    with shim("bubblewrap") as server:

        def upload() -> None:
            files = [{"name": f"{next(numbers)}.txt", "content": "some text\n" * 20} for _ in range(INLINE_FILES)]
            expect(len(server.call("upload_files", files=files)["files"]), INLINE_FILES)

        each = statistics.median(milliseconds(upload) for _ in range(ROUNDS)) / INLINE_FILES
    show("Inline uploads, for each file", each, {"57e1eb0's figure": 0.35}, 1)


def print_large_file() -> None:
    content = random.randbytes(100_000_000)
    with tempfile.TemporaryDirectory() as scratch, Sandbox(backend="bubblewrap") as box:
        (file := Path(scratch, "file")).write_bytes(content)
        box.run(["true"])
        writes, reads, copies = [], [], []
        for name in map(str, range(ROUNDS)):
            writes.append(milliseconds(partial(box.write, name, content)))
            reads.append(milliseconds(partial(box.read, name)))
            copies.append(milliseconds(partial(subprocess.check_call, ["cp", file, f"{file}{name}"])))
            expect(box.read(name) == content, True)
    for title, times in ("Writing 100 MB from Python", writes), ("Reading 100 MB into Python", reads):
        show(title, statistics.median(times), {"cp": statistics.median(copies)}, 3)


def print_load(is_wanted: Callable[[str], bool]) -> None:
    print("\n| With no pause | Milliseconds each | Beside | Ratio | Target |\n|---|---|---|---|---|")
    for row in ROWS:
        if is_wanted(f"Load: {row.title}"):
            ours, *theirs = measure(row)
            show(row.title, ours, dict(zip(row.peers, theirs)), row.target)
    for title, print_row in (
        ("a fork", print_fork),
        ("inline uploads", print_inline_uploads),
        ("100 MB", print_large_file),
    ):
        if is_wanted(f"Load: {title}"):
            print_row()
