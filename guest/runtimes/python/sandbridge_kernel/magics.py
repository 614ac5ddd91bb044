"""The lines of a notebook that are not Python: `!command`, `%pip` and `%matplotlib`."""

from __future__ import annotations

import ast
import re
import shlex
import subprocess
import sys

from . import shell

MAGIC = re.compile(r"(\s*)(!|%pip\b|%matplotlib\b)(.*)", re.DOTALL)


def parse(source: str, name: str, flags: int) -> ast.AST:
    """Parses a cell, translating its magic lines to Python.

    Only lines with a syntax error are translated, so that strings and `%` operators stay as they are.
    """
    lines = source.split("\n")
    while True:
        try:
            tree: ast.AST = compile("\n".join(lines), name, "exec", flags | ast.PyCF_ONLY_AST, dont_inherit=True)
            return tree
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            magic = MAGIC.fullmatch(lines[index])
            if not magic:
                raise
            indent, kind, rest = magic.groups()
            command = rest.strip() if kind == "!" else f"{shlex.quote(sys.executable)} -m pip {rest.strip()}"
            call = f"__import__('sys').modules[{__name__!r}].run({command!r})"
            lines[index] = indent + ("pass" if kind == "%matplotlib" else call)


def run(command: str) -> None:
    subprocess.run([shell.program(), "-c", command], check=False)
