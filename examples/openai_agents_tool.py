"""An agent on OpenAI's Agents SDK. Needs MAYRUN_URL and MAYRUN_TOKEN.

    pip install "./client[openai-agents]"

The model is a script: put your own in its place. Its code waits for you in the console.
"""

import asyncio

from agents import Agent, Runner, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from mayrun import Console

set_tracing_disabled(True)  # Or the SDK sends code and results to OpenAI, whoever's model it is.

CALL = {"code": "eval echo $((6 * 7))", "language": "sh"}
model = ScriptedModel(
    [
        [function_call("run_code", CALL, call_id="call-1")],
        ModelStep.respond(
            lambda call: [assistant_message(f"The tool says: {call.input[-1]['output']}")]
        ),
    ]
)


async def main() -> None:
    async with Console.from_env().session("An agent with a tool") as session:
        agent = Agent("analyst", model=model, tools=[session.openai_agents_tool()])
        print((await Runner.run(agent, "Multiply 6 by 7.")).final_output)


asyncio.run(main())
