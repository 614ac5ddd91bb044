"""What the proxy adds to a request, and how fast it streams. The server is on loopback."""

from __future__ import annotations

import base64
import random
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import processes
from .clients import expect, shim

#: Text of a key's own alphabet is the most work to search for one.
MEGABYTE = base64.urlsafe_b64encode(random.Random(1).randbytes(750_000))
KEY = "sk-" + base64.urlsafe_b64encode(random.Random(2).randbytes(36)).decode()
#: Prints the median milliseconds of a request on `connection`.
REQUESTS = """
import statistics, time
def once():
    started = time.perf_counter()
    connection.request("GET", "/0")
    assert connection.getresponse().read() == b""
    return time.perf_counter() - started
print(statistics.median(once() for _ in range(2000)) * 1000)
"""
THROUGH_PROXY = """
import base64, http.client, os, urllib.parse
proxy = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
connection = http.client.HTTPSConnection(proxy.hostname, proxy.port)
credential = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
connection.set_tunnel("api.test", headers={"Proxy-Authorization": f"Basic {credential}"})
"""


class Megabytes(BaseHTTPRequestHandler):
    """The path is how many megabytes."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.send_response_only(200)
        self.send_header("Content-Length", str(int(self.path[1:]) * len(MEGABYTE)))
        self.end_headers()
        for _ in range(int(self.path[1:])):
            self.wfile.write(MEGABYTE)


@contextmanager
def server() -> Iterator[int]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Megabytes) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield listening.server_port
        listening.shutdown()


def print_network() -> None:
    peak = "The shim's peak, after 100 MB and 1 GB"
    print(f"\n| An allowed host, with a key | Added to a request | Target | 1 GB | Target | {peak} |")
    print("|---" * 6 + "|")
    for backend in "bubblewrap", "docker":
        with server() as port, shim(backend, "--secret", f"KEY@api.test=http://127.0.0.1:{port}", KEY=KEY) as ours:
            direct = f"import http.client; connection = http.client.HTTPConnection('127.0.0.1', {port})"
            bare = float(subprocess.check_output([sys.executable, "-c", direct + REQUESTS]))
            added = float(ours.call("execute_python", code=THROUGH_PROXY + REQUESTS)["stdout"]) - bare
            peaks = []
            for size in 100, 1000:
                curl = "curl -fsS -o /dev/null -w '%{size_download}' --oauth2-bearer $KEY"
                command = f"{curl} https://api.test/{size}"
                result = ours.call("execute_command", command=command, timeout=300)
                expect(result["stdout"], str(size * len(MEGABYTE)))
                peaks.append(f"{processes.megabytes(ours.pid, 'VmHWM'):.1f} MB")
        rate = 1_000_000 / result["durationMs"]
        quick, fast = ("met" if is_met else "missed" for is_met in (added < 2, rate > 100))
        print(f"| {backend} | {added:.2f} ms | 2 ms: {quick} | {rate:.0f} MB/s | 100: {fast} | {', '.join(peaks)} |")
