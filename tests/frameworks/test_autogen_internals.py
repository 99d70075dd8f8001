"""Each thing that the client assumes of AutoGen's private parts. No console is needed."""

import asyncio
from importlib.metadata import version

import pytest
from autogen_agentchat.agents import AssistantAgent, CodeExecutorAgent
from autogen_agentchat.base import Team
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeResult
from autogen_ext.models.replay import ReplayChatCompletionClient
from autogen_ext.tools.code_execution import PythonCodeExecutionTool

from mayrun import Console
from mayrun._adapters.autogen import internals
from tests.rig.autogen import fenced

ABILITIES = dict.fromkeys(("vision", "function_calling", "json_output", "structured_output"), True)


def changed(theirs, ours):
    return (
        f"AutoGen {version('autogen-agentchat')} has changed {theirs}. "
        f"Read that, and mend `{ours}` in {internals.__file__}."
    )


@pytest.fixture
def session():
    """It is never opened."""
    return Console("http://127.0.0.1", "token").session("A")


async def test_an_executor_finds_the_agent_that_calls_it_and_what_that_heard(session):
    agent = CodeExecutorAgent("runner", session.executor, approval_func=session.approve)
    heard, found = [TextMessage(content=fenced("print(1)"), source="analyst")], []

    async def look(*_):
        found.append(internals.calling_agent())
        return CodeResult(0, "1")

    agent.execute_code_block = look
    await agent.on_messages(heard, CancellationToken())

    assert found == [(agent, heard)], changed("how its agent takes a turn", "calling_agent")


@pytest.mark.parametrize("is_nested", [False, True])
async def test_a_cancelled_team_is_found_from_its_task(session, is_nested):
    agent, token = session.agent("runner"), CancellationToken()
    begun, waiting = asyncio.Event(), asyncio.Event()
    noticed = token.link_future(asyncio.Future())

    async def wait_for_a_reviewer(*_):
        with internals.cancelling_with_team(lambda member: member is agent, token):
            waiting.set()
            await asyncio.wait([noticed], timeout=10)
        return CodeResult(1, "Withdrawn.")

    agent.execute_code_block = wait_for_a_reviewer
    team = RoundRobinGroupChat([agent], max_turns=1)
    team = RoundRobinGroupChat([team], max_turns=1) if is_nested else team

    async def run():
        async for _ in team.run_stream(task=fenced("1")):
            begun.set()

    running = asyncio.create_task(run())
    await asyncio.gather(begun.wait(), waiting.wait())

    running.cancel()
    await asyncio.wait([running])

    assert token.is_cancelled(), changed(
        "the local `message_future` of `BaseGroupChat.run_stream`, or a team's `_participants`",
        "cancelling_with_team",
    )


def test_one_load_is_known_by_its_outermost_call(session, monkeypatch):
    monkeypatch.setenv("MAYRUN_URL", "http://127.0.0.1")
    monkeypatch.setenv("MAYRUN_TOKEN", "token")
    file = RoundRobinGroupChat([session.agent("one"), session.agent("two")]).dump_component()
    real, seen = internals.shared_by_this_load, []
    monkeypatch.setattr(
        "mayrun._adapters.autogen.executor.shared_by_this_load",
        lambda: seen.append(real()) or seen[-1],
    )

    Team.load_component(file)
    Team.load_component(file)

    one, two, three, four = seen
    assert one is two is not three is four, changed(
        "how `ComponentLoader.load_component` calls itself for a team's parts",
        "shared_by_this_load",
    )


def test_an_agents_executor_is_found(session):
    agent = CodeExecutorAgent("runner", session.executor, approval_func=session.approve)

    assert internals.is_executor_of(session.executor, agent), changed(
        "`CodeExecutorAgent._code_executor`", "is_executor_of"
    )


def test_a_tools_executor_is_found(session):
    model = ReplayChatCompletionClient([], ABILITIES | {"family": "unknown"})
    agent = AssistantAgent("analyst", model, tools=[PythonCodeExecutionTool(session.executor)])

    assert internals.is_in_a_tool_of(session.executor, agent), changed(
        "`AssistantAgent._workbench`, a workbench's `_tools` or the tool's `_executor`",
        "is_in_a_tool_of",
    )


async def test_an_agent_can_be_taken_over(session):
    model, read = ReplayChatCompletionClient(["Hello."]), []
    agent = CodeExecutorAgent(
        "runner", session.executor, model_client=model, approval_func=session.approve
    )
    assert "_approval_func" in vars(agent), changed(
        "`CodeExecutorAgent._approval_func`", "take_over"
    )

    internals.take_over(agent, lambda reply: read.append(reply) or [])
    await agent.run(task="Hi")

    assert read == ["Hello."], changed(
        "`CodeExecutorAgent._extract_markdown_code_blocks`", "take_over"
    )


async def test_an_agents_system_message_can_be_replaced(session):
    model = ReplayChatCompletionClient(["Hello."])
    agent = CodeExecutorAgent(
        "runner", session.executor, model_client=model, approval_func=session.approve
    )

    internals.set_system_message(agent, "Be brief.")
    await agent.run(task="Hi")

    assert model.create_calls[0]["messages"][0].content == "Be brief.", changed(
        "`CodeExecutorAgent._system_messages`", "set_system_message"
    )


def test_the_stock_agents_config_is_the_one_that_is_extended():
    assert CodeExecutorAgent.component_config_schema is internals.StockAgentConfig, changed(
        "`CodeExecutorAgentConfig`", "StockAgentConfig"
    )
