"""A LangChain agent that exits while its code is reviewed. Needs MAYRUN_URL and MAYRUN_TOKEN.

    pip install "./client[langchain]" langchain langgraph-checkpoint-sqlite

Run it, decide in the console, and run it again. It keeps its place in agent.sqlite.
The model is a script: put your own chat model in its place.
"""

from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver

from mayrun import Console

JOB = "langgraph-example"
CALL = {"name": "run_code", "id": "1", "args": {"code": "eval echo $((6 * 7))", "language": "sh"}}


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "script"

    def bind_tools(self, *_: Any, **__: Any) -> BaseChatModel:
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        if messages[-1].type == "tool":
            reply = AIMessage(f"The tool says: {messages[-1].text}")
        else:
            reply = AIMessage("", tool_calls=[CALL])
        return ChatResult(generations=[ChatGeneration(message=reply)])


with (
    Console.from_env().session("A LangChain agent", key=JOB) as session,
    SqliteSaver.from_conn_string("agent.sqlite") as saver,
):
    agent = create_agent(ScriptedModel(), [session.langchain_tool(wait=0)], checkpointer=saver)
    thread = {"configurable": {"thread_id": JOB}}
    is_paused = agent.get_state(thread).next
    state = agent.invoke(None if is_paused else {"messages": "Multiply 6 by 7."}, thread)
    if "__interrupt__" in state:
        print("Decide, then run this again:", state["__interrupt__"][0].value["url"])
    else:
        print(state["messages"][-1].text)
