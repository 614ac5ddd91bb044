"""Puts a layer's projects in the session's environment, where pip and uv can upgrade or remove them."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from . import records
from .terms import SITE

OURS = os.path.join(sys.prefix, SITE)
LONGEST_INTERPRETER = 250


def move(layer: str) -> None:
    """Moves the files of a layer that belongs to this sandbox alone into the environment."""
    remove_replaced(layer)
    for record in records.all_in(layer):
        put_all(records.read(record), layer, os.replace)


def link(layer: str) -> None:
    """Links a lent layer into the environment. Each RECORD lists the links, so that uninstalling removes them.

    A project that seems to write among its own files is copied instead.
    """
    remove_replaced(layer)
    projects = {record: records.read(record) for record in records.all_in(layer)}
    for record, paths in projects.items():
        if os.path.exists(f"{record}/{records.WRITES_ITSELF}"):
            import shutil

            put_all(paths, layer, shutil.copy2)
            continue
        others = {os.path.dirname(path) for other in projects if other != record for path in projects[other]}
        entries = [entry for entry in fewest_entries(paths, others) if not entry.endswith(".dist-info/RECORD")]
        put_all(entries, layer, os.symlink)
        name = os.path.basename(record)
        records.append(os.path.join(OURS, name), [*entries, f"{name}/RECORD"])


def fewest_entries(paths: list[str], others: set[str]) -> list[str]:
    """A package that is one project's alone is a real directory, with a link to each thing in it.

    Later installs can then add to it, and pip, which looks only at files, does not take a namespace for empty.
    """
    packages = {os.path.dirname(path) for path in paths if path.endswith("/__init__.py")}
    shared = {ancestor for directory in others for ancestor in ancestors(directory + "/")}
    # Directories with native libraries are not linked whole: those find others by `..`, perhaps in another layer.
    native = {ancestor for path in paths if path.endswith(".so") or ".so." in path for ancestor in ancestors(path)}
    units: dict[str, str | None] = {}

    def unit_of(directory: str) -> str | None:
        # `__pycache__` is not linked by itself: pip removes a module's bytecode with it, and would follow that link.
        chain = ancestors(directory.removesuffix("/__pycache__") + "/")
        for package, inner in zip(chain, chain[1:]):
            is_whole = package in packages and package not in shared and inner not in native
            if is_whole and not os.path.lexists(os.path.join(OURS, inner)):
                return inner
        return None

    for directory in map(os.path.dirname, paths):
        if directory not in units:
            units[directory] = unit_of(directory)
    return list(dict.fromkeys(units[os.path.dirname(path)] or path for path in paths))


def ancestors(path: str) -> list[str]:
    """The directories that contain `path`, outermost first."""
    return [path[:end] for end, letter in enumerate(path) if letter == "/"]


def put_all(entries: list[str], layer: str, put: Callable[[str, str], object]) -> None:
    made = {""}
    # The `.dist-info` files come last, so that an install which is cut short does not look complete.
    for entry in sorted(set(entries), key=lambda entry: ".dist-info/" in entry):
        for directory in ancestors(entry):
            if directory not in made:
                made.add(directory)
                make_writable(os.path.join(OURS, directory))
        source, target = os.path.join(layer, SITE, entry), os.path.join(OURS, entry)
        if not os.path.lexists(source):
            continue
        if os.path.lexists(target):
            os.unlink(target)
        if entry.startswith("../../../bin/"):
            copy_script(source, target, layer)
        else:
            put(source, target)


def make_writable(directory: str) -> None:
    """Makes `directory` a real directory. If it is a link into a layer, it becomes a directory of links."""
    if os.path.islink(directory):
        lent = os.readlink(directory)
        os.unlink(directory)
        os.mkdir(directory)
        for name in os.listdir(lent):
            os.symlink(os.path.join(lent, name), os.path.join(directory, name))
    os.makedirs(directory, exist_ok=True)


def copy_script(source: str, target: str, layer: str) -> None:
    with open(os.path.join(layer, records.ORIGIN), "rb") as origin, open(source, "rb") as script:
        built_for, content = origin.read() + b"/bin/python", script.read()
    if content.startswith(b"#!"):
        content = started_by(os.fsencode(sys.executable), content, built_for)
    with open(target, "wb", opener=lambda path, flags: os.open(path, flags, 0o777)) as copy:
        copy.write(content)


def started_by(python: bytes, script: bytes, earlier: bytes) -> bytes:
    """`script`, with `python` in place of `earlier`. A `#!` line ends at a space, so a shell starts such a path."""
    first, _, rest = script.partition(b"\n")
    if first != b"#!" + earlier or (len(python.split()) == 1 and len(python) < LONGEST_INTERPRETER):
        return script.replace(earlier, python, 1)
    # The shell takes these lines for a command, and Python for a string.
    quoted = python.replace(b"'", b"'\"'\"'")
    return b"#!/bin/sh\n'''exec' '%b' \"$0\" \"$@\"\n' '''\n%b" % (quoted, rest)


def remove_replaced(layer: str) -> None:
    """Uninstalls the session's own versions of the layer's projects."""
    arriving = set(map(records.project, records.all_in(layer)))
    for record in records.all_in(sys.prefix):
        if records.project(record) not in arriving:
            continue
        import shutil
        from contextlib import suppress
        from importlib.util import cache_from_source

        paths = [os.path.normpath(os.path.join(OURS, path)) for path in records.read(record)]
        paths += [cache_from_source(path) for path in paths if path.endswith(".py")]
        for path in paths:
            with suppress(OSError):
                os.unlink(path)
        shutil.rmtree(record)
        for directory in sorted({os.path.dirname(path) for path in paths}, reverse=True):
            with suppress(OSError):
                os.removedirs(directory)
