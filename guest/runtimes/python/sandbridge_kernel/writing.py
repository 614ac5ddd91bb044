"""Writes values, each as pickles of its own, so that one which fails costs no other.

A value's pickles are: the value; lists of calls that mend or check it once it is loaded; an empty list; and the list of
the objects in it. Later values refer to those objects by number, so they stay shared.
"""

from __future__ import annotations

import enum
import operator
import pickle
import struct
import sys
import types
from collections.abc import Callable
from typing import IO, Any

from . import arrays, instances, library_settings, odd_values, pickling, sets
from .library_objects import Libraries
from .pickling import Call

#: Types whose identity does not matter, so that variables get copies of them rather than sharing them.
PLAIN = {type(None), bool, int, float, complex, pickle.PickleBuffer, Call}
DICT_ITERATORS: set[type] = {type(iter({}.values())), type(iter({}.items()))}
LONG_TEXT = 1000
LOWEST_ADDRESS = 1 << 32


def is_copied(item: Any) -> bool:
    """Whether each value that holds `item` would get a copy of it. Python has only one of each small integer."""
    kind = type(item)
    if kind in (str, bytes):
        return len(item) < LONG_TEXT
    return kind in (float, complex) or (kind is int and not -5 <= item <= 256)


class TooLargeError(Exception):
    pass


class TooSlowError(BaseException):
    pass


class Writer:
    def __init__(self, pickles: IO[bytes], array_bytes: IO[bytes], limit: int, libraries: Libraries) -> None:
        self.files, self.limit, self.libraries = (pickles, array_bytes), limit, libraries
        self.numbers: dict[int, int] = {}
        # The objects are kept alive here, so that their ids in `numbers` are not reused.
        self.objects: list[object] = []
        self.reducers: dict[type, Callable[[Any], Any]] = {}
        #: The user's classes that have a `__hash__` of their own.
        self.hashed: set[type] = set()
        #: The ids of objects that were alive before saving, if code may have stored one. They mean nothing later.
        self.ids: set[int] = set()
        #: The ids of the numbers and short texts that stay shared. All others are copied.
        self.named: set[int] = set()

    def write(self, data: Any) -> None:
        self._append(self.files[0], data)

    def store_array(self, data: memoryview) -> int:
        return self._append(self.files[1], data)

    def _append(self, file: IO[bytes], data: Any) -> int:
        if sum(it.tell() for it in self.files) + memoryview(data).nbytes > self.limit:
            raise TooLargeError
        offset = file.tell()
        file.write(data)
        return offset

    def save(self, value: object, is_variable: bool) -> dict[str, Any]:
        """Returns where the value's pickles are, or why it was not saved."""
        offsets = [file.tell() for file in self.files]
        # The user's `__getstate__` and its kin are a last resort: they may leave out what made the first try fail.
        for uses_hooks in (False, True):
            pickler = _Pickler(self, uses_hooks, copies_locks=not is_variable)
            try:
                own = pickler.dump_whole(value)
                for file in self.files:
                    file.flush()
            except BaseException as error:
                for file, offset in zip(self.files, offsets):
                    file.truncate(file.seek(offset))
                why = {TooLargeError: "tooLarge", TooSlowError: "tooSlow"}.get(type(error))
                if why or uses_hooks or not pickler.has_met_hooks:
                    return {"why": why or pickling.reason(error)}
            else:
                break
        del pickler
        self.numbers.update(zip(map(id, own), range(len(self.objects), len(self.objects) + len(own))))
        self.objects += own
        return {"offset": offsets[0], "objects": len(own)}


