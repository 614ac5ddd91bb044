"""Asks the host a question, from any thread of a running cell, and waits for its answer."""

from __future__ import annotations

import itertools
import json
import os
import queue
import select
import threading
from typing import Any

from . import channel, interrupts

#: The most characters of a request to send: enough for the guest to refuse it as too long, but few enough to read.
MAX_SENT = (4 << 20) + 1

_ids = itertools.count(1)
_lock = threading.Lock()
_waiting: dict[int, queue.SimpleQueue[str]] = {}
_listener: _Listener | None = None


class _Listener(threading.Thread):
    """Reads the channel from a cell's first question until the cell ends, when the main loop takes it back."""

    def __init__(self) -> None:
        super().__init__(name="mcp answers", daemon=True)
        self.stopped, self.stopper = os.pipe()
        self.start()

    def run(self) -> None:
        while channel.has_message() or self.wait_for_channel():
            _, (number,), answer = channel.receive()
            if asker := _waiting.pop(number, None):
                asker.put(answer)

    def wait_for_channel(self) -> bool:
        poll = select.poll()
        for descriptor in (channel.DESCRIPTOR, self.stopped):
            poll.register(descriptor, select.POLLIN)
        return self.stopped not in dict(poll.poll())

    def stop(self) -> None:
        os.write(self.stopper, b".")
        self.join()
        os.close(self.stopped)
        os.close(self.stopper)


def ask(request: dict[str, Any]) -> dict[str, Any]:
    """Sends `request` to the host and waits. Returns the answer, which holds either `value` or `error`."""
    global _listener
    if channel.is_forked():
        return {"error": "mcp works in the interpreter and its threads, not in a child process"}
    number = next(_ids)
    text = json.dumps(request, ensure_ascii=False, allow_nan=False)
    question = f'{{"type":"ask","id":{number},"request":{channel.quote(text[:MAX_SENT])}}}'
    answers: queue.SimpleQueue[str] = queue.SimpleQueue()
    with interrupts.Postponed(), _lock:
        if not interrupts.armed:
            return {"error": "mcp works only while a cell is running"}
        _listener = _listener or _Listener()
        _waiting[number] = answers
        channel.send(question)
    return dict(json.loads(answers.get()))


def end_cell() -> None:
    global _listener
    with _lock:
        if _listener:
            _listener.stop()
            _listener = None
        while _waiting:
            _waiting.popitem()[1].put('{"error": "the cell ended before the answer came; the call may have run"}')
