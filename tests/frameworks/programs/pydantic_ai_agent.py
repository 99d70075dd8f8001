"""An agent that stores its messages before it blocks on its code. Arguments: file, code."""

import asyncio
import sys
from pathlib import Path

from pydantic_ai import Agent, ModelMessagesTypeAdapter
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from mayrun import Console

saved, code = Path(sys.argv[1]), sys.argv[2]


def model(messages, _):
    if len(messages) > 1:
        return ModelResponse([TextPart(messages[-1].parts[-1].content)])
    print("The model was asked.")
    return ModelResponse([ToolCallPart("run_code", {"code": code})])


async def main():
    history = ModelMessagesTypeAdapter.validate_json(saved.read_bytes()) if saved.exists() else []
    async with Console.from_env().session("Overnight", key="night") as session:
        agent = Agent(FunctionModel(model), tools=[session.pydantic_ai_tool()])
        async with agent.iter(None if history else "Go", message_history=history) as run:
            async for node in run:
                if Agent.is_call_tools_node(node):
                    saved.write_bytes(run.all_messages_json())
        print(run.result.output)


asyncio.run(main())
