import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from mayrun import MayrunError
from tests.frameworks import scene
from tests.frameworks.scene import FIRST, ONCE, SECOND
from tests.rig.team import Team

pytestmark = pytest.mark.slow

COUNT = ONCE.removeprefix("import socket\n")
GO = {"messages": "Name the host."}
THREAD = {"configurable": {"thread_id": "ours"}}
SQLITE = "langgraph-checkpoint-sqlite"


class Model(BaseChatModel):
    """Makes each turn's calls, and then repeats what it last heard."""

    turns: list
    _llm_type = "script"

    def bind_tools(self, *_, **__):
        return self

    def _generate(self, messages, *_, **__):
        reply = AIMessage(messages[-1].text)
        if self.turns:
            reply = AIMessage("", tool_calls=self.turns.pop(0))
        return ChatResult(generations=[ChatGeneration(message=reply)])


def call(code, call_id="call_0", **others):
    return {"type": "tool_call", "name": "run_code", "id": call_id, "args": {"code": code} | others}


def agent_with(tool, *calls):
    model = Model(turns=[[each] for each in calls])
    return create_agent(model, [tool], checkpointer=InMemorySaver())


def graph_of(*nodes):
    named = [(f"node{number}", node) for number, node in enumerate(nodes)]
    graph = StateGraph(MessagesState).add_sequence(named).add_edge(START, "node0")
    return graph.compile(InMemorySaver())


def told(state):
    return [message.text for message in state["messages"] if isinstance(message, ToolMessage)]


def waiting_in(state):
    return [each.value for each in state["__interrupt__"]]


def answer(state, value):
    return Command(resume={each.id: value for each in state["__interrupt__"]})


@pytest.fixture(params=["invoke", "ainvoke"])
def invoke(request):
    if request.param == "invoke":
        return lambda runnable, given: asyncio.to_thread(runnable.invoke, given, THREAD)
    return lambda runnable, given: runnable.ainvoke(given, THREAD)


async def test_the_model_sees_a_rejection_and_a_result(team, invoke):
    async with team.session() as session:
        first = call(FIRST, explanation="I need a socket.")
        agent = agent_with(session.langchain_tool(), first, call(SECOND))
        state, _ = await asyncio.gather(invoke(agent, GO), scene.reject_then_approve(team))

    scene.assert_both_were_told(team, *told(state))
    assert [m.status for m in state["messages"] if m.type == "tool"] == ["error", "success"]
    page = await team.reviewer.get(f"/requests/{await team.request_that_is('rejected')}/")
    assert "I need a socket." in page.text
    assert "Name the host." in page.text


async def test_a_tool_taken_early_works_with_no_graph_and_no_id(team, tmp_path):
    (tmp_path / "sales.csv").write_text("region\n")
    session = team.session(key="job", inputs=[tmp_path / "sales.csv"])
    tool = session.langchain_tool()

    async with session:
        first, second = tool.invoke({"code": COUNT}), await tool.ainvoke(COUNT)
        assert "sales.csv" in session.langchain_tool().description

    assert "runs: 1" in first
    assert "sales.csv" in first
    assert second == "runs: 2\nFiles written: runs.txt"
    schema = convert_to_openai_tool(tool)["function"]["parameters"]
    assert list(schema["properties"]) == ["code", "language", "explanation"]
    assert schema["required"] == ["code"]


async def test_a_question_reaches_a_paused_model_and_its_reply_the_reviewer(team):
    async with team.session(key="job") as session:
        reply = call(FIRST, explanation="To name the host.")
        agent = agent_with(session.langchain_tool(wait=0), call(FIRST), reply)
        await agent.ainvoke(GO, THREAD)
        asked = await team.request_that_is("pending")
        await team.reviewer.decide("ask", asked, "Why a socket?")
        await agent.ainvoke(None, THREAD)
        await team.approve_next()
        question, result = told(await agent.ainvoke(None, THREAD))

    assert "Why a socket?" in question
    assert "`explanation`" in question
    assert result == "first ran"
    query = "SELECT reply FROM approvals_question WHERE request_id = ?"
    assert team.console.query(query, asked)[0][0] == "To name the host."


async def test_no_resume_value_approves(team, invoke):
    async with team.session() as session:
        agent = agent_with(session.langchain_tool(wait=0), call(FIRST))
        for given in (GO, Command(resume=True), None, Command(resume={"type": "approve"})):
            (waiting,) = waiting_in(await invoke(agent, given))
            assert team.statuses() == ["pending"]
        url = f"{team.console.url}/requests/{await team.request_that_is('pending')}/"
        assert waiting == {"type": "mayrun", "url": url, "tool_call_id": "call_0"}
        await team.reject_next("Not like that.")

        (refusal,) = told(await invoke(agent, Command(resume="approved")))

    assert "Not like that." in refusal
    assert team.statuses() == ["rejected"]


async def test_time_travel_gets_the_stored_result_and_a_reused_id_a_new_run(team):
    async with team.session(key="job") as session:
        agent = agent_with(session.langchain_tool(), call(COUNT), call(COUNT))
        results = told(await agent.ainvoke(GO, THREAD))
        before_tools = [s for s in agent.get_state_history(THREAD) if s.next == ("tools",)]
        replayed = told(await agent.ainvoke(None, before_tools[-1].config))

    assert [result.split("\n")[0] for result in results] == ["runs: 1", "runs: 2"]
    assert replayed == results[:1]
    assert team.statuses() == ["finished", "finished"]


