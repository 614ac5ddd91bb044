"""Long and large runs. Any wrong result, leak or undue growth raises."""

from __future__ import annotations

import json
import os
import random
import shutil
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from . import grading, processes
from .clients import ROOT, Http, Json, Stdio, expect, shim, worker

CALLERS = 8
FLAT_MEGABYTES = 5
# How much worse than linear a cost may look before it is more than noise.
LINEAR = 2


def containers(*filters: str) -> set[str]:
    return set(subprocess.check_output(["docker", "ps", "--all", "--quiet", *filters], text=True).split())


def notices(result: Json) -> list[str]:
    return [notice["kind"] for notice in result.get("notices", [])]


def pages(call: Callable[..., Json], page: Json, wait: float) -> Iterator[Json]:
    """`page`, and the rest of its job's."""
    yield page
    while "exitCode" not in page:
        yield (page := call("manage_job", jobId=page["jobId"], wait=0 if page.get("more") else wait))


@contextmanager
def tidy_shim(backend: str, *flags: str) -> Iterator[Stdio]:
    """A shim that must leave no process, container, control group or directory."""
    before = containers()
    with tempfile.TemporaryDirectory() as tmp:
        with shim(backend, *flags, TMPDIR=tmp) as server:
            [owner] = os.listdir(tmp)
            yield server
            started = processes.descendants(server.pid)
        expect(os.listdir(tmp), [])
    expect([pid for pid in started if processes.is_alive(pid)], [])
    expect(containers() - before, set())
    expect(list(Path("/sys/fs/cgroup").rglob(f"{owner}-*")), [])


class Caller:
    """One session, making calls of every kind and checking that each answer is its own."""

    def __init__(self, server: Stdio, seed: int) -> None:
        self.server, self.random, self.session = server, random.Random(seed), f"caller-{seed}"
        self.call = partial(server.call, sessionId=self.session)
        self.count = 0

    def make(self, calls: int) -> None:
        kinds = {self.python: 62, self.javascript: 10, self.shell: 10, self.ephemeral: 5}
        kinds |= {self.timeout: 2, self.crash: 1, self.cancel: 2}
        kinds |= {self.job: 4, self.stopped_job: 2, self.typed_into: 2}
        for kind in self.random.choices(list(kinds), list(kinds.values()), k=calls):
            kind(f"{self.session}-{self.random.getrandbits(64)}")

    def python(self, word: str) -> None:
        self.count += 1
        result = self.call("execute_python", code=f"n = globals().get('n', 0) + 1; print({word!r}); n")
        expect((result["stdout"], result.get("value"), notices(result)), (f"{word}\n", str(self.count), []))

    def javascript(self, word: str) -> None:
        expect(self.call("execute_javascript", code=f"console.log({word!r})")["stdout"], f"{word}\n")

    def shell(self, word: str) -> None:
        expect(self.call("execute_command", command=f"echo {word} > last; cat last")["stdout"], f"{word}\n")

    def ephemeral(self, word: str) -> None:
        code = f"import os; print({word!r}, os.listdir()); open('mark', 'w')"
        result = self.call("sandbox_exec", language="python", code=code, persistenceMode="ephemeral")
        expect(result["stdout"], f"{word} []\n")

    def timeout(self, word: str) -> None:
        result = self.call("execute_command", command=f"echo {word}; setsid sleep 600 & sleep 600", timeout=0.5)
        expect((result["stdout"], notices(result)), (f"{word}\n", ["timeout"]))

    def crash(self, word: str) -> None:
        self.count = 0
        result = self.call("execute_python", code=f"import os; print({word!r}); os.kill(os.getpid(), 11)")
        expect((result["stdout"], notices(result)), (f"{word}\n", ["state_lost"]))

    def job(self, word: str) -> None:
        first = self.call("execute_command", command=f"sleep 0.05; yes {word} | head -n 5000", wait=0)
        expect("".join(page["stdout"] for page in pages(self.call, first, wait=60)), f"{word}\n" * 5000)

    def stopped_job(self, word: str) -> None:
        first = self.call("execute_command", command=f"setsid sleep 600 & sleep 600 # {word}", wait=0)
        expect(notices(self.call("manage_job", jobId=first["jobId"], stop=True)), ["cancelled"])

    def typed_into(self, word: str) -> None:
        first = self.call("execute_python", code="input()", interactive=True, wait=0)
        typed = self.call("manage_job", jobId=first["jobId"], input=f"{word}\n")
        expect(list(pages(self.call, typed, wait=60))[-1].get("value"), repr(word))

    def cancel(self, word: str) -> None:
        arguments = {"command": f"echo {word}; sleep 600", "sessionId": self.session}
        request = self.server.send("tools/call", name="execute_command", arguments=arguments)
        time.sleep(self.random.random() / 50)
        self.server.write(method="notifications/cancelled", params={"requestId": request})


