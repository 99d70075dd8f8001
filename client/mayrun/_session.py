import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from mayrun._background import Job, background_loop
from mayrun._connection import Address, Connection
from mayrun._errors import MayrunError
from mayrun._exchange import Block, Context, OnProgress
from mayrun._files.ledger import Ledger
from mayrun._files.selection import Selection, absolute
from mayrun._files.sync import Sync
from mayrun._reports import Opened, Report
from mayrun._requests import Cancellation, Requests
from mayrun._results import Result
from mayrun._retries import Retries
from mayrun._settings import Paths, Settings, as_strings
from mayrun._tool import tool_for

if TYPE_CHECKING:
    from autogen_agentchat.agents import ApprovalRequest, ApprovalResponse, CodeExecutorAgent
    from autogen_agentchat.base import TerminationCondition

    from mayrun._legacy import LegacyExecutor
    from mayrun.autogen import Executor

logger = logging.getLogger("mayrun")

# A wrong address should fail at once, not after the patience kept for a restart.
OPENING_PATIENCE = 3
NOT_OPEN = "The session is not open: use it inside its `with` or `async with` block."

_entered: ContextVar[tuple["Session", ...]] = ContextVar("mayrun_sessions", default=())


def enclosing_sessions() -> list["Session"]:
    """Those whose blocks the caller is in, outermost first."""
    return [session for session in _entered.get() if session._is_open]


class Session:
    """One job's workspace and requests. Make one with `Console.session`.

    Entering raises MayrunError if it cannot be opened. After that, every fault of a request is
    a result that the model can read, and never an exception. Any thread or event loop may use it.
    """

    def __init__(self, address: Address, settings: Settings) -> None:
        self._address = address
        self._settings = settings
        self._selection = Selection.of(settings)
        self._loop = background_loop()
        self._requests: Requests | None = None
        self._is_entered = False
        self._is_open = False
        self.url: str | None = None

    async def __aenter__(self) -> Self:
        opening = self._opening()
        try:
            await opening.result()
        except BaseException:
            # It may have opened just as the caller was cancelled.
            await self._leaving().result()
            self._is_entered = False
            raise
        _entered.set((*enclosing_sessions(), self))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._leaving().result()

    def __enter__(self) -> Self:
        opening = self._opening()
        try:
            opening.blocking_result()
        except BaseException:
            self._leaving().blocking_result()
            self._is_entered = False
            raise
        _entered.set((*enclosing_sessions(), self))
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving().blocking_result()

    async def run(self, code: str, language: str = "python") -> Result:
        """Have the code reviewed and, if it is approved, run it."""
        return await self._running([Block(language, code)], Context()).result()

    async def add(self, paths: Paths) -> None:
        """Send more inputs, or newer copies of earlier ones. Raises MayrunError if it cannot."""
        inputs = [absolute(path) for path in as_strings(paths)]

        async def add() -> None:
            await (await self._open_requests()).add(inputs)

        await Job(self._loop, add()).result()

    async def undo(self) -> tuple[str, ...]:
        """Take back the last run that changed files, and return the paths of those files.

        Raises MayrunError if there is no such run, or if work_dir cannot be put back.
        """

        async def undo() -> tuple[str, ...]:
            return await (await self._open_requests()).undo()

        return await Job(self._loop, undo()).result()

    @property
    def end_reason(self) -> str:
        """Why the console ended this session, once a request has found that out. Else empty."""
        return self._requests.end_reason if self._requests else ""

    @cached_property
    def tool(self) -> Callable[..., Awaitable[str]]:
        """`run_code`, an async function for Microsoft Agent Framework's `tools=`."""
        return tool_for(self)

    @cached_property
    def legacy_executor(self) -> "LegacyExecutor":
        """The `executor` for AutoGen 0.2's `code_execution_config`."""
        from mayrun._legacy import LegacyExecutor

        return LegacyExecutor(self)

    @cached_property
    def executor(self) -> "Executor":
        """AutoGen's `code_executor`. It asks for review of what `approve` has not had approved."""
        from mayrun.autogen import Executor

        return Executor(self)

    async def approve(self, request: "ApprovalRequest") -> "ApprovalResponse":
        """AutoGen's `approval_func`. Use it together with `executor`."""
        from mayrun.autogen._approval import approve

        return await approve(self, request)

    def agent(self, name: str, **options: Any) -> "CodeExecutorAgent":
        """A `CodeExecutorAgent` for this session. It takes that class's options."""
        from mayrun.autogen import ReviewedAgent

        return ReviewedAgent(name, self, **options)

    @property
    def termination(self) -> "TerminationCondition":
        """Ends an AutoGen team once the console has ended this session."""
        from mayrun.autogen import SessionEnded

        return SessionEnded(self)

    # These four begin work on the background loop, for this class and the frameworks' adapters.

    def _opening(self) -> Job[Requests]:
        if self._is_entered:
            raise MayrunError("A session is entered once. Make another with `console.session`.")
        self._is_entered = True
        return Job(self._loop, self._open())

    def _leaving(self) -> Job[None]:
        return Job(self._loop, self._leave(), is_cancellable=False)

    def _approving(
        self, blocks: Sequence[Block], context: Context, token: Cancellation
    ) -> Job[Report]:
        async def approve() -> Report:
            try:
                requests = await self._open_requests()
            except MayrunError as error:
                return Report(status="error", final=True, message=f"The code did not run. {error}")
            return await requests.approve(blocks, context, token)

        return Job(self._loop, approve())

    def _running(
        self,
        blocks: Sequence[Block],
        context: Context,
        token: Cancellation | None = None,
        on_progress: OnProgress | None = None,
    ) -> Job[Result]:
        async def run() -> Result:
            try:
                requests = await self._open_requests()
            except MayrunError as error:
                return Result("error", 1, f"The code did not run. {error}")
            return await requests.run(blocks, context, token, on_progress)

        return Job(self._loop, run())

    # The rest runs on that loop.

    async def _open_requests(self) -> Requests:
        if not (self._is_open and self._requests):
            raise MayrunError(NOT_OPEN)
        return self._requests

    async def _open(self) -> Requests:
        ledger = Ledger(self._selection)
        upload = await asyncio.to_thread(ledger.first_upload)
        connection = await Connection.to(self._address)
        requests = None
        try:
            opened = await self._announce(connection)
            files = Sync(connection, opened, ledger)
            requests = Requests(connection, opened, files)
            await files.begin(upload)
        except BaseException:
            await (requests.leave() if requests else connection.close())
            raise
        if opened.problem:
            logger.warning("The console cannot run code just now. %s", opened.problem)
        self.url = self._address.url + opened.page
        self._requests, self._is_open = requests, True
        return requests

    async def _announce(self, connection: Connection) -> Opened:
        body = {
            "key": uuid.uuid4().hex,
            "title": self._settings.title,
            "timeout": self._settings.timeout,
            "profile": self._settings.profile,
            "on_behalf_of": self._settings.on_behalf_of or "",
            "work_dir": self._selection.work_dir is not None,
            "writable": self._selection.writable,
        }
        url, patience = self._address.url, self._address.patience
        retries = Retries(url, min(OPENING_PATIENCE, patience), behind_a_proxy=patience)
        return Opened(**await connection.call("POST", "/sessions", body, retries=retries))

    async def _leave(self) -> None:
        self._is_open = False
        if self._requests:
            await self._requests.leave()
