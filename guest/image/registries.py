"""Prints, as JSON, the registries that this image's package managers are configured to use."""

import json
import os
import re
import subprocess


def ask(command: str, pattern: str) -> str:
    """Return what the pattern's group matches in the command's output."""
    unwrapped = {**os.environ, "COLUMNS": "1000"}
    output = subprocess.check_output(command.split(), env=unwrapped, text=True)
    match = re.search(pattern, output)
    if match is None:
        raise SystemExit(f"`{command}` named no registry: {output}")
    return match[1]


registries = {
    # `pip config` does not know the built-in default; the help shows the value in force.
    "pip": ask("python3 -m pip install --help", r"--index-url <url>[^(]*\(default (\S+)\)"),
    "npm": ask("npm config get registry", r"(\S+)"),
    "go": ask("go env GOPROXY", r"(https?://[^,|\s]+)"),
    "sumdb": "https://" + ask("go env GOSUMDB", r"([^+\s]+)"),
}
built_in_npm = ask("npm config get registry --userconfig=/dev/null --globalconfig=/dev/null/none", r"(\S+)")
changed = {
    "Uv": "index-url" in ask("python3 -m pip config list", r"(?s)(.*)"),
    "Npm": registries["npm"] != built_in_npm or "npm_config_registry" in map(str.lower, os.environ),
}
print(json.dumps({**registries, "changed": [tool for tool in changed if changed[tool]]}))
