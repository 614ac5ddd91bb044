"""The kernel's main loop: one cell in, one `done` out."""

from __future__ import annotations

import os
import sys

from . import channel, imports, interrupts, memory
from .cells import Notebook, loaded, own

#: Libraries that need to know that they are in a notebook, and our function that tells each.
ADAPTERS = {
    "altair": ("libraries", "adapt_altair"),
    "asyncio": ("tasks", "adapt_asyncio"),
    "bdb": ("stdin", "adapt_bdb"),
    "concurrent.futures.thread": ("bystanders", "adapt_thread_pools"),
    "inspect": ("definitions", "adapt_inspect"),
    "IPython.core.display_functions": ("libraries", "adapt_ipython"),
    "matplotlib": ("libraries", "adapt_matplotlib"),
    "matplotlib.figure": ("libraries", "adapt_figures"),
    "multiprocessing": ("workers", "prefer_fork"),
    "multiprocessing.process": ("bystanders", "adapt_processes"),
    "multiprocessing.spawn": ("workers", "adapt_spawn"),
    "pandas": ("libraries", "adapt_pandas"),
    "PIL.ImageShow": ("libraries", "adapt_pillow"),
    "plotly.io._renderers": ("libraries", "adapt_plotly"),
    "polars": ("libraries", "adapt_polars"),
    "signal": ("handlers", "adapt_signal"),
    "subprocess": ("bystanders", "adapt_subprocess"),
    "threading": ("bystanders", "adapt_threading"),
    "webbrowser": ("libraries", "adapt_webbrowser"),
}
STREAMS = (("stdin", "r"), ("stdout", "w"), ("stderr", "w"))


def main() -> None:
    workspace = os.getcwd()
    sys.argv = [""]
    channel.connect()
    interrupts.install()
    interrupts.outlive_termination()
    memory.install()
    imports.install(workspace)
    # The session's hash seed is for this interpreter alone.
    if os.environ.pop("SANDBRIDGE_OWN_SEED", None):
        del os.environ["PYTHONHASHSEED"]
    notebook = Notebook(workspace)
    for library, (module, function) in ADAPTERS.items():
        imports.after_import(library, lambda it, m=module, f=function: getattr(own(m), f)(it))  # type: ignore[misc]

    while True:
        if tasks := loaded("tasks"):
            tasks.run_until_message()
        kind, numbers, body = channel.receive()
        if kind in ("save", "load"):
            serve_order(notebook, kind, body)
        elif kind == "end":
            own("ending").end(notebook)
        elif kind == "cell":  # anything else answers a question of an earlier cell
            reset, value_limit, _, memory_allowed = numbers
            input_path, _, code = body.partition("\0")
            serve_cell(notebook, code, input_path, bool(reset), value_limit, memory_allowed)


def serve_order(notebook: Notebook, kind: str, body: str) -> None:
    """Saves or loads the variables."""
    json, pickling = __import__("json"), own("pickling")
    order, failure = json.loads(body), None
    try:
        if kind == "save":
            own("saving").save(notebook, order)
        else:
            lost, changed = own("loading").load(notebook, order)
    except BaseException as error:
        failure = pickling.reason(error)
        lost, changed = {name: failure for name in order.get("names", ()) if name not in notebook.names}, {}
    if kind == "save":
        channel.send(json.dumps({"type": "saved", "directory": order["directory"], "failure": failure}))
    else:
        channel.send(json.dumps({"type": "loaded", "lost": pickling.losses(lost), "changed": pickling.losses(changed)}))


def serve_cell(
    notebook: Notebook, code: str, input_path: str, reset: bool, value_limit: int, memory_allowed: int
) -> None:
    value = ""
    exit_code = 0
    try:
        try:
            repair_streams()
            interrupts.install()
            interrupts.armed = True
            channel.send('{"type":"started"}')
            if reset:
                notebook.reset()
            if input_path:
                own("stdin").attach(input_path)
            if (loading := loaded("loading")) and (changed := loading.retry(code)):
                own("tracebacks").write_error("".join(f"{name} is back, but {how}\n" for name, how in changed.items()))
            memory.limit(memory_allowed)
            value = evaluate(notebook, code, value_limit)
        finally:
            memory.end_cell()
            interrupts.armed = False
    except SystemExit as request:
        exit_code = exit_status(request.code)
    except BaseException as error:
        exit_code = 1
        flush_streams()
        own("tracebacks").remember(error)
        send_exception(error, own("tracebacks").report(error), value_limit)
        own("stdin").note_failure(error)
        if isinstance(error, ModuleNotFoundError):
            channel.send('{"type":"hint","hint":"missingModule"}')
        if memory.is_exhaustion(error):
            # The traceback would keep the failed work's memory in use.
            own("tracebacks").remember(None)
            channel.send('{"type":"outOfMemory"}')

    flush_streams()
    if channel.is_forked():
        os._exit(exit_code)
    interrupts.install()
    if questions := loaded("questions"):
        questions.end_cell()
    if stdin := loaded("stdin"):
        stdin.detach()
    if stale := imports.stale_modules(code):
        channel.send(__import__("json").dumps({"type": "staleModules", "names": stale}))
    channel.send(f'{{"type":"done","exitCode":{exit_code}{value}}}')


def evaluate(notebook: Notebook, code: str, value_limit: int) -> str:
    """Runs a cell, sends its pictures, and returns its value as fields of the `done` message."""
    interrupted = False
    try:
        value = notebook.run(code)
        if value is None:
            return ""
        if type(value).__module__ != "builtins":
            own("pictures").show(value)
        return value_fields(value, value_limit)
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        if pictures := loaded("pictures"):
            # An interrupted cell's figures are not drawn: that could outlast its grace period, and lose its variables.
            pictures.show_open_figures(draw=not interrupted)


def send_exception(error: BaseException, traceback: str, limit: int) -> None:
    try:
        message = str(error)
    except Exception:  # an exception's `__str__` is the user's code
        message = ""
    shortened = own("values").shortened
    message, omitted = shortened(message, limit)
    name, traceback = (shortened(text, limit)[0] for text in (type(error).__name__, traceback))
    fields = f'"name":{channel.quote(name)},"message":{channel.quote(message)},"traceback":{channel.quote(traceback)}'
    channel.send(f'{{"type":"raised","exception":{{{fields}}},"omitted":{omitted}}}')


def exit_status(code: object) -> int:
    """The exit status that `sys.exit(code)` would give a script. Any code that is not a number is printed."""
    if code is None or isinstance(code, int):
        return (code or 0) & 0xFF
    own("tracebacks").write_error(f"{code}\n")
    return 1


def value_fields(value: object, limit: int) -> str:
    if type(value) not in (bool, int, float) or len(text := repr(value)) > limit:
        text, omitted = own("values").text(value, limit)
        return f',"value":{channel.quote(text)},"valueOmitted":{omitted}'
    return f',"value":"{text}"'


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
    """Flushes any streams that a cell installed. With PYTHONUNBUFFERED, Python's own and C's hold nothing."""
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 - contextlib is slow to import
            stream.flush()
        except Exception:
            pass
