"""A project's `.dist-info` directory, whose RECORD lists its files. Paths there are relative to site-packages."""

from __future__ import annotations

import csv
import os

from .terms import SITE, usual

#: The name of the file in which a layer records where it was built. Its scripts name the Python at that place.
ORIGIN = "origin"
#: The name of the file that marks the record of a project which may write among its own files.
WRITES_ITSELF = "writes-itself"


def all_in(root: str) -> list[str]:
    site = os.path.join(root, SITE)
    return [os.path.join(site, name) for name in sorted(os.listdir(site)) if name.endswith(".dist-info")]


def project(record: str) -> str:
    return usual(os.path.basename(record).partition("-")[0])


def read(record: str) -> list[str]:
    with open(f"{record}/RECORD", encoding="utf-8", newline="") as file:
        return [row[0] for row in csv.reader(file) if row]


def append(record: str, paths: list[str]) -> None:
    with open(f"{record}/RECORD", "a", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([path, "", ""] for path in paths)
