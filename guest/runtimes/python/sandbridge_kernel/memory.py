"""Makes an allocation fail with `MemoryError` before the sandbox's limit would have the interpreter killed.

This is a courtesy that code can undo. The limit itself is enforced from outside. It needs Linux.
"""

from __future__ import annotations

import os
import sys

from . import interrupts

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any
else:
    import _signal as signal  # `signal` would import `enum`

#: The room that a cell has when memory is full, so that it can still run and free some.
LEAST_ROOM = 8 << 20
#: The address space that a library's new thread reserves, for its stack and a buffer, and mostly never uses.
PER_THREAD = 40 << 20
#: The same for each processor past a few, since libraries start pools of threads in the middle of a cell.
PER_PROCESSOR = 24 << 20
FEW_PROCESSORS = 4
#: How near to the limit a cell that keeps growing is stopped: more than it can add between two of the guest's warnings.
NEAR = 40 << 20

try:
    import resource

    _UNLIMITED = resource.getrlimit(resource.RLIMIT_DATA)
except ImportError:  # it is a file of its own, which a slimmed Python may lack
    resource = None  # type: ignore[assignment]

_PAGE = os.sysconf("SC_PAGE_SIZE")
_FOR_POOLS = max((os.cpu_count() or 0) - FEW_PROCESSORS, 0) * PER_PROCESSOR
#: How much memory the interpreter may hold while the current cell runs, or None between cells.
_allowed: int | None = None
#: What it held as that cell began, or None once the cell has been stopped for growing.
_held_at_start: int | None = None


def _measure() -> tuple[int, int]:
    """The bytes of private memory that this process holds, and those that it has reserved."""
    descriptor = os.open("/proc/self/statm", os.O_RDONLY)
    try:
        _, resident, shared, _, _, data, _ = map(int, os.read(descriptor, 200).split())
    finally:
        os.close(descriptor)
    return (resident - shared) * _PAGE, data * _PAGE


def in_use() -> int:
    try:
        return _measure()[0]
    except OSError:
        return 0


def limit(allowed: int) -> None:
    global _allowed, _held_at_start
    _allowed = allowed
    _held_at_start = renew()


def _stop_if_growing() -> None:
    """Stops a cell just short of the limit. Python 3.15, for one, can be left damaged when a small allocation fails."""
    global _held_at_start
    if _allowed is not None and _held_at_start and in_use() > max(_allowed - NEAR, _held_at_start + LEAST_ROOM):
        _held_at_start = None
        raise MemoryError


def renew(new_threads: int = 0) -> int | None:
    """Limits further reservations to the room that is left, and returns the memory that is held, if it can.

    Earlier reservations that are unused do not count.
    """
    if _allowed is None or resource is None or sys.platform != "linux":
        return None
    try:
        held, reserved = _measure()
        room = max(_allowed - held, LEAST_ROOM) + _FOR_POOLS + new_threads * PER_THREAD
        if "polars" in sys.modules:  # it reserves far more than it uses, and aborts if it is refused
            room += 2 * _allowed
        resource.setrlimit(resource.RLIMIT_DATA, (reserved + room, _UNLIMITED[1]))
    except (OSError, ValueError):  # descriptors have run out, or the hard limit is lower
        lift()
        return None
    return held


def lift() -> None:
    """Takes the limit away. It allocates nothing, since there may be no memory to be had."""
    if resource is not None:
        try:  # noqa: SIM105 - contextlib is slow to import
            resource.setrlimit(resource.RLIMIT_DATA, _UNLIMITED)
        except ValueError:
            pass


def end_cell() -> None:
    global _allowed
    _allowed = None
    lift()


class Lifted:
    """A block without the limit, so that a program which is started in it does not inherit that."""

    def __enter__(self) -> None:
        lift()

    def __exit__(self, *_exception: object) -> None:
        renew()


def is_exhaustion(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == 12)


def install() -> None:
    """Lifts the limit for children, and while a library's C code loads, which may reserve far more than it uses."""
    os.register_at_fork(after_in_child=end_cell)
    # The guest sends this signal while a cell's interpreter is large.
    signal.signal(signal.SIGURG, lambda _number, _frame: interrupts.unless_postponed(_stop_if_growing))
    signal.siginterrupt(signal.SIGURG, False)
    real_system = os.system

    def system(command: Any) -> int:
        with Lifted():
            return real_system(command)

    system.__module__, system.__qualname__, system.__doc__ = "os", "system", real_system.__doc__
    os.system = system
    loader = sys.modules["_frozen_importlib_external"].ExtensionFileLoader
    real_create = loader.create_module

    def create_module(self: object, spec: object) -> object:
        if _allowed is None or sys.platform != "linux":
            return real_create(self, spec)
        lift()
        threads = os.stat("/proc/self/task").st_nlink
        try:
            return real_create(self, spec)
        finally:
            renew(max(os.stat("/proc/self/task").st_nlink - threads, 0))

    loader.create_module = create_module
