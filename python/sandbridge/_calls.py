"""One call to the server, over a connection that blocks or one that awaits.

All else is written once, as coroutines. Over a connection that blocks they never suspend, so `finish` can run them
with no event loop.
"""

from __future__ import annotations

import io
import json
import socket
import struct
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar, Union

from ._errors import error_for
from ._results import Json, Output, Reply
from ._server import Server

Buffer = Union[bytes, bytearray, memoryview]
T = TypeVar("T")

#: What begins each frame of a reply: 0 for an event as JSON, 1 for stdout or 2 for stderr; and then its length.
_HEADER = struct.Struct(">BI")


class Connection:
    """A connection that blocks."""

    def __init__(self, link: socket.socket) -> None:
        self.link = link
        link.setblocking(True)

    async def send(self, data: Buffer) -> None:
        self.link.sendall(data)

    async def receive_some(self, size: int) -> bytes:
        return self.link.recv(size, socket.MSG_WAITALL)

    async def receive(self, size: int) -> bytes:
        pieces = []
        while size:
            pieces.append(await self.receive_some(size))
            if not pieces[-1]:
                raise EOFError
            size -= len(pieces[-1])
        return b"".join(pieces)


class AsyncConnection(Connection):
    def __init__(self, link: socket.socket) -> None:
        import asyncio  # slow to import, and a program that blocks has no use for it

        self.link, self.loop = link, asyncio.get_running_loop()
        link.setblocking(False)

    async def send(self, data: Buffer) -> None:
        await self.loop.sock_sendall(self.link, data)

    async def receive_some(self, size: int) -> bytes:
        return await self.loop.sock_recv(self.link, size)


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that uses only connections that block."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("a blocking call was suspended")


async def call(
    server: Server,
    kind: type[Connection],
    request: Json,
    content: Buffer = b"",
    on_output: Callable[[Output], object] | None = None,
) -> Reply:
    """Makes a call with `content` as its input. Any exception, such as a cancellation, stops the call too."""
    view = memoryview(content).cast("B")
    line = json.dumps({**request, "inputSize": len(view)}, ensure_ascii=False).encode() + b"\n"
    link = server.connect()
    try:
        reply = await _exchange(server, kind(link), [line, view], on_output)
    except BaseException:
        link.close()
        raise
    server.release(link)
    if reply.outcome["type"] == "failed":
        raise error_for(reply.outcome)
    return reply


async def _exchange(
    server: Server, connection: Connection, request: list[Buffer], on_output: Callable[[Output], object] | None
) -> Reply:
    streams, images = (io.BytesIO(), io.BytesIO()), []
    while True:
        try:
            while request:
                if part := request.pop(0):
                    await connection.send(part)
            kind, size = _HEADER.unpack(await connection.receive(_HEADER.size))
            data = await connection.receive(size)
        except (EOFError, ConnectionError):
            raise server.cause_of_end() from None
        if kind and on_output:
            on_output(Output("stdout" if kind == 1 else "stderr", data))
        elif kind:
            streams[kind - 1].write(data)
        elif (event := json.loads(data))["type"] == "image":
            images.append(event)
        else:
            return Reply(streams[0].getvalue(), streams[1].getvalue(), images, event)
