"""Holds a started interpreter until the guest sends a byte on descriptor 3, then leaves no trace."""

import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

GUEST = 3


def installed() -> "list[int]":
    """Changes when a package is added to or removed from any place that start-up has read."""
    places = [*sys.path, site.USER_SITE or ""]
    return [os.stat(place).st_mtime_ns if os.path.exists(place) else 0 for place in places]


def wait() -> None:
    before = installed()
    if not os.read(GUEST, 1):
        os._exit(0)
    if installed() != before:
        # Only a new start reads .pth files again. It finds its byte waiting.
        reader, writer = os.pipe()
        os.write(writer, b".")
        os.dup2(reader, GUEST)
        os.execve(sys.executable, [sys.executable, *sys.argv], environment)
    os.close(GUEST)


def enter_workspace(frame: "FrameType", _event: str, _argument: object) -> None:
    """CPython puts the script's directory on the path after start-up; swap it as the script begins."""
    if frame.f_globals.get("__name__") == "__main__":
        sys.setprofile(None)
        sys.path[0] = os.getcwd()


environment = dict(os.environ)
gate, _, own_path = os.environ.pop("PYTHONPATH").partition(os.pathsep)
if own_path:
    os.environ["PYTHONPATH"] = own_path
sys.path.remove(os.path.abspath(gate))
del sys.path_importer_cache[os.path.abspath(gate)], sys.modules[__name__]
try:
    # The real one takes our place. If there is none, `site` expects this very ImportError.
    __import__(__name__)
finally:
    wait()
    if not getattr(sys.flags, "safe_path", False):
        sys.setprofile(enter_workspace)
