import asyncio
import logging
import tempfile
import uuid
from collections.abc import Sequence
from typing import Any, Self

from autogen_agentchat.agents import ApprovalRequest, ApprovalResponse, CodeExecutorAgent
from autogen_agentchat.base import TerminationCondition
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeExecutor

from mayrun import _autogen
from mayrun._agent import ReviewedAgent
from mayrun._cancelled_teams import cancelling_with_team
from mayrun._connection import Address, Connection
from mayrun._errors import MayrunError
from mayrun._exchange import Block, Context
from mayrun._reports import Opened
from mayrun._requests import Requests
from mayrun._results import Result
from mayrun._retries import Retries
from mayrun._workspace import Workspace, pack

logger = logging.getLogger("mayrun")

# A wrong address should fail at once, not after the patience kept for a restart.
OPENING_PATIENCE = 3
NOT_OPEN = "The code did not run. The session is not open: use it inside its `async with` block."


class Session:
    """One job's workspace and requests. Make one with `Console.session`.

    Entering raises MayrunError if it cannot be opened. After that, every fault is a result
    that the model can read, and never an exception.
    """

    def __init__(self, address: Address, details: dict[str, Any], workspace: Workspace) -> None:
        self._address = address
        self._details = details
        self._workspace = workspace
        self._requests: Requests | None = None
        self._is_open = False
        self.url: str | None = None
        self.executor: CodeExecutor = _autogen.Executor(self._run_blocks)

    async def __aenter__(self) -> Self:
        if self._requests:
            raise MayrunError("A session is entered once. Make another with `console.session`.")
        sources = await asyncio.to_thread(self._workspace.sources)
        connection = await Connection.to(self._address)
        try:
            body = self._details | {"key": uuid.uuid4().hex}
            url, patience = self._address.url, self._address.patience
            retries = Retries(url, min(OPENING_PATIENCE, patience), behind_a_proxy=patience)
            opened = Opened(**await connection.call("POST", "/sessions", body, retries=retries))
            self._requests = Requests(connection, opened, self._workspace)
            if sources:
                with tempfile.TemporaryFile() as archive:
                    await asyncio.to_thread(pack, sources, opened.limits, archive)
                    stored = await connection.upload(f"{opened.path}/inputs", archive)
                self._workspace.known = {e["path"]: e["sha256"] for e in stored["entries"]}
        except BaseException:
            await (self._requests.leave() if self._requests else connection.close())
            raise
        if opened.problem:
            logger.warning("The console cannot run code just now. %s", opened.problem)
        self.url = self._address.url + opened.page
        self._is_open = True
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_open = False
        if self._requests:
            await self._requests.leave()

    async def run(self, code: str, language: str = "python") -> Result:
        """Have the code reviewed and, if it is approved, run it."""
        return await self._run_blocks([Block(language, code)], Context(), None)

    async def approve(self, request: ApprovalRequest) -> ApprovalResponse:
        """AutoGen's `approval_func`. Use it together with `executor`."""
        if not (self._is_open and self._requests):
            return ApprovalResponse(approved=False, reason=NOT_OPEN)
        blocks = _autogen.split_joined(request.code)
        if blocks is None:
            reason = "The code did not run. It is not fenced the way CodeExecutorAgent fences it."
            return ApprovalResponse(approved=False, reason=reason)
        context, token = _autogen.context_of(request.context), CancellationToken()
        with cancelling_with_team(self._is_ours, token):
            report = await self._requests.approve(blocks, context, token)
        if token.is_cancelled():
            # A refusal would let the cancelled team talk on.
            raise asyncio.CancelledError
        return ApprovalResponse(approved=not report.final, reason=report.message or "Approved.")

    def agent(self, name: str, **options: Any) -> CodeExecutorAgent:
        """A `CodeExecutorAgent` for this session. It takes that class's options."""
        return ReviewedAgent(name, self._run_blocks, self.executor, self.approve, **options)

    @property
    def termination(self) -> TerminationCondition:
        """Ends a team once the console has ended this session."""
        return _autogen.SessionEnded(lambda: self._requests.end_reason if self._requests else "")

    def _is_ours(self, agent: object) -> bool:
        return getattr(agent, "_code_executor", None) is self.executor

    async def _run_blocks(
        self, blocks: Sequence[Block], context: Context, token: CancellationToken | None
    ) -> Result:
        if not (self._is_open and self._requests):
            return Result("error", 1, NOT_OPEN)
        return await self._requests.run(blocks, context, token)
