"""Saves instances as they are in memory.

`pickle` builds an instance again through its class: `__new__`, `__setitem__`, `__setstate__` and so on. A class that
overrides one of those gets another value back. So an instance of the user's own class is copied field by field, past
its methods. Where a class's own way of pickling has to be used, what it leaves out is put back or named.
"""

from __future__ import annotations

import collections
import contextlib
import copyreg
import enum
import pickle
import types
from collections.abc import Callable
from typing import Any

from .pickling import Call

HOOKS = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs__", "__getnewargs_ex__")
IMMUTABLE = (int, float, complex, str, bytes, tuple, frozenset)
MAPPINGS = (dict, collections.OrderedDict, collections.defaultdict, collections.Counter)
COLLECTIONS = (list, set, bytearray, collections.deque)
SIMPLE = {type(None), bool, int, float, complex, str, bytes}
HEAP_TYPE = 1 << 9


def has_hooks(cls: type) -> bool:
    return any(hook in vars(base) for base in cls.__mro__[:-1] for hook in HOOKS)


def is_data(value: Any, depth: int = 4) -> bool:
    """Whether `value` consists only of Python's own numbers, text and containers, and of enumerations' members."""
    kind = type(value)
    if kind is dict and depth:
        return all(is_data(part, depth - 1) for pair in value.items() for part in pair)
    if kind in (list, tuple, set, frozenset) and depth:
        return all(is_data(part, depth - 1) for part in value)
    return kind in SIMPLE or issubclass(kind, enum.Enum)


def reducer(cls: type, is_own: Callable[[type], bool]) -> Callable[[Any], Any]:
    """The function that reduces instances of `cls`, which is one of the user's own classes."""
    foreign = [base for base in cls.__mro__ if not is_own(base)]
    base = next(it for it in foreign if not it.__flags__ & HEAP_TYPE or any(hook in vars(it) for hook in HOOKS))
    if base is not object and base not in IMMUTABLE + MAPPINGS + COLLECTIONS:
        return lambda item: _reduce_through_library(item, foreign)
    members = (vars(owner).items() for owner in cls.__mro__ if owner.__flags__ & HEAP_TYPE and owner is not base)
    slots = [(name, slot) for it in members for name, slot in it if type(slot) is types.MemberDescriptorType]
    return lambda item: _reduce_fields(item, base, slots)


def _reduce_fields(item: Any, base: Any, slots: list[tuple[str, Any]]) -> Any:
    arguments: tuple[Any, ...] = ()
    contents: Any = None
    if base is frozenset:
        arguments = (list(base.__iter__(item)),)
    elif base in IMMUTABLE:
        arguments = base.__getnewargs__(item)
    elif base in MAPPINGS:
        keys = list(base.__iter__(item))
        factory = vars(base)["default_factory"].__get__(item) if base is collections.defaultdict else None
        contents = keys, [dict.__getitem__(item, key) for key in keys], factory
    elif base in COLLECTIONS:
        contents = list(base.__iter__(item)), base.maxlen.__get__(item) if base is collections.deque else None
    filled = []
    for name, slot in slots:
        with contextlib.suppress(AttributeError):  # it is empty
            filled.append((slot.__objclass__, name, slot.__get__(item)))
    if base is object and has_own_hash(type(item)):
        # In a cycle it may be hashed before it is whole, so it begins with the fields that cannot lead back to it.
        early = {
            name: it
            for name, it in [*(_attributes(item) or {}).items(), *(it[1:] for it in filled)]
            if _is_constant(it)
        }
        return _new_with, (type(item), early), (base, None, filled, _attributes(item)), None, None, _fill
    if base is object and not filled:
        return _new, (base, type(item)), _attributes(item), None, None, _set_attributes
    return _new, (base, type(item), *arguments), (base, contents, filled, _attributes(item)), None, None, _fill


def has_own_hash(cls: type) -> bool:
    return type(cls.__hash__) is types.FunctionType


def _is_constant(value: Any) -> bool:
    return type(value) in SIMPLE or (type(value) is tuple and all(type(part) in SIMPLE for part in value))


def check_of_keys(container: Any, hashed: set[type]) -> Call | None:
    """The call that fills a dict or a set again, if a key of it may have been hashed before that was whole."""
    parts = (part for key in container for part in (key if type(key) is tuple else (key,)))
    if not any(type(part) in hashed for part in parts):
        return None
    return Call(_fill_again, container, list(container.items() if type(container) is dict else container))


