"""Prints pip's built-in index."""

import site
import sys
from importlib import import_module
from importlib.machinery import PathFinder

# Without reading .pth files, which can put a project that code has written to on the path.
sys.path += site.getsitepackages()

# Without pip, the copy that `venv` would install knows it too.
if PathFinder.find_spec("pip") is None:
    bundled = import_module("pathlib").Path(import_module("ensurepip").__file__).with_name("_bundled")
    sys.path += map(str, bundled.glob("pip*.whl"))

# Its own start-up imports most of pip, and would take a fifth of a second.
for package in "pip", "pip._internal":
    found = PathFinder.find_spec(package, getattr(sys.modules.get("pip"), "__path__", None))
    sys.modules[package] = import_module("importlib.util").module_from_spec(found)

print(import_module("pip._internal.models.index").PyPI.simple_url)
