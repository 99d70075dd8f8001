"""An agent on Microsoft Agent Framework. Needs MAYRUN_URL and MAYRUN_TOKEN.

    pip install "./client[agent-framework]"

The model is a script: put your own chat client in its place. Its code waits for you in the console.
"""

import asyncio
from typing import Any

from agent_framework import (
    Agent,
    BaseChatClient,
    ChatResponse,
    Content,
    FunctionInvocationLayer,
    Message,
)

from mayrun import Console

CALL = {"code": "eval echo $((6 * 7))", "language": "sh"}


class ScriptedModel(FunctionInvocationLayer, BaseChatClient):
    async def _inner_get_response(self, *, messages: list[Message], **_: Any) -> ChatResponse:
        heard = messages[-1].contents[0]
        if heard.type == "function_result":
            reply = Content.from_text(f"The tool says: {heard.result}")
        else:
            reply = Content.from_function_call("call-1", "run_code", arguments=CALL)
        return ChatResponse(messages=[Message("assistant", [reply])])


async def main() -> None:
    async with Console.from_env().session("An agent with a tool") as session:
        agent = Agent(ScriptedModel(), tools=[session.tool])
        print((await agent.run("Multiply 6 by 7.")).text)


asyncio.run(main())
