"""Grades programs whose verdicts are known, on a quiet machine and on a busy one, with the guide's own example."""

from __future__ import annotations

import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from .clients import ENVIRONMENT, ROOT, expect

PROGRAMS = 500
SUM = "print(sum(map(int, input().split())))"
#: Each kind of program, with its verdict and its share of the whole. `N` is a random number from 0 to 1.
KINDS = [
    (SUM, "right", 60),
    (f"import time\nwhile time.process_time() < 0.1 + N / 2: pass\n{SUM}", "right", 3),
    (f"held = b'x' * int((50 + N * 150) * 2**20)\n{SUM}", "right", 3),
    ("print(N)", "wrong", 14),
    ("raise ValueError(N)", "crashed", 4),
    ("import ctypes; ctypes.string_at(0)", "crashed", 2),
    ("while True: pass", "too slow", 1),
    ("import time; time.sleep(3600)", "too slow", 1),
    (f"import time\nwhile time.process_time() < 1.1 + N / 4: pass\n{SUM}", "too slow", 2),
    ("while True: print('x' * int(100 + N * 5000))", "too much output", 4),
    ("held = []\nwhile True: held.append(b'x' * int(1e5 + N * 1e7))", "too much memory", 3),
    (f"b'x' * int((260 + N * 100) * 2**20)\n{SUM}", "too much memory", 3),
]


@contextmanager
def busy_machine() -> Iterator[None]:
    """Keeps each core busy with a process of its own."""
    loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def grade_twice() -> str:
    chance, seconds = random.Random(1), []
    chosen = chance.choices(KINDS, [share for _, _, share in KINDS], k=PROGRAMS)
    wanted = [f"{number}.py: {verdict}" for number, (_, verdict, _) in enumerate(chosen)]
    with tempfile.TemporaryDirectory() as directory:
        files = {"input": "20 22\n", "expected": "42\n"}
        files |= {f"{number}.py": f"N = {chance.random()}\n{code}" for number, (code, _, _) in enumerate(chosen)}
        for name, text in files.items():
            Path(directory, name).write_text(text)
        for machine in nullcontext(), busy_machine():
            with machine:
                started = time.perf_counter()
                command = [sys.executable, str(ROOT / "examples/grade.py"), *files]
                said = subprocess.check_output(command, cwd=directory, env=ENVIRONMENT, text=True)
                seconds.append(time.perf_counter() - started)
            expect(sorted(set(said.splitlines()) ^ set(wanted)), [])
    counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(it for _, it, _ in chosen).most_common())
    return f"every verdict as expected both times: {counts}. {seconds[0]:.0f} s quiet, {seconds[1]:.0f} s busy"
