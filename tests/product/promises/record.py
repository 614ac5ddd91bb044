"""Records what a release offers and stores, as fixtures for all later ones.

Usage: record.py SANDBRIDGE DIRECTORY, in a checkout of that release, whose `scripts/dev` runs its Worker.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

BINARY, OUT = sys.argv[1], Path(sys.argv[2])
SECRET = "a-secret-for-recording"
COMMANDS = ["run", "mcp", "serve", "upload", "sessions list", "sessions end", "doctor", "completions"]
FILL = r"""mkdir -p 'a folder/empty' && printf 'caf\303\251\r\n' > 'a folder/é.txt' && printf '\000\377\n' > binary &&
printf '#!/bin/sh\necho runs\n' > script && chmod 750 script && ln -s 'a folder/é.txt' link &&
echo long > $(printf %0120d 0) && echo hidden > .hidden && touch -d @1700000000 binary"""
ID = "3f0e6d52-8c1b-4a7e-9d24-5b6a7c8d9e0f"
RUN = {"mode": "script", "language": "shell", "code": "echo out; exit 3", "timeoutMs": 9000, "libraries": []}
CELL = {"mode": {"cell": {"reset": True}}, "language": "python", "code": "6 * 7"}
UPLOAD = {"fileIds": [], "files": [{"name": "a.txt", "content": "YQ==", "base64": True}]}
PERSISTENT = {"language": "shell", "code": FILL, "persistenceMode": "persistent"}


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
]


def save(name, value):
    text = json.dumps(value, indent=1, ensure_ascii=False) + "\n"
    # A sandbox's record names the registries of the machine that recorded it.
    (OUT / name).write_text(re.sub(r"https://[\w.-]+", "https://registry.test", text))


def sandbridge(*arguments, **options):
    return subprocess.run([BINARY, *arguments], check=True, text=True, capture_output=True, **options).stdout


@contextlib.contextmanager
def worker(**variables):
    env = {**os.environ, "PORT": "0", "BRIDGE_SECRET": SECRET, **variables}
    with subprocess.Popen(["scripts/dev"], env=env, stdout=subprocess.PIPE, text=True) as server:
        url = next(line for line in server.stdout if line.startswith("ready on ")).split()[-1]
        yield lambda *request, **headers: send(url, *request, **headers)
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


def record_local(scratch):
    arguments = {"name": "sandbox_exec", "arguments": PERSISTENT}
    messages = [{"method": "tools/list"}, {"method": "tools/call", "params": arguments}]
    lines = [json.dumps({"jsonrpc": "2.0", "id": number, **it}) + "\n" for number, it in enumerate(messages)]
    replies = sandbridge("mcp", "--data-dir", f"{scratch}/data", input="".join(lines)).splitlines()
    save("tools.json", json.loads(replies[0])["result"]["tools"])
    with tarfile.open(OUT / "data-dir.tar.gz", "w:gz") as archive:
        archive.add(f"{scratch}/data/persistent", "persistent")


def record_worker(scratch):
    storage, forever = f"{scratch}/storage", "1000000000"
    with worker(STORAGE_DIRECTORY=storage, SANDBRIDGE_LINK_TTL=forever, SANDBRIDGE_UPLOAD_TTL=forever) as ask:
        answers = [(request, ask(*request)) for request in REQUESTS]
        save("routes.json", [{"request": it, "status": status, "answer": answer} for it, (status, answer) in answers])
        ask("POST", "/exec", PERSISTENT, **{"Idempotency-Key": "recorded"})
        ask("POST", "/exec", {"code": "1", "sessionId": "live"})
        given = {
            "fileId": ask("POST", "/files?name=stored.json", [1, 2])[1]["id"],
            "download": answers[10][1][1]["url"],
            "upload": ask("POST", "/v1/calls", {**call({"upload": {}}), "sandbox": "session-live"})[1]["url"],
        }
    with worker(STORAGE_DIRECTORY=storage, WORKER_DIRECTORY=str(Path(__file__).with_name("storage"))) as ask:
        stored = ask("GET", "/?sandbox=session-frozen&sandbox=session-live&sandbox=clawql-persistent")[1]
        save("worker-storage.json", {"given": given, **stored})


with tempfile.TemporaryDirectory() as directory:
    record_commands()
    record_local(directory)
    record_worker(directory)
