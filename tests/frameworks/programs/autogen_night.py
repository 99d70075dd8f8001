"""A team that saves itself to a file as its code goes for review, and goes on from that file."""

import asyncio
import json
import sys
from pathlib import Path

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import CodeGenerationEvent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.replay import ReplayChatCompletionClient

from mayrun import Console
from mayrun.autogen import TextMentionFrom, save_state


async def main(saved, code):
    is_resumed = saved.exists()
    model = ReplayChatCompletionClient(["TERMINATE" if is_resumed else code])
    async with Console.from_env().session("A night", key="night") as session:
        team = RoundRobinGroupChat(
            [AssistantAgent("analyst", model), session.agent("runner")],
            termination_condition=TextMentionFrom("TERMINATE", sources=["analyst"]),
        )
        if is_resumed:
            await team.load_state(json.loads(saved.read_text()))
        async for message in team.run_stream(task=None if is_resumed else "Go"):
            if isinstance(message, CodeGenerationEvent):
                saved.write_text(json.dumps(await save_state(team)))
    print(model.create_calls[-1]["messages"][-1].content)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2]))
