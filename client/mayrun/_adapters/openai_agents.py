"""`run_code` as a `FunctionTool` of OpenAI's Agents SDK."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from mayrun._adapters import needing_extra
from mayrun._adapters.tool import (
    CODE,
    EXPLANATION,
    LANGUAGE,
    Language,
    description_for,
    for_the_caller,
    tool_call,
    with_instructions,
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
    # The description is fixed now, perhaps before the session has opened.
    is_told = bool(gateway.instructions)

    async def run_code(context: ToolContext[Any], arguments: str) -> str:
        nonlocal is_told
        try:
            asked = Arguments.model_validate_json(arguments)
        except ValidationError as error:
            # Raising would end the run, and the SDK's own answer does not say what is wrong.
            return _what_is_wrong(error)
        explanation = asked.explanation or ""
        running = tool_call(gateway, asked.code, asked.language, explanation, _id_of(context))
        text = for_the_caller(await running.result())
        if not is_told and gateway.instructions:
            is_told, text = True, with_instructions(text, gateway)
        return text

    schema = Arguments.model_json_schema()
    return FunctionTool("run_code", description_for(gateway), schema, run_code)


def _id_of(context: ToolContext[Any]) -> str:
    """The SDK holds an id to one call in a run. Some providers begin each run at `call_0`."""
    given = json.dumps(context.turn_input, sort_keys=True, default=str)
    return f"{context.tool_call_id}:{hashlib.sha256(given.encode()).hexdigest()[:12]}"


def _what_is_wrong(error: ValidationError) -> str:
    faults = [
        f"{'.'.join(map(str, each['loc'])) or 'The arguments'}: {each['msg']}."
        for each in error.errors()
    ]
    return " ".join(["No code ran.", *faults, "Call run_code again."])
