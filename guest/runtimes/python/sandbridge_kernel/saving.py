"""Saves the notebook: its variables, the workspace's modules, and what code has changed in libraries.

A forked copy of the kernel does the pickling, since a value may hang or crash it.
"""

from __future__ import annotations

import ast
import contextlib
import gc
import json
import os
import pickle
import re
import selectors
import signal
import sys
import time
import types
from collections.abc import Callable, Iterator
from importlib.util import MAGIC_NUMBER
from typing import Any, NoReturn

from . import cells, ending, library_settings, memory, pickling, workspace_modules, writing
from .library_objects import Libraries
from .pickling import Call

FORMAT = 3
#: The names that every `__main__` has, or gets from the compiler. They are not saved.
MODULES_OWN = {*vars(types.ModuleType("")), "__builtins__", "__file__", "__warningregistry__"}
MODULES_OWN |= {"__annotations__", "__annotate__", "__conditional_annotations__"}
#: How many of the workspace's modules are read for what they do to libraries.
MOST_MODULES_READ = 100
#: A forked copy doubles the memory of small objects as it reads them, and pickling them takes as much again.
MEMORY_FACTOR = 3

Report = dict[str, Any]


class Save:
    """One save: what is to be saved, by name, and what has become of each so far."""

    def __init__(self, notebook: cells.Notebook, order: dict[str, Any]) -> None:
        self.order, self.deadline = order, time.monotonic() + order["seconds"]
        modules = workspace_modules.find()
        self.libraries = Libraries({"__main__", *modules})
        self.text = "\n".join(cells.sources.values())
        for name, source in cells.sources.items():
            self.libraries.read(_nodes(source), notebook.names, is_new=name not in cells.restored)
        for names in list(modules.values())[:MOST_MODULES_READ]:
            with contextlib.suppress(OSError, ValueError), open(names["__file__"], encoding="utf-8") as file:
                self.text += (source := file.read())
                self.libraries.read(_nodes(source, is_module=True), names, is_new=not cells.restored)
        self.context = _context(notebook, self.text, modules)
        self.variables = {name: it for name, it in notebook.names.copy().items() if _is_the_cells(notebook, name, it)}
        globals_ = {
            f"{module}.{name}": (value, Call(workspace_modules.set_global, module, name, value))
            for module, names in modules.items()
            for name, value in names.copy().items()
            if name not in workspace_modules.MADE_BY_IMPORT
        }
        # Settings are read here, since `random` seeds itself again in a forked child.
        settings = library_settings.calls(self.text)
        self.constants = _constants([*self.variables.values(), *(value for value, _ in globals_.values())])
        self.values: dict[str, object] = {
            # The constants come first, so that a value which shares one does not depend on another that may fail.
            **({"the constants": Call(list.clear, self.constants)} if self.constants else {}),
            **{name: call for name, (_, call) in sorted(globals_.items(), key=lambda it: _rank(it[1][0]))},
            **dict(sorted(self.variables.items(), key=lambda it: (it[0] == "_", _rank(it[1])))),
            **{f"the settings of {name}": call for name, call in settings.items()},
            **self.libraries.patches,
            **{f"the library {name}": call for name, call in self.libraries.comparisons().items()},
        }
        self.saved: list[Report] = []
        self.lost: dict[str, str] = {}

    def left(self) -> list[str]:
        done = {report["name"] for report in self.saved}
        return [name for name in self.values if name not in done and name not in self.lost]

    def note(self, report: Report) -> None:
        if "why" in report:
            self.lost[report["name"]] = report["why"]
        elif report:
            self.saved.append(report)

    def write(self, tell: Callable[[Report], None]) -> None:
        """Writes what is left. Calls `tell` with `{}` as it begins, and then with a report of each value."""
        _allow_deep_values()
        directory = self.order["directory"]
        with open(f"{directory}/pickles", "wb") as pickles, open(f"{directory}/arrays", "wb") as array_bytes:
            pickle.dump(self.context, pickles, 5)
            pickles.flush()
            writer = writing.Writer(pickles, array_bytes, self.order["limit"], self.libraries)
            if re.search(r"(?<![\w.])id\(|\bmap\(id\b", self.text):
                writer.ids.update(_ids_within(self.variables))
            writer.named.update(map(id, self.constants))
            tell({})
            for name in self.left():
                is_variable = name in self.variables
                tell({"name": name, "isVariable": is_variable, **writer.save(self.values[name], is_variable)})

    def write_index(self) -> None:
        lost = {**self.order["unloaded"], **self.lost}
        index = {"format": FORMAT, "hashSeed": self.order["hashSeed"], "saved": self.saved}
        changed = ending.unfinished_work()
        for module in {name.rpartition(".")[0] for name in self.lost} & self.libraries.own_modules:
            changed[f"the module {module}"] = "it lacks globals until importlib.reload runs its file again"
        index.update(lost=pickling.losses(lost), changed=pickling.losses(changed))
        with open(f"{self.order['directory']}/index.json", "w", encoding="utf-8") as file:
            json.dump(index, file)
        for name in ("pickles", "arrays", "index.json") if self.order["isLast"] else ():
            with open(f"{self.order['directory']}/{name}", "rb") as written:
                os.fsync(written)


