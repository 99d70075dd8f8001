"""The parts of AutoGen 0.7 beyond the plain team of tests/e2e/test_autogen.py."""

import asyncio
import json

import pytest
from autogen_agentchat.agents import AssistantAgent, CodeExecutorAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import CancellationToken, FunctionCall
from autogen_core.models import CreateResult, RequestUsage
from autogen_ext.models.replay import ReplayChatCompletionClient
from autogen_ext.tools.code_execution import PythonCodeExecutionTool

from tests.frameworks import scene
from tests.frameworks.scene import FIRST, SECOND, assert_both_were_told, reject_then_approve
from tests.rig.autogen import fenced, stock_agent
from tests.rig.waiting import eventually

ABILITIES = dict.fromkeys(("vision", "function_calling", "json_output", "structured_output"), True)


def model_of(*replies):
    return ReplayChatCompletionClient(replies, ABILITIES | {"family": "unknown"})


def calling(code):
    call = FunctionCall("call", json.dumps({"code": code}), "CodeExecutor")
    usage = RequestUsage(0, 0)
    return CreateResult(finish_reason="function_calls", content=[call], usage=usage, cached=False)


@pytest.mark.parametrize("make_agent", [stock_agent, lambda s, **options: s.agent("a", **options)])
async def test_an_agent_with_its_own_model_tries_again_after_a_rejection(team, make_agent):
    model = model_of(fenced(FIRST), '{"retry": true, "reason": "Redo"}', fenced(SECOND), "Done.")
    async with team.session() as session:
        agent = make_agent(session, model_client=model, max_retries_on_error=1)
        await asyncio.gather(agent.run(task="Go"), reject_then_approve(team))

    told = [message.content for message in model.create_calls[-1]["messages"]]
    assert_both_were_told(team, told[3], told[-1])


async def test_the_python_tools_code_is_reviewed(team):
    model = model_of(calling(FIRST), calling(SECOND), "Done.")
    async with team.session() as session:
        tools = [PythonCodeExecutionTool(session.executor)]
        agent = AssistantAgent("analyst", model, tools=tools, max_tool_iterations=3)
        await asyncio.gather(agent.run(task="Go"), reject_then_approve(team))

    messages = model.create_calls[-1]["messages"]
    results = [m.content[0].content for m in messages if m.type == "FunctionExecutionResultMessage"]
    assert_both_were_told(team, *results)


def team_with_the_tool(session):
    tools = [PythonCodeExecutionTool(session.executor)]
    return [AssistantAgent("analyst", model_of(calling(FIRST)), tools=tools)]


def team_with_no_approval_func(session):
    analyst = AssistantAgent("analyst", model_of(fenced(FIRST)))
    return [analyst, CodeExecutorAgent("runner", session.executor)]


@pytest.mark.filterwarnings("ignore:No approval function set")
@pytest.mark.parametrize("make_agents", [team_with_the_tool, team_with_no_approval_func])
async def test_cancelling_a_teams_task_withdraws_the_executors_request(team, make_agents):
    async with team.session() as session:
        agents = make_agents(session)
        running = asyncio.create_task(
            RoundRobinGroupChat(agents, max_turns=len(agents)).run(task="Go")
        )
        await team.request_that_is("pending")

        running.cancel()

        await eventually(lambda: running.done() and team.statuses() == ["withdrawn"])


async def test_a_cancelled_token_withdraws_the_tools_request(team):
    async with team.session() as session:
        tool, token = PythonCodeExecutionTool(session.executor), CancellationToken()
        running = asyncio.create_task(tool.run_json({"code": FIRST}, token))
        await team.request_that_is("pending")

        token.cancel()

        assert "did not run" in (await running).output
        assert team.statuses() == ["withdrawn"]


def ledger(speaker):
    answers = {
        "is_request_satisfied": speaker is None,
        "is_in_loop": False,
        "is_progress_being_made": True,
        "next_speaker": speaker or "Coder",
        "instruction_or_question": "Your turn.",
    }
    return json.dumps({key: {"answer": answer, "reason": "-"} for key, answer in answers.items()})


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_magentic_one(team, model_server, tmp_path):
    needs = ["autogen-ext[openai]==0.7.5", "markitdown==0.1.10", "playwright"]
    python = scene.environment_with(tmp_path, scene.client("autogen"), *needs)
    rounds = [[ledger("Coder"), fenced(c), ledger("ComputerTerminal")] for c in (FIRST, SECOND)]
    model_server.replies = ["Facts.", "A plan.", *rounds[0], *rounds[1], ledger(None), "Done."]
    program = scene.PROGRAMS / "magentic_one.py"

    async with scene.started(team, python, program, model_server.url) as process:
        await eventually(team.statuses, seconds=180)
        await asyncio.gather(scene.printed_by(process), reject_then_approve(team))

    told = [text for text in model_server.heard if "Not like that." in text or "Better." in text]
    assert_both_were_told(team, *told)
