"""Records what a release offers and stores, as fixtures for all later ones.

Usage: record.py SANDBRIDGE DIRECTORY, in a checkout of that release, whose `scripts/dev` runs its Worker.
Set SANDBRIDGE_BACKEND=docker, so that the sessions hold an image's paths and not this machine's.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

BINARY, OUT = sys.argv[1], Path(sys.argv[2])
SECRET = "a-secret-for-recording"
FOREVER = "1000000000"
COMMANDS = [
    *("run", "mcp", "install", "serve", "upload", "doctor", "completions", "cache clean"),
    *("sessions list", "sessions end", "tokens add", "tokens list", "tokens revoke"),
]
FILL = r"""mkdir -p 'a folder/empty' && printf 'caf\303\251\r\n' > 'a folder/é.txt' && printf '\000\377\n' > binary &&
printf '#!/bin/sh\necho runs\n' > script && chmod 750 script && ln -s 'a folder/é.txt' link &&
echo long > $(printf %0120d 0) && echo hidden > .hidden && touch -d @1700000000 binary"""
ID = "3f0e6d52-8c1b-4a7e-9d24-5b6a7c8d9e0f"
RUN = {"mode": "script", "language": "shell", "code": "echo out; exit 3", "timeoutMs": 9000, "libraries": []}
CELL = {"mode": {"cell": {"reset": True}}, "language": "python", "code": "6 * 7"}
UPLOAD = {"fileIds": [], "files": [{"name": "a.txt", "content": "YQ==", "base64": True}]}
PERSISTENT = {"language": "shell", "code": FILL, "persistenceMode": "persistent"}
VARIABLES = "import decimal; prices = [decimal.Decimal('1.10'), 'é']; same = prices"
CLIENT = {"client_name": "Chat", "redirect_uris": ["https://chat.test/back"]}


def call(action):
    return {"id": ID, "sandbox": "session-frozen", "action": action, "answersAsks": False, "leavesNews": False}


REQUESTS = [
    ("GET", "/health", None),
    ("GET", "/v1/info", None),
    ("POST", "/exec", {"code": "print(1)", "sessionId": "frozen", "persistenceMode": "session", "timeoutMs": 9000}),
    ("POST", "/exec", {"language": "python"}),
    ("GET", "/exec", None),
    ("POST", "/files?name=a.json", {}),
    ("DELETE", f"/v1/files/{ID}", None),
    *(
        ("POST", "/v1/calls", {**call(action), "id": ID[:-1] + str(number)})
        for number, action in enumerate([{"run": RUN}, {"run": CELL}, {"upload": UPLOAD}, {"export": "files/a.txt"}])
    ),
    ("POST", f"/v1/calls/{ID}/signal", {"sandbox": "session-frozen", "signal": "cancel"}),
    ("GET", "/v1/sessions", None),
    ("POST", "/v1/sessions/end", {"sandbox": "session-frozen"}),
    ("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping"}),
    ("GET", "/nowhere", None),
    ("POST", "/v1/tools/execute_python", {"code": "6 * 7", "sessionId": "tools"}),
    ("POST", "/v1/tools/edit_file", {"file_path": "a.txt", "content": "a", "sessionId": "tools"}),
    ("POST", "/v1/tools/read_file", {"file_path": "a.txt", "sessionId": "tools"}),
    ("POST", "/v1/tools/manage_session", {"action": "end", "sessionId": "tools"}),
    ("POST", "/v1/tools/nothing", {}),
    ("POST", "/v1/tokens", {"name": "frozen"}),
    ("POST", "/v1/tokens", {"name": "frozen"}),
    ("GET", "/v1/tokens", None),
    ("DELETE", "/v1/tokens/frozen", None),
    ("GET", "/.well-known/oauth-protected-resource", None),
    ("GET", "/.well-known/oauth-authorization-server", None),
    ("POST", "/oauth/register", CLIENT),
]


def save(name, value):
    text = json.dumps(value, indent=1, ensure_ascii=False) + "\n"
    # A sandbox's record names the registries of the machine that recorded it.
    (OUT / name).write_text(re.sub(r"https://[\w.-]+", "https://registry.test", text))


def sandbridge(*arguments, **options):
    return subprocess.run([BINARY, *arguments], check=True, text=True, capture_output=True, **options).stdout


@contextlib.contextmanager
def bridge(command, **variables):
    env = {**os.environ, "PORT": "0", "BRIDGE_SECRET": SECRET, **variables}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        url = next(found for line in server.stdout if (found := re.search(r"(?:ready|listening) on (\S+)", line)))[1]
        try:
            yield lambda *request, **headers: send(url, *request, **headers)
        finally:
            server.terminate()
            server.communicate()


def send(url, method, path, body=None, **headers):
    """The status, and the JSON of the answer or of its last event."""
    headers = {"Authorization": f"Bearer {SECRET}", "Content-Type": "application/json", **headers}
    data = None if body is None else json.dumps(body).encode()
    try:
        response = urllib.request.urlopen(urllib.request.Request(url + path, data, headers, method=method))
    except urllib.error.HTTPError as refusal:
        response = refusal
    last = response.read().decode().strip().rpartition("data: ")[2].replace(url, "")
    return response.status, json.loads(last) if last.startswith(("{", "[")) else None


def record_commands():
    commands = {}
    for command in COMMANDS:
        text = sandbridge(*command.split(), "--help", env={"COLUMNS": "1000"})
        flags = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)( <)?", text, re.MULTILINE)
        spellings = [f"{flag} 1" if value else flag for *names, value in flags for flag in names if flag]
        commands[command] = " | ".join(flag for flag in spellings if flag not in ("-h", "--help"))
    text = " ".join(sandbridge("mcp", "--help").split())
    variables = {name: default for default, name in re.findall(r"(?:\[default: (\S+)\] )?\[env: (\w+)\]", text)}
    save("commands.json", {"commands": commands, "variables": variables})


def session_calls(**session):
    return [("execute_command", {"command": FILL, **session}), ("execute_python", {"code": VARIABLES, **session})]


def shim(data, method, **params):
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) + "\n"
    # The session of calls that name none is found by the working directory, and every machine has this one.
    return json.loads(sandbridge("mcp", "--data-dir", data, "--keep-for", FOREVER, input=line, cwd="/"))["result"]


def archive(directory, name):
    with tarfile.open(OUT / name, "w:gz") as tar:
        for entry in sorted(Path(directory).iterdir()):
            tar.add(entry, entry.name)


def record_local(data):
    save("tools.json", shim(data, "tools/list")["tools"])
    for name, arguments in [("sandbox_exec", PERSISTENT), *session_calls(), *session_calls(sessionId="analysis")]:
        assert not shim(data, "tools/call", name=name, arguments=arguments).get("isError")
    archive(data, "data-dir.tar.gz")


def record_routes():
    with bridge(["scripts/dev"]) as ask:
        answers = [(request, ask(*request)) for request in REQUESTS]
    save("routes.json", [{"request": it, "status": status, "answer": answer} for it, (status, answer) in answers])


def fill(ask):
    """Gives a user a persistent workspace, a session that sleeps, a file and links. Returns what they hold."""
    token = ask("POST", "/v1/tokens", {"name": "ann"})[1]["token"]

    def as_user(path, body):
        status, answer = ask("POST", path, body, Authorization=f"Bearer {token}")
        assert status < 300, answer
        return answer

    as_user("/exec", PERSISTENT)
    for name, arguments in session_calls(sessionId="analysis"):
        as_user(f"/v1/tools/{name}", arguments)
    given = {
        "token": token,
        "fileId": as_user("/files?name=stored.json", [1, 2])["id"],
        "download": as_user("/v1/tools/export_file", {"file_path": "script", "sessionId": "analysis"})["url"],
        "upload": as_user("/v1/tools/upload_files", {"sessionId": "analysis"})["url"],
    }
    while not all(it.get("asleep") for it in ask("GET", "/v1/sessions")[1]):
        time.sleep(1)
    return given


KEEPING = {f"SANDBRIDGE_{name}": FOREVER for name in ("KEEP_FOR", "LINK_TTL", "UPLOAD_TTL")}
KEEPING["SANDBRIDGE_IDLE_TIMEOUT"] = "5"


def record_serve(data):
    with bridge([BINARY, "serve", "--listen", "127.0.0.1:0", "--data-dir", data], **KEEPING) as ask:
        save("serve.json", {"token": fill(ask)["token"]})
    archive(data, "serve-data-dir.tar.gz")


def record_worker(storage):
    with bridge(["scripts/dev"], STORAGE_DIRECTORY=storage, **KEEPING) as ask:
        given = fill(ask)
    dumper = str(Path(__file__).with_name("storage"))
    with bridge(["scripts/dev"], STORAGE_DIRECTORY=storage, WORKER_DIRECTORY=dumper) as ask:
        save("worker-storage.json", {"given": given, **ask("GET", "/")[1]})


with tempfile.TemporaryDirectory() as directory:
    record_commands()
    record_routes()
    record_local(f"{directory}/local")
    record_serve(f"{directory}/serve")
    record_worker(f"{directory}/worker")
