"""A two-agent AutoGen team. Needs MAYRUN_URL and MAYRUN_TOKEN.

    pip install "./client[autogen]" autogen-ext

The model replays fixed replies: put your own model client in its place. Its first block is
approved by the standard policy, and its second waits for you in the console.
"""

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_agentchat.ui import Console as print_messages  # noqa: N813
from autogen_ext.models.replay import ReplayChatCompletionClient

from mayrun import Console
from mayrun.autogen import TextMentionFrom

model = ReplayChatCompletionClient(
    [
        "First, a draft.\n```python\nopen('draft.txt', 'w').write(str(2**100))\n```",
        "Now I'll tidy up, and count my settings.\n```bash\nrm -v draft.txt\nenv | wc -l\n```",
        "TERMINATE",
    ]
)
rules = "To run code, reply with one short ```python or ```sh block. When done, say TERMINATE.\n"


async def main() -> None:
    async with Console.from_env().session("A first team") as session:
        analyst = AssistantAgent("analyst", model, system_message=rules + session.instructions)
        done = TextMentionFrom("TERMINATE", sources=["analyst"])
        team = RoundRobinGroupChat(
            [analyst, session.agent("runner")],
            termination_condition=done | session.termination,
        )
        await print_messages(team.run_stream(task="Work out 2 to the power of 100."))


asyncio.run(main())
