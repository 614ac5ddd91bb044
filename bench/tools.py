"""Every tool through every interface, on a small input and a large one."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from .clients import expect
from .interfaces import Bare, Interface, fetch, interfaces

ROUNDS = 9
MANY = 500_000
GO = 'package main\nimport "fmt"\nfunc main() {{ fmt.Println({word}) }}'
TREE = """mkdir tree; cd tree; for n in $(seq 100); do mkdir $n; seq $n 19999 | split -n r/20 - $n/; done"""
SERVER = "python3 -m http.server PORT --bind 127.0.0.1 > /dev/null 2>&1 & sleep 1"


@dataclass
class Row:
    """In its texts `{word}` is a number that is new in each round, and `{text}` is `size` bytes that end with it."""

    title: str
    call: tuple[str, ...]
    size: int = 0
    #: A command that prints `{word}` if the call has worked. Without one, the call's own answer must end so.
    check: str = ""
    #: A command to run before each call.
    before: str = ""


def file_rows(name: str, size: int, lines: int) -> Iterator[Row]:
    fill = f"(yes {'x' * 99} | head -n {lines}; echo {{word}}) > file"
    yield Row(f"Writing {name}", ("write", "file", "{text}"), size, "tail -n 1 file")
    yield Row(f"Uploading {name}", ("upload", "file", "{text}"), size, "tail -n 1 files/file")
    yield Row(f"Editing {name}", ("edit", "file", "{word}", "{word}{word}"), 0, "tail -c 10 file", fill)
    yield Row(f"Reading the end of {name}", ("read", "file", str(lines)), before=fill)
    yield Row(f"Exporting {name}", ("export", "file"), before=fill)


ROWS = [
    Row("A Python cell", ("cell", "python", "print({word})")),
    Row(f"The same, printing {MANY:,} lines", ("cell", "python", f"for n in range({MANY}): print(n)\nprint({{word}})")),
    Row("A JavaScript cell", ("cell", "javascript", "console.log({word})")),
    Row(
        f"The same, printing {MANY // 10:,} lines",
        ("cell", "javascript", f"for (let n = 0; n < {MANY // 10}; n++) console.log(n); console.log({{word}})"),
    ),
    Row("A Python program", ("program", "python", "print({word})")),
    Row("A JavaScript program", ("program", "javascript", "console.log({word})")),
    Row("A Go program", ("program", "go", GO)),
    Row("A command", ("command", "echo {word}")),
    Row("The same, printing 39 MB", ("command", "seq 5000000; echo {word}")),
    Row("`sandbox_exec` of a shell", ("clawql", "echo {word}")),
    Row("A job, to its end", ("job", "echo {word}")),
    Row("The same, printing 589 KB", ("job", "seq 100000; echo {word}")),
    *file_rows("1 KB", 1000, 10),
    *file_rows("8 MB", 8_000_000, 80_000),
]


def timed(interface: Interface, call: str, *arguments: str) -> tuple[float, str | bytes | None]:
    started = time.perf_counter()
    answer = interface.make(call, *arguments)
    return (interface.seconds or time.perf_counter() - started) * 1000, answer


def end_of(answer: str | bytes | None) -> str:
    end = (answer or "")[-10:]
    return end if isinstance(end, str) else end.decode()


def once(row: Row, interface: Interface) -> float:
    word = str(random.randrange(10**8, 10**9))
    text = random.randbytes(row.size // 2).hex("\n", 40)[: row.size] + f"\n{word}\n"
    if row.before:
        interface.make("command", row.before.format(word=word))
    time_taken, answer = timed(interface, *(part.format(word=word, text=text) for part in row.call))
    expect(end_of(interface.make("command", row.check) if row.check else answer), f"{word}\n")
    return time_taken


def export_tree(interface: Interface) -> float:
    time_taken, answer = timed(interface, "export", "tree")
    # The end of a ZIP counts its entries. The Rust client's answer has come as text, so only its mark is whole.
    expect("PK\x05\x06" in (answer[-22:].decode("latin1") if isinstance(answer, bytes) else str(answer)), True)
    return time_taken


def go_back(step: str, interface: Interface) -> float:
    word = str(random.randrange(10**8, 10**9))
    interface.make("command", f"echo {word} > file")
    times = {"checkpoint": timed(interface, "checkpoint")[0]}
    interface.make("command", "rm -r file tree/1")
    times["restore"] = timed(interface, "restore")[0]
    expect(end_of(interface.make("command", "test -d tree/1 && cat file")), f"{word}\n")
    return times[step]


def visit(lines: int, urls: dict[Interface, str], interface: Interface) -> float:
    word = str(random.randrange(10**8, 10**9))
    interface.make("command", f"(yes {'x' * 99} | head -n {lines}; echo {word}) > file")
    if interface not in urls:
        port = str(random.randrange(20_000, 30_000))
        interface.make("command", "timeout 60 " + SERVER.replace("PORT", port))
        is_bare = isinstance(interface, Bare)
        urls[interface] = f"http://127.0.0.1:{port}/" if is_bare else str(interface.make("preview", port))
    started = time.perf_counter()
    expect(end_of(fetch(urls[interface] + "file")), f"{word}\n")
    return (time.perf_counter() - started) * 1000


def print_tools(is_wanted: Callable[[str], bool]) -> None:
    if not is_wanted("Every tool"):
        return
    with interfaces() as columns:

        def show(title: str, call: str, work: Callable[[Interface], float]) -> None:
            offering = [it for it in columns.values() if it.offers(call) or isinstance(it, Bare)]
            rounds = [{it: work(it) for it in offering} for _ in range(ROUNDS + 1)][1:]
            medians = {it: statistics.median(times[it] for times in rounds) for it in offering}
            cells = [f"{medians[it]:.{int(medians[it] < 10)}f}" if it in medians else "" for it in columns.values()]
            print("|", " | ".join([title, *cells]), "|", flush=True)

        print("\n| Milliseconds |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
        for row in ROWS:
            show(row.title, row.call[0], partial(once, row))
        urls: dict[Interface, str] = {}
        show("A preview's page of 1 KB", "preview", partial(visit, 10, urls))
        show("A preview's page of 8 MB", "preview", partial(visit, 80_000, urls))
        for interface in columns.values():
            interface.make("command", f"rm -f file files/file; {TREE}")
        show("Exporting 2,000 files, 11 MB, as a ZIP", "export", export_tree)
        show("A checkpoint of those", "checkpoint", partial(go_back, "checkpoint"))
        show("Going back to it", "restore", partial(go_back, "restore"))
