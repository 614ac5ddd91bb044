"""`Sandbox` and `Job`: the same calls as their async kin's, over connections that block."""

from __future__ import annotations

import functools
from collections.abc import Callable, Coroutine, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from ._calls import Connection, finish
from ._job import AsyncJob
from ._results import Output
from ._sandbox import AsyncSandbox
from ._server import Setting

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec

    Parameters = ParamSpec("Parameters")

T = TypeVar("T")
U = TypeVar("U")


def _blocking(
    method: Callable[Concatenate[Any, Parameters], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, Parameters], T]:
    return _blocking_as(lambda result: result, method)


def _blocking_as(
    convert: Callable[[T], U], method: Callable[Concatenate[Any, Parameters], Coroutine[Any, Any, T]]
) -> Callable[Concatenate[Any, Parameters], U]:
    """Makes a method that runs `method` on `self._inner` to its end, and converts its result."""

    @functools.wraps(method)
    def wrapper(self: Any, /, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> U:
        return convert(finish(method(self._inner, *arguments, **keywords)))

    return wrapper


class Job:
    """A process from `spawn`. Iterate over it for its output, as that is written. Dropping it leaves it running."""

    def __init__(self, inner: AsyncJob) -> None:
        self._inner = inner

    read = _blocking(AsyncJob.read)
    wait = _blocking(AsyncJob.wait)
    stop = _blocking(AsyncJob.stop)

    def __iter__(self) -> Iterator[Output]:
        return iter(self.read, None)


class _Inner(AsyncSandbox):
    _connection = Connection


class Sandbox:
    """A sandbox whose calls block. Any thread may make them. It takes the same arguments as `AsyncSandbox`."""

    def __init__(
        self,
        name: str | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        create: bool = True,
        **settings: Setting,
    ) -> None:
        self._inner = _Inner(name, url=url, token=token, create=create, **settings)

    @property
    def name(self) -> str:
        return self._inner.name

    python = _blocking(AsyncSandbox.python)
    javascript = _blocking(AsyncSandbox.javascript)
    run = _blocking(AsyncSandbox.run)
    spawn = _blocking_as(Job, AsyncSandbox.spawn)
    install = _blocking(AsyncSandbox.install)
    read = _blocking(AsyncSandbox.read)
    write = _blocking(AsyncSandbox.write)
    checkpoint = _blocking(AsyncSandbox.checkpoint)
    restore = _blocking(AsyncSandbox.restore)
    restart = _blocking(AsyncSandbox.restart)
    end = _blocking(AsyncSandbox.end)
    close = _blocking(AsyncSandbox.close)

    def fork(self, name: str | None = None) -> Sandbox:
        """Makes a new sandbox with a copy of this one's files, packages and Python variables."""
        copy = Sandbox()
        copy._inner = finish(self._inner.fork(name))
        return copy

    def __enter__(self) -> Sandbox:
        finish(self._inner.__aenter__())
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return repr(self._inner)
