"""The least that speaks MCP, so that little of a measurement is the client's."""

from __future__ import annotations

import http.client
import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROOT = Path(__file__).parent.parent
IMAGE = os.environ["SANDBRIDGE_TEST_IMAGE"]
SECRET = os.urandom(16).hex()
# Everyone gets the Python that the peers were installed for, and the same Node.
_CHOSEN = tempfile.TemporaryDirectory()
Path(_CHOSEN.name, "python3").symlink_to(Path(sys.executable).resolve())
_DATA = tempfile.TemporaryDirectory()
ENVIRONMENT = {**os.environ, "PATH": f"{_CHOSEN.name}:{os.environ['PATH']}", "SANDBRIDGE_DATA_DIR": _DATA.name}


def expect(got: object, wanted: object) -> None:
    if got != wanted:
        raise AssertionError(f"expected {wanted!r:.300}, got {got!r:.2000}")


class Stdio:
    """A server on stdio. Any thread may call; whichever is waiting reads for all."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.pid, self.stdin, self.stdout = process.pid, process.stdin, process.stdout
        self.ids = itertools.count()
        self.replies: dict[int, Json] = {}
        self.writing, self.arrived, self.is_reading = threading.Lock(), threading.Condition(), False
        client = {"name": "bench", "version": "1"}
        self.wait(self.send("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client))
        self.write(method="notifications/initialized")

    def write(self, **message: object) -> None:
        with self.writing:
            self.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.stdin.flush()

    def send(self, method: str, **params: object) -> int:
        self.write(id=(request := next(self.ids)), method=method, params=params)
        return request

    def wait(self, request: int) -> Json:
        while True:
            with self.arrived:
                self.arrived.wait_for(lambda: request in self.replies or not self.is_reading)
                if request in self.replies:
                    return self.replies.pop(request)
                self.is_reading = True
            line = self.stdout.readline()
            with self.arrived:
                self.is_reading = False
                self.arrived.notify_all()
                message = json.loads(line)
                self.replies[message.get("id")] = message

    def text(self, tool: str, **arguments: object) -> str:
        result = self.wait(self.send("tools/call", name=tool, arguments=arguments))["result"]
        return "".join(block["text"] for block in result["content"])

    def call(self, tool: str, **arguments: object) -> Json:
        return dict(json.loads(self.text(tool, **arguments)))


@contextmanager
def stdio(command: Sequence[str], variables: Mapping[str, str] = {}) -> Iterator[Stdio]:
    pipe, environment = subprocess.PIPE, {**ENVIRONMENT, **variables}
    with (
        tempfile.TemporaryDirectory() as empty,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, cwd=empty) as process,
    ):
        yield Stdio(process)


@contextmanager
def shim(backend: str, *flags: str, **variables: str) -> Iterator[Stdio]:
    binary, image = os.environ["SANDBRIDGE_TEST_BIN"], os.environ["SANDBRIDGE_TEST_IMAGE"]
    command = [binary, "mcp", "--backend", backend, "--image", image, *flags]
    with stdio(command, variables) as server:
        yield server


class Http:
    """One connection to a bridge, kept open."""

    def __init__(self, address: str) -> None:
        self.connection = http.client.HTTPConnection(address, timeout=300)
        self.last_used = time.monotonic()

    def request(self, method: str, path: str, body: object, headers: Mapping[str, str] = {}) -> str:
        # The server may have closed an idle connection.
        if time.monotonic() - self.last_used > 10:
            self.connection.close()
        self.connection.request(method, path, json.dumps(body), {"Authorization": f"Bearer {SECRET}", **headers})
        response = self.connection.getresponse()
        text, self.last_used = response.read().decode(), time.monotonic()
        expect((response.status, text), (200, text))
        return text

    def events(self, path: str, body: object) -> list[Json]:
        lines = self.request("POST", path, body).splitlines()
        return [json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:")]

    def call(self, tool: str, **arguments: object) -> Json:
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        return dict(json.loads(self.events("/mcp", request)[-1]["result"]["content"][0]["text"]))


@contextmanager
def worker(**variables: str) -> Iterator[str]:
    """Runs `scripts/dev`, and gives its address."""
    environment = {**os.environ, "PORT": "0", "BRIDGE_SECRET": SECRET, **variables}
    with subprocess.Popen(
        [ROOT / "scripts/dev"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment, text=True
    ) as process:
        assert process.stdout
        try:
            ready = next(line for line in process.stdout if line.startswith("ready on "))
            threading.Thread(target=process.stdout.read, daemon=True).start()
            yield ready.strip().removeprefix("ready on http://")
        finally:
            process.terminate()
            process.wait()
