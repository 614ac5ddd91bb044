"""Loads what `saving` wrote into a new notebook.

If a value hangs or crashes the kernel, the guest tries again without it. One that merely fails, as it does while a
package is missing, is tried again before any cell that names it.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import itertools
import json
import os
import pickle
import sys
import time
import types
from collections.abc import Iterator
from importlib.util import MAGIC_NUMBER
from typing import IO, Any

from . import cells, channel, pickling

FORMAT = 3
MISSING = object()


class LostError(Exception):
    """A value cannot be loaded. The argument is the name of a variant of the guest's `Loss`."""


class Saved:
    """One save. Its files are held open, since the guest deletes them before the first cell."""

    def __init__(self, notebook: cells.Notebook, order: dict[str, Any]) -> None:
        directory = order["directory"]
        with open(f"{directory}/index.json", encoding="utf-8") as text:
            index = json.load(text)
        self.notebook, self.format = notebook, index["format"]
        if self.format > FORMAT:
            raise ValueError("they were saved by a newer Sandbridge")
        starts = [0, *itertools.accumulate(entry["objects"] for entry in index["saved"])]
        wanted = set(order["names"])
        #: The entries that have not been loaded, by name, each with the number of its first object.
        self.left = {it["name"]: (it, start) for it, start in zip(index["saved"], starts) if it["name"] in wanted}
        self.objects = [MISSING] * starts[-1]
        self.lost: dict[str, str] = {}
        self.changed: dict[str, str] = {}
        self.file = open(f"{directory}/pickles", "rb")  # noqa: SIM115
        self.array_bytes = None
        if os.path.exists(f"{directory}/arrays") and os.path.getsize(f"{directory}/arrays"):
            self.array_bytes = cells.own("arrays").source = open(f"{directory}/arrays", "rb")  # noqa: SIM115
        self.context = pickle.load(self.file)

    def load(self, announces: bool) -> None:
        # There are two passes, since a value's `__hash__` may need a variable that comes later.
        for name in [*self.left] * 2:
            if name not in self.left:
                continue
            if announces:
                channel.send(json.dumps({"type": "loading", "name": name}))
            try:
                self._load_entry(*self.left[name])
                del self.left[name]
                self.lost.pop(name, None)
            except BaseException as error:
                self.lost[name] = error.args[0] if type(error) is LostError else pickling.reason(error)
        pickling.finish_loading()
        # A setting must not come back later, over one that a cell has made since.
        self.left = {name: it for name, it in self.left.items() if it[0].get("isVariable", True)}

    def _load_entry(self, entry: dict[str, Any], start: int) -> None:
        self.file.seek(entry["offset"])
        unpickler = _Unpickler(self.file, self.objects, self.context["magic"])
        is_variable = entry.get("isVariable", True)
        with _uncollected() if is_variable else contextlib.nullcontext():
            value, changes = unpickler.load(), []
        while self.format > 2 and (results := unpickler.load()):
            changes += results
        own = unpickler.load()
        self.objects[start : start + len(own)] = own
        if is_variable:
            _import_within(value, self.context["modules"])
            self.notebook.names[entry["name"]] = value
        else:
            changes.append(value)
        if any(changes):
            self.changed[entry["name"]] = ", and ".join(dict.fromkeys(filter(None, changes)))

    def close(self) -> None:
        self.file.close()
        if self.array_bytes:
            self.array_bytes.close()


#: The save that still has variables to load, if any.
_unfinished: Saved | None = None


def load(notebook: cells.Notebook, order: dict[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
    """Loads the values that `order` names. Returns those that are lost and those that differ, each with the reason."""
    global _unfinished
    saved = _unfinished = Saved(notebook, order)
    _restore_context(notebook, saved.context)
    saved.load(announces=True)
    if not saved.left.keys() - {"_"}:
        forget()
    return saved.lost, saved.changed


def retry(source: str) -> dict[str, str] | None:
    """Tries the variables that failed again, if `source` names one. Returns how any that it loads differ."""
    if not _unfinished:
        return None
    lost = still_lost(_unfinished.notebook)
    _unfinished.left = {name: it for name, it in _unfinished.left.items() if name in lost}
    if lost.keys().isdisjoint(__import__("re").findall(r"\w+", source)):
        return None
    _unfinished.changed.clear()
    _unfinished.load(announces=False)
    return _unfinished.changed


def still_lost(notebook: cells.Notebook) -> dict[str, str]:
    """The variables that failed to load and that no cell has defined since, each with the reason."""
    if not _unfinished:
        return {}
    return {name: _unfinished.lost[name] for name in _unfinished.left if name not in notebook.names}


def forget() -> None:
    global _unfinished
    if _unfinished:
        _unfinished.close()
    _unfinished = None


def _restore_context(notebook: cells.Notebook, context: dict[str, Any]) -> None:
    for name, source in context["sources"].items():
        cells.remember(name, source)
        notebook.provide_for(source)
    cells.restored.update(context["sources"])
    cells.count = context["count"]
    notebook.flags = context["flags"]
    for at, place, is_absolute in context["path"]:
        sys.path.insert(at, cells.own("workspace_modules").absolute(place) if is_absolute else place)
    with contextlib.suppress(OSError):
        os.chdir(context["directory"])
    for name, value in context.get("environment", {}).items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    time.tzset()
    if described := context.get("workspaceModules"):
        cells.own("workspace_modules").make_empty(described)


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    """Pauses the garbage collector. Loading a value and importing its libraries make much, and free little."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _import_within(value: object, modules: list[str]) -> None:
    for module in modules if type(value) is types.ModuleType else ():
        if module.startswith(f"{value.__name__}."):  # type: ignore[attr-defined]
            with contextlib.suppress(Exception):
                importlib.import_module(module)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], objects: list[object], magic: bytes) -> None:
        super().__init__(file)
        self.objects, self.magic = objects, magic

    def persistent_load(self, reference: object) -> object:
        """Finds an object of an earlier value by its number. Any other reference is the object itself."""
        if type(reference) is not int:
            return reference
        if self.objects[reference] is MISSING:
            raise LostError("shared")
        return self.objects[reference]

    def find_class(self, module: str, name: str) -> Any:
        if module == "marshal" and self.magic != MAGIC_NUMBER:
            raise LostError("otherPython")
        return super().find_class(module, name)
