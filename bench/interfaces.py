"""The ways to call Sandbridge, and the same work with no sandbox. Each has a method for every call that it offers."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from sandbridge import Sandbox

from .clients import ENVIRONMENT, SECRET, Http, Json, shim

RUNNERS = {"python": ("python3", "-c"), "javascript": ("node", "-e"), "shell": ("bash", "-c")}


def fetch(url: str) -> bytes:
    # A preview's name is under `localhost`, which browsers resolve by themselves.
    parts = urlsplit(url)
    on_loopback = parts._replace(netloc=f"127.0.0.1:{parts.port}").geturl()
    with urlopen(Request(on_loopback, headers={"Host": parts.netloc})) as response:
        return bytes(response.read())


class Interface:
    #: The seconds of the last call, where the interface times itself.
    seconds: float | None = None

    def offers(self, call: str) -> bool:
        return hasattr(self, call)

    def make(self, call: str, *arguments: str) -> str | bytes | None:
        answer: str | bytes | None = getattr(self, call)(*arguments)
        return answer


class Bare(Interface):
    """No sandbox. A cell is a new interpreter."""

    def __init__(self, scratch: Path) -> None:
        self.scratch, self.root = scratch, scratch / "workspace"
        (self.root / "files").mkdir(parents=True)

    def run(self, *words: str) -> bytes:
        return subprocess.check_output(words, cwd=self.root, env={**ENVIRONMENT, "PYTHONUNBUFFERED": ""})

    def program(self, language: str, code: str) -> bytes:
        if language != "go":
            return self.run(*RUNNERS[language], code)
        (source := self.scratch / "main.go").write_text(code)
        return self.run("go", "run", str(source))

    def command(self, command: str) -> bytes:
        return self.program("shell", command)

    cell, clawql, job = program, command, command

    def write(self, path: str, text: str) -> None:
        (self.root / path).write_text(text)

    def upload(self, name: str, text: str) -> None:
        self.write(f"files/{name}", text)

    def edit(self, path: str, old: str, new: str) -> None:
        self.write(path, (self.root / path).read_text().replace(old, new))

    def read(self, path: str, _line: str) -> str:
        return (self.root / path).read_text()

    def export(self, path: str) -> bytes:
        if (self.root / path).is_dir():
            return Path(shutil.make_archive(str(self.scratch / "export"), "zip", self.root, path)).read_bytes()
        return (self.root / path).read_bytes()

    def checkpoint(self) -> None:
        self.command("rm -rf ../checkpoint; cp -a . ../checkpoint")

    def restore(self) -> None:
        self.command("rm -rf ./*; cp -a ../checkpoint/. .")


class Mcp(Interface):
    def __init__(self, call: Callable[..., Json]) -> None:
        self.call = partial(call, sessionId="mcp")

    def cell(self, language: str, code: str) -> str:
        return str(self.call(f"execute_{language}", code=code)["stdout"])

    def program(self, language: str, code: str) -> str:
        return str(self.call("execute_code", language=language, code=code)["stdout"])

    def command(self, command: str) -> str:
        return str(self.call("execute_command", command=command)["stdout"])

    def clawql(self, command: str) -> str:
        return str(self.call("sandbox_exec", language="shell", code=command)["stdout"])

    def job(self, command: str) -> str:
        pages = [self.call("execute_command", command=command, wait=0)]
        while "exitCode" not in pages[-1]:
            pages.append(self.call("manage_job", jobId=pages[0]["jobId"], wait=60))
        return "".join(page["stdout"] for page in pages)

    def write(self, path: str, text: str) -> None:
        self.call("edit_file", file_path=path, content=text)

    def upload(self, name: str, text: str) -> None:
        self.call("upload_files", files=[{"name": name, "content": text}])

    def edit(self, path: str, old: str, new: str) -> None:
        self.call("edit_file", file_path=path, old_text=old, new_text=new)

    def read(self, path: str, line: str) -> str:
        return str(self.call("read_file", file_path=path, offset=int(line))["content"])

    def export(self, path: str) -> bytes:
        return fetch(self.call("export_file", file_path=path)["url"])

    def preview(self, port: str) -> str:
        return str(self.call("preview_port", port=int(port))["url"])

    def checkpoint(self) -> None:
        self.call("manage_session", action="checkpoint")

    def restore(self) -> None:
        self.call("manage_session", action="restore")


class Package(Interface):
    def __init__(self, box: Sandbox) -> None:
        self.box, self.write, self.checkpoint, self.restore = box, box.write, box.checkpoint, box.restore

    def cell(self, language: str, code: str) -> str:
        return (self.box.python if language == "python" else self.box.javascript)(code).stdout

    def program(self, language: str, code: str) -> bytes:
        if language != "go":
            return self.box.run([*RUNNERS[language], code]).stdout
        self.box.write("/tmp/main.go", code)
        return self.box.run(["go", "run", "/tmp/main.go"]).stdout

    def command(self, command: str) -> bytes:
        return self.program("shell", command)

    def job(self, command: str) -> bytes:
        return self.box.spawn([*RUNNERS["shell"], command]).wait().stdout

    def read(self, path: str, _line: str) -> bytes:
        return self.box.read(path)


class Rust(Interface):
    """The client crate, in `client/examples/timed.rs`."""

    def __init__(self, driver: subprocess.Popen[str]) -> None:
        self.driver = driver

    def offers(self, call: str) -> bool:
        return call not in ("clawql", "edit")

    def make(self, call: str, *arguments: str) -> str:
        assert self.driver.stdout
        print(json.dumps([call, *arguments]), file=self.driver.stdin, flush=True)
        self.seconds, answer = json.loads(self.driver.stdout.readline())
        return str(answer)


class CommandLine(Interface):
    """`sandbridge run`, a new process for each call, in a session on a bridge."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment

    def program(self, language: str, code: str) -> bytes:
        words = os.environ["SANDBRIDGE_TEST_BIN"], "run", "--session", "cli", "-l", language, "-c", code
        return subprocess.run(words, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True).stdout

    def command(self, command: str) -> bytes:
        return self.program("shell", command)


