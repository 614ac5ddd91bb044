"""Runs the first Python example of each named page. An expression must have the value that its comment gives."""

import re
import sys
from pathlib import Path

for page in sys.argv[1:]:
    example = re.search(r"```python\n(.*?)```", Path(page).read_text(), re.DOTALL)[1]
    checked, count = re.subn(r"^( +)([^\s#].*?) +# (.*)", r"\1assert (\2) == (\3), (\2)", example, flags=re.MULTILINE)
    assert count, f"{page} shows no value"
    exec(checked, {})
