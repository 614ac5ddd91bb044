"""Saves the notebook's variables, each in a pickle of its own, so that one which fails costs no other.

A forked copy of the kernel does the pickling, since a variable may hang or crash it.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import pickle
import selectors
import sys
import time
import types
from importlib.util import MAGIC_NUMBER
from typing import IO, Any, NoReturn

from . import cells, pickling

FORMAT = 2
#: The names that every `__main__` has, or gets from the compiler. They are not saved.
MODULES_OWN = {*vars(types.ModuleType("")), "__builtins__", "__file__", "__warningregistry__"}
MODULES_OWN |= {"__annotations__", "__annotate__", "__conditional_annotations__"}
#: Types whose identity does not matter, so that variables get copies of them rather than sharing them.
PLAIN = {type(None), bool, int, float, complex, pickle.PickleBuffer}
LONG_TEXT = 1000
SIGKILL = 9


class TooLargeError(Exception):
    pass


def save(notebook: cells.Notebook, order: dict[str, Any]) -> None:
    deadline = time.monotonic() + order["seconds"]
    names = [name for name, value in notebook.names.copy().items() if _is_the_cells(notebook, name, value)]
    names.sort(key=lambda name: (name == "_", _rank(notebook.names.get(name))))
    _flush_files(notebook)
    lost: dict[str, str] = {}
    while True:
        left = [name for name in names if name not in lost]
        saved, spent, setback = _attempt(notebook, left, lost, order, deadline)
        if not setback:
            break
        done = {entry["name"] for entry in saved}
        culprit, *rest = [name for name in left if name not in done and name not in lost]
        lost[culprit] = setback
        # Another attempt must first repeat this one's work, so give up if there is too little time for that.
        if not rest or deadline - time.monotonic() < 2 * spent:
            lost.update(dict.fromkeys(rest, "tooSlow"))
            break
    index = {"format": FORMAT, "saved": saved, "lost": pickling.losses(lost)}
    with open(f"{order['directory']}/index.json", "w", encoding="utf-8") as file:
        json.dump(index, file)
    for name in ("pickles", "index.json") if order["sync"] else ():
        with open(f"{order['directory']}/{name}", "rb") as written:
            os.fsync(written)


def _is_the_cells(notebook: cells.Notebook, name: object, value: object) -> bool:
    is_provided = name in notebook.provided and type(value).__module__ == f"{__package__}.mcp"
    return isinstance(name, str) and name not in MODULES_OWN and not is_provided


def _rank(value: object) -> int:
    """The order in which to save `value`: modules and constants, then definitions, then the rest.

    Unpickling an object may call its class's methods, and they may need modules and constants.
    """
    kind = type(value)
    if kind in PLAIN or issubclass(kind, types.ModuleType):
        return 0
    return 1 if kind is types.FunctionType or issubclass(kind, type) else 2


def _flush_files(notebook: cells.Notebook) -> None:
    for value in notebook.names.copy().values():
        with contextlib.suppress(Exception):
            if type(value) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom) and value.seekable():
                value.flush()


def _attempt(
    notebook: cells.Notebook, names: list[str], lost: dict[str, str], order: dict[str, Any], deadline: float
) -> tuple[list[dict[str, Any]], float, str | None]:
    """Pickles `names` in a forked child, and adds those that fail to `lost`.

    Returns what was saved, the seconds that this took, and why the child stopped early, if it did.
    """
    began = reached = time.monotonic()
    reports, reporter = os.pipe()
    if not (child := os.fork()):
        _pickle_and_exit(notebook, names, order, reporter)
    os.close(reporter)
    saved: list[dict[str, Any]] = []
    unread, left = b"", len(names) + 1
    selector = selectors.DefaultSelector()
    selector.register(reports, selectors.EVENT_READ)
    try:
        while left:
            # Each variable may take half of the time that is left.
            if not selector.select((deadline - time.monotonic()) / 2):
                break
            if not (more := os.read(reports, 1 << 16)):
                break
            *lines, unread = (unread + more).split(b"\n")
            for report in map(json.loads, lines):
                if "why" in report:
                    lost[report["name"]] = report["why"]
                elif report:
                    saved.append(report)
            left, reached = left - len(lines), time.monotonic()
        if left > len(names):
            raise RuntimeError("the notebook itself could not be saved")
        has_ended = left and selector.select(0)
        return saved, reached - began, "crashed" if has_ended else "tooSlow" if left else None
    finally:
        selector.close()
        os.close(reports)
        with contextlib.suppress(OSError):
            os.kill(child, SIGKILL)
            os.waitpid(child, 0)


def _pickle_and_exit(notebook: cells.Notebook, names: list[str], order: dict[str, Any], reporter: int) -> NoReturn:
    """Pickles the variables, in the forked child. Writes `{}` to `reporter` as it begins, then a line for each."""
    try:
        for stream in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        # If memory runs out, this makes the system kill this child rather than the interpreter.
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
        __import__("gc").disable()
        with open(f"{order['directory']}/pickles", "wb") as file, open(reporter, "w", 1) as reports:
            pickle.dump(_context(notebook), file, 5)
            file.flush()
            print("{}", file=reports)
            writer = _Writer(file, order["limit"])
            for name in names:
                print(json.dumps(writer.save(name, notebook.names)), file=reports)
    finally:
        os._exit(0)


def _context(notebook: cells.Notebook) -> dict[str, Any]:
    """The state that the variables depend on, such as the cells' sources and `sys.path`.

    Paths in the workspace are relative, since a forked session's workspace may be elsewhere.
    """
    text = "\n".join(cells.sources.values())

    def relative(path: str) -> str:
        is_inside = f"{path}/".startswith(f"{notebook.workspace}/")
        return os.path.relpath(path, notebook.workspace) if is_inside else path

    try:
        directory = os.getcwd()
    except OSError:
        directory = notebook.workspace
    added = [
        (at, place) for at, place in enumerate(sys.path) if type(place) is str and place not in notebook.first_path
    ]
    return {
        "magic": MAGIC_NUMBER,
        "sources": cells.sources,
        "count": cells.count,
        "flags": notebook.flags,
        "directory": relative(directory),
        "path": [(at, relative(place), os.path.isabs(place)) for at, place in added],
        # Submodules are listed to be imported again, since `import a.b` makes only `a` a variable.
        "modules": [name for name in sys.modules.copy() if "." in name and name in text],
    }


class _Writer:
    """Writes each variable's pickle, and then a list of the objects in it. Later pickles refer to those by number."""

    def __init__(self, file: IO[bytes], limit: int) -> None:
        self.file, self.limit = file, limit
        self.numbers: dict[int, int] = {}
        # The objects are kept alive here, so that their ids in `numbers` are not reused.
        self.objects: list[object] = []

    def write(self, data: Any) -> None:
        if self.file.tell() + memoryview(data).nbytes > self.limit:
            raise TooLargeError
        self.file.write(data)

    def save(self, name: str, variables: dict[str, Any]) -> dict[str, Any]:
        offset, first = self.file.tell(), len(self.objects)
        try:
            pickler = _Pickler(self)
            pickler.dump(variables[name])
            own = [item for item in pickler.met.values() if not _is_everyones(item)]
            pickler.dump(own)
            self.file.flush()
        except BaseException as error:
            self.file.truncate(self.file.seek(offset))
            return {"name": name, "why": "tooLarge" if type(error) is TooLargeError else pickling.reason(error)}
        self.numbers.update(zip(map(id, own), range(first, first + len(own))))
        self.objects += own
        return {"name": name, "offset": offset, "objects": len(own)}


class _Pickler(pickling.Pickler):
    def __init__(self, writer: Any) -> None:
        super().__init__(writer)
        self.numbers = writer.numbers
        self.met: dict[int, object] = {}

    def persistent_id(self, item: Any) -> Any:
        kind = type(item)
        if kind in PLAIN or ((kind is str or kind is bytes) and len(item) < LONG_TEXT):
            return None
        if (number := self.numbers.get(id(item))) is None:
            self.met[id(item)] = item
        return number

    def reducer_override(self, item: Any) -> Any:
        # Locks are refused here. A new lock is good enough for a worker, but would not be the value that was saved.
        return NotImplemented if type(item) in pickling.LOCKS else super().reducer_override(item)


def _is_everyones(item: Any) -> bool:
    """Whether `item` is common to all code, like a module.

    Such an object is not shared by number, so that losing one variable does not lose every other that uses it.
    """
    kind = type(item)
    if kind is types.FunctionType or issubclass(kind, type):
        return pickling.is_importable(item)
    if kind is tuple:
        return not item
    return kind in (types.ModuleType, types.BuiltinFunctionType) or kind.__module__ == "numpy.dtypes"
