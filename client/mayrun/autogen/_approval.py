"""The `approval_func` of AutoGen's stock agent."""

import asyncio
import re
from collections.abc import Sequence

from autogen_agentchat.agents import ApprovalRequest, ApprovalResponse
from autogen_core import CancellationToken
from autogen_core.models import AssistantMessage, LLMMessage, UserMessage

from mayrun._exchange import Block, Context
from mayrun._fences import parse_message
from mayrun._session import Session
from mayrun.autogen._cancelled_teams import cancelling_with_team

_BETWEEN_BLOCKS = re.compile(r"\n```\n\n```([^\n`]*)\n")


async def approve(session: Session, request: ApprovalRequest) -> ApprovalResponse:
    blocks = split_joined(request.code)
    if blocks is None:
        reason = "The code did not run. It is not fenced the way CodeExecutorAgent fences it."
        return ApprovalResponse(approved=False, reason=reason)
    token = CancellationToken()
    with cancelling_with_team(session.executor._is_executor_of, token):
        report = await session._approving(blocks, _context_of(request.context), token).result()
    if token.is_cancelled():
        # A refusal would let the cancelled team talk on.
        raise asyncio.CancelledError
    return ApprovalResponse(approved=not report.final, reason=report.message or "Approved.")


def split_joined(joined: str) -> list[Block] | None:
    """Undo the stock agent's joining of blocks, or None if this text is not its work.

    Code that holds a fence may be split at the wrong place. The executor then finds no
    approval for its own blocks, and asks again.
    """
    first_tag, _, rest = joined.removeprefix("```").removesuffix("\n```").partition("\n")
    parts = [first_tag, *_BETWEEN_BLOCKS.split(rest)]
    blocks = list(map(Block, parts[::2], parts[1::2]))
    again = "\n\n".join(f"```{block.language}\n{block.code}\n```" for block in blocks)
    return blocks if again == joined else None


def _context_of(messages: Sequence[LLMMessage]) -> Context:
    """AutoGen fills these only for an agent with a model of its own."""
    asked = [m for m in messages if isinstance(m, UserMessage) and m.source == "user"]
    task = asked[-1].content if asked and isinstance(asked[-1].content, str) else ""
    last = messages[-1] if messages else None
    if isinstance(last, AssistantMessage) and isinstance(last.content, str):
        return Context(last.source, task, parse_message(last.content).prose)
    return Context(task=task)
