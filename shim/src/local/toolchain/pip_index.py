"""Prints the index that pip would use, with its credentials, which `pip config` cannot tell."""

import site
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

# Without reading .pth files, which can put a project that code has written to on the path.
sys.path += site.getsitepackages()

# Without pip, the copy that `venv` would install knows the same configuration.
if find_spec("pip") is None:
    bundled = Path(str(import_module("ensurepip").__file__)).with_name("_bundled")
    sys.path += map(str, bundled.glob("pip*.whl"))

options, _ = import_module("pip._internal.commands").create_command("install").parse_args([])
print(options.index_url)
