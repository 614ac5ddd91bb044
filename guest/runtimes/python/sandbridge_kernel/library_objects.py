"""What belongs to libraries: objects that must stay theirs, changes that code made to them, and state that is lost.

A library is imported again, so an object of its own, such as `numpy.nan`, is saved as its name. What the user's code
names in a library is found by reading that code. An attribute that it sets is saved. The globals that a function which
it calls depends on are outlined, and a library whose outline differs after loading is named.
"""

from __future__ import annotations

import ast
import contextlib
import pickle
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

from . import library_settings
from .instances import SIMPLE, is_data
from .pickling import Call

MISSING = object()
CONTAINERS = (dict, list, set)
#: The attributes of `sys` that are saved elsewhere, or that belong to this process.
NOT_SAVED = {"path", "modules", "meta_path", "path_hooks", "path_importer_cache", "stdin"}
#: Packages whose globals are not outlined: they hold only caches and this process's details, or are saved elsewhere.
NOT_OUTLINED = {"os", "re", "tempfile", "uuid", "subprocess", "threading", "asyncio", "importlib", "typing", "platform"}
NOT_OUTLINED |= {"multiprocessing", "concurrent", "inspect", "shutil", "base64", "seaborn", *library_settings.READERS}
PASSING = re.compile("cache|lock|logger|^_?log$|^__", re.IGNORECASE)
#: The names of functions that usually change state which cannot be seen, as one in C keeps it.
SETTER = re.compile(r"set_|set(trace|profile|rlimit|itimer)$|(register|seed|enable|disable)(_|$)|(signal|alarm)$")
MOST_FUNCTIONS = 200


