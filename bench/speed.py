"""Sandbridge beside its peers, as Markdown tables."""

from __future__ import annotations

import math
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

from . import contenders, guard, history, installs, load, network, processes, sleep, tools, transfers
from .clients import IMAGE, expect, shim
from .contenders import CODE, NODE_CODE, Contender, command, from_cold, tool

WARM_UP = 3


@dataclass
class Peer:
    name: str
    contender: Contender


@dataclass
class Row:
    title: str
    ours: Callable[[tuple[str, ...]], Contender]
    """Takes the shim's extra flags."""
    peer: Peer
    target: float | None
    """Our time over the peer's."""
    count: int
    pause: float = 0.0
    uses_spares: bool = True


def cell(flags: tuple[str, ...]) -> Contender:
    return partial(tool, "bubblewrap", flags, "execute_python", code=CODE)


def cold_cell(flags: tuple[str, ...]) -> Contender:
    return partial(from_cold, cell(flags))


def fresh(
    backend: str = "bubblewrap", mode: str = "ephemeral", language: str = "python"
) -> Callable[[tuple[str, ...]], Contender]:
    arguments = {"code": CODE if language == "python" else NODE_CODE, "language": language, "persistenceMode": mode}
    return lambda flags: partial(tool, backend, flags, "sandbox_exec", **arguments)


DOCKER_RUN = "docker", "run", "--rm", "--network=none", "--entrypoint=python3", IMAGE, "-c", CODE

IPYKERNEL = Peer("ipykernel", contenders.ipykernel)
POSIT = Peer("posit-mcp-repl", contenders.posit_repl)
COLD_POSIT = Peer(POSIT.name, partial(from_cold, POSIT.contender))
PYTHON = Peer("bare python3 -c", partial(command, "python3", "-c", CODE))
NODE = Peer("bare node -e", partial(command, "node", "-e", NODE_CODE))
DOCKER = Peer("docker run --rm", partial(command, *DOCKER_RUN))
LLM_SANDBOX = Peer("llm-sandbox", contenders.llm_sandbox)
PASS_THROUGH = Peer("a pass-through", contenders.pass_through)

ROWS = [
    Row("Warm execute_python, bubblewrap", cell, IPYKERNEL, 1 / 8, 1000, uses_spares=False),
    Row("Warm execute_python, bubblewrap", cell, POSIT, None, 100, uses_spares=False),
    Row("A warm cell from the Python package", lambda _: contenders.package, IPYKERNEL, 1 / 4, 1000, uses_spares=False),
    Row("Ephemeral Python, bubblewrap, 0.3 s apart", fresh(), PYTHON, 0.6, 50, 0.3),
    Row("Ephemeral JavaScript, bubblewrap, 0.3 s apart", fresh(language="javascript"), NODE, 0.25, 50, 0.3),
    Row("Ephemeral Python, bubblewrap, back to back", fresh(), PYTHON, 2, 300),
    Row("Ephemeral Python, Docker, 1 s apart", fresh("docker"), DOCKER, 1 / 20, 20, 1),
    Row("Session sandbox_exec, Docker, 0.3 s apart", fresh("docker", "session"), LLM_SANDBOX, 1 / 15, 40, 0.3),
    Row("Start to first execute_python result", cold_cell, COLD_POSIT, 1 / 4, 20, 0.3),
    Row("Warm execute_python, Worker", lambda _: contenders.our_worker, PASS_THROUGH, 1.5, 500, uses_spares=False),
]


def measure(contender: Contender, row: Row) -> list[float]:
    """Each call's milliseconds, in ascending order."""
    times = []
    with contender() as once:
        for _ in range(WARM_UP + row.count):
            time.sleep(row.pause)
            started = time.perf_counter()
            output = once()
            times.append((time.perf_counter() - started) * 1000)
            expect(output, "4\n")
    return sorted(times[WARM_UP:])


def summary(times: list[float]) -> str:
    figures = statistics.median(times), times[math.ceil(0.99 * len(times)) - 1]
    return " / ".join(f"{figure:.0f}" if figure >= 100 else f"{figure:.3g}" for figure in figures)


