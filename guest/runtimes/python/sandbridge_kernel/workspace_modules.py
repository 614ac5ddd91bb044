"""The modules that were imported from the workspace. They are saved as the notebook is, one name at a time.

Importing one again would lose what cells have changed in it, would bring in edits that the interpreter never had, and
would repeat whatever it does to files.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import types
from typing import Any

from . import imports

#: The names that the import system gives a module. They are made again, since the workspace may have moved.
MADE_BY_IMPORT = {"__name__", "__file__", "__cached__", "__loader__", "__spec__", "__path__", "__package__"}
MADE_BY_IMPORT |= {"__builtins__", "__warningregistry__", "__annotate__", "__conditional_annotations__"}


def relative(path: str) -> str:
    """`path` as it is saved. One in the workspace becomes relative, since a fork's workspace may be elsewhere."""
    return os.path.relpath(path, imports.workspace) if f"{path}/".startswith(f"{imports.workspace}/") else path


def absolute(path: str) -> str:
    return os.path.normpath(os.path.join(imports.workspace, path))


def find() -> dict[str, dict[str, Any]]:
    """The globals of each such module, by its name."""
    spaces = {name: vars(it) for name, it in sys.modules.copy().items() if type(it) is types.ModuleType}
    own = {name: names for name, names in spaces.items() if imports.is_in_workspace(names.get("__file__"))}
    return {
        name: names for name, names in own.items() if names.get("__name__") == name and names["__file__"][-3:] == ".py"
    }


def describe(modules: dict[str, dict[str, Any]]) -> list[tuple[str, str, int | None]]:
    """For each module, its name, its file, and the time of that file if it is the one that was imported."""
    return [(name, relative(names["__file__"]), imports.time_if_current(name)) for name, names in modules.items()]


def make_empty(described: list[tuple[str, str, int | None]]) -> None:
    """Makes the modules without running their files."""
    for name, file, modified in sorted(described):
        spec: Any = importlib.util.spec_from_file_location(name, absolute(file))
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        vars(module)["__builtins__"] = vars(sys.modules["builtins"])
        imports.note_restored(name, modified)
        parent, _, child = name.rpartition(".")
        try:
            # A parent that is not made here is a directory with no `__init__.py`, so importing it runs nothing.
            if parent:
                setattr(importlib.import_module(parent), child, module)
        except ImportError:
            continue


def set_global(module: str, name: str, value: object) -> None:
    vars(sys.modules[module])[name] = value
