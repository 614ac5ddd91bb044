"""The kernel's main loop: one cell in, one `done` out."""

from __future__ import annotations

import os
import sys

from . import channel, imports, interrupts
from .cells import Notebook, loaded, own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: Libraries that need to know that they are in a notebook, and our function that tells each.
ADAPTERS = {
    "asyncio": ("tasks", "adapt_asyncio"),
    "inspect": ("definitions", "adapt_inspect"),
    "multiprocessing.spawn": ("definitions", "adapt_spawn"),
    "multiprocessing.context": ("definitions", "prefer_fork"),
    "matplotlib": ("pictures", "adapt_matplotlib"),
    "PIL.ImageShow": ("pictures", "adapt_pillow"),
    "IPython.core.display_functions": ("pictures", "adapt_ipython"),
}
STREAMS = (("stdin", "r"), ("stdout", "w"), ("stderr", "w"))


def main() -> None:
    workspace = os.getcwd()
    sys.argv = [""]
    channel.connect()
    interrupts.install()
    imports.install(workspace)
    notebook = Notebook(workspace)
    for library, (module, function) in ADAPTERS.items():
        imports.after_import(library, lambda it, m=module, f=function: getattr(own(m), f)(it))  # type: ignore[misc]
    imports.after_import("threading", adapt_threading)

    while True:
        if tasks := loaded("tasks"):
            tasks.run_until_message()
        message = channel.receive()
        if message["type"] == "cell":  # anything else answers a question of an earlier cell
            serve_cell(notebook, message)


def adapt_threading(threading: Any) -> None:
    threading.excepthook = lambda failure: own("tracebacks").report_from_thread(failure)


def serve_cell(notebook: Notebook, cell: dict[str, Any]) -> None:
    value = None
    exit_code = 0
    try:
        try:
            repair_streams()
            interrupts.install()
            interrupts.armed = True
            channel.send('{"type":"started"}')
            if cell["reset"]:
                notebook.reset()
            value = evaluate(notebook, cell["code"])
        finally:
            interrupts.armed = False
    except SystemExit as request:
        exit_code = exit_status(request.code)
    except BaseException as error:
        exit_code = 1
        flush_streams()
        own("tracebacks").report(error)

    flush_streams()
    if channel.is_forked():
        os._exit(exit_code)
    interrupts.install()
    if questions := loaded("questions"):
        questions.end_cell()
    channel.send(f'{{"type":"done","exitCode":{exit_code}{value_fields(value, cell["valueLimit"])}}}')


def evaluate(notebook: Notebook, code: str) -> str | None:
    """Runs a cell, sends its pictures and returns its value as text."""
    interrupted = False
    try:
        value = notebook.run(code)
        if value is None:
            return None
        if type(value).__module__ != "builtins":
            own("pictures").show(value)
        return repr(value)
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        if pictures := loaded("pictures"):
            # Drawing could outlast the grace that an interrupted cell has, and cost it its variables.
            pictures.show_open_figures(draw=not interrupted)


def exit_status(code: object) -> int:
    """What `sys.exit(code)` means for a script."""
    if code is None or isinstance(code, int):
        return (code or 0) & 0xFF
    own("tracebacks").write_error(f"{code}\n")
    return 1


def value_fields(value: str | None, limit: int) -> str:
    if value is None:
        return ""
    data = value.encode(errors="backslashreplace")
    if len(data) <= limit:
        return f',"value":{channel.quote(data.decode())}'
    marker = "\n[... {} bytes omitted ...]\n"
    half = max(limit - len(marker.format(len(data))), 0) // 2
    start, end = (part.decode(errors="ignore") for part in (data[:half], data[len(data) - half :]))
    omitted = len(data) - len((start + end).encode())
    return f',"value":{channel.quote((start + marker.format(omitted) + end)[:limit])},"valueOmitted":{omitted}'


def repair_streams() -> None:
    """Undoes what would silence every later cell, such as the closing of stdin by `exit()`."""
    for descriptor, (name, mode) in enumerate(STREAMS):
        try:
            # A killed child, such as Node, can leave the pipe that it shared with us non-blocking.
            os.set_blocking(descriptor, True)
            is_usable = not getattr(getattr(sys, name), "closed", False)
        except OSError:
            continue
        except ValueError:  # detached from its buffer
            is_usable = False
        if not is_usable:
            stream = open(descriptor, mode, 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
            setattr(sys, name, stream)
            setattr(sys, f"__{name}__", stream)


def flush_streams() -> None:
    """For streams that a cell made. PYTHONUNBUFFERED leaves nothing in Python's own, or in C's."""
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 - contextlib is slow to import
            stream.flush()
        except Exception:
            pass
