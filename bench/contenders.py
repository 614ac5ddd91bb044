"""Ways to print 2+2. Each is a context that gives a function, which does it once and returns the output."""

from __future__ import annotations

import json
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from urllib.parse import quote

from sandbridge import Sandbox

from .clients import ENVIRONMENT, IMAGE, ROOT, Http, shim, stdio, worker

Once = Callable[[], str]
Contender = Callable[[], AbstractContextManager[Once]]

CODE = "print(2+2)"
NODE_CODE = "console.log(2+2)"


@contextmanager
def tool(backend: str, flags: tuple[str, ...], name: str, **arguments: str) -> Iterator[Once]:
    with shim(backend, *flags) as server:
        yield lambda: str(server.call(name, **arguments)["stdout"])


@contextmanager
def package() -> Iterator[Once]:
    with Sandbox(backend="bubblewrap") as box:
        yield lambda: box.python(CODE).stdout


@contextmanager
def command(*words: str) -> Iterator[Once]:
    yield lambda: subprocess.check_output(words, env=ENVIRONMENT, stdin=subprocess.DEVNULL, text=True)


@contextmanager
def from_cold(contender: Contender) -> Iterator[Once]:
    """Times the start too. Stopping is left until the end."""
    with ExitStack() as running:
        yield lambda: running.enter_context(contender())()


@contextmanager
def ipykernel() -> Iterator[Once]:
    manager, client = import_module("jupyter_client.manager").start_new_kernel(stderr=subprocess.DEVNULL)

    def once() -> str:
        texts: list[str] = []
        client.execute_interactive(CODE, output_hook=lambda message: texts.append(message["content"].get("text", "")))
        return "".join(texts)

    try:
        yield once
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@contextmanager
def posit_repl() -> Iterator[Once]:
    with stdio([str(Path(sys.prefix, "bin", "mcp-repl")), "--interpreter", "python"]) as server:
        yield lambda: server.text("repl", input=CODE).removesuffix(">>> ")


@contextmanager
def llm_sandbox() -> Iterator[Once]:
    options = {"lang": "python", "image": IMAGE, "keep_template": True, "skip_environment_setup": True}
    idle = {"entrypoint": ["sleep", "infinity"], "init": True}
    with import_module("llm_sandbox").SandboxSession(**options, runtime_configs=idle) as session:
        yield lambda: str(session.run(CODE).stdout)


@contextmanager
def our_worker() -> Iterator[Once]:
    with worker() as address:
        http = Http(address)
        yield lambda: str(http.call("execute_python", code=CODE, sessionId="bench")["stdout"])


@contextmanager
def pass_through() -> Iterator[Once]:
    """The same image and the same cell, behind a Worker and a Durable Object that only forward."""
    limits = dict.fromkeys(("memory", "processes", "disk", "file"), 1 << 31)
    switches = dict.fromkeys(("workspace_is_users", "own_tmp", "in_cgroup", "spares"), False)
    places = {"workspace": "/workspace", "state": "/sandbox", "mirror_port": 0}
    task = {"Code": {"mode": {"cell": {"reset": False}}, "code": CODE}}
    run = {
        "language": "python",
        "task": task,
        "input": "Empty",
        "libraries": [],
        **dict.fromkeys(("timeout_ms", "queue_timeout_ms", "install_timeout_ms", "output_limit", "value_limit"), 9000),
        **dict.fromkeys(("packages", "as_on_terminal", "may_keep_waiting", "keeps_output"), False),
        "budget": {},
    }

    def once() -> str:
        events = http.events("/" + quote(json.dumps({"Run": str(uuid.uuid4())})), run)
        return "".join(event["Output"]["text"] for event in events if "Output" in event)

    with worker(WORKER_DIRECTORY=str(ROOT / "bench/passthrough")) as address:
        http = Http(address)
        version = json.loads(http.request("PUT", "/setup", {}))["version"]
        http.request("PUT", "/setup", {"version": version, "env": {}, "limits": limits, **places, **switches})
        yield once
