"""Fits a session to the hooks of AutoGen's stock agent."""

import re
from collections.abc import Awaitable, Callable, Sequence

from autogen_agentchat.base import TerminatedException, TerminationCondition
from autogen_agentchat.messages import BaseAgentEvent, BaseChatMessage, StopMessage
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock, CodeExecutor, CodeResult
from autogen_core.models import AssistantMessage, LLMMessage, UserMessage

from mayrun._exchange import Block, Context
from mayrun._fences import parse_message
from mayrun._results import Result

RunBlocks = Callable[[Sequence[Block], Context, CancellationToken | None], Awaitable[Result]]

_BETWEEN_BLOCKS = re.compile(r"\n```\n\n```([^\n`]*)\n")


class Executor(CodeExecutor):
    """Runs blocks that `approve` has had approved, and asks for review of any others."""

    def __init__(self, run_blocks: RunBlocks) -> None:
        self._run_blocks = run_blocks

    async def execute_code_blocks(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> CodeResult:
        result = await self._run_blocks(blocks_of(code_blocks), Context(), cancellation_token)
        return CodeResult(result.exit_code, result.output)

    async def start(self) -> None:
        """The session's `async with` block starts and stops everything."""

    async def stop(self) -> None:
        """The session's `async with` block starts and stops everything."""

    async def restart(self) -> None:
        """Every run starts in a new process, so there is nothing to reset."""


class SessionEnded(TerminationCondition):
    def __init__(self, end_reason: Callable[[], str]) -> None:
        self._end_reason = end_reason
        self._terminated = False

    @property
    def terminated(self) -> bool:
        return self._terminated

    async def __call__(
        self, messages: Sequence[BaseAgentEvent | BaseChatMessage]
    ) -> StopMessage | None:
        if self._terminated:
            raise TerminatedException("The session has already ended.")
        if reason := self._end_reason():
            self._terminated = True
            return StopMessage(content=reason, source="Mayrun")
        return None

    async def reset(self) -> None:
        self._terminated = False


def blocks_of(code_blocks: Sequence[CodeBlock]) -> list[Block]:
    return [Block(block.language, block.code) for block in code_blocks]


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


def context_of(messages: Sequence[LLMMessage]) -> Context:
    """AutoGen fills these only for an agent with a model of its own."""
    asked = [m for m in messages if isinstance(m, UserMessage) and m.source == "user"]
    task = asked[-1].content if asked and isinstance(asked[-1].content, str) else ""
    last = messages[-1] if messages else None
    if isinstance(last, AssistantMessage) and isinstance(last.content, str):
        return Context(last.source, task, parse_message(last.content).prose)
    return Context(task=task)
