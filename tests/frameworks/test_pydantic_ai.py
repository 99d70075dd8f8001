import asyncio

import pytest
from pydantic_ai import Agent, DeferredToolRequests, ModelMessagesTypeAdapter
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from tests.frameworks import scene
from tests.frameworks.scene import FIRST, ONCE, SECOND
from tests.rig.team import Team

pytestmark = pytest.mark.slow

COUNT = ONCE.removeprefix("import socket\n")
# PydanticAI looks for a newer release of itself, unless it is told not to.
OFFLINE = {"PYDANTIC_AI_NO_VERSION_CHECK": "1", "PYDANTIC_AI_NO_BANNER": "1"}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    for name, value in OFFLINE.items():
        monkeypatch.setenv(name, value)


def call(code, call_id="call_0", **others):
    return ToolCallPart("run_code", {"code": code} | others, call_id)


def agent_with(tool, *turns, offered=None):
    """Its model makes each turn's calls, and then stops."""
    replies = iter(turns)

    def model(_, info):
        if offered is not None:
            offered.extend(info.function_tools)
        return ModelResponse(next(replies, [TextPart("Done.")]))

    return Agent(FunctionModel(model), tools=[tool], output_type=[str, DeferredToolRequests])


def stored(result):
    return ModelMessagesTypeAdapter.validate_json(result.all_messages_json())


def told(result):
    parts = (part for message in result.all_messages() for part in message.parts)
    return [part.content for part in parts if isinstance(part, ToolReturnPart)]


def first_lines(result):
    return [text.split("\n")[0] for text in told(result)]


async def test_the_model_sees_a_rejection_and_a_result(team):
    async with team.session() as session:
        first = call(FIRST, explanation="I need a socket.")
        agent = agent_with(session.pydantic_ai_tool(), [first], [call(SECOND)])
        running = agent.run("Name the host.")
        result, _ = await asyncio.gather(running, scene.reject_then_approve(team))

    scene.assert_both_were_told(team, *told(result))
    page = await team.reviewer.get(f"/requests/{await team.request_that_is('rejected')}/")
    assert "I need a socket." in page.text
    assert "Name the host." in page.text


async def test_a_tool_taken_early_describes_the_open_session(team, tmp_path):
    (tmp_path / "sales.csv").write_text("region\n")
    session, offered = team.session(inputs=[tmp_path / "sales.csv"]), []
    agent = agent_with(session.pydantic_ai_tool(), offered=offered)

    async with session:
        await agent.run("Go")

    (tool,) = offered
    assert tool.name == "run_code"
    assert "sales.csv" in tool.description
    assert list(tool.parameters_json_schema["properties"]) == ["code", "language", "explanation"]
    assert tool.parameters_json_schema["required"] == ["code"]


async def test_a_question_reaches_a_deferred_call_and_its_reply_the_reviewer(team):
    async with team.session(key="job") as session:
        reply = call(FIRST, explanation="To name the host.")
        agent = agent_with(session.pydantic_ai_tool(wait=0), [call(FIRST)], [reply])
        result = await agent.run("Go")
        asked = await team.request_that_is("pending")
        await team.reviewer.decide("ask", asked, "Why a socket?")
        result = await agent.run(message_history=stored(result))
        await team.approve_next()
        question, output = told(await agent.run(message_history=stored(result)))

    assert "Why a socket?" in question
    assert "`explanation`" in question
    assert output == "first ran"
    query = "SELECT reply FROM approvals_question WHERE request_id = ?"
    assert team.console.query(query, asked)[0][0] == "To name the host."


async def test_the_programs_own_yes_approves_nothing(team):
    async with team.session() as session:
        agent = agent_with(session.pydantic_ai_tool(wait=0), [call(FIRST)])
        result = await agent.run("Go")
        yes = result.output.build_results(approve_all=True)
        result = await agent.run(message_history=stored(result), deferred_tool_results=yes)
        url = f"{team.console.url}/requests/{await team.request_that_is('pending')}/"
        assert result.output.metadata == {"call_0": {"type": "mayrun", "url": url}}
        await team.reject_next("Not like that.")

        result = await agent.run(message_history=stored(result), deferred_tool_results=yes)

    assert "Not like that." in told(result)[0]
    assert team.statuses() == ["rejected"]


async def test_a_replay_gets_the_stored_result_and_a_reused_id_a_new_run(team):
    async with team.session(key="job") as session:
        agent = agent_with(session.pydantic_ai_tool(), [call(COUNT)], [call(COUNT)])
        result = await agent.run("Go")
        replayed = await agent.run(message_history=stored(result)[:2])

    assert first_lines(result) == ["runs: 1", "runs: 2"]
    assert told(replayed) == told(result)[:1]
    assert team.statuses() == ["finished", "finished"]


async def test_a_model_that_is_asked_again_joins_the_request_whose_messages_were_lost(team):
    async with team.session(key="job") as session:
        await agent_with(session.pydantic_ai_tool(wait=0), [call(FIRST)]).run("Go")
    await team.approve_next()
    async with team.session(key="job") as session:
        tool = session.pydantic_ai_tool(wait=0)
        result = await agent_with(tool, [call(FIRST, "another")]).run("Go")

    assert (told(result), team.statuses()) == (["first ran"], ["finished"])


async def test_parallel_calls_each_run_once(team):
    async with team.session(key="job") as session:
        calls = [call(ONCE, "a"), call(ONCE, "b")]
        agent = agent_with(session.pydantic_ai_tool(wait=0), calls)
        result = await agent.run("Go")
        for left in (2, 1):
            assert len(result.output.approvals) == left
            await team.approve_next()
            result = await agent.run(message_history=stored(result))

    assert sorted(first_lines(result)) == ["runs: 1", "runs: 2"]
    assert team.statuses() == ["finished", "finished"]


async def test_cancelling_the_agent_withdraws_the_request(team):
    async with team.session() as session:
        agent = agent_with(session.pydantic_ai_tool(), [call(FIRST)])
        running = asyncio.ensure_future(agent.run("Go"))
        await team.request_that_is("pending")

        running.cancel()

        await team.request_that_is("withdrawn")


async def test_a_killed_agent_gets_its_result_in_a_new_process(own_console, python_with, tmp_path):
    team = Team(own_console().start())
    program = [python_with("pydantic-ai"), scene.PROGRAMS / "pydantic_ai_agent.py"]

    printed = await scene.overnight(team, *program, tmp_path / "messages.json", ONCE, **OFFLINE)

    assert printed.startswith("runs: 1")
    assert await scene.runs_in_sandbox(team, "night") == 1


async def test_the_example_exits_and_comes_back(team, python_with, tmp_path, monkeypatch):
    command = [python_with("pydantic-ai"), scene.CHECKOUT / "examples/pydantic_ai_tool.py"]
    monkeypatch.chdir(tmp_path)

    async def example():
        async with scene.started(team, *command, **OFFLINE) as process:
            return await scene.printed_by(process)

    assert f"Decide, then run this again: {team.console.url}/requests/" in await example()
    await team.approve_next()
    assert await example() == "The tool says: 42\n"
    assert team.statuses() == ["finished"]
