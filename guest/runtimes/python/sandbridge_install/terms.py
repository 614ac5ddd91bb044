"""A layer's terms, which with the registries decide its contents: the libraries, the Python and what is installed."""

from __future__ import annotations

import json
import os
import re
import sys

#: The path of site-packages, relative to the root of an environment or a layer.
SITE = "lib/python{}.{}{}/site-packages".format(*sys.version_info[:2], "t" * ("t" in sys.abiflags))
#: Raise this when layers are built differently, so that those in a cache are not used.
LAYER_FORMAT = "2"

NAME = r"[A-Za-z0-9][A-Za-z0-9._-]*"
RECORD_NAME = re.compile(r"([\w.]+)-(\d[\d.!]*(?:(?:a|b|rc)\d+)?(?:\.?(?:post|dev)\d+)*(?:\+[\w.]+)?)(?:-py[\d.]+)?")
#: Matches a requirement that may have extras, versions and markers, but no path or URL.
FROM_INDEX = re.compile(rf"{NAME} *(\[[\w., -]*\])? *([<>=!~(][\w.*+!<>=~,() -]*)?(;[^@/\\\n]*)?")
ARCHIVES = (".whl", ".zip", ".gz", ".tgz", ".bz2", ".xz", ".tar")
#: Matches the metadata lines that a resolver reads, except any that names a URL.
FIELD = re.compile(r"(Requires-Dist|Provides-Extra):[^@\r\n]*")


def usual(name: str) -> str:
    """Normalises a project's name to the spelling of its `.dist-info` directory."""
    return re.sub(r"[-_.]+", "_", name).lower()


def platform() -> list[str]:
    system = os.uname()
    try:
        libraries = os.confstr("CS_GNU_LIBC_VERSION")
    except (OSError, ValueError):  # musl, macOS
        libraries = system.release
    return [sys.version, os.path.realpath(sys.executable), system.machine, str(libraries), LAYER_FORMAT]


class Terms:
    def __init__(self, libraries: list[str], platform: list[str], installed: dict[str, list[str]]) -> None:
        self.libraries = libraries
        self.platform = platform
        #: Maps each installed project to its version, followed by its metadata lines that match FIELD.
        self.installed = installed

    @classmethod
    def of_session(cls, libraries: list[str]) -> Terms:
        installed: dict[str, list[str]] = {}
        for directory in sys.path:
            for entry in entries(directory):
                stem, kind = os.path.splitext(entry)
                if kind in (".dist-info", ".egg-info") and (match := RECORD_NAME.fullmatch(stem)):
                    installed.setdefault(usual(match[1]), [match[2], *needs(f"{directory}/{entry}/METADATA")])
        return cls(sorted(set(libraries)), platform(), installed)

    @classmethod
    def parse(cls, text: str) -> Terms:
        terms = cls(**json.loads(text))
        for project, (version, *fields) in terms.installed.items():
            if not RECORD_NAME.fullmatch(f"{project}-{version}") or not all(map(FIELD.fullmatch, fields)):
                raise ValueError(f"{project!r} is not an installed project")
        return terms

    def text(self) -> str:
        return json.dumps(vars(self), sort_keys=True)

    def names_only(self) -> bool:
        return all(FROM_INDEX.fullmatch(library) and not library.endswith(ARCHIVES) for library in self.libraries)

    def is_met(self) -> bool:
        """Whether every library is a plain name that is installed already, which needs no resolver to check."""
        return all(re.fullmatch(NAME, library) and usual(library) in self.installed for library in self.libraries)


def entries(directory: str) -> list[str]:
    try:
        return sorted(os.listdir(directory))
    except OSError:  # it is an archive, or is missing, or is a directory of the user's that the sandbox may not read
        return []


def needs(metadata: str) -> list[str]:
    found = []
    try:
        with open(metadata, encoding="utf-8", errors="replace") as lines:
            for line in iter(lines.readline, "\n"):  # a blank line ends the fields
                if not line:
                    break
                if FIELD.fullmatch(line.strip()):
                    found.append(line.strip())
    except OSError:  # an egg's record has them elsewhere
        pass
    return found
