"""`run_code` as a `FunctionTool` of OpenAI's Agents SDK."""

import hashlib
import json
import uuid
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from mayrun._adapters import needing_extra
from mayrun._adapters.tool import (
    CODE,
    EXPLANATION,
    LANGUAGE,
    Language,
    description_for,
    teller_for,
    tool_call,
)
from mayrun._gateway import Gateway

with needing_extra("openai-agents", "session.openai_agents_tool"):
    from agents import FunctionTool
    from agents.tool_context import ToolContext


class Arguments(BaseModel):
    code: str = Field(description=CODE)
    language: Language = Field("python", description=LANGUAGE)
    explanation: str | None = Field(None, description=EXPLANATION)


def tool_for(gateway: Gateway) -> FunctionTool:
    tell = teller_for(gateway)

    async def run_code(context: ToolContext[Any], arguments: str) -> str:
        try:
            asked = Arguments.model_validate_json(arguments)
        except ValidationError as error:
            # Raising would end the run, and the SDK's own answer does not say what is wrong.
            return _what_is_wrong(error)
        name = f"{context.tool_call_id}:{_mark_of(context, tool)[:12]}"
        running = tool_call(gateway, asked.code, asked.language, asked.explanation or "", name)
        return tell(await running.result())

    schema = Arguments.model_json_schema()
    tool = FunctionTool("run_code", description_for(gateway), schema, run_code)
    return tool


def _mark_of(context: ToolContext[Any], tool: FunctionTool) -> str:
    """Tells runs apart, since some providers begin each at `call_0`. A replay has the same."""
    # The SDK saves a call, and so can replay it, only if the run paused for its approval.
    if not (tool.needs_approval or context.is_tool_approved(tool.name, context.tool_call_id)):
        return uuid.uuid4().hex
    call = context.tool_call
    response_id = (getattr(call, "provider_data", None) or {}).get("response_id")
    given = json.dumps(
        [context.turn_input, call and call.id, response_id], sort_keys=True, default=str
    )
    return hashlib.sha256(given.encode()).hexdigest()


def _what_is_wrong(error: ValidationError) -> str:
    faults = [
        f"{'.'.join(map(str, each['loc'])) or 'The arguments'}: {each['msg']}."
        for each in error.errors()
    ]
    return " ".join(["No code ran.", *faults, "Call run_code again."])