@contextmanager
def serve() -> Iterator[str]:
    """Runs `sandbridge serve`, and gives its address."""
    words = os.environ["SANDBRIDGE_TEST_BIN"], "serve", "--backend", "bubblewrap", "--listen", "127.0.0.1:0"
    environment = {**ENVIRONMENT, "BRIDGE_SECRET": SECRET}
    with subprocess.Popen(words, env=environment, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            ready = next(line for line in process.stderr if "listening on" in line)
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield ready.strip().rpartition("http://")[2]
        finally:
            process.terminate()
            process.wait()


@contextmanager
def interfaces() -> Iterator[dict[str, Interface]]:
    """Each has a session of its own on bubblewrap."""
    os.environ.update(ENVIRONMENT)
    with ExitStack() as stack:
        enter = stack.enter_context
        address = enter(serve())
        to_bridge = {**ENVIRONMENT, "SANDBRIDGE_BRIDGE_URL": f"http://{address}", "SANDBRIDGE_TOKEN": SECRET}
        driver, pipe = os.environ["SANDBRIDGE_TIMED_CLIENT"], subprocess.PIPE
        yield {
            "MCP on stdio": Mcp(enter(shim("bubblewrap")).call),
            "MCP over HTTP": Mcp(Http(address).call),
            "Python": Package(enter(Sandbox(backend="bubblewrap"))),
            "Rust": Rust(enter(subprocess.Popen([driver], env=to_bridge, stdin=pipe, stdout=pipe, text=True))),
            "`run`": CommandLine(to_bridge),
            "No sandbox": Bare(Path(enter(tempfile.TemporaryDirectory()))),
        }
