"""What each tool does, over either transport.

A session's requests take turns, and an approved one runs only when its agent calls. So a call waits
for whichever is in front, its own or not. It brings one result, and says if more are unread.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from mayrun._adapters.fences import unwrapped
from mayrun._adapters.mcp.pictures import pictures_of
from mayrun._adapters.mcp.tools import Reply, ToolCall, WaitForResult
from mayrun._adapters.tool import Arguments, for_the_caller
from mayrun._models import ASKED, PENDING, Block
from mayrun._results import File, Result

RENEWED = "The earlier session had ended, so this is a new one, with only the files named here."
_GO_ON = "Call wait_for_result to go on waiting, or tell the user and call it later."
_QUEUED_BEHIND = (
    "This is about code that you sent earlier. The code of this call is in line behind it. "
    "If the earlier code is still waiting and no longer wanted, call withdraw_code."
)
_NOTHING_WAITS = "No code is waiting."


@dataclass(frozen=True)
class Unread:
    """A request whose result the model has not been given."""

    id: str
    is_open: bool
    # Another call is waiting for it now.
    is_attended: bool


class ToolSession(Protocol):
    """A session as one call sees it. `run` and `collect` give `pending` after so many seconds."""

    @property
    def shows_pictures(self) -> bool: ...

    async def unread(self) -> Sequence[Unread]:
        """The oldest first."""

    async def latest(self) -> str | None:
        """The id of the last request, read or not."""

    async def run(self, blocks: Sequence[Block], explanation: str, seconds: float) -> Result:
        """It joins an unread request for the same code, and renews a session that has ended."""

    async def collect(self, request_id: str, seconds: float) -> Result: ...

    async def withdraw(self) -> int: ...

    async def read(self, file: File) -> bytes: ...


def request_id_in(url: str | None) -> str:
    """Empty for the URL of a result that had no request."""
    return (url or "").rstrip("/").rpartition("/")[2]


async def answer(session: ToolSession, call: ToolCall, seconds: float) -> Reply:
    deadline = time.monotonic() + seconds
    if isinstance(call, Arguments):
        return await _run_code(session, call, deadline)
    if isinstance(call, WaitForResult):
        return await _wait_for_result(session, deadline)
    return await _withdraw_code(session)


async def _run_code(session: ToolSession, call: Arguments, deadline: float) -> Reply:
    unread = await session.unread()
    front = next((each for each in unread if each.is_open), None)
    front = front if front and not front.is_attended else None
    blocks = unwrapped([Block(call.language, call.code)])
    result = await session.run(blocks, call.explanation, 0 if front else _left(deadline))
    own = request_id_in(result.url)
    if not (front and own and result.status == PENDING):
        return await _reply(session, result, unread)
    result = await session.collect(front.id, _left(deadline))
    if own == front.id:
        return await _reply(session, result, unread)
    unread = [*(each for each in unread if each.id != own), Unread(own, True, False)]
    return (await _reply(session, result, unread)).framed(before=_QUEUED_BEHIND)


async def _wait_for_result(session: ToolSession, deadline: float) -> Reply:
    if unread := await session.unread():
        first = min(unread, key=lambda each: each.is_attended)
        return await _reply(session, await session.collect(first.id, _left(deadline)), unread)
    # A reply can be lost on its way, or cross the host's cancellation.
    if latest := await session.latest():
        reply = await _reply(session, await session.collect(latest, _left(deadline)), ())
        return reply.framed(before=f"{_NOTHING_WAITS} Here is the last result again.")
    return Reply(_NOTHING_WAITS)


async def _withdraw_code(session: ToolSession) -> Reply:
    count = await session.withdraw()
    text = f"Withdrew {_requests(count)}." if count else _NOTHING_WAITS
    return Reply(text).framed(after=_more(await session.unread()))


async def _reply(session: ToolSession, result: Result, unread: Sequence[Unread]) -> Reply:
    if result.status == PENDING:
        ending = f"\nThe request is at {result.url}\n{_GO_ON}" if result.url else ""
        reply = Reply(result.output + ending, is_waiting=True)
    else:
        reply = Reply(
            for_the_caller(result),
            is_error=result.exit_code != 0 and result.status != ASKED,
            pictures=await pictures_of(result, session.read) if session.shows_pictures else (),
        )
    return reply.framed(
        after=_more([each for each in unread if each.id != request_id_in(result.url)])
    )


def _more(unread: Sequence[Unread]) -> str:
    count = sum(not each.is_attended for each in unread)
    more = f"Still unread: the result of {_requests(count)} of yours. Call wait_for_result."
    return more if count else ""


def _requests(count: int) -> str:
    return f"{count} request{'s' * (count != 1)}"


def _left(deadline: float) -> float:
    return max(0, deadline - time.monotonic())
