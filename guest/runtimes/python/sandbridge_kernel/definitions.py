"""Lets tools that look for a definition in the script's file find it in a cell."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator
from typing import Any

from . import cells

DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def _parsed_cells(containing: str = "") -> Iterator[tuple[str, ast.Module]]:
    for name, source in list(cells.sources.items()):
        if containing in source:
            try:
                yield name, ast.parse(source)
            except (SyntaxError, ValueError):
                continue


def _cell_of_class(cls: type) -> str | None:
    """The cell that its methods were compiled in, or else the last to define a class of its name."""
    defining = [
        name
        for name, tree in _parsed_cells(cls.__name__)
        if any(isinstance(node, ast.ClassDef) and node.name == cls.__name__ for node in ast.walk(tree))
    ]
    of_methods = {member.__code__.co_filename for member in vars(cls).values() if type(member) is type(_cell_of_class)}
    candidates = [name for name in defining if name in of_methods] or defining
    return candidates[-1] if candidates else None


def adapt_inspect(inspect: Any) -> None:
    """A function knows its cell, but `inspect` looks for a class in the file of its module."""
    real_getfile = inspect.getfile

    def getfile(object: Any) -> Any:
        is_ours = isinstance(object, type) and object.__module__ == "__main__"
        return (is_ours and _cell_of_class(object)) or real_getfile(object)

    inspect.getfile = getfile


def prefer_fork(context: Any) -> None:
    """Only a forked worker has the notebook's variables. `set_start_method` can still choose another."""
    context._default_context._default_context = context._concrete_contexts["fork"]


def adapt_spawn(spawn: Any) -> None:
    """A spawned worker imports the script again. Ours gets one with the cells' definitions and constants."""
    real_preparation = spawn.get_preparation_data

    def get_preparation_data(name: str) -> Any:
        import tempfile

        script = _script_of_definitions()
        path = os.path.join(tempfile.gettempdir(), f"notebook-{os.getpid()}-{hash(script):x}.py")
        if not os.path.exists(path):
            with open(path, "w", encoding="utf-8") as file:
                file.write(script)
        return {**real_preparation(name), "init_main_from_path": path}

    spawn.get_preparation_data = get_preparation_data


def _script_of_definitions() -> str:
    statements = [node for _, tree in _parsed_cells() for node in tree.body if _has_no_effects(node)]
    # A statement that failed in its cell fails here too, and must not stop the rest.
    return "".join(f"try: exec({ast.unparse(node)!r})\nexcept Exception: pass\n" for node in statements)


def _has_no_effects(statement: ast.stmt) -> bool:
    if isinstance(statement, (ast.Assign, ast.AnnAssign)):
        return not any(isinstance(node, (ast.Call, ast.Await)) for node in ast.walk(statement))
    return isinstance(statement, DEFINITIONS)
