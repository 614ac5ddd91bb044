"""Pickles what cells define by value, since no other process can import it by name."""

from __future__ import annotations

import abc
import contextlib
import enum
import functools
import gc
import importlib
import marshal
import pickle
import sys
import threading
import types
import typing
import weakref
from collections.abc import Iterator
from typing import IO, Any

#: The attributes that a new class makes for itself, which are therefore not copied.
NOT_COPIED = {"__dict__", "__weakref__", "_abc_impl", "__annotate__", "__annotate_func__", "__annotations_cache__"}
#: The attributes that a class must be given as it is created, rather than afterwards.
FOUNDING = ("__module__", "__qualname__", "__doc__", "__slots__", "__orig_bases__")
FUNCTION_FIELDS = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__")
METHODS = (types.FunctionType, classmethod, staticmethod, property)
CACHED_FUNCTION = type(functools.cache(abs))
LOCKS = {type(make()): make for make in (threading.Lock, threading.RLock)}
#: Modules whose objects belong to their process, or are compared by identity. A copy would be wrong.
SINGLETONS = ("dataclasses", "numpy.random", "os", "random")

_hooks: list[tuple[type, str, object]] = []


class Pickler(pickle.Pickler):
    """Pickles the functions and classes of `own_modules` by value. `singletons` are found by name, by their ids."""

    def __init__(self, file: IO[bytes], own_modules: set[str], singletons: dict[int, tuple[Any, str]]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.own_modules, self.singletons = own_modules, singletons
        #: The names that the cells' functions pickled so far may look up.
        self.mentioned: set[str] = set()

    def is_importable(self, item: Any) -> bool:
        found = sys.modules.get(item.__module__) if item.__module__ not in self.own_modules else None
        for name in item.__qualname__.split("."):
            found = getattr(found, name, None)
        return found is item

    def reducer_override(self, item: Any) -> Any:
        kind: Any = type(item)
        if kind is types.FunctionType:
            return NotImplemented if self.is_importable(item) else self.reduce_function(item)
        if issubclass(kind, type):
            is_by_name = self.is_importable(item) or "__module__" not in vars(item)
            return NotImplemented if is_by_name else _reduce_class(item)
        if issubclass(kind, types.ModuleType):
            name = item.__name__
            if sys.modules.get(name) is not item:
                raise pickle.PicklingError(f"the module {name} was not imported by its name")
            return importlib.import_module, (name,)
        if kind is types.MethodType and getattr(item.__func__, "__module__", None) in self.own_modules:
            return _new_method, (item.__func__, item.__self__)
        if id(item) in self.singletons:
            return getattr, self.singletons[id(item)]
        if kind in LOCKS:
            return LOCKS[kind], ()
        if kind.__reduce__ is BaseException.__reduce__:
            # The default would call the class with its message, whatever arguments its constructor takes.
            return _new_exception, (kind, *item.args), vars(item), None, None, _set_dict
        if issubclass(kind, enum.Enum) and kind.__module__ in self.own_modules:
            arguments = () if _builtin_base(kind) is object else (item.value,)
            return _new_instance, (kind, *arguments), vars(item), None, None, _set_dict
        if kind.__module__.partition(".")[0] in ("multiprocessing", "_multiprocessing"):
            raise pickle.PicklingError(f"a {kind.__name__} must be passed to a process as an argument")
        if kind is CACHED_FUNCTION and not self.is_importable(item):
            return _new_cached_function, (item.__wrapped__, item.cache_parameters())
        reduction = _reduce_part(item)
        is_wrapper = kind.__module__ not in self.own_modules and getattr(item, "__module__", None) in self.own_modules
        if reduction is NotImplemented and is_wrapper:
            reduction = item.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
            if isinstance(reduction, str):
                raise pickle.PicklingError(f"a {kind.__name__} can be pickled only by name")
        return reduction

    def reduce_function(self, function: Any) -> Any:
        names = set(_names_in(function.__code__))
        home: Any = sys.modules.get(function.__globals__.get("__name__"))
        copied = {}
        if home is None or vars(home) is not function.__globals__:
            home, copied = None, {name: value for name, value in function.__globals__.items() if name in names}
        elif home.__name__ == "__main__":
            self.mentioned |= names
        fields = {name: getattr(function, name) for name in FUNCTION_FIELDS}
        state = {**fields, **_annotations(function), **vars(function)}, copied
        return _new_function, (function.__code__, home, function.__closure__), state, None, None, _fill_function


def reason(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:200].encode(errors="replace").decode()


def losses(reasons: dict[str, str]) -> list[dict[str, str]]:
    """Formats lost variables for the guest. `_`, the last cell's value, is not worth reporting."""
    return [
        {"name": name.encode(errors="replace").decode(), "why": why} for name, why in reasons.items() if name != "_"
    ]


def _builtin_base(cls: type) -> Any:
    return next(base for base in cls.__mro__ if base.__module__ == "builtins")


def usual_singletons() -> dict[int, tuple[Any, str]]:
    modules = [sys.modules[name] for name in SINGLETONS if name in sys.modules]
    places = [(module, name) for module in modules for name in vars(module) if not name.startswith("__")]
    places += [(sys, name) for name in ("stdin", "stdout", "stderr")]
    return {id(getattr(*place)): place for place in places}


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _annotations(item: Any) -> dict[str, Any]:
    # Since Python 3.14 annotations are evaluated on access, which fails if they name something that does not exist.
    with contextlib.suppress(NameError, AttributeError):
        return {"__annotations__": item.__annotations__}
    return {}


def _reduce_class(cls: Any) -> Any:
    own = vars(cls)
    founding = {name: own[name] for name in FOUNDING if name in own}
    founding["__qualname__"] = cls.__qualname__
    if issubclass(cls, dict):  # a TypedDict takes its original bases for real ones
        founding.pop("__orig_bases__", None)
    slots = (types.MemberDescriptorType, types.GetSetDescriptorType)
    rest = {name: value for name, value in own.items() if name not in NOT_COPIED and not isinstance(value, slots)}
    arguments = type(cls), cls.__name__, cls.__bases__, founding
    # Methods are set first, since another attribute may hold instances that need `__hash__` and such as they are made.
    methods = {name: rest.pop(name) for name, value in own.items() if type(value) in METHODS and name in rest}
    state = Call(_fill_class, cls, methods), {**_annotations(cls), **rest}, _registered_with(cls)
    return _new_class, arguments, state, None, None, _finish_class


def _registered_with(cls: type) -> list[type]:
    """The classes that were made subclasses of `cls` by its `register`."""
    if "_abc_impl" not in vars(cls):
        return []
    return [it for reference in sys.modules["_abc"]._get_dump(cls)[0] if (it := reference())]


class Call:
    """A function call that is made when this object is unpickled."""

    def __init__(self, function: Any, *arguments: object) -> None:
        self.function, self.arguments = function, arguments

    def __reduce__(self) -> Any:
        return self.function, self.arguments


def _reduce_part(item: Any) -> Any:
    """Reduces the objects that functions and classes are made of, such as code, closure cells and properties."""
    kind: Any = type(item)
    if kind is types.CodeType:
        return marshal.loads, (marshal.dumps(item),)
    if kind is types.CellType:
        with contextlib.suppress(ValueError):  # it is empty
            return _new_cell, (), {"cell_contents": item.cell_contents}, None, None, _set_attributes
        return _new_cell, ()
    if kind in (classmethod, staticmethod):
        return kind, (item.__func__,)
    if kind is property:
        return kind, (item.fget, item.fset, item.fdel, item.__doc__)
    if kind is functools.cached_property:
        return kind, (item.func,), {"attrname": item.attrname}
    if kind is types.MappingProxyType:
        return _new_mapping_proxy, tuple(gc.get_referents(item))
    if kind is weakref.WeakKeyDictionary:
        return kind, (dict(item),)
    if kind is typing.TypeVar:
        options = {"bound": item.__bound__, "covariant": item.__covariant__, "contravariant": item.__contravariant__}
        return functools.partial(item.__class__, **options), (item.__name__, *item.__constraints__)
    if kind is typing.NewType:
        return kind, (item.__name__, item.__supertype__)
    return NotImplemented


def _new_method(function: Any, owner: object) -> Any:
    return types.MethodType(function, owner)


def _new_cell() -> types.CellType:
    return types.CellType()


def _new_mapping_proxy(items: dict[Any, Any]) -> Any:
    return types.MappingProxyType(items)


def _new_cached_function(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _new_instance(cls: type, *arguments: object) -> Any:
    return _builtin_base(cls).__new__(cls, *arguments)


def _new_exception(cls: type, *arguments: object) -> Any:
    error = _new_instance(cls, *arguments)
    # `__init__` sets fields such as a SyntaxError's `lineno`. It may fail if these are not the original arguments.
    with contextlib.suppress(Exception):
        _builtin_base(cls).__init__(error, *arguments)
    return error


def _new_function(code: types.CodeType, home: types.ModuleType | None, closure: Any) -> Any:
    names = vars(home) if home else {"__builtins__": sys.modules["builtins"]}
    return types.FunctionType(code, names, closure=closure)


def _fill_function(function: Any, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    _set_attributes(function, state[0])
    function.__globals__.update(state[1])


def _new_class(metaclass: type, name: str, bases: tuple[type, ...], founding: dict[str, Any]) -> type:
    if metaclass.__name__ == "_TypedDictMeta":
        bases = ()
    return types.new_class(name, bases, {"metaclass": metaclass}, lambda body: _set_items(body, founding))


def _fill_class(cls: type, attributes: dict[str, Any]) -> None:
    # Hooks that run when a class is created have already had their effect, so they are set only after loading.
    hooks = ("__init_subclass__", *(("__new__", "__init__", "__prepare__") if issubclass(cls, type) else ()))
    for name, value in attributes.items():
        if name in hooks:
            _hooks.append((cls, name, value))
        else:
            type.__setattr__(cls, name, value)


def _finish_class(cls: type, state: tuple[Any, ...]) -> None:
    _fill_class(cls, state[1])
    for registered in state[2] if len(state) > 2 else ():
        abc.ABCMeta.register(cls, registered)  # type: ignore[arg-type]


def finish_loading() -> None:
    """Sets the class hooks that were held back. Call this after the last load."""
    while _hooks:
        type.__setattr__(*_hooks.pop())


def _set_attributes(item: object, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(item, name, value)


def _set_items(mapping: Any, items: dict[str, Any]) -> None:
    for name, value in items.items():
        mapping[name] = value


def _set_dict(item: object, attributes: dict[str, Any]) -> None:
    vars(item).update(attributes)
