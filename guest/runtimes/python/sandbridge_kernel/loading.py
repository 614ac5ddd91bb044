"""Loads what `saving` wrote into a new notebook.

If a variable hangs or crashes the kernel, the guest tries again without that variable.
"""

from __future__ import annotations

import contextlib
import importlib
import itertools
import json
import os
import pickle
import sys
import types
from importlib.util import MAGIC_NUMBER
from typing import IO, Any

from . import cells, channel, pickling

FORMAT = 2
MISSING = object()


class LostError(Exception):
    """A variable cannot be loaded. The argument is the name of a variant of the guest's `Loss`."""


def load(notebook: cells.Notebook, order: dict[str, Any]) -> dict[str, str]:
    """Loads the variables that `order` names. Returns those that failed, each with the reason."""
    with open(f"{order['directory']}/index.json", encoding="utf-8") as text:
        index = json.load(text)
    if index["format"] > FORMAT:
        raise ValueError("they were saved by a newer Sandbridge")
    wanted = set(order["names"])
    lost: dict[str, str] = {}
    starts = [0, *itertools.accumulate(entry["objects"] for entry in index["saved"])]
    objects = [MISSING] * starts[-1]
    with open(f"{order['directory']}/pickles", "rb") as file:
        context = pickle.load(file)
        _restore_context(notebook, context)
        # There are two passes, since a `__setstate__` may need a variable that comes later.
        for entry, start in [*zip(index["saved"], starts)] * 2:
            if (name := entry["name"]) not in wanted:
                continue
            channel.send(json.dumps({"type": "loading", "name": name}))
            try:
                file.seek(entry["offset"])
                unpickler = _Unpickler(file, objects, context["magic"])
                value, own = unpickler.load(), unpickler.load()
                _import_within(value, context["modules"])
                notebook.names[name], objects[start : start + len(own)] = value, own
                wanted.remove(name)
                lost.pop(name, None)
            except BaseException as error:
                lost[name] = error.args[0] if type(error) is LostError else pickling.reason(error)
    pickling.finish_loading()
    return lost


def _restore_context(notebook: cells.Notebook, context: dict[str, Any]) -> None:
    for name, source in context["sources"].items():
        cells.remember(name, source)
        notebook.provide_for(source)
    cells.count = context["count"]
    notebook.flags = context["flags"]
    for at, place, is_absolute in context["path"]:
        sys.path.insert(at, os.path.join(notebook.workspace, place) if is_absolute else place)
    with contextlib.suppress(OSError):
        os.chdir(context["directory"])


def _import_within(value: object, modules: list[str]) -> None:
    for module in modules if type(value) is types.ModuleType else ():
        if module.startswith(f"{value.__name__}."):  # type: ignore[attr-defined]
            with contextlib.suppress(Exception):
                importlib.import_module(module)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], objects: list[object], magic: bytes) -> None:
        super().__init__(file)
        self.objects, self.magic = objects, magic

    def persistent_load(self, number: int) -> object:
        if self.objects[number] is MISSING:
            raise LostError("shared")
        return self.objects[number]

    def find_class(self, module: str, name: str) -> Any:
        if module == "marshal" and self.magic != MAGIC_NUMBER:
            raise LostError("otherPython")
        return super().find_class(module, name)
