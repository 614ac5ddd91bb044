"""Builds a layer: an environment that holds only what the libraries add, compiled."""

from __future__ import annotations

import glob
import os
import py_compile
import re
import shutil
import subprocess
import sys
import warnings
from importlib import import_module
from importlib.util import cache_from_source, find_spec
from pathlib import Path

from . import records
from .terms import SITE, Terms

STAND_IN = "stand-in"
#: The prefix of the environment variables that hold the user's limits on versions, in a project.
FOR_LIBRARIES = "SANDBRIDGE_LIBRARIES_"
#: How many processes install or compile at once. More would strain the sandbox's limits.
WORKERS = min(os.cpu_count() or 1, 4)
MOST_FILES_COPIED = 400
MOST_BYTES_COPIED = 32 << 20
FINDS_ITSELF = re.compile(rb"__file__|__path__|__spec__|resources|inspect\.getfile")
WRITES = re.compile(
    rb"""open\(.*["'](?:[wax][bt+]*|r[bt]?\+[bt]?)["']|write_(?:text|bytes)\(|O_(?:WRONLY|RDWR)|sqlite3\.connect\("""
    rb"|\.(?:chmod|mkdir|makedirs|touch|unlink|rename|extractall)\(|os\.(?:replace|remove)\(|shutil\.(?:copy|move)"
)


def build(terms: Terms, root: str, *, may_use_uv: bool) -> None:
    layer, work = Path(root), Path(f"{root}-work")
    python = make_environment(layer, terms)
    uv = find_uv() if may_use_uv else None
    command, variables = by_uv(uv, python, work) if uv else by_pip(python, work)
    if status := subprocess.call([*command, "--", *terms.libraries], env={**os.environ, **variables}):
        sys.exit(status)
    for record in records.all_in(root):
        if Path(record, STAND_IN).exists():
            shutil.rmtree(record)
    python.unlink()
    (layer / records.ORIGIN).write_text(root)
    sys.pycache_prefix = None
    compile_below(os.path.join(root, SITE))
    for record in records.all_in(root):
        compiled = [cache_from_source(path) for path in records.read(record) if path.endswith(".py")]
        records.append(record, [path for path in compiled if (layer / SITE / path).exists()])
        if may_write_itself([layer / SITE / path for path in records.read(record)]):
            Path(record, records.WRITES_ITSELF).touch()


def may_write_itself(files: list[Path]) -> bool:
    """Whether a project both finds its own files and writes some. One too large to copy quickly does not count."""
    if len(files) > MOST_FILES_COPIED or sum(it.stat().st_size for it in files if it.exists()) > MOST_BYTES_COPIED:
        return False
    source = b"\n".join(it.read_bytes() for it in files if it.suffix == ".py" and it.exists())
    return bool(FINDS_ITSELF.search(source) and WRITES.search(source))


def make_environment(layer: Path, terms: Terms) -> Path:
    """Makes the layer's environment, and returns its Python.

    Each project that is already installed gets a record with no files, so that the installer keeps its version.
    """
    (layer / SITE).mkdir(parents=True)
    # Fedora's Python puts compiled packages in `lib64`.
    (layer / "lib64").symlink_to("lib")
    for project, (version, *fields) in terms.installed.items():
        record = layer / SITE / f"{project}-{version}.dist-info"
        record.mkdir()
        metadata = ["Metadata-Version: 2.1", f"Name: {project}", f"Version: {version}", *fields, ""]
        (record / "METADATA").write_text("\n".join(metadata), encoding="utf-8")
        (record / STAND_IN).touch()
        (record / "RECORD").write_text("".join(f"{record.name}/{it},,\n" for it in ("METADATA", STAND_IN, "RECORD")))
    ours = Path(sys.prefix, "pyvenv.cfg").read_text().splitlines()
    (layer / "pyvenv.cfg").write_text(f"{ours[0]}\ninclude-system-site-packages = false\n")
    (layer / "bin").mkdir()
    (layer / "bin/python").symlink_to(os.path.realpath(sys.executable))
    return layer / "bin/python"


def find_uv() -> str | None:
    """Finds a real uv. Our wrapper script of that name is skipped, since it would install uv."""
    state = os.path.dirname(sys.prefix)
    return shutil.which("uv", path=os.environ["PATH"].replace(f"{state}/bin:", ""))


def by_uv(uv: str, python: Path, work: Path) -> tuple[list[str], dict[str, str]]:
    command = [uv, "pip", "install", "--no-config", "--python", str(python), "--cache-dir", str(work)]
    limits = {name.removeprefix(FOR_LIBRARIES): it for name, it in os.environ.items() if name.startswith(FOR_LIBRARIES)}
    return command, {
        **limits,
        "UV_DEFAULT_INDEX": os.environ["SANDBRIDGE_UV_INDEX"],
        "UV_COMPILE_BYTECODE": "0",
        "UV_CONCURRENT_INSTALLS": str(WORKERS),
        "UV_LINK_MODE": "hardlink",
    }


def by_pip(python: Path, work: Path) -> tuple[list[str], dict[str, str]]:
    """The command and variables that install with pip. The layer's Python can import pip, but no package beside it."""
    if (pip := find_spec("pip")) and pip.origin:
        work.mkdir()
        (work / "pip").symlink_to(os.path.dirname(pip.origin))
        places = [str(work)]
    else:
        bundled = (
            Path(str(import_module("ensurepip").__file__)).with_name("_bundled") if find_spec("ensurepip") else work
        )
        places = glob.glob(f"{glob.escape(str(bundled))}/pip*.whl")
    if not places:
        sys.exit("This Python has no pip. Install uv or pip outside the sandbox (on Debian: python3-pip).")
    start = f"import runpy, sys; sys.path.insert(0, {places[0]!r}); runpy.run_module('pip', run_name='__main__')"
    flags = ["--no-compile", "--no-warn-conflicts", "--no-warn-script-location", "--progress-bar=off"]
    return [str(python), "-IBc", start, "install", *flags], {}


def compile_below(site: str) -> None:
    """Compiles the modules under `site`, since bytecode cannot be added to a layer once it is lent.

    Directories named `tests` are skipped, since they can be half of a package.
    """
    sources: list[str] = []
    for directory, inner, names in os.walk(site, followlinks=True):
        inner[:] = [name for name in inner if name != "tests"]
        sources += [os.path.join(directory, name) for name in names if name.endswith(".py")]
    sources = sorted((it for it in sources if not os.path.exists(cache_from_source(it))), key=os.path.getsize)
    warnings.simplefilter("ignore")
    workers = []
    for share in range(WORKERS):
        if worker := os.fork():
            workers.append(worker)
            continue
        try:
            for source in sources[share::WORKERS]:
                py_compile.compile(source, quiet=2, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
        finally:
            os._exit(0)
    for worker in workers:
        os.waitpid(worker, 0)
