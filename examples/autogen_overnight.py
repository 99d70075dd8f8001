"""An AutoGen team that outlives its process. Needs MAYRUN_URL and MAYRUN_TOKEN.

    pip install "./client[autogen]" autogen-ext
    python examples/autogen_overnight.py team.json

Kill it while its code waits in the console, approve the code, and start it again. The file's name
is the session's key, so give a new one for a new job. The model replays fixed replies.
"""

import asyncio
import json
import sys
from pathlib import Path

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import CodeGenerationEvent, TextMessage
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.replay import ReplayChatCompletionClient

from mayrun import Console
from mayrun.autogen import TextMentionFrom, save_state

saved = Path(sys.argv[1])
state = json.loads(saved.read_text()) if saved.exists() else None
code = "```sh\neval echo $((6 * 7)) | tee -a runs.txt\n```"
model = ReplayChatCompletionClient(["TERMINATE"] if state else [code, "TERMINATE"])


def save(state: dict) -> None:
    draft = saved.with_suffix(".new")
    draft.write_text(json.dumps(state))
    draft.replace(saved)  # A kill leaves the old file or the new, never half of one.


async def main() -> None:
    async with Console.from_env().session("Overnight", key=saved.name) as session:
        if session.end_reason:
            print(session.end_reason, "To begin again, name another file.")
            return
        done = TextMentionFrom("TERMINATE", sources=["analyst"])
        team = RoundRobinGroupChat(
            [AssistantAgent("analyst", model), session.agent("runner")],
            termination_condition=done | session.termination,
        )
        if state:
            await team.load_state(state)
        async for message in team.run_stream(task=None if state else "Multiply 6 by 7."):
            if isinstance(message, CodeGenerationEvent):  # Code is about to wait for review.
                save(await save_state(team))
            elif isinstance(message, TextMessage):
                print(f"{message.source}: {message.content}")
        await session.end()


asyncio.run(main())
