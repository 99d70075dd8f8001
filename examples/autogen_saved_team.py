"""Save an AutoGen team as JSON, then load it and run it. Needs MAYRUN_URL and MAYRUN_TOKEN.

    pip install "./client[autogen]" autogen-ext

The model replays fixed replies. Its code waits for you in the console.
"""

import asyncio
import json

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.replay import ReplayChatCompletionClient

from mayrun import Console
from mayrun.autogen import TextMentionFrom

model = ReplayChatCompletionClient(["```sh\neval echo $((6 * 7))\n```", "TERMINATE"])

session = Console.from_env().session("A saved team")  # Saving does not need it open.
done = TextMentionFrom("TERMINATE", sources=["analyst"])
team = RoundRobinGroupChat(
    [AssistantAgent("analyst", model), session.agent("runner")],
    termination_condition=done | session.termination,
)
saved = team.dump_component().model_dump_json()

loaded = RoundRobinGroupChat.load_component(json.loads(saved))  # It opens a session of its own.
result = asyncio.run(loaded.run(task="Multiply 6 by 7."))
print(result.messages[-2].to_text())  # The run's result, before the analyst's last word.