@pytest.mark.parametrize(("key", "runs"), [("job", 1), (None, 2)])
async def test_with_no_graph_only_a_keyed_session_takes_an_id_for_a_replay(team, key, runs):
    async with team.session(key=key) as session:
        tool = session.langchain_tool(wait=30)
        await tool.ainvoke(call(COUNT))
        assert f"runs: {runs}" in (await tool.ainvoke(call(COUNT))).text
        assert (await tool.ainvoke(call("print(7)"))).text == "7"


async def test_with_no_graph_the_model_is_told_to_call_again(team):
    async with team.session(key="job") as session:
        tool = session.langchain_tool(wait=0)
        assert "Still waiting" in tool.invoke(call(FIRST)).text
        await team.approve_next()
        assert tool.invoke(call(FIRST, "call_1")).text == "first ran"

    assert team.statuses() == ["finished"]


async def test_a_bad_wait_or_a_graph_that_could_not_resume_sends_nothing(team):
    async with team.session() as session:
        with pytest.raises(MayrunError, match="number of seconds"):
            session.langchain_tool(wait=-1)
        agent = create_agent(Model(turns=[[call(FIRST)]]), [session.langchain_tool(wait=0)])
        with pytest.raises(MayrunError, match="Give it a checkpointer"):
            await agent.ainvoke(GO, THREAD)

    assert team.statuses() == []


@pytest.mark.parametrize("in_one_node", [True, False])
async def test_parallel_calls_each_run_once(team, invoke, in_one_node):
    calls = [call(ONCE, "a"), call(ONCE, "b")]
    async with team.session(key="job") as session:
        tool = session.langchain_tool(wait=0)
        graph = create_agent(Model(turns=[calls]), [tool], checkpointer=InMemorySaver())
        if in_one_node:
            graph = graph_of(
                lambda _: {"messages": AIMessage("", tool_calls=calls)}, ToolNode([tool])
            )
        state = await invoke(graph, GO)
        for _ in calls:
            assert waiting_in(state)
            await team.approve_next()
            state = await invoke(graph, None)

    assert sorted(result.split("\n")[0] for result in told(state)) == ["runs: 1", "runs: 2"]
    assert team.statuses() == ["finished", "finished"]


async def test_a_node_can_call_it_twice_with_no_id_among_interrupts_of_its_own(team):
    def node(_):
        said = [interrupt("Begin?"), tool.invoke(COUNT), tool.invoke(FIRST), interrupt("Send?")]
        return {"messages": said}

    async with team.session(key="job") as session:
        tool, graph = session.langchain_tool(wait=0), graph_of(node)
        state = await graph.ainvoke(GO, THREAD)
        assert waiting_in(await graph.ainvoke(answer(state, "begin"), THREAD))[0]["url"]
        await team.approve_next()
        state = await graph.ainvoke(None, THREAD)
        assert waiting_in(state) == ["Send?"]
        state = await graph.ainvoke(answer(state, "send"), THREAD)

    said = [message.text.split("\n")[0] for message in state["messages"][1:]]
    assert said == ["begin", "runs: 1", "first ran", "send"]
    assert team.statuses() == ["finished", "finished"]


async def test_a_call_does_not_join_one_that_is_only_paused(team):
    async with team.session(key="job") as session:
        agent = agent_with(session.langchain_tool(wait=0), call(FIRST), call(FIRST))
        await agent.ainvoke(GO, THREAD)
        await agent.ainvoke(GO, {"configurable": {"thread_id": "theirs"}})

    assert team.statuses() == ["pending", "held"]


async def test_a_subgraph_pauses_its_parent(team):
    async with team.session(key="job") as session:
        agent = create_agent(Model(turns=[[call(FIRST)]]), [session.langchain_tool(wait=0)])
        graph = graph_of(agent)
        state = await graph.ainvoke(GO, THREAD)
        await team.approve_next()

        assert told(await graph.ainvoke(answer(state, True), THREAD)) == ["first ran"]


async def test_cancelling_the_agent_withdraws_the_request(team):
    async with team.session() as session:
        agent = agent_with(session.langchain_tool(), call(FIRST))
        running = asyncio.ensure_future(agent.ainvoke(GO, THREAD))
        await team.request_that_is("pending")

        running.cancel()

        await team.request_that_is("withdrawn")


async def test_a_killed_graph_gets_its_result_in_a_new_process(own_console, python_with, tmp_path):
    team = Team(own_console().start())
    program = [python_with("langchain", SQLITE), scene.PROGRAMS / "langgraph_agent.py"]

    printed = await scene.overnight(team, *program, tmp_path / "graph.sqlite", ONCE)

    assert printed.startswith("runs: 1")
    assert await scene.runs_in_sandbox(team, "night") == 1


async def test_the_example_exits_and_comes_back(team, python_with, tmp_path, monkeypatch):
    python = python_with("langchain", "langchain", SQLITE)
    monkeypatch.chdir(tmp_path)

    async def example():
        async with scene.started(team, python, scene.CHECKOUT / "examples/langgraph_tool.py") as it:
            return await scene.printed_by(it)

    assert f"Decide, then run this again: {team.console.url}/requests/" in await example()
    await team.approve_next()
    assert await example() == "The tool says: 42\n"
    assert team.statuses() == ["finished"]