class _Pickler(pickling.Pickler):
    def __init__(self, writer: Writer, uses_hooks: bool, copies_locks: bool) -> None:
        super().__init__(writer, writer.libraries.own_modules, {})  # type: ignore[arg-type]
        self.writer, self.uses_hooks, self.copies_locks = writer, uses_hooks, copies_locks
        self.numbers, self.places, self.ids = writer.numbers, writer.libraries.places, writer.ids
        self.named = writer.named
        self.met: dict[int, object] = {}
        self.has_met_hooks = False
        #: The calls that stand for objects which `reducer_override` is never asked about, by those objects' ids.
        self.substitutes: dict[int, Call] = {}
        self.checks: list[Call] = []

    def dump_whole(self, value: object) -> list[object]:
        """Writes all the pickles of `value`, and returns the objects in it."""
        self.dump(value)
        if hashed := self.writer.hashed:
            containers = [
                item for item in self.met.values() if type(item) in (dict, set) and id(item) not in self.places
            ]
            self.checks[:0] = filter(None, [instances.check_of_keys(item, hashed) for item in containers])
        while self.checks:
            checks, self.checks = self.checks, []
            self.dump(checks)
        self.dump([])
        own = [item for item in self.met.values() if not self._is_everyones(item)]
        self.dump(own)
        return own

    def persistent_id(self, item: Any) -> Any:
        kind = type(item)
        if kind in PLAIN:
            if kind is int and self.ids and item > LOWEST_ADDRESS and item in self.ids:
                self._report("it holds the id() of an object, which now has another")
            if (kind is not float or item == item) and id(item) not in self.named:
                return None
        elif (kind is str or kind is bytes) and len(item) < LONG_TEXT and id(item) not in self.named:
            return None
        key = id(item)
        if (number := self.numbers.get(key)) is not None:
            return number
        if key in self.met:
            return self.substitutes.get(key)
        self.met[key] = item
        if key in self.places:
            self.substitutes[key] = self.writer.libraries.reference(item)
        elif kind is float and item != item:  # containers tell one NaN from another by identity
            self.substitutes[key] = Call(operator.getitem, Call(struct.unpack, "d", struct.pack("d", item)), 0)
        elif kind is frozenset and len(item) > 1:
            order = list(item)
            self.substitutes[key] = Call(sets.frozen, order)
            self.checks.append(Call(sets.arrange, item, order, None))
        elif kind is set and item:
            self.checks.append(Call(sets.arrange, item, list(item), sets.layout_if_needed(item)))
        return self.substitutes.get(key)

    def reducer_override(self, item: Any) -> Any:
        kind = type(item)
        if kind is Call:
            return item.__reduce__()
        if reducer := self.writer.reducers.get(kind):
            return reducer(item)
        if kind in pickling.LOCKS:
            return self._reduce_lock(item)
        if kind is pickling.CACHED_FUNCTION and not self.is_importable(item) and item.cache_info().currsize:
            self._report("the cache of a function in it is empty")
        if issubclass(kind, BaseException):
            self.checks.append(instances.check_of_exception(item))
        if _is_of(kind, "weakref", "finalize"):
            raise pickle.PicklingError("it cleans up when its process ends")
        if _is_of(kind, "numpy", "ndarray"):
            return arrays.reduce(item, self.writer.store_array, self._report)
        if _is_of(kind, "numpy", "void") and item.base is not None:
            self._report(arrays.UNSHARED)
        if kind in DICT_ITERATORS:
            self._report("an iterator in it no longer follows its dict")
        if (reduction := odd_values.reduce(item)) is not NotImplemented:
            return reduction
        if _is_of(kind, "logging", "Handler"):
            return library_settings.reduce_log_handler(item)
        if _is_of(kind, "polars", "Expr") or _is_of(kind, "polars", "LazyFrame"):
            return self._reduce_query(item)
        is_in_pandas = _is_of(kind, "pandas.core.generic", "NDFrame") or _is_of(kind, "pandas", "Index")
        if is_in_pandas and (sharing := arrays.sharing_in_pandas(item)):
            self.checks.append(sharing)
        reduction = super().reducer_override(item)
        if reduction is not NotImplemented or issubclass(kind, (type, enum.Enum, types.FunctionType)):
            return reduction
        return self._reduce_instance(item)

    def _reduce_instance(self, item: Any) -> Any:
        kind = type(item)
        is_own = kind.__module__ in self.own_modules
        if is_own and instances.has_own_hash(kind):
            self.writer.hashed.add(kind)
        if not instances.has_hooks(kind):
            if is_own:
                self.writer.reducers[kind] = instances.reducer(kind, self._is_own)
            return self.writer.reducers[kind](item) if is_own else NotImplemented
        self.has_met_hooks |= is_own
        reduction = instances.reducer(kind, self._is_own)(item) if is_own and not self.uses_hooks else NotImplemented
        if not instances.is_whole(reduction) and (check := instances.check_of(item, is_own and self.uses_hooks)):
            self.checks.append(check)
        return reduction

    def _reduce_query(self, query: Any) -> Any:
        """Polars pickles a Python function in a query by itself, along with a copy of the globals that it uses."""
        reduction = query.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        if isinstance(state := reduction[2], bytes) and b"cloudpickle" in state:
            self._report("a Python function in it no longer sees changes to the variables that it uses")
        return reduction

    def _reduce_lock(self, lock: Any) -> Any:
        """A module often has a lock that guards its globals. A new one serves, unless that one is held."""
        is_free = "unlocked" in repr(lock)
        return (pickling.LOCKS[type(lock)], ()) if self.copies_locks and is_free else NotImplemented

    def _report(self, change: str) -> None:
        self.checks.append(Call(str, change))

    def _is_own(self, cls: type) -> bool:
        return cls.__module__ in self.own_modules

    def _is_everyones(self, item: Any) -> bool:
        """Whether `item` is common to all code, like a module.

        Such an object is not shared by number, so that losing one variable does not lose every other that uses it.
        """
        kind = type(item)
        if kind is types.FunctionType or issubclass(kind, type):
            return self.is_importable(item)
        if kind is tuple:
            return not item
        is_common = kind in (types.ModuleType, types.BuiltinFunctionType) or id(item) in self.places
        return is_common or kind.__module__ == "numpy.dtypes"


def _is_of(kind: type, module: str, name: str) -> bool:
    """Whether `kind` is a library's class or a subclass of it. The library is not imported to find out."""
    return module in sys.modules and issubclass(kind, getattr(sys.modules[module], name, ()))
