"""Chooses where a layer comes from."""

from __future__ import annotations

import json
import os
import socket
import sys

from . import place, terms

#: pip's environment variables, without their `PIP_` prefix, that do not affect which packages it chooses.
NEUTRAL = ("CERT", "DEFAULT_TIMEOUT", "DISABLE_PIP_VERSION_CHECK", "NO_CACHE_DIR", "NO_INPUT", "ROOT_USER_ACTION")


def main(arguments: list[str]) -> None:
    if arguments == ["--layer"]:
        build_for_host(terms.Terms.parse(sys.stdin.read()))
    elif not (wanted := terms.Terms.of_session(arguments)).is_met():
        install(wanted)


def install(wanted: terms.Terms) -> None:
    is_usual = not is_pip_steered()
    if is_usual and wanted.names_only() and (lent := borrow(wanted)):
        # A writable layer is a copy made for this sandbox, so its files can be moved rather than linked.
        (place.move if is_writable(lent) else place.link)(lent)
    else:
        from . import build

        layer = os.path.join(os.environ["TMPDIR"], "layer")
        build.build(wanted, layer, may_use_uv=is_usual)
        place.move(layer)
    # Apple's Python looks for bytecode only under this prefix, so the modules are compiled again there.
    if prefix := os.environ.get("PYTHONPYCACHEPREFIX"):
        from . import build

        sys.pycache_prefix = prefix
        build.compile_below(place.OURS)


def is_writable(directory: str) -> bool:
    """It tries, since `os.access` does not know of every kind of sandbox."""
    try:
        os.mkdir(f"{directory}/writable")
    except OSError:
        return False
    return True


def build_for_host(wanted: terms.Terms) -> None:
    """Builds a layer that the host will lend to other sandboxes.

    The terms are checked, since whoever wrote them is not trusted. The mirror serves this build only wheels.
    """
    from . import build

    if not wanted.names_only() or wanted.platform != terms.platform():
        sys.exit("These terms cannot be met here.")
    build.build(wanted, os.path.abspath("layer"), may_use_uv=True)


def is_pip_steered() -> bool:
    """Whether the session has settings for pip that uv and the host would ignore."""
    mirror = os.environ.get("SANDBRIDGE_MIRROR")
    folders = os.path.expandvars("$XDG_CONFIG_HOME/pip"), os.path.expanduser("~/.pip"), sys.prefix
    settings = {name[4:]: value for name, value in os.environ.items() if name.startswith("PIP_")}
    return (
        settings.pop("INDEX_URL", None) != f"{mirror}/pip/"
        or any(name not in NEUTRAL for name in settings)
        or any(os.path.exists(f"{folder}/pip.conf") for folder in folders)
    )


def borrow(wanted: terms.Terms) -> str | None:
    """Asks the host for a layer, and returns its path if there is one.

    It uses a bare socket, since importing an HTTP client would take longer than the rest of this program.
    """
    if not (layers := os.environ.get("SANDBRIDGE_LAYERS")):
        return None
    server, _, path = os.environ["SANDBRIDGE_MIRROR"].removeprefix("http://").partition("/")
    host, _, port = server.partition(":")
    order = json.dumps({"language": "python", "terms": wanted.text()}).encode()
    with socket.socket() as connection:
        connection.connect((host.encode(), int(port)))
        connection.sendall(f"POST /{path}/layer HTTP/1.0\r\ncontent-length: {len(order)}\r\n\r\n".encode() + order)
        name = json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])
    return os.path.join(layers, name) if name else None
