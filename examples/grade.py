"""Grades Python programs, each in a sandbox of its own: `python grade.py INPUT EXPECTED PROGRAM...`."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sandbridge import OutputLimitError, Sandbox

CPU_SECONDS = 1
MEMORY = 256 << 20


def grade(source: bytes, given: bytes, expected: bytes) -> str:
    with Sandbox() as box:
        box.write("main.py", source)
        try:
            # The verdict is by processor time. The timeout is far longer, so that a busy machine cannot change it.
            done = box.run(
                ["python3", "main.py"], stdin=given, timeout=10 * CPU_SECONDS, max_memory=MEMORY, max_output=1 << 20
            )
        except TimeoutError:
            return "too slow"
        except OutputLimitError:
            return "too much output"
    if done.out_of_memory:
        return "too much memory"
    if done.cpu_seconds > CPU_SECONDS:
        return "too slow"
    if done.exit_code:
        return "crashed"
    return "right" if done.stdout.split() == expected.split() else "wrong"


if __name__ == "__main__":
    given, expected, *sources = (Path(name).read_bytes() for name in sys.argv[1:])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, verdict in zip(sys.argv[3:], pool.map(lambda source: grade(source, given, expected), sources)):
            print(f"{name}: {verdict}")
