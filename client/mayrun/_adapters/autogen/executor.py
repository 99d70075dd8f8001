"""The `code_executor` and the `approval_func` of AutoGen's stock agent."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Self

from autogen_agentchat.agents import ApprovalRequest, ApprovalResponse
from autogen_core import CancellationToken, Component
from autogen_core.code_executor import CodeBlock, CodeExecutor, CodeResult
from autogen_core.models import AssistantMessage, LLMMessage, UserMessage
from pydantic import BaseModel, SerializerFunctionWrapHandler, field_serializer, model_serializer

from mayrun._adapters.autogen.internals import (
    calling_agent,
    cancelling_with_team,
    is_executor_of,
    is_in_a_tool_of,
    shared_by_this_load,
)
from mayrun._adapters.autogen.keys import StockKeys
from mayrun._adapters.autogen.messages import REPLY_BESIDE_CODE, read
from mayrun._adapters.fences import parse_message, unwrapped
from mayrun._gateway import Gateway, enclosing_gateways
from mayrun._models import ASKED, BLOCKING, Block, Call, Context, Settings
from mayrun._on_demand import OnDemandGateway

_BETWEEN_BLOCKS = re.compile(r"\n```\n\n```([^\n`]*)\n")
REPLY_IN_CODE = "The reviewer sees only your code, so put your answer in a comment at its top."


class SavedSession(BaseModel, Settings, frozen=True, extra="forbid"):
    """What a saved team holds of its session. With no URL, it cannot say where the token goes."""

    @field_serializer("inputs", "writable", "exclude", "confidential", "datasets")
    def _as_json_has_them(self, paths: tuple[str, ...]) -> list[str]:
        return list(paths)

    @model_serializer(mode="wrap")
    def _without_later_settings(self, usual: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A client that knows no keys or datasets can still load a file that has none."""
        later = ("key", "datasets")
        return {name: value for name, value in usual(self).items() if value or name not in later}

    @classmethod
    def of(cls, gateway: Gateway) -> Self:
        return cls(**asdict(gateway.settings))

    def gateway(self) -> Gateway:
        if enclosing := enclosing_gateways():
            return enclosing[-1]
        settings = Settings(**dict(self))
        # A team's parts must share a workspace, and two loads of one file must not.
        gateways: dict[Settings, Gateway] = shared_by_this_load()
        if settings not in gateways:
            gateways[settings] = OnDemandGateway(settings)
        return gateways[settings]


class Executor(CodeExecutor, Component[SavedSession]):
    """Runs code through a Mayrun console, which reviews it first."""

    component_config_schema = SavedSession
    component_provider_override = "mayrun.autogen.Executor"

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self._keys = StockKeys()

    async def approve(self, request: ApprovalRequest) -> ApprovalResponse:
        blocks = split_joined(request.code)
        if blocks is None:
            reason = "The code did not run. It is not fenced the way CodeExecutorAgent fences it."
            return ApprovalResponse(approved=False, reason=reason)
        context, token = await self._with_reply(_context_of(request.context)), CancellationToken()
        blocks = unwrapped(blocks)
        call = self._call_for(blocks)
        with cancelling_with_team(partial(is_executor_of, self), token):
            report = await self.gateway.approve(blocks, context, token, call=call).result()
        if token.is_cancelled():
            # A refusal would let the cancelled team talk on.
            raise asyncio.CancelledError
        if not report.is_approved:
            self._keys.note_answered(call)
        reason = (report.message or "Approved.") + _how_to_reply(report.status)
        return ApprovalResponse(approved=report.is_approved, reason=reason)

    async def execute_code_blocks(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> CodeResult:
        # An AssistantAgent never returns if its own token is cancelled during a tool's call.
        context, token = await self._with_reply(Context()), CancellationToken()
        cancellation_token.add_callback(token.cancel)
        blocks = blocks_of(code_blocks)
        call = self._call_for(blocks)
        with (
            cancelling_with_team(partial(is_executor_of, self), cancellation_token),
            cancelling_with_team(partial(is_in_a_tool_of, self), token),
        ):
            result = await self.gateway.run(blocks, context, token, call=call).result()
        self._keys.note_answered(call)
        return CodeResult(result.exit_code, result.output + _how_to_reply(result.status))

    async def start(self) -> None:
        """Open a session that was loaded from a file. Any other is opened by its `with` block."""
        if isinstance(self.gateway, OnDemandGateway):
            await self.gateway.open().result()

    async def stop(self) -> None:
        """Leave a session that was loaded from a file."""
        if isinstance(self.gateway, OnDemandGateway):
            await self.gateway.leave().result()

    async def restart(self) -> None:
        """Every run starts in a new process, so there is nothing to reset."""

    def _call_for(self, blocks: Sequence[Block]) -> Call:
        return self._keys.call_for(blocks) if self.gateway.is_keyed else BLOCKING

    async def _with_reply(self, context: Context) -> Context:
        """The words around the code, if a reviewer waits for them and AutoGen has left them out."""
        if context.explanation or not (self.gateway.owes_a_reply and (turn := calling_agent())):
            return context
        agent, heard = turn
        if own := await agent.model_context.get_messages():
            return _context_of(own)
        said = [(each.source, read(each)) for each in heard]
        replies = [Context(source, "", each.prose) for source, each in said if each.blocks]
        return replies[-1] if replies else context

    def _to_config(self) -> SavedSession:
        return SavedSession.of(self.gateway)

    @classmethod
    def _from_config(cls, config: SavedSession) -> Self:
        return cls(config.gateway())


def _how_to_reply(status: str) -> str:
    if status != ASKED:
        return ""
    return f"\n{REPLY_BESIDE_CODE if calling_agent() else REPLY_IN_CODE}"


def blocks_of(code_blocks: Sequence[CodeBlock]) -> list[Block]:
    return unwrapped(Block(block.language, block.code) for block in code_blocks)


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
