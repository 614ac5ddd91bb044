"""The least that any design which forks a started Python must do: one fork, its namespaces, and Python's own exit.

It reads a line of input for each program, and prints what the program does. It has no agent, filter, limit or files of
its own, so it is no sandbox. Run it as root of its own namespaces, as `unshare -rpf --mount-proc` does.
"""

from __future__ import annotations

import ctypes
import os
import sys

PID, MOUNTS, NETWORK, IPC, UTS = 0x2000_0000, 0x2_0000, 0x4000_0000, 0x800_0000, 0x400_0000
LIBC = ctypes.CDLL(None, use_errno=True)


def check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def main(code: str, has_namespaces: bool) -> None:
    own = os.open("/proc/self/ns/pid", os.O_RDONLY)
    while line := sys.stdin.readline():
        if has_namespaces:
            check(LIBC.unshare(PID))
        if os.fork() == 0:
            if has_namespaces:
                check(LIBC.unshare(MOUNTS | NETWORK | IPC | UTS))
                check(LIBC.mount(b"proc", b"/proc", b"proc", 0, None))
            exec(code, {"input": line.strip})
            return
        if has_namespaces:
            check(LIBC.setns(own, PID))
        os.wait()
        print(flush=True)


if __name__ == "__main__":
    main(sys.argv[1], has_namespaces="--namespaces" in sys.argv)
