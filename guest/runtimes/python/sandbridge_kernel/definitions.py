"""Lets `inspect`, which looks for a class in the script's file, find it in a cell."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from . import cells


def _parsed_cells(containing: str) -> Iterator[tuple[str, ast.Module]]:
    for name, source in list(cells.sources.items()):
        if containing in source:
            try:
                yield name, ast.parse(source)
            except (SyntaxError, ValueError):
                continue


def _cell_of_class(cls: type) -> str | None:
    """The cell that defined `cls`: where its methods were compiled, or else the last to define a class of its name."""
    defining = [
        name
        for name, tree in _parsed_cells(cls.__name__)
        if any(isinstance(node, ast.ClassDef) and node.name == cls.__name__ for node in ast.walk(tree))
    ]
    of_methods = {member.__code__.co_filename for member in vars(cls).values() if type(member) is type(_cell_of_class)}
    candidates = [name for name in defining if name in of_methods] or defining
    return candidates[-1] if candidates else None


def adapt_inspect(inspect: Any) -> None:
    """Makes `inspect.getfile` find a class's cell. A function records its cell, but a class only its module."""
    real_getfile = inspect.getfile

    def getfile(object: Any) -> Any:
        is_ours = isinstance(object, type) and object.__module__ == "__main__"
        return (is_ours and _cell_of_class(object)) or real_getfile(object)

    inspect.getfile = getfile