class Libraries:
    """What the libraries hold, and what the user's code has done with them."""

    def __init__(self, own_modules: set[str]) -> None:
        self.own_modules = own_modules | {"__mp_main__"}
        #: Where a library has each object of its own, by the object's id.
        self.places: dict[int, tuple[Any, str]] = {}
        #: The call that repeats each change, by the name of what was changed.
        self.patches: dict[str, Call] = {}
        self.outlines: dict[str, dict[tuple[str, str], str]] = {}
        self.setters: dict[str, set[str]] = {}
        # Those objects are kept alive here, since a fork replaces some, and their ids would be used again.
        self._placed: list[object] = []
        self._followed: set[int] = set()
        self._is_new = True
        for name, module in sys.modules.copy().items():
            if self._is_library(module) and not name.startswith(f"{__package__}."):
                for attribute, value in _names(module).copy().items():
                    if _has_identity(value) and not str(attribute).startswith(("__", "last_")):
                        self._place(value, module, attribute)
                self._find_users_code(module, name)
        for stream in ("stdin", "stdout", "stderr"):
            self.places.pop(id(getattr(sys, stream)), None)
            self.places[id(getattr(sys, f"__{stream}__"))] = (sys, f"__{stream}__")

    def reference(self, item: Any) -> Call:
        return Call(_look_up, *self.places[id(item)], type(item).__qualname__)

    def read(self, nodes: Iterator[ast.AST], names: dict[str, Any], is_new: bool) -> None:
        """Notes what code does with libraries. `names` are its globals. `is_new` says that it has run since waking."""
        self._is_new = is_new
        names = names.copy()
        for node in nodes:
            if isinstance(node, ast.Import):  # it may be inside a function
                for alias in node.names:
                    module = alias.name if alias.asname else _package(alias.name)
                    names.setdefault(alias.asname or module, sys.modules.get(module))
            elif isinstance(node, ast.Attribute):
                owner = self._resolve(node.value, names)
                if self._is_library(owner):
                    (self._note_use if isinstance(node.ctx, ast.Load) else self._note_change)(owner, node.attr)
                elif id(owner) in self.places and SETTER.match(node.attr):
                    self._note_setter(_package(type(owner).__module__), node.attr)
            elif isinstance(node, ast.Name) and (value := names.get(node.id)) is not None:
                if place := self.places.get(id(value)):
                    self._note_use(*place)
                elif isinstance(value, (types.FunctionType, types.BuiltinFunctionType)):
                    home = sys.modules.get(value.__module__)
                    if self._is_library(home):
                        self._note_use(home, value.__name__)
            elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "setattr" and len(node.args) > 1:
                owner, attribute = self._resolve(node.args[0], names), getattr(node.args[1], "value", None)
                if self._is_library(owner) and isinstance(attribute, str):
                    self._note_change(owner, attribute)
                elif self._is_library(owner):
                    self._note_setter(_package(getattr(owner, "__module__", owner.__name__)), "setattr")

    def comparisons(self) -> dict[str, Call]:
        """For each library that may have lost state, the call that says whether it has."""
        return {
            name: Call(_compare, self.outlines.get(name, {}), sorted(self.setters.get(name, ())))
            for name in sorted({*self.outlines, *self.setters})
        }

    def _place(self, value: object, owner: Any, attribute: str) -> None:
        self.places.setdefault(id(value), (owner, attribute))
        self._placed.append(value)

    def _is_library(self, item: Any) -> bool:
        """Whether `item` is a library's module or class."""
        if issubclass(type(item), types.ModuleType):
            name = _names(item).get("__name__")
            return name not in self.own_modules and sys.modules.get(name) is item
        return issubclass(type(item), type) and item.__module__ not in self.own_modules

    def _resolve(self, node: ast.AST, names: dict[str, Any]) -> Any:
        """The value of a dotted name. No code of anybody's is run to find it."""
        if isinstance(node, ast.Attribute) and self._is_library(owner := self._resolve(node.value, names)):
            return _names(owner).get(node.attr)
        return names.get(node.id) if isinstance(node, ast.Name) else None

    def _note_change(self, owner: Any, attribute: str) -> None:
        if owner is sys and attribute in NOT_SAVED:
            return
        value = _names(owner).get(attribute, MISSING)
        if self.places.get(id(value)) == (owner, attribute):
            del self.places[id(value)]
        change = Call(_delete, owner, attribute) if value is MISSING else Call(setattr, owner, attribute, value)
        self.patches[f"{owner.__name__}.{attribute}"] = change

    def _note_setter(self, package: str, function: str) -> None:
        # What an earlier cell set up was lost, and named, when the session last woke.
        if self._is_new and package != "atexit":
            self.setters.setdefault(package, set()).add(function)

    def _find_users_code(self, module: Any, name: str) -> None:
        """Notes the user's functions and mocks in a library's module and its classes, however they got there."""
        classes = [it for it in list(_names(module).values()) if issubclass(type(it), type)]
        classes = [it for it in classes if vars(it).get("__module__") == name]
        for owner in (module, *classes):
            for attribute, value in list(_names(owner).items()):
                is_users = type(value) is types.FunctionType and value.__globals__.get("__name__") in self.own_modules
                is_mock = type(value).__module__ == "unittest.mock" != name
                if (is_users or is_mock) and attribute != "_":
                    self._note_change(owner, attribute)

    def _note_use(self, owner: Any, attribute: str) -> None:
        value, label = _names(owner).get(attribute), f"{owner.__name__}.{attribute}"
        if attribute.startswith("__") or (owner is sys and attribute in NOT_SAVED) or label in self.patches:
            return
        is_module = not isinstance(owner, type)
        package = _package(owner.__name__ if is_module else owner.__module__)
        if not is_module and _has_identity(value) and not hasattr(type(value), "__get__"):
            self._place(value, owner, attribute)
        if type(value) in CONTAINERS and is_data(value):
            self.patches[label] = Call(_refill, owner, attribute, type(value)(value))
        elif is_module and callable(value) and not isinstance(value, type):
            uses_default_database = package == "duckdb" and attribute != "connect"
            is_covered = attribute in library_settings.COVERED and package in NOT_OUTLINED
            if uses_default_database or (SETTER.match(attribute) and not is_covered):
                self._note_setter(package, attribute)
            self._follow(value, 3)
        elif is_module:
            self._outline(owner.__name__, attribute)

    def _follow(self, function: Any, depth: int) -> None:
        """Outlines the globals that `function` uses, and those of the functions that it calls."""
        if type(function) is types.MethodType and (place := self.places.get(id(function.__self__))):
            self._outline(place[0].__name__, place[1])
        if type(function) is not types.FunctionType or id(function) in self._followed:
            return
        home = function.__globals__.get("__name__", "")
        if not depth or len(self._followed) > MOST_FUNCTIONS or _package(home) in NOT_OUTLINED:
            return
        self._followed.add(id(function))
        self._follow(vars(function).get("__wrapped__"), depth)
        for name in function.__code__.co_names:
            self._follow(function.__globals__.get(name), depth - 1)
            self._outline(home, name)

    def _outline(self, module: str, name: str) -> None:
        home = sys.modules.get(module)
        if not self._is_library(home) or _package(module) in {*NOT_OUTLINED, __package__} or PASSING.search(name):
            return
        value = _names(home).get(name, MISSING)
        if value is not MISSING and not callable(value) and not isinstance(value, types.ModuleType):
            self.outlines.setdefault(_package(module), {})[module, name] = _outline_of(value)


