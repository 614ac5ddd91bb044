"""Saves some ordinary values that `pickle` refuses: a closed file, a view of a dict, and a pattern's match."""

from __future__ import annotations

import gc
import io
import os
import re
from typing import Any

FILES = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom)
VIEWS = {type(getattr({}, name)()): name for name in ("keys", "values", "items")}


def reduce(item: Any) -> Any:
    kind = type(item)
    if kind in FILES and item.closed and isinstance(getattr(item, "mode", None), str) and hasattr(item, "name"):
        return _closed_file, (item.name, item.mode, getattr(item, "encoding", None))
    if kind in VIEWS:
        return getattr(dict, VIEWS[kind]), tuple(gc.get_referents(item))
    if kind is re.Match:
        for method in ("search", "match", "fullmatch"):
            for start in (item.pos, item.start()):
                again = _match(item.re, method, item.string, start, item.endpos)
                if again and again.regs == item.regs:
                    return _match, (item.re, method, item.string, start, item.endpos)
    return NotImplemented


def _closed_file(name: Any, mode: str, encoding: str | None) -> Any:
    """A file that has been closed, as `with` leaves one. The real file is not touched."""
    file: Any
    with open(os.devnull, mode.replace("x", "w"), encoding=encoding) as file:
        getattr(file, "buffer", file).raw.name = name
    return file


def _match(pattern: re.Pattern[Any], method: str, *arguments: Any) -> Any:
    return getattr(pattern, method)(*arguments)