def guest_megabytes(call: Callable[..., Json]) -> float:
    """A command's parent is its supervisor, and that one's is the guest."""
    status = call("execute_command", command="grep RssAnon /proc/$(cut -d ' ' -f 4 /proc/$PPID/stat)/status")
    return int(status["stdout"].split()[1]) / 1000


def check_flat(looks: list[tuple[float, int]]) -> str:
    """Each look has the shim's megabytes and its descriptors, after one more fifth of the work."""
    (early, opened), (late, still_open) = looks[0], looks[-1]
    figures = f"shim {early:.1f} MB and {opened} descriptors after a fifth; {late:.1f} MB and {still_open} at the end"
    expect((figures, late < early + FLAT_MEGABYTES, still_open <= opened), (figures, True, True))
    return figures


def mixed(backend: str, calls: int) -> str:
    with tidy_shim(backend) as server, ThreadPoolExecutor(CALLERS) as pool:
        callers, looks = [Caller(server, seed) for seed in range(CALLERS)], []
        guests = []
        for _ in range(5):
            list(pool.map(lambda caller: caller.make(calls // 5 // CALLERS), callers))
            time.sleep(4)
            looks.append((processes.megabytes(server.pid), processes.descriptors(server.pid)))
            guests.append(max(guest_megabytes(caller.call) for caller in callers))
        for caller in callers:
            sleepers = caller.call("execute_command", command="cat /proc/[0-9]*/comm | grep -c '^sleep$'")
            expect(sleepers["stdout"], "0\n")
    figures = f"{check_flat(looks)}. Largest guest, unshared: {guests[0]:.1f} MB, then {guests[-1]:.1f} MB"
    expect((figures, guests[-1] < guests[0] + FLAT_MEGABYTES), (figures, True))
    return figures


def ephemeral_runs(count: int) -> str:
    def run_one(number: int) -> None:
        command = 'read word; echo "$word" $(ls -A . /tmp /dev/shm); touch mark /tmp/mark /dev/shm/mark'
        result = server.call("execute_command", command=command, stdin=str(number), persistenceMode="ephemeral")
        expect(result["stdout"], f"{number} .: /dev/shm: /tmp:\n")

    with tidy_shim("bubblewrap") as server, ThreadPoolExecutor(4) as pool:
        looks = []
        for _ in range(5):
            list(pool.map(run_one, range(count // 5)))
            time.sleep(4)
            looks.append((processes.megabytes(server.pid), processes.descriptors(server.pid)))
    return check_flat(looks)


def tenfold(work: Callable[[int], None], usual: int, unit: str) -> str:
    seconds = []
    for size in usual, 10 * usual:
        started = time.perf_counter()
        work(size)
        seconds.append(time.perf_counter() - started)
    figures = f"{usual:,} {unit} in {seconds[0]:.2f} s; {10 * usual:,} in {seconds[1]:.2f} s"
    expect((figures, seconds[1] < 10 * LINEAR * seconds[0]), (figures, True))
    return figures


def sessions() -> str:
    def keep(count: int) -> None:
        with tidy_shim("bubblewrap") as server:
            for code, value in ("mine = {}", None), ("mine", "{}"):
                for index in range(count):
                    result = server.call("execute_python", code=code.format(index), sessionId=str(index))
                    expect((result["success"], result.get("value")), (True, value and value.format(index)))
            sizes.append(processes.megabytes(server.pid))

    sizes: list[float] = []
    return f"{tenfold(keep, 20, 'sessions')}; shim {sizes[-1]:.1f} MB"


def output() -> str:
    def flood(megabytes: int) -> None:
        result = server.call("execute_command", command=f"yes | head -c {megabytes}000000; echo end", timeout=300)
        expect((result["stdout"][-6:], notices(result)), ("y\nend\n", ["truncated", "hint"]))
        peaks.append(processes.megabytes(server.pid, "VmHWM"))

    peaks: list[float] = []
    with tidy_shim("bubblewrap") as server:
        figures = f"{tenfold(flood, 100, 'MB')}; shim's peak {peaks[0]:.1f} MB, then {peaks[1]:.1f} MB"
    expect((figures, peaks[1] < peaks[0] + FLAT_MEGABYTES), (figures, True))
    return figures


def code_size() -> str:
    def measure(kilobytes: int) -> None:
        text = json.dumps("x" * kilobytes * 1000)
        expect(server.call("execute_python", code=f"len({text})").get("value"), f"{kilobytes}000")
        expect(server.call("execute_javascript", code=f"{text}.length").get("value"), f"{kilobytes}000")

    with tidy_shim("bubblewrap", "--max-code-size", "11MB") as server:
        measure(1)
        return tenfold(measure, 1000, "KB")


def file_count() -> str:
    def round_trip(count: int) -> None:
        files = [{"name": f"{count}/{index}", "content": str(index)} for index in range(count)]
        expect(len(server.call("upload_files", files=files)["files"]), count)
        archive = zipfile.ZipFile(server.call("export_file", file_path=f"files/{count}")["path"])
        contents = {Path(name).name: archive.read(name).decode() for name in archive.namelist() if name[-1] != "/"}
        expect(contents, {str(index): str(index) for index in range(count)})

    with tidy_shim("bubblewrap", "--max-output", "1MB") as server:
        round_trip(1)
        return tenfold(round_trip, 1000, "files")


def worker_at_once() -> str:
    def call(index: int) -> None:
        result = Http(address).call("execute_command", command=f"sleep 1; echo {index}", sessionId=str(index % 10))
        expect((result["stdout"], result.get("error")), (f"{index}\n", None))

    with worker() as address, ThreadPoolExecutor(50) as pool:
        before, seconds = containers(), []
        for _ in range(2):
            started = time.perf_counter()
            list(pool.map(call, range(50)))
            seconds.append(time.perf_counter() - started)
        for index in range(10):
            Http(address).request("POST", "/v1/sessions/end", {"sandbox": f"session-{index}"})
        expect(containers("--filter", "label=sandbridge.dev-server") - before, set())
    return f"one-second calls over 10 sessions: {seconds[0]:.1f} s with their starts, {seconds[1]:.1f} s warm"


def read_long_job(call: Callable[..., Json], halfway: Callable[[], None] = lambda: None) -> str:
    code = "import time\nfor n in range(100_000):\n    print(n)\n    if n % 100 == 99: time.sleep(0.12)"
    started, texts, is_past_half = time.perf_counter(), [], False
    for page in pages(call, call("execute_code", language="python", code=code, wait=1), wait=2):
        texts.append(page["stdout"])
        if not is_past_half and time.perf_counter() - started > 60:
            is_past_half = True
            halfway()
        expect(call("execute_command", command=f"echo {len(texts)}")["stdout"], f"{len(texts)}\n")
    expect((page["exitCode"], "".join(texts)), (0, "".join(f"{n}\n" for n in range(100_000))))
    return f"{len(texts)} reads in {time.perf_counter() - started:.0f} s"


def long_job_locally(backend: str) -> str:
    with shim(backend) as server:
        return read_long_job(server.call)


def long_job_on_worker() -> str:
    def restart() -> None:
        signal = {"sandbox": "session-long", "signal": "cancel"}
        Http(address).request("POST", "/v1/calls/00000000-0000-4000-8000-000000000000/signal", signal)

    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(ROOT / "bridge-worker/build", Path(directory, "real"))
        shutil.copy(ROOT / "tests/product/restartable-worker.js", Path(directory, "index.js"))
        with worker(WORKER_DIRECTORY=directory) as address:
            return read_long_job(partial(Http(address).call, sessionId="long"), restart)


def long_jobs() -> str:
    with ThreadPoolExecutor() as pool:
        readers = {
            "bubblewrap": pool.submit(long_job_locally, "bubblewrap"),
            "Docker": pool.submit(long_job_locally, "docker"),
            "the Worker, with its object restarted half-way": pool.submit(long_job_on_worker),
        }
    return "each line once. " + "; ".join(f"{reader.result()} on {name}" for name, reader in readers.items())


TRIALS: dict[str, Callable[[], str]] = {
    "10,000 mixed calls, bubblewrap": partial(mixed, "bubblewrap", 10_000),
    "1,000 mixed calls, Docker": partial(mixed, "docker", 1000),
    "100,000 ephemeral runs, four at once": partial(ephemeral_runs, 100_000),
    "500 programs graded on a quiet and a busy machine": grading.grade_twice,
    "A job that prints 100,000 lines": long_jobs,
    "200 live sessions": sessions,
    "1 GB of output": output,
    "Ten times the code size": code_size,
    "Ten times the file count": file_count,
    "50 calls at once on the Worker": worker_at_once,
}


def run(is_wanted: Callable[[str], bool]) -> None:
    print("| Trial | Result |\n|---|---|")
    for title in filter(is_wanted, TRIALS):
        print(f"| {title} | {TRIALS[title]()} |", flush=True)
