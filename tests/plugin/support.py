"""Reads the plugin as Claude Code does, so that the tests run what the manifests name."""

import json
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]


def read_json(path):
    return json.loads(path.read_text())


MARKETPLACE = read_json(REPOSITORY / ".claude-plugin/marketplace.json")
PLUGIN = (REPOSITORY / MARKETPLACE["plugins"][0]["source"]).resolve()


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
