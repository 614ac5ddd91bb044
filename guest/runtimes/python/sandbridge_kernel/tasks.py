"""One event loop for the life of the kernel. It runs cells that await, and background tasks between cells.

A cell that does not await runs outside it, so that it can start a loop of its own as a script can.
"""

from __future__ import annotations

import _thread
import asyncio
import contextlib
import contextvars
import functools
import signal
import threading
import time
import traceback
from collections.abc import Coroutine, Iterator
from types import CodeType
from typing import Any

from . import bystanders, cells, channel, interrupts
from .cells import CO_COROUTINE

#: How long an earlier cell's task has to yield, before it takes the interrupt that was meant for the running cell.
PATIENCE = 0.5

_loop: asyncio.AbstractEventLoop | None = None


def _kernel_loop() -> asyncio.AbstractEventLoop:
    global _loop
    if _loop is None or _loop.is_closed():
        _loop = asyncio.new_event_loop()
        asyncio.set_event_loop(_loop)
    return _loop


def _running_loop() -> asyncio.AbstractEventLoop | None:
    with contextlib.suppress(RuntimeError):
        return asyncio.get_running_loop()
    return None


def _is_kernel_thread() -> bool:
    return threading.current_thread() is threading.main_thread() and not channel.is_forked()


def adapt_asyncio(module: Any) -> None:
    """Lets any cell use both a script's `asyncio.run` and a notebook's `asyncio.create_task`."""
    real_run, real_create_task = module.run, module.create_task

    @functools.wraps(real_run)
    def run(main: Any, **options: Any) -> Any:
        with _kernel_loop_set_aside() if _is_kernel_thread() else contextlib.nullcontext():
            return real_run(main, **options)

    @functools.wraps(real_create_task)
    def create_task(coro: Any, **options: Any) -> Any:
        if _running_loop() is None and _is_kernel_thread():
            return _kernel_loop().create_task(coro, **options)
        return real_create_task(coro, **options)

    module.run, module.create_task = run, create_task
    if _is_kernel_thread():
        _kernel_loop()


@contextlib.contextmanager
def _kernel_loop_set_aside() -> Iterator[None]:
    loop = _kernel_loop()
    task = asyncio.current_task() if _running_loop() is loop else None
    if task:
        asyncio._leave_task(loop, task)
        asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio.set_event_loop(loop)
        if task:
            asyncio._set_running_loop(loop)
            asyncio._enter_task(loop, task)


class _Cell:
    """A cell that awaits.

    It stores its value or error, since an exception raised through the loop would gain the loop's frames.
    """

    def __init__(self) -> None:
        self.value: object = None
        self.error: BaseException | None = None
        self.context = contextvars.Context()

    async def run(self, parts: list[CodeType], names: dict[str, Any]) -> None:
        try:
            for part in parts:
                result: Coroutine[Any, Any, object] = eval(part, names)
                self.value = await result if part.co_flags & CO_COROUTINE else result
        except BaseException as error:
            self.error = error
        self.context = contextvars.copy_context()


class _Diversion:
    """Keeps an interrupt from ending an earlier cell's task that happens to be running."""

    def __init__(self, task: asyncio.Task[None]) -> None:
        self.task = task
        self.is_used = False

    def __call__(self) -> bool:
        if self.is_used or not bystanders.is_bystander():
            return False
        self.is_used = True
        self.task.get_loop().call_soon_threadsafe(self.interrupt)
        _thread.start_new_thread(self.insist, ())
        return True

    def interrupt(self) -> None:
        if not self.task.done():
            raise KeyboardInterrupt

    def insist(self) -> None:
        time.sleep(PATIENCE)
        if not self.task.done():
            signal.pthread_kill(interrupts.MAIN_THREAD, signal.SIGINT)


def _cell_behind(error: BaseException) -> int:
    """The cell that began the task or callback in which `error` was raised."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        handle: Any = frame.f_locals.get("self")
        if isinstance(handle, asyncio.Handle):
            # The method is new in Python 3.12.
            context = handle.get_context() if hasattr(handle, "get_context") else handle._context  # type: ignore[attr-defined]
            return int(context.get(cells.origin, cells.count))
    return cells.count


def _report_exit(request: SystemExit) -> None:
    note = f"A task of <cell {_cell_behind(request)}> called sys.exit({request.code!r}), which ended only that task\n"
    cells.own("tracebacks").write_error(note)


@contextlib.contextmanager
def _other_loop_set_aside() -> Iterator[None]:
    """Lets our loop run although a library has left its own marked as running, as Playwright's greenlets do."""
    other = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(other)


def run_cell(parts: list[CodeType], names: dict[str, Any]) -> object:
    # As a decorator, this would leave a frame of contextlib's in the cell's traceback.
    with _other_loop_set_aside():
        return _run_as_task(parts, names)


def _run_as_task(parts: list[CodeType], names: dict[str, Any]) -> object:
    loop = _kernel_loop()
    cell = _Cell()
    task = loop.create_task(cell.run(parts, names))
    task.add_done_callback(lambda _: loop.stop())
    stopped_by: BaseException | None = None
    interrupts.divert = _Diversion(task)
    while not task.done():
        try:
            loop.run_forever()
        except (KeyboardInterrupt, SystemExit) as error:
            if isinstance(error, SystemExit) and _cell_behind(error) != cells.count:
                _report_exit(error)
                continue
            # The error was raised in the loop or in another task. Cancelling lets the cell run its `finally` blocks.
            stopped_by = stopped_by or error
            task.cancel()
    interrupts.divert = None
    for variable, value in cell.context.items():
        variable.set(value)
    if stopped_by:
        raise stopped_by.with_traceback(cell.error.__traceback__ if cell.error else None)
    if cell.error:
        raise cell.error
    return cell.value


@_other_loop_set_aside()
def run_until_message() -> None:
    """Runs background tasks until the guest has something to say."""
    loop = _kernel_loop()
    arrived = channel.has_message()

    def stop() -> None:
        nonlocal arrived
        arrived = True
        loop.stop()

    loop.add_reader(channel.DESCRIPTOR, stop)
    while not arrived:
        try:
            loop.run_forever()
        except KeyboardInterrupt:
            pass
        except SystemExit as request:
            _report_exit(request)
    loop.remove_reader(channel.DESCRIPTOR)


@_other_loop_set_aside()
def cancel_all() -> None:
    loop = _kernel_loop()
    if tasks := asyncio.all_tasks(loop):
        for task in tasks:
            task.cancel()
        loop.run_until_complete(asyncio.wait(tasks, timeout=0.5))


def running() -> list[str]:
    """The names of the coroutines that are still running in the background."""
    return [getattr(task.get_coro(), "__qualname__", task.get_name()) for task in asyncio.all_tasks(_kernel_loop())]
