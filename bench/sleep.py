"""Waking and forking sessions, and saving a workspace on the Worker."""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path

from .clients import Http, Stdio, expect, shim, worker

ROUNDS = 9
SMALL = "rows = [{'n': n} for n in range(100)]\ndef four(): return rows[4]['n']"
FRAME = "import numpy, pandas\nframe = pandas.DataFrame(numpy.random.rand(1_250_000, 10))"
LOAD = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).shape[1] - 6)"
FILES = "mkdir {0}; cd {0}; head -c 50000000 /dev/urandom | split -a 3 -b 10000; sleep 0.1"

#: Prepares one round, and gives its milliseconds.
Round = Callable[[], float]


def timed(work: Callable[[], object]) -> float:
    subprocess.check_call(["sync"])
    time.sleep(0.3)
    started = time.perf_counter()
    expect(work(), "4\n")
    return (time.perf_counter() - started) * 1000


def cell(server: Stdio, code: str, session: str, **more: object) -> object:
    result = server.call("execute_python", code=code, sessionId=session, **more)
    return result["stdout"] if result["success"] else result


class Laptop:
    """Shims that share a data directory and a cache."""

    def __init__(self, backend: str, home: str) -> None:
        self.home = home
        self.plain = partial(shim, backend, "--cache-dir", f"{home}/cache", "--data-dir", f"{home}/data")
        self.keeping = partial(self.plain, "--keep-for", "3600", "--scope", "bench")
        with self.keeping() as server:
            for name, code in ("small", SMALL), ("frame", FRAME):
                expect(cell(server, code, name, libraries=["pandas"]), "")

    def cold(self) -> float:
        return self.first_result(self.plain, "print(4)", "new")

    def wake(self, code: str, session: str) -> float:
        return self.first_result(self.keeping, code, session)

    @staticmethod
    def first_result(start: Callable[[], AbstractContextManager[Stdio]], code: str, session: str) -> float:
        with ExitStack() as running:
            return timed(lambda: cell(running.enter_context(start()), code, session))

    def fork(self) -> float:
        with self.keeping() as server:
            expect(cell(server, "print(four())", "small"), "4\n")
            name = str(uuid.uuid4())
            fork = partial(server.call, "manage_session", action="fork", sessionId="small", to=name)
            taken = timed(lambda: fork() and cell(server, "print(four())", name))
            server.call("manage_session", action="end", sessionId=name)
            return taken

    def bare_load(self) -> Round:
        python, file = f"{self.home}/bare/bin/python", f"{self.home}/frame.pickle"
        subprocess.check_call(["uv", "venv", "-q", "--python", Path(sys.executable).resolve(), f"{self.home}/bare"])
        subprocess.check_call(["uv", "pip", "install", "-q", "--compile-bytecode", "--python", python, "pandas"])
        subprocess.check_call([python, "-c", f"{FRAME}\nframe.to_pickle({file!r}, protocol=5)"])
        return partial(timed, partial(subprocess.check_output, [python, "-c", LOAD, file], text=True))


def compare(title: str, ours: Round, peer: str, theirs: Round, target: float) -> None:
    rounds = [(ours(), theirs()) for _ in range(1 + ROUNDS)][1:]
    mine, other = map(statistics.median, zip(*rounds))
    verdict = "met" if mine < target * other else "missed"
    print(f"| {title} | {mine:.0f} | {peer} | {other:.0f} | {mine / other:.2f} | {target}: {verdict} |", flush=True)


@contextmanager
def saves() -> Iterator[tuple[Round, Round]]:
    """Gives a one-byte change to 5,000 files, and their first save. Each is a call's time, less its code's."""
    with worker() as address:
        server = Http(address)

        def save(code: str) -> float:
            started = time.perf_counter()
            result = server.call("sandbox_exec", language="shell", code=code, persistenceMode="persistent")
            expect((result["success"], result.get("notices")), (True, None))
            return (time.perf_counter() - started) * 1000 - float(result["durationMs"])

        def first() -> float:
            save("rm -rf *")
            return save(FILES.format(uuid.uuid4()))

        def change() -> float:
            # The first large change is followed by one whole snapshot.
            save("true")
            return save("for file in */xaaa; do printf x >> $file; done")

        first()
        yield change, first


def print_sleep(is_wanted: Callable[[str], bool]) -> None:
    print("\n| Sleep, forks and saves | Time | Beside | Its time | Ratio | Target |\n" + "|---" * 6 + "|")
    for backend in (backend for backend in ("bubblewrap", "docker") if is_wanted(f"Sleep on {backend}")):
        with tempfile.TemporaryDirectory() as home:
            laptop = Laptop(backend, home)
            compare(
                f"Waking, {backend}", partial(laptop.wake, "print(four())", "small"), "a cold start", laptop.cold, 5
            )
            compare(f"Forking, {backend}", laptop.fork, "a cold start", laptop.cold, 5)
            frame = partial(laptop.wake, "print(frame.shape[1] - 6)", "frame")
            compare(f"Waking with a 100 MB frame, {backend}", frame, "bare pickle.load", laptop.bare_load(), 1.5)
    if is_wanted("Sleep on the Worker"):
        with saves() as (change, first):
            compare("Saving one byte of 50 MB, Worker", change, "the first save", first, 0.1)
