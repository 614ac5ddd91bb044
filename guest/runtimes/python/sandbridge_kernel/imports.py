"""Makes `import` find what was installed a moment ago, and tells us when a module arrives."""

from __future__ import annotations

import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_callbacks: dict[str, Callable[[Any], None]] = {}


def after_import(name: str, callback: Callable[[Any], None]) -> None:
    """Calls `callback` with the module once it has been imported."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        _callbacks[name] = callback


def _find(name: str, path: Sequence[str] | None, target: ModuleType | None) -> ModuleSpec | None:
    for finder in sys.meta_path:
        if hasattr(finder, "find_spec") and not isinstance(finder, (_Announcer, _SecondLook)):
            spec = finder.find_spec(name, path, target)
            if spec:
                return spec
    return None


class _Announcer:
    """The first finder. It has the loaders of awaited modules call back."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = _find(name, path, target) if name in _callbacks else None
        if spec and spec.loader:
            spec.loader = _AnnouncingLoader(spec)  # type: ignore[assignment]
        return spec


class _AnnouncingLoader:
    """Stands in for one module's loader until the module runs. The real one may serve many, as the frozen one does."""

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
    """The last finder. Before an import fails, it forgets what Python remembers of the disk."""

    def __init__(self) -> None:
        self.sites = site.getsitepackages()
        if site.ENABLE_USER_SITE:
            self.sites.append(site.getusersitepackages())
        self.seen = self.path_files()

    def path_files(self) -> set[tuple[str, str]]:
        present = [place for place in self.sites if os.path.isdir(place)]
        return {(place, name) for place in present for name in os.listdir(place) if name.endswith(".pth")}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if path is None:
            sys.path += [place for place in self.sites if place not in sys.path and os.path.isdir(place)]
            added = self.path_files() - self.seen
            self.seen |= added
            for place in {place for place, _ in added}:
                site.addsitedir(place)
        for place in sys.path if path is None else path:
            sys.path_importer_cache.pop(place, None)
        return _find(name, path, target)


def install(workspace: str) -> None:
    # As in a notebook, the workspace follows the standard library: a user's `token.py` breaks nothing.
    sys.path[:] = [place for place in sys.path if place != os.path.dirname(os.path.dirname(__file__))]
    second_look = _SecondLook()
    packages = min((sys.path.index(place) for place in second_look.sites if place in sys.path), default=len(sys.path))
    sys.path[packages:packages] = [workspace, ""]
    sys.meta_path[:] = [_Announcer(), *sys.meta_path, second_look]