def in_words(ratio: float) -> str:
    return f"{1 / ratio:.1f}x faster" if ratio < 1 else f"{ratio:.2f}x its time"


def run(is_wanted: Callable[[str], bool], plot_file: str | None) -> None:
    installs.print_installs(is_wanted)
    print("\n| Work | Calls | Sandbridge | No spares | Beside | Its time | Ratio | Target |\n" + "|---" * 8 + "|")
    medians = []
    for row in (row for row in ROWS if is_wanted(row.title)):
        ours, theirs = measure(row.ours(()), row), measure(row.peer.contender, row)
        unaided = summary(measure(row.ours(("--spares", "0")), row)) if row.uses_spares else ""
        medians.append((f"{row.title}\nbeside {row.peer.name}", statistics.median(ours), statistics.median(theirs)))
        ratio = medians[-1][1] / medians[-1][2]
        verdict = f"{in_words(row.target)}: {'met' if ratio <= row.target else 'missed'}" if row.target else ""
        cells = row.title, row.count, summary(ours), unaided, row.peer.name, summary(theirs), in_words(ratio), verdict
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    load.print_load(is_wanted)
    tools.print_tools(is_wanted)
    if is_wanted("A job's end"):
        print_job_latency()
    if is_wanted("Uploading a directory"):
        transfers.print_upload()
    if is_wanted("The guard"):
        guard.print_guard()
    if is_wanted("History"):
        history.print_history()
    sleep.print_sleep(is_wanted)
    if is_wanted("The network"):
        network.print_network()
    if is_wanted("Idle memory"):
        print_idle_memory()
    if plot_file:
        plot(medians, plot_file)


def print_job_latency() -> None:
    print("\n| From a job's last act to the result of a waiting manage_job | Jobs | Time | Target |\n|---|---|---|---|")
    for backend in "bubblewrap", "docker":
        times = []
        with shim(backend) as server:
            for _ in range(100):
                job = server.call("execute_command", command="sleep 0.05; echo $EPOCHREALTIME", wait=0)
                last = server.call("manage_job", jobId=job["jobId"], wait=60)
                times.append((time.time() - float(last["stdout"])) * 1000)
                expect(last["exitCode"], 0)
        verdict = "met" if statistics.median(times) <= 5 else "missed"
        print(f"| {backend} | {len(times)} | {summary(sorted(times))} | 5 ms: {verdict} |")


def print_idle_memory() -> None:
    print("\n| Idle, with one session | Resident | Of that, not shared | Target |\n|---|---|---|---|")

    def show(name: str, pid: int, target: int) -> None:
        resident, own = processes.megabytes(pid), processes.megabytes(pid, "RssAnon")
        print(
            f"| {name} | {resident:.1f} MB | {own:.1f} MB | {target} MB: {'met' if resident <= target else 'missed'} |"
        )

    with shim("bubblewrap") as native, shim("docker") as docker:
        for server in native, docker:
            expect(server.call("execute_python", code=CODE)["stdout"], "4\n")
        time.sleep(1)
        show("Shim", native.pid, 15)
        [bwrap] = processes.children(native.pid)
        [template] = processes.children(bwrap)
        show("Guest, bubblewrap", processes.children(template)[0], 5)
        container = docker.call("execute_command", command="cat /proc/sys/kernel/hostname")["stdout"].strip()
        show("Guest, Docker", int(subprocess.check_output(["docker", "inspect", "-f", "{{.State.Pid}}", container])), 5)


def plot(medians: list[tuple[str, float, float]], file: str) -> None:
    titles, ours, theirs = zip(*reversed(medians))
    figure = import_module("matplotlib.figure").Figure(figsize=(9, 0.62 * len(medians) + 1), layout="constrained")
    axes = figure.subplots()
    axes.hlines(titles, ours, theirs, color="#c8c8c8", zorder=1)
    axes.scatter(ours, titles, color="#0b62a4", label="Sandbridge")
    axes.scatter(theirs, titles, color="#c4560c", marker="s", label="The peer")
    axes.set(xscale="log", xlabel="Median milliseconds for print(2+2); less is better")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(file, dpi=90, metadata={"Software": None})
