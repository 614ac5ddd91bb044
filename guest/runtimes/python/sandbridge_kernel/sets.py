"""Makes a loaded set iterate in the order that it had.

That order is the order of the slots in its table. It depends on the table's size, on which element came first in each
collision, and on what was removed. `pickle` keeps none of those, even under one hash seed.
"""

from __future__ import annotations

import itertools
import sys
from typing import Any, NamedTuple

REORDERED = "a set in it iterates in another order"
#: Adding this to a slot's number gives an integer that hashes to that slot, and is unlikely to be in anybody's set.
FILLER = 1 << 59
FEW = 5


class Layout(NamedTuple):
    """A set's table."""

    size: int
    #: The slots of its elements, and those that removed elements have left.
    taken: list[int]
    removed: list[int]
    #: The slot at which `pop` will begin to look.
    finger: int


def layout_if_needed(items: set[Any]) -> Layout | None:
    """The layout of a set, unless adding its elements to a new one, in their order, gives the same."""
    if not (fields := _fields(items)):
        return None
    fill, used, mask, table, _, finger = fields
    order = list(items)
    if fill == used and not finger and (_fields(copy := set(order)) or fields)[2] == mask and _has_order(copy, order):
        return None
    import ctypes

    keys = memoryview(ctypes.string_at(table, 2 * ctypes.sizeof(ctypes.c_size_t) * (mask + 1))).cast("P")[::2]
    present = set(map(id, order))
    taken = [slot for slot, key in enumerate(keys) if key in present]
    removed = [slot for slot, key in enumerate(keys) if key and key not in present]
    return Layout(mask + 1, taken, removed, finger & mask)


def _fields(items: set[Any]) -> list[int] | None:
    """The first fields of CPython's `PySetObject`, or None if they cannot be read. They are never written."""
    try:
        import ctypes
    except ImportError:
        return None
    if sys.implementation.name != "cpython":
        return None
    fields = list((ctypes.c_size_t * 6).from_address(id(items) + object.__basicsize__))
    fill, used, mask = fields[:3]
    return fields if used == len(items) and used <= fill <= mask and mask & (mask + 1) == 0 else None


def arrange(items: Any, order: list[Any], layout: Layout | None) -> str | None:
    """Puts the elements of a loaded set back in their slots. Returns what differs, if it still iterates otherwise."""
    if layout:
        slots = layout.taken + layout.removed
        _fill(items, layout.size, [FILLER + slot for slot in slots])
        for _ in range(sum(slot < layout.finger for slot in slots)):
            items.add(items.pop())
        # An element goes into the first free slot that it tries, and only its own is free.
        for element, slot in zip(order, layout.taken):
            items.remove(FILLER + slot)
            items.add(element)
        for slot in layout.removed:
            items.remove(FILLER + slot)
    return None if _has_order(items, order) else REORDERED


def frozen(order: list[Any]) -> frozenset[Any]:
    """A frozen set of these elements: in this order, if one of the usual ways of making it gives that."""
    attempts = [order, order[::-1], dict.fromkeys(order), set(order)]
    tried: Any = itertools.permutations(order) if len(order) <= FEW else ()
    for attempt in itertools.chain(attempts, tried):
        if _has_order(made := frozenset(attempt), order):
            break
    return made


def _fill(items: set[Any], size: int, fillers: list[int]) -> None:
    """Replaces the set's elements with `fillers`, in a table of `size`. Adding many at once sizes it differently."""
    for at_once in (0, len(fillers), size // 4):
        items.clear()
        items.update(dict.fromkeys(fillers[:at_once]))
        items.update(fillers[at_once:])
        if not (fields := _fields(items)) or fields[2] + 1 == size:
            return


def _has_order(items: Any, order: list[Any]) -> bool:
    return len(items) == len(order) and all(ours is theirs for ours, theirs in zip(items, order))
