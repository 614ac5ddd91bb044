"""Tells the guest of processes that earlier cells' threads and tasks start, so that a timeout spares them."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from . import cells, channel, interrupts, memory

#: The attribute of a thread that holds the cell which started it.
ORIGIN = "_sandbridge_cell"


def _origin() -> int | None:
    return cells.origin.get(None) or getattr(threading.current_thread(), ORIGIN, None)


def is_bystander() -> bool:
    """Whether the calling code descends from a cell other than the running one."""
    if not interrupts.armed:
        return True
    files = (frame.f_code.co_filename for frame in cells.frames(sys._getframe()))
    return _origin() not in (None, cells.count) and f"<cell {cells.count}>" not in files


def _announcing(start: Callable[..., Any], pid_of: Callable[..., object]) -> Any:
    """Wraps `start` to announce a bystander's process. `pid_of` finds the id from the result and the arguments."""

    @functools.wraps(start)
    def without_limit(*arguments: Any, **options: Any) -> Any:
        with memory.Lifted():
            return announce(*arguments, **options)

    def announce(*arguments: Any, **options: Any) -> Any:
        if not is_bystander():
            return start(*arguments, **options)
        pid = None
        channel.send('{"type":"bystanderStarting"}')
        try:
            result = start(*arguments, **options)
            pid = pid_of(result, *arguments)
            return result
        finally:
            channel.send(f'{{"type":"bystanderStarted","pid":{pid or "null"}}}')

    return without_limit


def adapt_threading(module: Any) -> None:
    real_start, real_system = module.Thread.start, os.system

    @functools.wraps(real_start)
    def start(thread: threading.Thread) -> None:
        # The threads of `multiprocessing.pool.ThreadPool` work for whichever cell is running.
        setattr(thread, ORIGIN, None if type(thread).__module__ == "multiprocessing.dummy" else _origin())
        memory.renew(new_threads=1)
        real_start(thread)

    @functools.wraps(real_system)
    def system(command: Any) -> int:
        if not is_bystander():
            return real_system(command)
        # C's `system` does not reveal its child's id, so the shell is started with `posix_spawn` instead.
        return os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", command], os.environ), 0)[1]

    module.Thread.start = start
    module.excepthook = lambda failure: cells.own("tracebacks").report_from_thread(failure)
    starters = [_announcing(it, lambda pid, *_: pid) for it in (os.fork, os.posix_spawn, os.posix_spawnp)]
    for function in (system, *starters):
        function.__module__ = "os"  # where pickle must find it
        setattr(os, function.__name__, function)


def adapt_subprocess(subprocess: Any) -> None:
    subprocess.Popen.__init__ = _announcing(subprocess.Popen.__init__, lambda _, process, *_rest: process.pid)


def adapt_processes(module: Any) -> None:
    module.BaseProcess.start = _announcing(module.BaseProcess.start, lambda _, process: process.pid)


def adapt_thread_pools(module: Any) -> None:
    """Makes work in a thread pool count as the submitting cell's, since the threads outlive the cell that made them."""
    real_submit = module.ThreadPoolExecutor.submit

    def work_for(origin: int, work: Callable[..., object], /, *arguments: object, **options: object) -> object:
        cells.origin.set(origin)
        return work(*arguments, **options)

    @functools.wraps(real_submit)
    def submit(pool: object, /, *arguments: object, **options: object) -> Any:
        # Subclasses are left alone, since one may send its work to another interpreter.
        ours = (work_for, _origin()) if type(pool) is module.ThreadPoolExecutor else ()
        return real_submit(pool, *ours, *arguments, **options)

    module.ThreadPoolExecutor.submit = submit
