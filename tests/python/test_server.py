"""The private server, and the settings that it takes."""

import gc
import http.server
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from sandbridge import Sandbox, SandboxError, SandboxGoneError

pytestmark = pytest.mark.local


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def children(pid):
    return subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state and not state.startswith("Z")


def listening_sockets(pid):
    """The inodes of the sockets of `pid` that have an address."""
    tcp = [line.split()[9] for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()]
    unix = [words[6] for line in Path("/proc/net/unix").read_text().splitlines() if len(words := line.split()) > 7]
    return {os.readlink(it)[8:-1] for it in Path(f"/proc/{pid}/fd").iterdir() if it.exists()} & {*tcp, *unix}


def test_the_server_listens_nowhere_and_ends_with_a_killed_process(settings, tmp_path):
    code = f"""
import os, socket, time
from sandbridge import Sandbox
control = socket.create_server(("127.0.0.1", 0))
box = Sandbox(**{settings!r})
box.spawn(["sleep", "600"])
if not (heir := os.fork()):
    time.sleep(600)
print(heir, flush=True)
time.sleep(600)"""
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, env=environment) as owner:
        heir = owner.stdout.readline().strip()
        try:
            [server] = set(children(owner.pid)) - {heir}
            launchers = children(server)
            if sys.platform == "linux":
                assert listening_sockets(owner.pid) and not listening_sockets(server)
            assert launchers and list(tmp_path.iterdir())
            owner.kill()
            eventually(lambda: not any(map(is_running, [server, *launchers])))
            assert not list(tmp_path.iterdir())
        finally:
            owner.kill()
            os.kill(int(heir), 9)


def test_code_sees_none_of_this_process(settings, tmp_path, monkeypatch):
    (tmp_path / "secret").write_text("swordfish")
    monkeypatch.setenv("A_SECRET", "swordfish")
    monkeypatch.setenv("SANDBRIDGE_BRIDGE_URL", "http://127.0.0.1:9")
    peek = ["sh", "-c", f"cat {tmp_path}/secret; echo $A_SECRET"]
    with Sandbox(**settings) as closed, Sandbox(**settings, mount=tmp_path, env=["A_SECRET"]) as given:
        assert given.run(peek).stdout == b"swordfishswordfish\n"
        assert closed.run(peek).stdout == b"\n"
        with pytest.raises(FileNotFoundError):
            closed.read(tmp_path / "secret")
        with pytest.raises(ValueError, match="other settings"):
            Sandbox(given.name, **settings).run(["true"])


def test_a_users_directory_is_protected_and_can_be_undone(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes").write_text("mine")
    with Sandbox(**settings, workspace=".") as box:
        box.write("notes", "theirs")
        with pytest.raises(OSError, match="envrc"):
            box.write(".envrc", "planted")
    assert Path("notes").read_text() == "theirs" and not Path(".envrc").exists()
    subprocess.check_call([Path(sys.executable).with_name("sandbridge"), "undo"])
    assert Path("notes").read_text() == "mine"


def test_an_allowed_host_gets_a_key_that_code_never_sees(settings, monkeypatch):
    seen = []

    class Api(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            self.send_response(204)
            self.end_headers()

    code = """
import os, urllib.request as r
print(os.environ.get("API_KEY"))
headers = {"Authorization": f"Bearer {os.environ.get('API_KEY')}"}
r.urlopen(r.Request("https://api.example.test/", headers=headers)).status"""
    monkeypatch.setenv("API_KEY", "the-real-key-of-this-test")
    with http.server.HTTPServer(("127.0.0.1", 0), Api) as api:
        threading.Thread(target=api.serve_forever, daemon=True).start()
        route = f"api.example.test=http://127.0.0.1:{api.server_port}"
        with Sandbox(**settings, allow_host=[route], secret=["API_KEY@api.example.test"]) as box:
            cell = box.python(code)
        with Sandbox(**settings) as box:
            assert box.python(code).error
        api.shutdown()
    assert cell.value == "204" and "real" not in cell.stdout and seen == ["Bearer the-real-key-of-this-test"]


@pytest.mark.parametrize(
    ("wrong", "words"), [({"max_memry": "1GiB"}, "max-memory"), ({"max_memory": "lots"}, "not a size")]
)
def test_a_wrong_setting_is_named(wrong, words):
    with pytest.raises(ValueError, match=words), Sandbox(**wrong):
        pass


def test_a_dropped_sandbox_is_deleted_and_a_named_one_is_kept(settings):
    with Sandbox("kept", **settings) as named:
        named.write("file", "there")
    dropped = Sandbox(**settings)
    dropped.run(["true"])
    name = dropped.name
    del dropped, named
    gc.collect()
    with pytest.raises(SandboxGoneError):
        Sandbox(name, create=False, **settings).run(["true"])
    assert Sandbox("kept", **settings).read("file") == b"there"


def test_a_kept_sandbox_outlasts_its_process(settings):
    def in_new_process(cell):
        code = (
            f"from sandbridge import Sandbox; print(Sandbox('a', keep_for=600, **{settings!r}).python({cell!r}).value)"
        )
        return subprocess.check_output([sys.executable, "-c", code], text=True)

    in_new_process("x = 6 * 7")
    assert in_new_process("x") == "42\n"


def test_a_forked_process_makes_its_own_sandboxes(box, settings):
    def in_child():
        with pytest.raises(SandboxError, match="forked"):
            box.run(["true"])
        box.close()
        assert Sandbox(**settings).python("1 + 1").value == "2"

    box.python("x = 1")
    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join()
    assert child.exitcode == 0 and box.python("x").value == "1"
