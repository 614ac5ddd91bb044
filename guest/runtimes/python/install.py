"""Installs the libraries in its arguments into the session's environment. With `--layer`, builds one for the host."""

import os
import sys

# It runs isolated, so that nothing in the workspace takes the place of a module.
sys.path.insert(0, os.path.dirname(__file__))

from sandbridge_install import main

del sys.path[0]
main.main(sys.argv[1:])