def _fill_again(container: Any, contents: list[Any]) -> None:
    container.clear()
    container.update(contents)


def is_whole(reduction: Any) -> bool:
    """Whether `reduction` is one that copies every field, and so needs no check."""
    return reduction is not NotImplemented and any(reduction[-1] is setter for setter in (_fill, _set_attributes))


def _reduce_through_library(item: Any, foreign: list[Any]) -> Any:
    """Reduces an instance as its library would, except that the library's constructor makes it and not the user's."""
    reduction = item.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    if isinstance(reduction, str):
        raise pickle.PicklingError(f"a {type(item).__name__} can be pickled only by name")
    make, arguments, *rest = reduction
    maker, initialiser = (next(base for base in foreign if name in vars(base)) for name in ("__new__", "__init__"))
    if make is type(item):
        return _construct, (maker, initialiser, make, *arguments), *rest
    if make is copyreg.__newobj__:  # type: ignore[attr-defined]
        return _new, (maker, *arguments), *rest
    return reduction


def _attributes(item: Any) -> dict[str, Any] | None:
    try:
        attributes: dict[str, Any] = object.__getattribute__(item, "__dict__")
    except AttributeError:
        return None
    return attributes


def _new(base: Any, cls: type, *arguments: Any) -> Any:
    return object.__new__(cls) if base is object else base.__new__(cls, *arguments)


def _new_with(cls: type, fields: dict[str, Any]) -> Any:
    item: Any = object.__new__(cls)
    for name, value in fields.items():
        slot = getattr(cls, name, None)
        if type(slot) is types.MemberDescriptorType:
            slot.__set__(item, value)
        else:
            object.__getattribute__(item, "__dict__")[name] = value
    return item


def _construct(maker: Any, initialiser: Any, cls: type, *arguments: Any) -> Any:
    item = _new(maker, cls, *arguments)
    if initialiser is not object:
        initialiser.__init__(item, *arguments)
    return item


def _set_attributes(item: Any, attributes: dict[str, Any]) -> None:
    # The dictionary itself is given back, since other objects may share it.
    object.__setattr__(item, "__dict__", attributes)


def _fill(item: Any, state: tuple[Any, Any, list[tuple[type, str, Any]], dict[str, Any] | None]) -> None:
    base, contents, slots, attributes = state
    if attributes is not None:
        _set_attributes(item, attributes)
    for owner, name, value in slots:
        vars(owner)[name].__set__(item, value)
    if base in MAPPINGS:
        keys, values, factory = contents
        for key, value in zip(keys, values):
            base.__setitem__(item, key, value)
        if factory is not None:
            base.default_factory.__set__(item, factory)
    elif base is collections.deque:
        base.__init__(item, *contents)
    elif contents:
        base.__init__(item, contents[0])


def check_of(item: Any, is_own: bool) -> Call | None:
    """The call that mends or names what the class's own way of pickling leaves out of `item`.

    A library's private attributes and callbacks are its own business.
    """
    attributes = {name: value for name, value in (_attributes(item) or {}).items() if is_own or name[:1] != "_"}
    data = {name: value for name, value in attributes.items() if is_data(value)}
    attributes = {name: value for name, value in attributes.items() if is_own or not callable(value)}
    others = [name for name in attributes if name not in data and not hasattr(type(item), name)]
    return Call(_check, item, type(item).__qualname__, data, others) if attributes or is_own else None


def _check(item: Any, kind: str, data: dict[str, Any], others: list[str]) -> str | None:
    if type(item).__qualname__ != kind:
        raise pickle.UnpicklingError(f"a {kind} came back as a {type(item).__qualname__}")
    attributes = _attributes(item)
    if attributes is None:
        return None
    attributes.update(data)
    missing = [name for name in others if attributes.get(name) is None]
    return f"a {kind} in it has lost {', '.join(missing)}" if missing else None


def check_of_exception(error: BaseException) -> Call:
    links = error.__cause__, error.__context__, error.__suppress_context__
    return Call(_link_exception, error, *links, error.__traceback__ is not None)


def _link_exception(error: BaseException, cause: Any, context: Any, suppresses: bool, was_raised: bool) -> str | None:
    for name, value in (("__cause__", cause), ("__context__", context), ("__suppress_context__", suppresses)):
        vars(BaseException)[name].__set__(error, value)
    return "an exception in it has lost its traceback" if was_raised else None
