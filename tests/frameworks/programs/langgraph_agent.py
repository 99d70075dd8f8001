"""A graph of the `langchain` extra's own parts, which blocks on its code. Arguments: file, code."""

import sys

from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from mayrun import Console

database, code = sys.argv[1:]


def model(state):
    print("The model was asked.")
    call = {"name": "run_code", "id": "call_0", "args": {"code": code}}
    return {"messages": AIMessage("", tool_calls=[call])}


with (
    Console.from_env().session("Overnight", key="night") as session,
    SqliteSaver.from_conn_string(database) as saver,
):
    nodes = [model, ToolNode([session.langchain_tool()])]
    graph = StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "model").compile(saver)
    thread = {"configurable": {"thread_id": "night"}}
    start = None if graph.get_state(thread).next else {"messages": "Go"}
    print(graph.invoke(start, thread, durability="sync")["messages"][-1].text)
