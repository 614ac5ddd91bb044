"""Starts the live Python interpreter, which takes cells from the guest on descriptor 3."""

import os
import sys

# The version is sent first, in syntax that any Python 3 can parse, so that the guest can refuse one that is too old.
os.write(3, b'{"type":"hello","version":[%d,%d]}\n' % sys.version_info[:2])

from sandbridge_kernel import serve  # noqa: E402

serve.main()
