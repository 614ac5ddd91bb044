"""Installs the libraries in its arguments into the session's environment.

With `--layer`, it builds a layer for the host instead.
"""

import os
import sys

# Python runs isolated, so that no file in the workspace can shadow a module. That leaves our directory off the path.
sys.path.insert(0, os.path.dirname(__file__))

from sandbridge_install import main

del sys.path[0]
main.main(sys.argv[1:])
