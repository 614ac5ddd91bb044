"""Saves numpy's arrays so that those which shared memory still do, and pandas still knows which of its objects do.

`pickle` would give each view a copy. Here the array that owns the memory is saved once, and a view as a place in it.
"""

from __future__ import annotations

import array as array_module
import importlib
import mmap
import os
import pickle
import sys
from collections.abc import Callable
from typing import IO, Any

from . import workspace_modules
from .pickling import Call

UNSHARED = "an array in it no longer shares memory with the one that it was a part of"
#: The buffers of the standard library that an array can be a view of.
BUFFERS = (bytearray, array_module.array)

#: The file of the arrays' bytes, while variables are being loaded. Reading it straight into an array saves a copy.
source: IO[bytes] | None = None
#: For each group of pandas's objects that share memory, the list of references that it has been given in this process.
_groups: dict[str, Any] = {}


def reduce(array: Any, store: Callable[[memoryview], int], report: Callable[[str], None]) -> Any:
    """Reduces an array of any class. `store` writes bytes to the arrays' file, and returns their offset."""
    numpy, kind = sys.modules["numpy"], type(array)
    plain = numpy.ndarray.view(array, numpy.ndarray)
    owner = _owner(array)
    if owner is array and plain.size and isinstance(array.base, numpy.ndarray) and array.base.dtype.hasobject:
        report(UNSHARED)
    if owner is not array:
        start = _address(owner if isinstance(owner, numpy.ndarray) else numpy.frombuffer(owner, "u1"))
        made = Call(_view, owner, _address(plain) - start, plain.shape, plain.strides, plain.dtype)
    elif isinstance(array, numpy.memmap) and isinstance(array.base, mmap.mmap):
        return _reduce_mapped(array)
    elif plain.dtype.hasobject:
        if kind is numpy.ndarray and plain.flags.writeable:
            return NotImplemented
        made = Call(numpy.array, plain.copy("K"))
    else:
        axes = _axes(plain)
        in_memory = numpy.ascontiguousarray(plain.transpose(axes))
        offset = store(in_memory.reshape(-1).view("u1").data if in_memory.nbytes else memoryview(b""))
        made = Call(_read, offset, plain.shape, plain.dtype, axes)
    attributes = {name: value for name, value in getattr(array, "__dict__", {}).items() if name != "_mmap"}
    return _finish, (made, kind, plain.flags.writeable), attributes or None, None, None, _set_attributes


def _owner(array: Any) -> Any:
    """The furthest array or buffer whose memory `array` lies in, and that a view can be made of again."""
    numpy = sys.modules["numpy"]
    owner = link = array
    while link is not None:
        if isinstance(link, numpy.ndarray):
            plain = numpy.ndarray.view(link, numpy.ndarray)
            has_objects = array.dtype.hasobject or plain.dtype.hasobject
            is_alike = not has_objects or (plain.dtype == array.dtype == object and plain.flags.forc)
            if is_alike and plain.transpose(_axes(plain)).flags.c_contiguous:
                owner = link
            link = link.base
        elif type(link) in BUFFERS:
            return link
        elif type(link) is memoryview:
            link = link.obj
        else:  # `as_strided` puts an object of its own in between
            link = link.base if type(link).__name__ == "DummyArray" else None
    return owner if array.size else array


def _axes(array: Any) -> list[int]:
    """The array's axes in the order that they have in memory."""
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def _address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def _reduce_mapped(array: Any) -> Any:
    if array.mode == "c" or not array.filename or not os.path.exists(array.filename):
        raise pickle.PicklingError("its memory map is not of a file that can be opened again")
    path = Call(workspace_modules.absolute, workspace_modules.relative(str(array.filename)))
    order = "C" if array.flags.c_contiguous else "F"
    return sys.modules["numpy"].memmap, (
        path,
        array.dtype,
        "r" if array.mode == "r" else "r+",
        array.offset,
        array.shape,
        order,
    )


def _read(offset: int, shape: tuple[int, ...], dtype: Any, axes: list[int]) -> Any:
    numpy = sys.modules["numpy"]
    strides, step = [0] * len(shape), dtype.itemsize
    for axis in reversed(axes):
        strides[axis], step = step, step * shape[axis]
    array = numpy.ndarray(shape, dtype, strides=strides if step else None)
    if step and source:
        source.seek(offset)
        if source.readinto(array.transpose(axes).reshape(-1).view("u1")) != step:  # type: ignore[attr-defined]
            raise EOFError("an array's bytes are missing")
    return array


def _view(owner: Any, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any) -> Any:
    numpy = sys.modules["numpy"]
    flat = owner if type(owner) in BUFFERS else numpy.ndarray.view(owner, numpy.ndarray).ravel("K")
    if dtype.hasobject:
        tricks = importlib.import_module("numpy.lib.stride_tricks")
        return tricks.as_strided(flat[offset // dtype.itemsize :], shape, strides)
    return numpy.ndarray(shape, dtype, flat, offset, strides)


def _finish(array: Any, kind: type, is_writeable: bool) -> Any:
    array = array if type(array) is kind else array.view(kind)
    if not is_writeable:
        array.flags.writeable = False
    return array


def _set_attributes(array: Any, attributes: dict[str, Any]) -> None:
    vars(array).update(attributes)


def sharing_in_pandas(item: Any) -> Call | None:
    """The call that tells a loaded frame, series or index what it shares memory with, so that a write copies first."""
    groups = [hex(id(references)) if references is not None else None for references in map(_references, _parts(item))]
    return Call(_join_groups, item, groups) if any(groups) else None


def _parts(item: Any) -> list[Any]:
    return [item] if isinstance(item, sys.modules["pandas"].Index) else list(item._mgr.blocks)


def _references(part: Any) -> Any:
    is_index = isinstance(part, sys.modules["pandas"].Index)
    return vars(part).get("_references") if is_index else getattr(part, "refs", None)


def _join_groups(item: Any, groups: list[str | None]) -> None:
    for part, group in zip(_parts(item), groups):
        if group is None or (own := _references(part)) is None or _groups.setdefault(group, own) is own:
            continue
        if part is item:
            part._references = _groups[group]
            _groups[group].add_index_reference(part)
        else:
            part.refs = _groups[group]
            _groups[group].add_reference(part)
