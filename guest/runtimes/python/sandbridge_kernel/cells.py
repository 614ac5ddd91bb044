"""Compiles and runs cells in a `__main__` module that lasts."""

from __future__ import annotations
import __future__

import _ast  # `ast` would import `enum`, `re` and more
import contextvars
import os
import sys

from . import imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType, FrameType
    from typing import Any

CO_COROUTINE = 0x80

#: The source of each cell, by the name that tracebacks give it.
sources: dict[str, str] = {}
#: The names of the cells that ran before the session last woke.
restored: set[str] = set()
_line_cache: dict[str, Any] = {}
#: `count` is the number of the latest cell, and `origin` that of the cell which the running code descends from.
count = 0
origin: contextvars.ContextVar[int] = contextvars.ContextVar("cell")


def share_sources(linecache: Any) -> None:
    """Gives tracebacks, warnings and `inspect` the lines of every cell, past and future."""
    global _line_cache
    _line_cache = linecache.cache
    for name, source in sources.items():
        if name not in _line_cache:
            remember(name, source)


def remember(name: str, source: str) -> None:
    sources[name] = source
    lines = source.replace("\r\n", "\n").removesuffix("\n").split("\n")
    _line_cache[name] = (len(source), None, [f"{line}\n" for line in lines], name)


def frames(frame: FrameType | None) -> Iterator[FrameType]:
    """`frame` and its callers."""
    while frame:
        yield frame
        frame = frame.f_back


def own(module: str) -> Any:
    """One of the kernel's modules, imported on first use."""
    return __import__(module, globals(), level=1)


def loaded(module: str) -> Any:
    """One of the kernel's modules, or None if no cell has needed it."""
    return sys.modules.get(f"{__package__}.{module}")


class Notebook:
    def __init__(self, workspace: str) -> None:
        self.workspace, self.first_path = workspace, sys.path.copy()
        self.first_environment = dict(os.environ)
        # The names that cells get without an import. Each is made when a cell's source first mentions it.
        self.provided: dict[str, Callable[[], object]] = {
            "json": lambda: __import__("json"),
            "sh": lambda: own("shell").sh,
            "mcp": lambda: own("mcp").Mcp(),
            "display": lambda: own("pictures").display,
            "__file__": lambda: f"{workspace}/<cell>",
        }
        imports.after_import("linecache", share_sources)
        self.begin()

    def begin(self) -> None:
        # `__mp_main__` is replaced too, or `multiprocessing` would keep the old module alive under that name.
        main = sys.modules["__main__"] = sys.modules["__mp_main__"] = type(sys)("__main__")
        self.names = vars(main)
        self.names["__builtins__"] = sys.modules["builtins"]
        self.flags = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT

    def reset(self) -> None:
        if tasks := loaded("tasks"):
            tasks.cancel_all()
        if pictures := loaded("pictures"):
            pictures.last_figure = None
        if tracebacks := loaded("tracebacks"):
            tracebacks.remember(None)
        if loading := loaded("loading"):
            loading.forget()
        self.begin()
        while sources:
            _line_cache.pop(sources.popitem()[0], None)
        sys.stdin, sys.stdout, sys.stderr = sys.__stdin__, sys.__stdout__, sys.__stderr__
        # Functions and their globals refer to each other, so only a collection frees the old variables.
        __import__("gc").collect()

    def provide_for(self, source: str) -> None:
        for name, make in self.provided.items():
            if name in source and name not in self.names:
                self.names[name] = make()

    def run(self, source: str) -> object:
        """Runs a cell, and returns the value of its last expression."""
        self.provide_for(source)
        # Python shows a warning once for each line number, and every cell reuses the numbers, so the record is cleared.
        self.names.pop("__warningregistry__", None)

        parts = self.compile(source)
        value = None
        if any(part.co_flags & CO_COROUTINE for part in parts):
            # Importing `asyncio` loads `tasks` through an adapter, so it goes first: `tasks` must
            # not be half loaded then.
            __import__("asyncio")
            value = own("tasks").run_cell(parts, self.names)
        else:
            for part in parts:
                value = eval(part, self.names)
        if value is not None:
            self.names["_"] = value
        return value

    def compile(self, source: str) -> list[CodeType]:
        """Compiles the cell's statements and then, separately, its last expression if it ends in one."""
        global count
        count += 1
        origin.set(count)
        name = f"<cell {count}>"
        remember(name, source)
        tree: Any
        try:
            tree = compile(source, name, "exec", self.flags | _ast.PyCF_ONLY_AST, dont_inherit=True)
        except SyntaxError:
            tree = None
        if tree is None:
            tree = own("magics").parse(source, name, self.flags)

        has_value = tree.body and isinstance(tree.body[-1], _ast.Expr) and not source.rstrip().endswith(";")
        last: Any = _ast.Expression(tree.body.pop().value) if has_value else None
        parts = []
        if tree.body:
            parts.append(compile(tree, name, "exec", self.flags, dont_inherit=True))
            self.flags |= parts[0].co_flags & __future__.annotations.compiler_flag
        if last:
            parts.append(compile(last, name, "eval", self.flags, dont_inherit=True))
        return parts
