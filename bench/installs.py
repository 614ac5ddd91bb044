"""Installing packages and then importing them, beside uv and npm. It downloads from the machine's own registries."""

from __future__ import annotations

import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .clients import ENVIRONMENT, IMAGE, Http, expect, shim, worker
from .contenders import Contender, Once, from_cold

ROUNDS = 7
PANDAS = ["pandas"], "import pandas"
SCIENCE = ["pandas", "scipy", "scikit-learn", "matplotlib"], "import pandas, scipy, sklearn, matplotlib"
WEB = ["typescript", "lodash"], "require('typescript/package.json'); require('lodash')"
NOT_IN_IMAGE = ["sympy"], "import sympy"
#: With the first, uv's environment would be compiled anew at each import.
USERS = {
    name: value for name, value in ENVIRONMENT.items() if name not in ("PYTHONDONTWRITEBYTECODE", "PIP_FIND_LINKS")
}

Work = tuple[list[str], str]


def cell(call: Callable[..., dict[str, object]], work: Work) -> str:
    tool, four = ("execute_javascript", "console.log(4)") if work is WEB else ("execute_python", "print(4)")
    result = call(tool, code=f"{work[1]}; {four}", libraries=work[0], sessionId=str(uuid.uuid4()))
    return str(result.get("stdout") or result)


@contextmanager
def later_session(work: Work, backend: str = "bubblewrap", cache: str | None = None) -> Iterator[Once]:
    with tempfile.TemporaryDirectory() as own, shim(backend, "--cache-dir", cache or own, PIP_FIND_LINKS="") as server:
        yield partial(cell, server.call, work)


@contextmanager
def later_shim(work: Work) -> Iterator[Once]:
    with tempfile.TemporaryDirectory() as cache, from_cold(partial(later_session, work, cache=cache)) as once:
        yield once


def run(*command: str, **variables: str) -> str:
    with tempfile.TemporaryDirectory() as empty:
        return subprocess.check_output(command, env={**USERS, **variables}, cwd=empty, text=True)


@contextmanager
def uv(work: Work) -> Iterator[Once]:
    words = ["uv", "run", "--quiet", "--no-project", "--python=python3", *(f"--with={name}" for name in work[0])]
    with tempfile.TemporaryDirectory() as cache:
        yield partial(run, *words, "python", "-c", f"{work[1]}; print(4)", UV_CACHE_DIR=cache)


@contextmanager
def npm(work: Work) -> Iterator[Once]:
    script = 'cd "$(mktemp -d -p "$0")" && npm install --prefix . --silent --prefer-offline --no-audit "$@"'
    script += f' && node -e "{work[1]}; console.log(4)"'
    with tempfile.TemporaryDirectory() as scratch:
        yield partial(run, "sh", "-c", script, scratch, *work[0], npm_config_cache=f"{scratch}/cache")


@contextmanager
def through_worker(work: Work) -> Iterator[Callable[[], Once]]:
    """Gives a way to start a container, which gives the install."""
    with worker() as address:

        def start() -> Once:
            call, session = Http(address).call, str(uuid.uuid4())
            call("execute_python", code="0", sessionId=session)
            return partial(cell, lambda tool, **arguments: call(tool, **{**arguments, "sessionId": session}), work)

        yield start


@contextmanager
def uv_in_image(work: Work) -> Iterator[Callable[[], Once]]:
    authorities = Path(USERS.get("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt")).resolve()
    flags = "--network=host", f"--volume={authorities}:/authorities:ro", "--env=SSL_CERT_FILE=/authorities"
    name = run("docker", "run", "--detach", "--rm", "--init", *flags, "--entrypoint=sleep", IMAGE, "infinity").strip()
    script = f"""cd $(mktemp -d) && uv pip install -q --cache-dir cache --target . {" ".join(work[0])}"""
    try:
        yield lambda: partial(run, "docker", "exec", name, "sh", "-c", f"{script} && python3 -c '{work[1]}; print(4)'")
    finally:
        run("docker", "kill", name)


@dataclass
class Row:
    title: str
    ours: Contender
    peer: str
    theirs: Contender
    target: float


def seconds(once: Once) -> float:
    # What the last round left running or unwritten is not this one's.
    subprocess.check_call(["sync"])
    time.sleep(1.5)
    started = time.perf_counter()
    expect(once(), "4\n")
    return time.perf_counter() - started


ROWS = [
    Row(
        "pandas, empty cache, bubblewrap",
        partial(from_cold, partial(later_session, PANDAS)),
        "uv run, empty cache",
        partial(from_cold, partial(uv, PANDAS)),
        1.25,
    ),
    Row("pandas, a later session", partial(later_session, PANDAS), "uv run, warm", partial(uv, PANDAS), 1),
    Row("pandas, a later shim", partial(later_shim, PANDAS), "uv run, warm", partial(uv, PANDAS), 1),
    Row(
        "Four packages, a later session, bubblewrap",
        partial(later_session, SCIENCE),
        "uv run, warm",
        partial(uv, SCIENCE),
        1.25,
    ),
    Row(
        "Four packages, a later session, Docker",
        partial(later_session, SCIENCE, "docker"),
        "uv run, warm",
        partial(uv, SCIENCE),
        1.25,
    ),
    Row(
        "typescript and lodash, a later session", partial(later_session, WEB), "npm install, warm", partial(npm, WEB), 1
    ),
]


def compare(
    title: str, peer: str, target: float, prepare_ours: Callable[[], Once], prepare_theirs: Callable[[], Once]
) -> None:
    """They take turns, after a round that fills their caches."""
    rounds = [(seconds(prepare_ours()), seconds(prepare_theirs())) for _ in range(1 + ROUNDS)][1:]
    ours, theirs = map(statistics.median, zip(*rounds))
    verdict = "met" if ours <= target * theirs else "missed"
    print(f"| {title} | {ours:.2f} | {peer} | {theirs:.2f} | {ours / theirs:.2f} | {target}: {verdict} |", flush=True)


def print_installs(is_wanted: Callable[[str], bool]) -> None:
    print("| Install, then import | Seconds | Beside | Its seconds | Ratio | Target |\n" + "|---" * 6 + "|")
    for row in (row for row in ROWS if is_wanted(f"Install {row.title}")):
        with row.ours() as ours, row.theirs() as theirs:
            compare(row.title, row.peer, row.target, lambda: ours, lambda: theirs)
    if is_wanted(f"Install {(title := 'sympy, through the Worker')}"):
        with through_worker(NOT_IN_IMAGE) as start_ours, uv_in_image(NOT_IN_IMAGE) as start_theirs:
            compare(title, "uv in the same image", 2, start_ours, start_theirs)
