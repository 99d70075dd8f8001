"""A session that has no `with` block around it: that of an MCP server, or of a loaded team."""

import asyncio
import concurrent.futures.thread  # noqa: F401  Its exit hook must be registered before ours.
import os
import threading
import weakref

from mayrun._background import Job
from mayrun._connection import Address, url_and_token_from_env
from mayrun._errors import MayrunError, logger
from mayrun._exchange import WITHDRAW_SECONDS
from mayrun._files.ledger import Ledger
from mayrun._gateway import Gateway
from mayrun._models import Settings, Summary
from mayrun._requests import Requests

# With the process that opened each: a forked child must not end its parent's sessions.
_opened: weakref.WeakKeyDictionary[Requests, tuple[int, asyncio.AbstractEventLoop]]
_opened = weakref.WeakKeyDictionary()


class OnDemandGateway(Gateway):
    """Opens at its first request. It ends when left or dropped, or as the process exits."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(Address.checked(*url_and_token_from_env()), settings)
        self._changing = asyncio.Lock()
        self._is_stopped = False

    def check_files(self) -> None:
        """Raise MayrunError now for files that could not go up later."""
        Ledger(self._selection).first_upload()

    def open(self) -> Job[object]:
        """Open it now. After `leave`, this makes a new workspace."""
        self._is_stopped = False
        return Job(self._loop, self._open_requests())

    def leave(self) -> Job[None]:
        self._is_stopped = True
        return super().leave()

    async def _open_requests(self) -> Requests:
        async with self._changing:
            if not (self.is_open or self._is_stopped):
                requests = await self._open()
                _opened[requests] = (os.getpid(), self._loop)
                weakref.finalize(self, _leaving, self._loop, requests).atexit = False
            return await super()._open_requests()

    async def _leave(self) -> None:
        async with self._changing:
            await super()._leave()


class SeriesGateway(OnDemandGateway):
    """A keyed session that takes the place of an ended one with its key, if the console allows."""

    def __init__(self, settings: Settings, series: str, *, is_lasting: bool) -> None:
        super().__init__(settings)
        self._series = series
        self._is_lasting = is_lasting

    def summary(self) -> Job[Summary]:
        return self._job(Requests.summary)

    async def _leave(self) -> None:
        await super()._leave()
        if self._requests and not (self._is_lasting or self.end_reason):
            try:
                async with asyncio.timeout(WITHDRAW_SECONDS):
                    await self._requests.end()
            except (MayrunError, TimeoutError):
                logger.warning("The console did not confirm the session's end.")


def _leaving(loop: asyncio.AbstractEventLoop, requests: Requests) -> Job[None]:
    return Job(loop, requests.leave())


def _leave_all() -> None:
    ours = [(loop, each) for each, (process, loop) in _opened.items() if process == os.getpid()]
    for job in [_leaving(*session) for session in ours]:
        job.blocking_result()


# By the time that `atexit` hooks run, asyncio has no threads left to look up a host's name.
threading._register_atexit(_leave_all)  # type: ignore[attr-defined]  # noqa: SLF001