def save(notebook: cells.Notebook, order: dict[str, Any]) -> None:
    ending.flush_files()
    loading = cells.loaded("loading")
    work = Save(notebook, {**order, "unloaded": loading.still_lost(notebook) if loading else {}})
    if order["isLast"] and memory.in_use() * MEMORY_FACTOR > order["memory"]:
        _write_here(work)
    else:
        _write_in_children(work)
    work.write_index()
    if order["isLast"]:
        ending.saved += [work.values[report["name"]] for report in work.saved]


def _write_here(work: Save) -> None:
    """Pickles in this process, which has no room for a copy of itself. It is about to end, so nothing can be spoilt."""

    def give_up(*_arguments: object) -> None:
        raise writing.TooSlowError

    def tell(report: Report) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        work.note(report)
        signal.setitimer(signal.ITIMER_REAL, max((work.deadline - time.monotonic()) / 2, 0.05))

    gc.disable()
    signal.signal(signal.SIGALRM, give_up)
    try:
        work.write(tell)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _write_in_children(work: Save) -> None:
    while True:
        work.saved.clear()
        spent, setback = _attempt(work)
        if not setback:
            return
        culprit, *rest = work.left()
        work.lost[culprit] = setback
        # Another attempt must first repeat this one's work, so give up if there is too little time for that.
        if not rest or work.deadline - time.monotonic() < 2 * spent:
            work.lost.update(dict.fromkeys(rest, "tooSlow"))
            return


