import asyncio
import gc
import json
import sys
import warnings

import pytest
from autogen_agentchat.agents import AssistantAgent, CodeExecutorAgent
from autogen_agentchat.base import Team
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock, CodeExecutor
from autogen_core.tools import BaseTool
from autogen_ext.models.replay import ReplayChatCompletionClient
from autogen_ext.tools.code_execution import PythonCodeExecutionTool

from mayrun import MayrunError
from mayrun.autogen import TextMentionFrom
from tests.frameworks import scene
from tests.frameworks.scene import FIRST, SECOND, sessions_of
from tests.rig.autogen import fenced, team_of, told
from tests.rig.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:No approval function set")]

both_agents = pytest.mark.parametrize(
    "make_agent",
    [
        lambda session: CodeExecutorAgent("runner", session.executor),
        lambda session: session.agent("runner"),
    ],
    ids=["stock", "mayrun's"],
)


def saved(component):
    return json.loads(component.dump_component().model_dump_json())


async def output_of(executor, code):
    result = await executor.execute_code_blocks([CodeBlock(code, "sh")], CancellationToken())
    return result.output


@both_agents
async def test_a_loaded_team_is_still_reviewed(team_in_environment, make_agent):
    team = team_in_environment
    async with team.session("Saved") as session:
        replies = fenced(FIRST), fenced(SECOND)
        file = saved(team_of(make_agent(session), *replies, termination=session.termination)[0])

    loaded = Team.load_component(file)
    await asyncio.gather(loaded.run(task="Go"), scene.reject_then_approve(team))

    scene.assert_both_were_told(team, *told(loaded._participants[0]._model_client))
    assert team.token not in json.dumps(file)
    assert team.console.url not in json.dumps(file)
    assert saved(loaded) == file


async def test_a_loaded_team_stops_only_at_its_analysts_word(team_in_environment):
    team = team_in_environment
    prints_it = fenced("import socket\nprint('terminate'.upper())")
    model = ReplayChatCompletionClient([fenced(FIRST), prints_it, "Done. TERMINATE"])
    agents = [AssistantAgent("analyst", model), team.session().agent("runner")]
    done = TextMentionFrom("TERMINATE", sources=["analyst"])
    loaded = Team.load_component(saved(RoundRobinGroupChat(agents, termination_condition=done)))
    running = asyncio.create_task(loaded.run(task="Go"))

    await team.reject_next("Do not TERMINATE yet.")
    await team.approve_next()

    *_, reason, _, output, last = (each.content for each in (await running).messages)
    assert ("TERMINATE" in reason, "TERMINATE" in output, last) == (True, True, "Done. TERMINATE")


async def test_an_agent_keeps_its_options_and_loads_without_a_warning(team_in_environment):
    abilities = dict.fromkeys(("vision", "function_calling", "json_output", "structured_output"), 1)
    agent = team_in_environment.session().agent(
        "runner",
        model_client=ReplayChatCompletionClient(["Hello."], abilities | {"family": "unknown"}),
        max_retries_on_error=2,
        supported_languages=["sh"],
        system_message=None,
    )

    with warnings.catch_warnings(action="error"):
        loaded = CodeExecutorAgent.load_component(saved(agent))

    assert saved(loaded) == saved(agent)
    assert saved(loaded)["config"]["max_retries_on_error"] == 2
    assert (await loaded.run(task="Hi")).messages[-1].content == "Hello."


def test_a_file_keeps_the_lists_of_files_and_an_older_one_loads_without(team_in_environment):
    file = saved(team_in_environment.session(writable="*.csv", exclude=["raw"]).executor)
    older = file | {"config": {"title": "A", "inputs": [], "work_dir": None}}

    config = saved(CodeExecutor.load_component(file))["config"]

    assert (config["writable"], config["exclude"]) == (["*.csv"], ["raw"])
    assert saved(CodeExecutor.load_component(older))["config"]["writable"] == []


async def test_a_teams_parts_share_a_session_and_two_loads_do_not(team_in_environment, tmp_path):
    team_in_environment.use_policy("allow-all")
    (tmp_path / "log").write_text("input\n")
    session = team_in_environment.session("Shared", inputs=tmp_path / "log")
    agents = [session.agent(name, sources=["user"]) for name in ("one", "two")]
    file = saved(RoundRobinGroupChat(agents, max_turns=2))

    for loaded in [Team.load_component(file), Team.load_component(file)]:
        result = await loaded.run(task=fenced("echo run >> log; cat log", "sh"))

        assert result.messages[-1].content.startswith("input\nrun\nrun\nFiles written")


async def test_a_loaded_team_stops_when_the_console_ends_its_session(team_in_environment):
    session = team_in_environment.session()
    broken = [fenced("(")] * 9
    chat, _ = team_of(session.agent("runner"), *broken, termination=session.termination)

    result = await Team.load_component(saved(chat)).run(task="Go")

    assert "5 failed or rejected rounds" in result.stop_reason


async def test_loading_inside_a_block_uses_that_session(team, tmp_path):
    file = saved(PythonCodeExecutionTool(team.session("Then").executor))
    (tmp_path / "new.txt").write_text("today's")

    async with team.session("Now", inputs=tmp_path / "new.txt"):
        tool = BaseTool.load_component(file)
        result = await tool.run_json({"code": "print(open('new.txt').read())"}, CancellationToken())

    assert result.output == "today's\n"
    assert sessions_of(team) == [("Now", "ended")]


async def test_a_loaded_session_is_left_when_stopped_or_dropped(team_in_environment):
    team = team_in_environment
    executor = CodeExecutor.load_component(saved(team.session("Own").executor))
    assert sessions_of(team) == []

    async with executor:
        assert sessions_of(team) == [("Own", "open")]
    assert "did not run" in await output_of(executor, "echo late")

    await executor.start()
    assert sessions_of(team) == [("Own", "ended"), ("Own", "open")]
    del executor
    await eventually(lambda: [gc.collect(), sessions_of(team)][1] == [("Own", "ended")] * 2)


async def test_a_loaded_session_is_left_as_the_process_exits(team):
    program = (
        "import asyncio, json, sys\n"
        "from autogen_core.code_executor import CodeExecutor\n"
        "executor = CodeExecutor.load_component(json.loads(sys.argv[1]))\n"
        "asyncio.run(executor.start())"
    )
    file = team.session("Own").executor.dump_component().model_dump_json()
    by_name = team.console.url.replace("127.0.0.1", "localhost")

    async with scene.started(team, sys.executable, "-c", program, file, MAYRUN_URL=by_name) as run:
        await scene.printed_by(run)

    assert sessions_of(team) == [("Own", "ended")]


async def test_what_keeps_a_file_from_working_is_named(team_in_environment, monkeypatch):
    file = saved(team_in_environment.session(inputs="gone.csv").executor)

    assert "gone.csv does not exist" in await output_of(CodeExecutor.load_component(file), "ls")
    with pytest.raises(ValueError, match="url"):
        CodeExecutor.load_component(file | {"config": {"title": "A", "url": "http://127.0.0.1"}})
    monkeypatch.delenv("MAYRUN_TOKEN")
    with pytest.raises(MayrunError, match="MAYRUN_TOKEN is not set"):
        CodeExecutor.load_component(file)
