"""A deep agent in a keyed session, which carries on from its checkpoint if it has one."""

import asyncio
import json
import sys

from deepagents import create_deep_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from mayrun import Console

CHECKPOINTS, WORK_DIR, CALLS = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])


class Scripted(BaseChatModel):
    @property
    def _llm_type(self):
        return "script"

    def bind_tools(self, *_, **__):
        return self

    def _generate(self, messages, *_, **__):
        left = CALLS[sum(message.type == "tool" for message in messages) :]
        calls = [{"name": name, "args": args, "id": "call_0"} for name, args in left[:1]]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


def haystack() -> str:
    """A result so long that deepagents puts it in a file."""
    return "straw\n" * 20_000 + "needle\n"


async def main():
    async with (
        Console.from_env().session("Deep", key="deep", work_dir=WORK_DIR) as session,
        AsyncSqliteSaver.from_conn_string(CHECKPOINTS) as saver,
    ):
        backend = session.deepagents_backend()
        agent = create_deep_agent(Scripted(), [haystack], backend=backend, checkpointer=saver)
        thread = {"configurable": {"thread_id": "one"}}
        task = None if (await agent.aget_state(thread)).next else {"messages": "Go."}
        state = await agent.ainvoke(task, thread, durability="sync")
    print(json.dumps([each.text for each in state["messages"] if each.type == "tool"]))


asyncio.run(main())
