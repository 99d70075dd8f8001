"""AutoGen's MagenticOne. Takes the model's URL."""

import asyncio
import sys

from autogen_ext.models.openai import OpenAIChatCompletionClient
from autogen_ext.teams.magentic_one import MagenticOne

from mayrun import Console

ABILITIES = dict.fromkeys(("vision", "function_calling", "json_output"), True)


async def main():
    model = OpenAIChatCompletionClient(
        model="stand-in",
        base_url=sys.argv[1],
        api_key="none",
        model_info=ABILITIES | {"family": "unknown", "structured_output": False},
    )
    async with Console.from_env().session("Magentic-One") as session:
        team = MagenticOne(model, code_executor=session.executor, approval_func=session.approve)
        await team.run(task="Go")


asyncio.run(main())
