"""The programs that the guides show."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_agent_recovers_from_an_error(box):
    steps = iter(["```python\nx = 6\nx.size```", "```python\nx * 7```"])
    seen = []

    def ask(messages):
        seen.append(messages[-1]["content"])
        return next(steps, f"It is {seen[-1]}")

    assert runpy.run_path(EXAMPLES / "agent.py")["solve"]("Work it out", ask, box) == "It is 42"
    assert "AttributeError" in seen[1]


@pytest.mark.local
def test_the_grader_gives_each_verdict(tmp_path):
    programs = {
        "right": "print(sum(map(int, input().split())))",
        "wrong": "print(4)",
        "crashed": "1 / 0",
        "too slow": "import time\nwhile time.process_time() < 1.1: pass\nprint(5)",
        "too much output": "while True: print('5' * 1000)",
        "too much memory": "x = b'x' * (300 << 20); print(5)",
    }
    for name, text in {"input": "2 3\n", "expected": "5\n", **programs}.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, EXAMPLES / "grade.py", "input", "expected", *programs]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "".join(f"{it}: {it}\n" for it in programs)
