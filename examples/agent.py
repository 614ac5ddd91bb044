"""The loop of an agent that writes Python, for any model that continues a list of messages."""

import re
from collections.abc import Callable

from sandbridge import OutputLimitError, RunTimeoutError, Sandbox

Messages = list[dict[str, str]]
PROMPT = (
    "Work by writing one ```python block in each reply. Variables last. Reply without one when you have the answer."
)


def solve(task: str, ask: Callable[[Messages], str], box: Sandbox, max_steps: int = 20) -> str:
    messages = [{"role": "user", "content": f"{PROMPT}\n\n{task}"}]
    for _ in range(max_steps):
        reply = ask(messages)
        code = re.search(r"```python\n(.*?)```", reply, re.DOTALL)
        if not code:
            return reply
        messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": observe(box, code[1])}]
    raise RuntimeError(f"there was no answer in {max_steps} steps")


def observe(box: Sandbox, code: str) -> str:
    """Runs a cell, and says what happened in a text that is short enough for a model."""
    try:
        cell = box.python(code, timeout=60, max_output=1 << 20)
    except (RunTimeoutError, OutputLimitError) as stopped:
        cell = stopped.result
    parts = [cell.stdout, cell.stderr, cell.value, *(notice.message for notice in cell.notices)]
    return "\n".join(filter(None, parts))[-10_000:] or "It ran, with no output."
