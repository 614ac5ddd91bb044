"""Ends the interpreter as a session falls asleep, with all that a normal exit would write."""

from __future__ import annotations

import atexit
import contextlib
import gc
import io
import os
import sys
from typing import NoReturn

from . import cells, workspace_modules

#: The values that were saved. They live on, so they are not finalised.
saved: list[object] = []


def flush_files() -> None:
    """Writes out the buffer of every open file, wherever it is held."""
    kinds = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    for file in [item for item in gc.get_objects() if type(item) in kinds]:
        with contextlib.suppress(Exception):
            if file.seekable():  # a pipe may be full
                file.flush()


def unfinished_work() -> dict[str, str]:
    """What the cells left running in this process, which no other process will have."""
    work = {}
    if threading := sys.modules.get("threading"):
        for identity, frame in sys._current_frames().items():
            is_the_cells = any(it.f_code.co_filename in cells.sources for it in cells.frames(frame))
            thread = threading._active.get(identity)
            if (
                thread
                and thread is not threading.main_thread()
                and (is_the_cells or isinstance(thread, threading.Timer))
            ):
                work[f"the thread {thread.name}"] = "it is not running"
    if any("atexit" in source for name, source in cells.sources.items() if name not in cells.restored):
        work["the exit handlers"] = "they run as a session falls asleep, and are not registered again"
    if tasks := cells.loaded("tasks"):
        work.update({f"the task {name}": "it is not running" for name in tasks.running()})
    return work


def end(notebook: cells.Notebook) -> NoReturn:
    """Runs the exit handlers, and finalises what was not saved. Python's own exit would first wait for every thread."""
    try:
        _spare_temporary_directories()
        atexit._run_exitfuncs()
        flush_files()
        alive = set(map(id, saved))
        for names in (notebook.names, *workspace_modules.find().values()):
            # Definitions stay, since a `__del__` may need them.
            for name in [name for name, it in names.items() if id(it) not in alive and name[:2] != "__"]:
                if not callable(names[name]) and type(names[name]) is not type(sys):
                    del names[name]
        gc.collect()
        flush_files()
    finally:
        os._exit(0)


def _spare_temporary_directories() -> None:
    """Keeps each `TemporaryDirectory`, since later cells may use what is in one that is in the workspace."""
    if "tempfile" in sys.modules:
        for finalizer in list(sys.modules["weakref"].finalize._registry):
            _, function, *_ = finalizer.peek() or (None, None)
            if getattr(function, "__qualname__", "") == "TemporaryDirectory._cleanup":
                finalizer.detach()