def _attempt(work: Save) -> tuple[float, str | None]:
    """Pickles in a forked child. Returns the seconds that this took, and why the child stopped early, if it did."""
    began = reached = time.monotonic()
    expected = len(work.left()) + 1
    reports, reporter = os.pipe()
    if not (child := os.fork()):
        _write_and_exit(work, reporter)
    os.close(reporter)
    unread, left = b"", expected
    selector = selectors.DefaultSelector()
    selector.register(reports, selectors.EVENT_READ)
    try:
        while left:
            # Each value may take half of the time that is left.
            if not selector.select((work.deadline - time.monotonic()) / 2):
                break
            if not (more := os.read(reports, 1 << 16)):
                break
            *lines, unread = (unread + more).split(b"\n")
            for line in lines:
                work.note(json.loads(line))
            left, reached = left - len(lines), time.monotonic()
        if left == expected:
            raise RuntimeError("the notebook itself could not be saved")
        has_ended = left and selector.select(0)
        return reached - began, "crashed" if has_ended else "tooSlow" if left else None
    finally:
        selector.close()
        os.close(reports)
        with contextlib.suppress(OSError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _write_and_exit(work: Save, reporter: int) -> NoReturn:
    try:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for stream in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        # If memory runs out, this makes the system kill this child rather than the interpreter.
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
        gc.disable()
        with open(reporter, "w", 1) as reports:
            work.write(lambda report: print(json.dumps(report), file=reports))
    finally:
        os._exit(0)


def _allow_deep_values() -> None:
    """Gives `pickle` the stack for a long chain of objects. Only Linux lets a running process's stack grow."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, ValueError):
            import resource

            resource.setrlimit(resource.RLIMIT_STACK, (120 << 20, resource.getrlimit(resource.RLIMIT_STACK)[1]))
            sys.setrecursionlimit(100_000)


def _is_the_cells(notebook: cells.Notebook, name: object, value: object) -> bool:
    is_provided = name in notebook.provided and type(value).__module__ == f"{__package__}.mcp"
    return isinstance(name, str) and name not in MODULES_OWN and not is_provided


def _rank(value: Any) -> tuple[int, ...]:
    """The order in which to save `value`: modules and constants, then definitions, then the rest.

    Unpickling an object may call its class's `__hash__`, which may need modules and constants.
    """
    kind = type(value)
    if kind in writing.PLAIN or kind in (str, bytes) or issubclass(kind, types.ModuleType):
        return (0,)
    if issubclass(kind, type):
        return (1, *_birth_order(value))
    return (1,) if kind is types.FunctionType else (2,)


def _birth_order(cls: type) -> list[int]:
    """A key that sorts classes as their bases list them, so that `__subclasses__()` comes back in the same order."""
    base = cls.__base__
    siblings = [id(it) for it in type.__subclasses__(base)] if base else []
    return [*_birth_order(base), siblings.index(id(cls))] if base and id(cls) in siblings else []


def _constants(values: list[Any]) -> list[object]:
    """The numbers and short texts that have a name, as a variable, a class's attribute or a default argument does.

    Code may compare these with `is`, as in `task.state is Task.DONE`.
    """
    classes = [it for it in values if issubclass(type(it), type)]
    values = values + [attribute for cls in classes for attribute in vars(cls).values()]
    for function in [it for it in values if type(it) is types.FunctionType]:
        values += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return [it for it in values if writing.is_copied(it)]


def _nodes(source: str, is_module: bool = False) -> Iterator[ast.AST]:
    """The nodes of `source`. Much of a module may never have run, so of its definitions only some are given."""
    try:
        statements: list[Any] = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return
    for statement in statements:
        if is_module and hasattr(statement, "decorator_list"):
            yield from (node for decorator in statement.decorator_list for node in ast.walk(decorator))
            yield from (node for node in ast.walk(statement) if _may_change_a_library(node))
        else:
            yield from ast.walk(statement)


def _may_change_a_library(node: ast.AST) -> bool:
    return isinstance(node, ast.Import) or (isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))


def _ids_within(variables: dict[str, Any]) -> Iterator[int]:
    """The ids of the variables' values, and of what those hold, a few levels down."""
    level = list(variables.values())
    for _ in range(3):
        yield from map(id, level)
        level = gc.get_referents(
            *(it for it in level if not isinstance(it, (type, types.ModuleType, types.FunctionType)))
        )


def _context(notebook: cells.Notebook, text: str, modules: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The state that must be back before any library is imported, such as `sys.path` and the environment."""
    try:
        directory = os.getcwd()
    except OSError:
        directory = notebook.workspace
    added = [
        (at, place) for at, place in enumerate(sys.path) if type(place) is str and place not in notebook.first_path
    ]
    first = notebook.first_environment
    return {
        "magic": MAGIC_NUMBER,
        "sources": cells.sources,
        "count": cells.count,
        "flags": notebook.flags,
        "directory": workspace_modules.relative(directory),
        "path": [(at, workspace_modules.relative(place), os.path.isabs(place)) for at, place in added],
        "environment": {
            name: os.environ.get(name) for name in {*os.environ, *first} if os.environ.get(name) != first.get(name)
        },
        "workspaceModules": workspace_modules.describe(modules),
        # Submodules are listed to be imported again, since `import a.b` makes only `a` a variable.
        "modules": [name for name in sys.modules.copy() if "." in name and name in text],
    }
