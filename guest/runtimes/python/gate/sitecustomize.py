"""Holds a started interpreter until the guest sends a byte on descriptor 3, then leaves no trace.

Start-up has already read the .pth files, so the guest discards a waiting interpreter when those change. Only the
interpreter knows which modules they have imported, so it checks those itself.
"""

import os
import sys

GUEST = 3
#: What `start_again` sends in the guest's place, so that it happens only once.
AGAIN = b"a"
WORKSPACE = os.getcwd()


def enter_workspace(_frame: object, _event: str, _argument: object) -> None:
    """CPython puts the script's directory on the path after start-up; swap it as the script begins."""
    if sys._getframe(1).f_globals.get("__name__") == "__main__":
        sys.setprofile(None)
        sys.path[0] = WORKSPACE


def has_stale_module() -> bool:
    """Whether a module outside the standard library has changed since this run's `tmp` was made, just before it began."""
    standard = os.path.dirname(os.__file__)
    files = [str(getattr(module, "__file__", None) or standard) for module in list(sys.modules.values())]
    try:
        began = os.stat(os.path.dirname(sys.argv[0]) + "/tmp").st_mtime_ns
        return any(os.stat(it).st_ctime_ns >= began for it in files if "-packages" in it or standard not in it)
    except OSError:
        return True


def start_again() -> None:
    reader, writer = os.pipe()
    os.write(writer, AGAIN)
    os.dup2(reader, GUEST)
    os.execve(sys.executable, [sys.executable, "-B", *sys.argv], {**os.environ, "PYTHONPATH": given_path})


given_path = os.environ.pop("PYTHONPATH")
gate, _, own_path = given_path.partition(os.pathsep)
if own_path:
    os.environ["PYTHONPATH"] = own_path
sys.path.remove(os.path.abspath(gate))
for spelling in (gate, os.path.abspath(gate)):
    sys.path_importer_cache.pop(spelling, None)
del sys.modules[__name__]
try:
    # Import the real `sitecustomize` in our place. If there is none, `site` expects exactly this ImportError.
    __import__(__name__)
finally:
    byte = os.read(GUEST, 1)
    if not byte:
        os._exit(0)
    if byte != AGAIN and has_stale_module():
        start_again()
    os.close(GUEST)
    # A directory on the path that was missing at start-up may exist by now.
    for missing in [path for path, finder in sys.path_importer_cache.items() if finder is None]:
        del sys.path_importer_cache[missing]
    if not getattr(sys.flags, "safe_path", False):
        sys.setprofile(enter_workspace)
