"""A PydanticAI agent that exits while its code is reviewed. Needs MAYRUN_URL and MAYRUN_TOKEN.

    pip install "./client[pydantic-ai]"

Run it, decide in the console, and run it again. It keeps its place in messages.json.
The model is a script: put your own model in its place.
"""

from pathlib import Path

from pydantic_ai import Agent, DeferredToolRequests, ModelMessagesTypeAdapter
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from mayrun import Console

SAVED = Path("messages.json")
CALL = {"code": "eval echo $((6 * 7))", "language": "sh"}


def scripted_model(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
    heard = messages[-1].parts[-1]
    if isinstance(heard, ToolReturnPart):
        return ModelResponse([TextPart(f"The tool says: {heard.content}")])
    return ModelResponse([ToolCallPart("run_code", CALL)])


with Console.from_env().session("A PydanticAI agent", key="pydantic-ai-example") as session:
    agent = Agent(
        FunctionModel(scripted_model),
        tools=[session.pydantic_ai_tool(wait=0)],
        output_type=[str, DeferredToolRequests],
    )
    if SAVED.exists():
        history = ModelMessagesTypeAdapter.validate_json(SAVED.read_bytes())
        result = agent.run_sync(message_history=history)
    else:
        result = agent.run_sync("Multiply 6 by 7.")

    if isinstance(result.output, DeferredToolRequests):
        SAVED.write_bytes(result.all_messages_json())
        for waiting in result.output.metadata.values():
            print("Decide, then run this again:", waiting["url"])
    else:
        SAVED.unlink(missing_ok=True)
        print(result.output)
