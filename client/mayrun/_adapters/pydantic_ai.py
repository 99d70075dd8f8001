"""`run_code` for PydanticAI. With `wait`, it ends the agent's run as a deferred call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mayrun._adapters import needing_extra
from mayrun._adapters.tool import Arguments, PausingCalls, description_for, for_the_caller
from mayrun._gateway import Gateway
from mayrun._models import PENDING

with needing_extra("pydantic-ai", "session.pydantic_ai_tool"):
    from pydantic_ai import ApprovalRequired, RunContext, Tool, ToolDefinition
    from pydantic_ai.messages import ModelMessage, ModelResponse, UserPromptPart


def tool_for(gateway: Gateway, wait: float | None) -> Tool[Any]:
    calls = PausingCalls(gateway, wait)

    # PydanticAI offers the model the fields of a lone model argument.
    async def run_code(context: RunContext[Any], arguments: Arguments) -> str:
        name = _name_of_call(context)
        result = await calls.begin(name, arguments, _task_in(context.messages)).result()
        if result.status == PENDING and wait is not None:
            # Not CallDeferred, which asks the program for a result. A yes only calls this again.
            raise ApprovalRequired({"type": "mayrun", "url": result.url})
        calls.note_answered(name, arguments)
        return for_the_caller(result)

    async def described(_: RunContext[Any], definition: ToolDefinition) -> ToolDefinition:
        return replace(definition, description=description_for(gateway))

    return Tool(run_code, description=description_for(gateway), prepare=described)


def _name_of_call(context: RunContext[Any]) -> str | None:
    """Some providers reuse ids. A response's time is stored with it, and survives trimming."""
    responses = (each for each in reversed(context.messages) if isinstance(each, ModelResponse))
    names = (f"{context.tool_call_id}@{each.timestamp.timestamp():.6f}" for each in responses)
    return next(names, None)


def _task_in(messages: Sequence[ModelMessage]) -> str:
    """The latest prompt. A resumed run has none of its own."""
    prompts = [p.content for m in messages for p in m.parts if isinstance(p, UserPromptPart)]
    latest = prompts[-1] if prompts else ""
    return latest if isinstance(latest, str) else "\n".join(p for p in latest if isinstance(p, str))
