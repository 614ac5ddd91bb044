"""Makes `import` find what was installed a moment ago, and tells us when a module arrives."""

from __future__ import annotations

import os
import site
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

workspace = ""
_callbacks: dict[str, Callable[[Any], None]] = {}
#: When each module was last looked for, in order to be imported or reloaded. Those outside the workspace are dropped.
_looked_for: dict[str, int] = {}
#: For each module and the time that it was looked for, when its file had last changed. None if that was since.
_changed_as_loaded: dict[tuple[str, int], int | None] = {}
#: For each module that has been reported as stale, the time of the change that it was reported for.
_reported: dict[str, int] = {}


def after_import(name: str, callback: Callable[[Any], None]) -> None:
    """Calls `callback` with the module once it has been imported."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        _callbacks[name] = callback


def is_in_workspace(file: Any) -> bool:
    """Whether `file` is a module's file of the user's own, and not of a package that is installed in the workspace."""
    return type(file) is str and file.startswith(f"{workspace}/") and "-packages/" not in file


def _has_changed(name: str, changed: int) -> bool:
    """Whether a module's file, which last changed at `changed`, is not the one that was loaded.

    Files are stamped by a slower clock than ours, so a change just after an import can seem to come before it.
    """
    looked_for = _looked_for.get(name, changed)
    return _changed_as_loaded.setdefault((name, looked_for), changed if changed <= looked_for else None) != changed


def time_if_current(name: str) -> int | None:
    """When the file of a workspace's module was modified, unless it has changed since the module was loaded."""
    try:
        status = os.stat(vars(sys.modules[name])["__file__"])
    except OSError:
        return None
    return None if _has_changed(name, status.st_ctime_ns) else status.st_mtime_ns


def note_restored(name: str, modified: int | None) -> None:
    """Notes a module that was put back without an import. It is stale unless its file still has that time."""
    is_current = modified is not None and time_if_current(name) == modified
    _looked_for[name] = time.time_ns() if is_current else 0


def stale_modules(source: str) -> list[str]:
    """The workspace's modules whose files have changed since they were loaded.

    Each change is given once, and again whenever the cell in `source` names its module.
    """
    stale = []
    for name in list(_looked_for):
        try:
            # This way of reading it does not make a lazy module load.
            file = object.__getattribute__(sys.modules[name], "__dict__")["__file__"]
            changed = os.stat(file).st_ctime_ns if is_in_workspace(file) else None
        except (AttributeError, KeyError, OSError):
            changed = None
        if changed is None:
            del _looked_for[name]
        elif _has_changed(name, changed) and (_reported.get(name) != changed or name.rpartition(".")[2] in source):
            _reported[name] = changed
            stale.append(name)
    return stale


def _find(name: str, path: Sequence[str] | None, target: ModuleType | None) -> ModuleSpec | None:
    for finder in sys.meta_path:
        if hasattr(finder, "find_spec") and not isinstance(finder, (_Announcer, _SecondLook)):
            spec = finder.find_spec(name, path, target)
            if spec:
                return spec
    return None


class _Sites:
    """The directories of installed packages. Python reads their .pth files only as it starts."""

    def __init__(self) -> None:
        present = [place for place in sys.path if place.endswith(("site-packages", "dist-packages"))]
        self.places = list(dict.fromkeys([*present, *site.getsitepackages()]))
        self._seen = {place: self._look(place) for place in self.places}

    @staticmethod
    def _look(place: str) -> int | None:
        try:
            return os.stat(place).st_mtime_ns
        except OSError:
            return None

    def catch_up(self) -> bool:
        """Adds to the path what has been installed since the last call, and returns whether anything has."""
        now = {place: self._look(place) for place in self.places}
        changed = [place for place in self.places if now[place] != self._seen[place]]
        self._seen = now
        # After any change the session's own directory is read again last, since it puts editable
        # installs' finders first.
        for place in [*changed, self.places[0]] if changed else []:
            known = len(sys.path)
            site.addsitedir(place)
            added, sys.path[known:] = sys.path[known:], []
            after = sys.path.index(place) + 1 if place in sys.path else known
            sys.path[after:after] = added
            sys.path_importer_cache.pop(place, None)
        return bool(changed)


class _Announcer:
    """The first finder. It notices new installs, and arranges for `after_import` callbacks to be called."""

    def __init__(self, sites: _Sites) -> None:
        self._sites = sites

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        _looked_for[name] = time.time_ns()
        has_changed = path is None and self._sites.catch_up()
        spec = _find(name, path, target) if has_changed or name in _callbacks else None
        if spec and spec.loader and name in _callbacks:
            spec.loader = _AnnouncingLoader(spec)  # type: ignore[assignment]
        return spec


class _AnnouncingLoader:
    """Wraps one module's loader, to call its callback once it has run.

    The real loader is not patched, since it may serve many modules, as the frozen one does.
    """

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._real: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._real
        self._real.exec_module(module)
        _callbacks[self._spec.name](module)


class _SecondLook:
    """The last finder. Before an import fails, it clears Python's cached directory listings and tries again."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        for place in sys.path if path is None else path:
            sys.path_importer_cache.pop(place, None)
        return _find(name, path, target)


def install(directory: str) -> None:
    global workspace
    workspace = directory
    # As in a notebook, the workspace comes after the standard library, so that a user's `token.py` breaks nothing.
    sys.path[:] = [place for place in sys.path if place != os.path.dirname(os.path.dirname(__file__))]
    sites = _Sites()
    packages = min((sys.path.index(place) for place in sites.places if place in sys.path), default=len(sys.path))
    sys.path[packages:packages] = [workspace, ""]
    sys.meta_path[:] = [_Announcer(sites), *sys.meta_path, _SecondLook()]
