"""Formats a value as text of bounded size. For a large value, only the start and the end are ever formatted."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    #: What opens a container, its members, and what closes it. A member is one value, or a key and a value.
    Shape = tuple[str, Iterable[tuple[Any, ...]], str]

MARKER = "\n[... {} bytes omitted ...]\n"
#: A value up to this many times the limit is formatted whole, so that what is left out is counted exactly.
WHOLE = 20
BRACKETS: dict[type, tuple[str, str]] = {list: ("[", "]"), tuple: ("(", ")"), set: ("{", "}"), dict: ("{", "}")}
#: The modules whose containers have a `repr` that shows all their members, and nothing else that matters.
PLAIN = ("builtins", "collections")


class _Field(str):
    """The name of a record's member."""


def text(value: object, limit: int) -> tuple[str, int]:
    """Formats `value` in at most `limit` bytes. Also returns a lower bound on the bytes that were left out."""
    try:
        size = _least_size(value, WHOLE * limit)
    except (RecursionError, TypeError):  # `repr` can go deeper, and show counts that have no order
        size = 0
    if size <= WHOLE * limit:
        return shortened(repr(value), limit)
    start, end = (_encode(_one_end(value, limit, step)) for step in (1, -1))
    return _joined(start, end, size, limit, MARKER.format("at least {}"))


def shortened(text: str, limit: int) -> tuple[str, int]:
    """Cuts the middle out of a `text` of over `limit` bytes. Also returns how many were left out."""
    whole = _encode(text)
    return (whole.decode(), 0) if len(whole) <= limit else _joined(whole, whole, len(whole), limit, MARKER)


def _joined(start: bytes, end: bytes, size: int, limit: int, marker: str) -> tuple[str, int]:
    half = max(limit - len(marker.format(size)), 0) // 2
    first, last = (part.decode(errors="ignore") for part in (start[:half], end[len(end) - half :]))
    omitted = size - len((first + last).encode())
    return (first + marker.format(omitted) + last)[:limit], omitted


def _encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _shown_by(value: object) -> Any:
    return next(base for base in type(value).__mro__ if "__repr__" in vars(base))


def _is_flat(value: object) -> bool:
    owner = _shown_by(value)
    return owner in (str, bytes, bytearray) or owner.__module__ == "array" or owner.__name__ == "UserString"


def _shape(value: Any) -> Shape | None:
    owner, name = _shown_by(value), type(value).__name__
    if issubclass(owner, tuple) and "_fields" in vars(owner):
        return f"{name}(", zip(map(_Field, value._fields), value), ")"
    if "__dataclass_fields__" in vars(owner) and hasattr(owner.__repr__, "__wrapped__"):
        fields = [field.name for field in sys.modules["dataclasses"].fields(value) if field.repr]
        return f"{name}(", [(_Field(field), getattr(value, field)) for field in fields], ")"
    if owner is type(sys.implementation):
        return "namespace(", [(_Field(field), member) for field, member in vars(value).items()], ")"
    if owner.__module__ not in PLAIN or not hasattr(owner, "__iter__") or owner in (range, memoryview):
        return None
    # Iterate with the class that provides the `repr`, since a subclass's own iteration might change the value.
    members = owner.items(value) if hasattr(owner, "items") else zip(owner.__iter__(value))
    if hasattr(owner, "most_common"):
        members = sorted(members, key=lambda member: member[1], reverse=True)
    opening, closing = BRACKETS.get(owner) or ((f"{name}({{", "})") if hasattr(owner, "items") else (f"{name}([", "])"))
    return opening, members, closing


def _least_size(value: Any, enough: int, within: tuple[int, ...] = ()) -> int:
    """A lower bound on the length of `repr(value)`. It stops counting once that is past `enough`."""
    if value is None or type(value) in (int, float, bool) or id(value) in within:
        return 1
    if _is_flat(value):
        return len(value)
    shape = _shape(value)
    size = 1
    for member in shape[1] if shape else ():
        size += sum(1 + _least_size(part, enough - size, (*within, id(value))) for part in member)
        if size > enough:
            return max(size, 3 * len(value) if hasattr(value, "__len__") else 0)
    return size


def _one_end(value: object, length: int, step: int) -> str:
    """At least `length` characters of the `repr`: from its start if `step` is 1, or from its end if it is -1."""
    taken = []
    for piece in _pieces(value, length, step, ()):
        taken.append(piece)
        length -= len(piece)
        if length <= 0:
            break
    return "".join(taken[::step])


def _pieces(value: Any, length: int, step: int, within: tuple[int, ...]) -> Iterator[str]:
    if type(value) is _Field or id(value) in within:
        yield value if type(value) is _Field else "..."
    elif _is_flat(value):
        yield repr(value[:length] if step == 1 else value[-length:])
    elif shape := _shape(value):
        opening, members, closing = shape[::step]
        if step == -1:
            members = reversed(__import__("collections").deque(members, length))
        yield str(opening)
        for index, member in enumerate(members):
            for position, part in enumerate(member[::step]):
                yield ("=" if type(member[0]) is _Field else ": ") if position else ", " if index else ""
                yield from _pieces(part, length, step, (*within, id(value)))
        yield str(closing)
    else:
        yield repr(value)
