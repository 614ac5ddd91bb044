"""A process that goes on while its caller does other things."""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable

from ._errors import checked
from ._results import Completed, Json, Output, Reply

#: How long one request waits for more output.
_WAIT_MS = 30_000


class AsyncJob:
    """A process from `spawn`. Iterate over it for its output, as that is written. Dropping it leaves it running."""

    def __init__(self, call: Callable[[Json], Awaitable[Reply]], first_page: Reply) -> None:
        self._call = call
        self._unread: deque[Output] = deque()
        self._notices: list[Json] = []
        self._received = 0, 0
        self._take_in(first_page)

    async def read(self) -> Output | None:
        """Waits for the next piece of output. Gives `None` once the job has ended and all has been read."""
        while not self._unread and not self._has_ended():
            await self._next_page()
        if self._unread:
            return self._unread.popleft()
        if "error" in self._page.outcome:
            self._result()
        return None

    async def wait(self) -> Completed:
        """Waits for its end. The result has the output that has not been read."""
        while not self._has_ended():
            await self._next_page()
        return self._result()

    async def stop(self) -> Completed:
        """Stops it, and then does as `wait`. Its processes get SIGTERM, and are killed after two seconds."""
        if not self._has_ended():
            await self._next_page(stop=True)
        return await self.wait()

    def __aiter__(self) -> AsyncJob:
        return self

    async def __anext__(self) -> Output:
        if output := await self.read():
            return output
        raise StopAsyncIteration

    def _has_ended(self) -> bool:
        return "exitCode" in self._page.outcome

    async def _next_page(self, stop: bool = False) -> None:
        # The position is ours, so that a page is neither lost if this is cancelled, nor taken twice by two readers.
        job, start = self._page.outcome["jobId"], self._received
        cursor = f"{job.removeprefix('job-')}.{start[0]}.{start[1]}"
        request = {"jobId": job, "cursor": cursor, "waitMs": _WAIT_MS, "asBytes": True, "stop": stop}
        page = await self._call({"manageJob": request})
        if start == self._received and not self._has_ended():
            self._take_in(page)

    def _take_in(self, page: Reply) -> None:
        self._page = page
        self._received = self._received[0] + len(page.stdout), self._received[1] + len(page.stderr)
        self._notices += page.outcome.get("notices", ())
        self._unread += (it for it in (Output("stdout", page.stdout), Output("stderr", page.stderr)) if it.data)

    def _result(self) -> Completed:
        stdout, stderr = (
            b"".join(it.data for it in self._unread if it.stream == name) for name in ("stdout", "stderr")
        )
        self._unread.clear()
        outcome = {**self._page.outcome, "notices": self._notices}
        return checked(Reply(stdout, stderr, [], outcome).completed(), outcome)
