"""An agent on Google's Agent Development Kit. Needs MAYRUN_URL and MAYRUN_TOKEN.

    pip install "./client[google-adk]"

The model is a script: put your own in its place. Its code waits for you in the console.
"""

import asyncio
from collections.abc import AsyncGenerator

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai.types import ModelContent

from mayrun import Console

RULES = "To run code, end your reply with one ```python block.\n"


class ScriptedModel(BaseLlm):
    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        heard = llm_request.contents[-1].parts[0].text
        has_a_result = len(llm_request.contents) > 1
        reply = f"I was told:\n{heard}" if has_a_result else "```python\nprint(eval('6 * 7'))\n```"
        yield LlmResponse(content=ModelContent(reply))


async def main() -> None:
    async with Console.from_env().session("An agent on ADK") as session:
        agent = LlmAgent(
            name="analyst",
            model=ScriptedModel(model="script"),
            instruction=lambda _: RULES + session.instructions,  # In a string, {braces} are ADK's.
            code_executor=session.adk_executor(),
        )
        events = await InMemoryRunner(agent).run_debug("Multiply 6 by 7.", quiet=True)
        print(events[-1].content.parts[0].text)


asyncio.run(main())
