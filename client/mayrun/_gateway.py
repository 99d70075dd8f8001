"""A session without any framework. It is all that an adapter sees of one."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import TypeVar

from mayrun._attendance import Cancellation
from mayrun._background import Job, background_loop
from mayrun._connection import Address, Connection
from mayrun._errors import MayrunError, logger
from mayrun._exchange import OnProgress
from mayrun._files.ledger import Ledger
from mayrun._files.selection import Selection, absolute
from mayrun._files.sync import Sync
from mayrun._models import BLOCKING, Block, Call, Context, Opened, Report, Settings, check_key
from mayrun._requests import Requests
from mayrun._results import Result

T = TypeVar("T")

# A wrong address should fail at once, not after the patience kept for a restart.
OPENING_PATIENCE = 3
NOT_OPEN = "The session is not open: use it inside its `with` or `async with` block."

_entered: ContextVar[tuple["Gateway", ...]] = ContextVar("mayrun_sessions", default=())


def enclosing_gateways() -> list["Gateway"]:
    """Those of the sessions whose blocks the caller is in, outermost first."""
    return [gateway for gateway in _entered.get() if gateway.is_open]


def note_entered(gateway: "Gateway") -> None:
    _entered.set((*enclosing_gateways(), gateway))


class Gateway:
    """Each method begins a job, from any thread: await its `result`, or call `blocking_result`."""

    def __init__(self, address: Address, settings: Settings) -> None:
        check_key(settings.key)
        self._address = address
        self._selection = Selection.of(settings)
        self._loop = background_loop()
        self._requests: Requests | None = None
        self.settings = settings
        self.is_open = False
        self.url: str | None = None
        # See `SeriesGateway`.
        self._series = ""

    @property
    def is_keyed(self) -> bool:
        return self.settings.key is not None

    @property
    def end_reason(self) -> str:
        return self._requests.end_reason if self._requests else ""

    @property
    def instructions(self) -> str:
        return self._requests.instructions if self._requests else ""

    @property
    def is_confidential(self) -> bool:
        """A team's policy can make it so, as well as its own settings."""
        return bool(self._requests and self._requests.is_confidential)

    @property
    def timeout(self) -> int | None:
        """Seconds a run. None if that is left to a console which has not said yet."""
        return self._requests.timeout if self._requests else self.settings.timeout

    @property
    def owes_a_reply(self) -> bool:
        """Whether a reviewer has asked a question, with no reply or request since."""
        return bool(self._requests and self._requests.owes_a_reply)

    def ensure_open(self) -> Job[None]:
        """Open a session that would wait for its first request. That request reports any fault."""
        return self._job(lambda _: asyncio.sleep(0), if_not_open=lambda _: None)

    def run(
        self,
        blocks: Sequence[Block],
        context: Context,
        token: Cancellation | None = None,
        on_progress: OnProgress | None = None,
        call: Call = BLOCKING,
    ) -> Job[Result]:
        """Have the blocks reviewed, and run them if they are approved. A fault is a result."""
        return self._job(
            lambda requests: requests.run(blocks, context, token, on_progress, call),
            if_not_open=lambda message: Result("error", 1, message),
        )

    def approve(
        self, blocks: Sequence[Block], context: Context, token: Cancellation, call: Call = BLOCKING
    ) -> Job[Report]:
        """The review alone. If the report `is_approved`, the next `run` of the blocks uses it."""
        return self._job(
            lambda requests: requests.approve(blocks, context, token, call),
            if_not_open=lambda message: Report(status="error", final=True, message=message),
        )

    def reply(self, text: str) -> Job[None]:
        """Answer a reviewer's question with no code. With code, the explanation is the reply."""
        return self._job(lambda requests: requests.reply(text))

    def add(self, paths: Sequence[str]) -> Job[None]:
        inputs = [absolute(path) for path in paths]
        return self._job(lambda requests: requests.add(inputs))

    def store(self, content: bytes) -> Job[str]:
        """Send bytes for a file operation to write. It names them by the hash that this gives."""
        return self._job(lambda requests: requests.store(content))

    def fetch(self, sha256: str) -> Job[bytes]:
        return self._job(lambda requests: requests.fetch(sha256))

    def undo(self) -> Job[tuple[str, ...]]:
        return self._job(Requests.undo)

    def withdraw(self, key: str | None = None) -> Job[int]:
        return self._job(lambda requests: requests.withdraw(key))

    def end(self) -> Job[None]:
        """End it for every process, even after leaving it."""
        return Job(self._loop, self._end())

    def open(self) -> Job[object]:
        return Job(self._loop, self._open())

    def leave(self) -> Job[None]:
        return Job(self._loop, self._leave(), is_cancellable=False)

    def _job(
        self,
        work: Callable[[Requests], Awaitable[T]],
        if_not_open: Callable[[str], T] | None = None,
    ) -> Job[T]:
        async def job() -> T:
            try:
                requests = await self._open_requests()
            except MayrunError as error:
                if if_not_open is None:
                    raise
                return if_not_open(f"The code did not run. {error}")
            return await work(requests)

        return Job(self._loop, job())

    # The rest runs on the background loop.

    async def _open_requests(self) -> Requests:
        if not (self.is_open and self._requests):
            raise MayrunError(NOT_OPEN)
        return self._requests

    async def _open(self) -> Requests:
        ledger = Ledger(self._selection)
        upload = await asyncio.to_thread(ledger.first_upload)
        connection = await Connection.to(self._address)
        requests = None
        try:
            opened = await self._announce(connection)
            if not set(opened.exclude) <= set(self._selection.exclude):
                ledger = Ledger(replace(self._selection, exclude=opened.exclude))
                upload = await asyncio.to_thread(ledger.first_upload)
            files = Sync(connection, opened, ledger)
            requests = Requests(connection, opened, files)
            await files.begin(upload)
        except BaseException:
            await (requests.leave() if requests else connection.aclose())
            raise
        if opened.problem:
            logger.warning("The console cannot run code just now. %s", opened.problem)
        self.url = self._address.url + opened.page
        self._requests, self.is_open = requests, True
        return requests

    async def _announce(self, connection: Connection) -> Opened:
        body = {
            "key": self.settings.key or uuid.uuid4().hex,
            "title": self.settings.title,
            "timeout": self.settings.timeout,
            "profile": self.settings.profile,
            "on_behalf_of": self.settings.on_behalf_of or "",
            "work_dir": self._selection.work_dir is not None,
            "writable": self._selection.writable,
        }
        if self._selection.confidential:
            # A console that does not know the word refuses the session, which is the safe answer.
            body["confidential"] = self._selection.confidential
        if self.settings.datasets:
            body["datasets"] = self.settings.datasets
        if self.is_keyed:
            body |= {"keyed": True, "exclude": self._selection.exclude}
        if self._series:
            body["series"] = self._series
        usual = self._address.patience
        answer = await connection.call(
            "POST", "/sessions", body, patience=min(OPENING_PATIENCE, usual), behind_a_proxy=usual
        )
        return Opened(**answer)

    async def _end(self) -> None:
        await (self._requests or await self._open_requests()).end()

    async def _leave(self) -> None:
        self.is_open = False
        if self._requests:
            await self._requests.leave()
