"""What it costs to protect a directory of the user's."""

from __future__ import annotations

import statistics
import tempfile

from .clients import expect, shim

FILES = 5000
ROUNDS = 7
MAKE = f"""mkdir -p $TMPDIR/tree && cd $TMPDIR/tree && for folder in $(seq {FILES // 50}); do
mkdir -p src/$folder/lib; for file in $(seq 50); do echo $file > src/$folder/lib/$file.js; done; done
tar -cf ~/tree.tar src"""
#: Each with what it prints.
WORK = {
    f"Unpacking {FILES:,} small files": ("tar -xf ~/tree.tar && ls src | wc -l", f"{FILES // 50}\n"),
    "Reading them": ("cat src/*/lib/* | wc -l", f"{FILES}\n"),
    "Deleting them": ("rm -r src && echo gone", "gone\n"),
}


def print_guard() -> None:
    print("\n| In a directory of yours | Time | In the sandbox's own | Added for each file |")
    print("|---" * 4 + "|")
    for backend in "bubblewrap", "docker":
        with (
            tempfile.TemporaryDirectory() as project,
            shim(backend, "--workspace", project) as guarded,
            shim(backend) as plain,
        ):
            times: dict[str, tuple[list[int], list[int]]] = {title: ([], []) for title in WORK}
            for side in guarded, plain:
                expect(side.call("execute_command", command=MAKE)["exitCode"], 0)
            for _ in range(ROUNDS):
                for title, (command, output) in WORK.items():
                    for side, durations in zip((guarded, plain), times[title]):
                        result = side.call("execute_command", command=command)
                        expect(result["stdout"], output)
                        durations.append(result["durationMs"])
        for title, both in times.items():
            ours, other = (statistics.median_low(durations) for durations in both)
            print(f"| {title}, {backend} | {ours} ms | {other} ms | {round((ours - other) / FILES * 1000)} µs |")
