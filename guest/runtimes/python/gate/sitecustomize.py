"""Holds a started interpreter until the guest sends a byte on descriptor 3, then leaves no trace.

Start-up has already read the .pth files, so the guest discards a waiting interpreter when those change.
"""

import os
import sys

GUEST = 3
WORKSPACE = os.getcwd()


def enter_workspace(_frame: object, _event: str, _argument: object) -> None:
    """CPython puts the script's directory on the path after start-up; swap it as the script begins."""
    if sys._getframe(1).f_globals.get("__name__") == "__main__":
        sys.setprofile(None)
        sys.path[0] = WORKSPACE


gate, _, own_path = os.environ.pop("PYTHONPATH").partition(os.pathsep)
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
    if not os.read(GUEST, 1):
        os._exit(0)
    os.close(GUEST)
    # A directory on the path that was missing at start-up may exist by now.
    for missing in [path for path, finder in sys.path_importer_cache.items() if finder is None]:
        del sys.path_importer_cache[missing]
    if not getattr(sys.flags, "safe_path", False):
        sys.setprofile(enter_workspace)