def _package(module: str) -> str:
    return module.partition(".")[0]


def _names(owner: Any) -> Any:
    # This way of reading them does not make a lazy module load.
    return vars(owner) if issubclass(type(owner), type) else object.__getattribute__(owner, "__dict__")


def _has_identity(value: Any) -> bool:
    """Whether a copy of `value` could behave differently. `pickle` finds functions and classes by name already."""
    kind = type(value)
    if kind in SIMPLE:
        return bool(value != value)  # a NaN is equal only to itself
    return kind not in (tuple, frozenset, types.FunctionType, types.BuiltinFunctionType) and not issubclass(
        kind, (type, types.ModuleType)
    )


def _outline_of(value: Any, depth: int = 3) -> str:
    """A text that is the same in any process in which `value` has the same contents, as far as it looks."""
    kind = type(value)
    if kind in SIMPLE:
        return repr(value)[:200]
    parts: Any = ()
    with contextlib.suppress(Exception):
        if isinstance(value, dict):
            parts = [part for pair in dict.items(value) for part in pair]
        elif isinstance(value, (list, tuple, set, frozenset)) or kind.__name__ == "deque":
            parts = list(value)
        elif kind.__module__ == "itertools":
            return repr(value).partition(" at ")[0]
        elif not callable(value):
            parts = [part for name, part in vars(value).items() if not PASSING.search(name)]
    inner = sorted(_outline_of(part, depth - 1) for part in parts[-100:]) if depth else []
    return f"{kind.__name__} {len(parts)} {hash(tuple(inner))}"


def _look_up(owner: Any, attribute: str, kind: str) -> Any:
    value = getattr(owner, attribute)
    if type(value).__qualname__ != kind:
        raise pickle.UnpicklingError(f"it was {owner.__name__}.{attribute}, which is no longer a {kind}")
    return value


def _delete(owner: Any, attribute: str) -> None:
    with contextlib.suppress(AttributeError):
        delattr(owner, attribute)


def _refill(owner: Any, attribute: str, contents: Any) -> None:
    container: Any = getattr(owner, attribute, None)
    if not isinstance(container, type(contents)):
        setattr(owner, attribute, contents)
    elif container != contents:
        container.clear()
        (container.extend if type(contents) is list else container.update)(contents)


def _compare(outlines: dict[tuple[str, str], str], setters: list[str]) -> str | None:
    differing = []
    for (module, name), outline in outlines.items():
        __import__(module)
        if _outline_of(_names(sys.modules[module]).get(name)) != outline:
            differing.append(name)
    if setters:
        return f"anything that {', '.join(setters)} set up is gone"
    return f"its own state is gone: {', '.join(differing[:5])}" if differing else None
