"""A team in a keyed session is saved, stopped, and loaded again with nothing but its state."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from autogen import UserProxyAgent
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.base import Team as AutoGenTeam
from autogen_agentchat.conditions import MaxMessageTermination
from autogen_agentchat.messages import CodeGenerationEvent, HandoffMessage, TextMessage
from autogen_agentchat.teams import RoundRobinGroupChat, SelectorGroupChat, Swarm
from autogen_core import CancellationToken, FunctionCall
from autogen_core.models import CreateResult, RequestUsage
from autogen_ext.models.replay import ReplayChatCompletionClient

from mayrun.autogen import TextMentionFrom, save_state
from tests.frameworks import scene
from tests.frameworks.scene import ONCE, SECOND
from tests.rig.autogen import fenced, stock_agent, team_of
from tests.rig.team import Team
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow

CODE = fenced(ONCE)
KEY = "night"
ABILITIES = dict.fromkeys(("vision", "function_calling", "json_output", "structured_output"), True)


def mayruns_agent(session, **options):
    return session.agent("runner", **options)


both_agents = pytest.mark.parametrize("runner", [mayruns_agent, stock_agent])


def model_of(*replies):
    return ReplayChatCompletionClient(list(replies), ABILITIES | {"family": "unknown"})


def prompt_of(model):
    return [each.content for each in model.create_calls[-1]["messages"][1:]]


def call_of_tool(call_id):
    call = FunctionCall(call_id, json.dumps({"code": ONCE}), "run_code")
    usage = RequestUsage(0, 0)
    return CreateResult(finish_reason="function_calls", content=[call], usage=usage, cached=False)


@asynccontextmanager
async def waiting(team, chat, task="Go"):
    """The chat waits for a reviewer. Then it is stopped, and the reviewer approves."""
    running = asyncio.create_task(chat.run(task=task))
    await team.request_that_is("pending")
    yield
    running.cancel()
    await asyncio.wait([running])
    await team.approve_next()


async def saved_while_waiting(team, make_chat, save=save_state, task="Go"):
    async with team.session(key=KEY) as session:
        chat = make_chat(session)
        async with waiting(team, chat, task):
            return json.loads(json.dumps(await save(chat)))


async def carried_on(team, state, make_chat, task=None):
    """In a new session object, which knows no more than a new process would."""
    async with team.session(key=KEY) as session, asyncio.timeout(30):
        chat = make_chat(session)
        await chat.load_state(state)
        return [each.to_text() for each in (await chat.run(task=task)).messages]


def pair(runner, *replies):
    return lambda session: team_of(runner(session), *replies)[0]


def alone(runner, model):
    return lambda session: RoundRobinGroupChat([runner(session, model_client=model)], max_turns=1)


async def stock_save(chat):
    return await chat.save_state()


async def test_a_killed_team_gets_its_result_after_a_restart(own_console, python_with, tmp_path):
    team, python = Team(own_console().start()), python_with("autogen", "autogen-ext")
    program = scene.PROGRAMS / "autogen_night.py"

    printed = await scene.overnight(team, python, program, tmp_path / "team.json", CODE)

    assert "runs: 1" in printed
    assert await scene.runs_in_sandbox(team, KEY) == 1


async def test_the_example_carries_on_after_a_kill(team, python_with, tmp_path):
    example = scene.CHECKOUT / "examples/autogen_overnight.py"
    command = python_with("autogen", "autogen-ext"), example, tmp_path / "team.json"
    async with scene.started(team, *command):
        await eventually(lambda: team.statuses() == ["pending"], seconds=120)
    await team.approve_next()

    async with scene.started(team, *command) as process:
        printed = await scene.printed_by(process)

    assert printed.startswith("runner: 42\n")
    assert (team.statuses(), scene.sessions_of(team)) == (["finished"], [("Overnight", "ended")])


@both_agents
async def test_a_waiting_agent_keeps_its_turn_and_a_second_load_runs_nothing(team, runner):
    state = await saved_while_waiting(team, pair(runner, CODE))

    # The second is a process that was killed after the run, before it saved again.
    for _ in range(2):
        result, last = await carried_on(team, state, pair(runner))

        assert ("runs: 1" in result, last) == (True, "TERMINATE")
    assert team.statuses() == ["finished"]


@both_agents
async def test_a_state_from_between_turns_runs_it_once_and_a_later_repeat_runs_anew(team, runner):
    team.use_policy("allow-all")
    async with team.session(key=KEY) as session:
        analyst = AssistantAgent("analyst", model_of(CODE))
        chat = RoundRobinGroupChat([analyst, runner(session)], max_turns=1)
        await chat.run(task="Go")
        state = await save_state(chat)
        assert state == await chat.save_state()
        await chat.run()

    said = await carried_on(team, state, pair(runner, CODE))

    counts = [text[:7] for text in said if text.startswith("runs:")]
    assert (counts, team.statuses()) == (["runs: 1", "runs: 2"], ["finished"] * 2)


@both_agents
@pytest.mark.frameworks
async def test_a_state_from_before_the_task_joins_if_the_code_is_the_same(team, runner):
    async with team.session(key=KEY) as session:
        chat = pair(runner, CODE)(session)
        state = await chat.save_state()
        async with waiting(team, chat):
            pass

    said = await carried_on(team, state, pair(runner, CODE), task="Go")

    assert ("runs: 1" in said[-2], team.statuses()) == (True, ["finished"])


@both_agents
async def test_a_rejection_overnight_reaches_the_model(team, runner):
    async with team.session(key=KEY) as session:
        chat = pair(runner, CODE)(session)
        running = asyncio.create_task(chat.run(task="Go"))
        await team.request_that_is("pending")
        running.cancel()
        await asyncio.wait([running])
        # As a program does in a `finally`, after Ctrl-C.
        state = await save_state(chat)
    await team.reject_next("Not tonight.")

    refusal, _ = await carried_on(team, state, pair(runner))

    assert ("Not tonight." in refusal, team.statuses()) == (True, ["rejected"])


@pytest.mark.parametrize(
    ("runner", "reply"),
    [
        (mayruns_agent, CODE),
        (mayruns_agent, "I am waiting."),
        (mayruns_agent, fenced(SECOND)),
        (stock_agent, "I am waiting."),
    ],
    ids=["same code", "words", "other code", "stock, words"],
)
@pytest.mark.frameworks
async def test_with_autogens_own_save_the_analyst_speaks_first(team, runner, reply):
    state = await saved_while_waiting(team, pair(runner, CODE), stock_save)

    first, result, _ = await carried_on(team, state, pair(runner, reply))

    assert (first, "runs: 1" in result, team.statuses()) == (reply, True, ["finished"])
    assert ("has not run" in result) == (SECOND in reply)


@pytest.mark.frameworks
async def test_a_new_task_is_not_overruled_by_the_waiting_code(team):
    state = await saved_while_waiting(team, pair(mayruns_agent, CODE), stock_save)
    async with team.session(key=KEY) as session:
        await session.withdraw()
    team.use_policy("allow-all")

    said = await carried_on(team, state, pair(mayruns_agent, fenced(SECOND)), task="Do this.")

    assert (said[-2], team.statuses()) == ("second ran", ["withdrawn", "finished"])


@pytest.mark.parametrize("last", ["It ran once.", f"It ran once:\n{CODE}"], ids=["words", "report"])
async def test_an_agents_own_model_is_given_the_result_and_not_asked_for_the_code(team, last):
    state = await saved_while_waiting(team, alone(mayruns_agent, model_of(CODE)))

    for _ in range(2):
        model = model_of(last)
        said = await carried_on(team, state, alone(mayruns_agent, model))

        task, code, result = prompt_of(model)
        assert (task, code, result[:7], said[-1]) == ("Go", CODE, "runs: 1", last)
    assert team.statuses() == ["finished"]


async def test_the_stock_agents_own_model_is_asked_again(team):
    state = await saved_while_waiting(team, alone(stock_agent, model_of(CODE)))

    for _ in range(2):
        model = model_of(CODE, "Done.")
        await carried_on(team, state, alone(stock_agent, model))

        assert "runs: 1" in prompt_of(model)[-1]
    assert team.statuses() == ["finished"]


@both_agents
async def test_a_retry_of_the_same_code_in_one_turn_is_a_new_run(team, runner):
    team.use_policy("allow-all")
    fails = fenced(f"{ONCE}\nraise SystemExit(1)")
    model = model_of(fails, '{"retry": true, "reason": "Once more."}', fails, "It failed.")

    async with team.session(key=KEY) as session:
        await runner(session, model_client=model, max_retries_on_error=1).run(task="Go")

    assert "runs: 2" in prompt_of(model)[-1]


async def test_a_tools_call_is_taken_back_and_joins_when_it_is_made_again(team):
    def with_tool(model):
        return lambda session: RoundRobinGroupChat(
            [AssistantAgent("analyst", model, tools=[session.tool])], max_turns=1
        )

    async with team.session(key=KEY) as session:
        chat = with_tool(model_of(call_of_tool("first")))(session)
        running = asyncio.create_task(chat.run(task="Go"))
        await team.request_that_is("pending")
        state = await save_state(chat)
    await running
    await team.approve_next()
    model = model_of(call_of_tool("second"))

    said = await carried_on(team, state, with_tool(model))

    assert (prompt_of(model), said[-1][:7], team.statuses()) == (["Go"], "runs: 1", ["finished"])


@pytest.mark.frameworks
async def test_a_selector_may_choose_the_waiting_agent_again(team):
    def selecting(*replies):
        def make(session):
            agents = [AssistantAgent("analyst", model_of(*replies)), session.agent("runner")]
            done = TextMentionFrom("TERMINATE", sources=["analyst"])
            return SelectorGroupChat(agents, model_of("analyst"), termination_condition=done)

        return make

    state = await saved_while_waiting(team, selecting(CODE))

    result, _ = await carried_on(team, state, selecting("TERMINATE"))

    assert (result[:7], team.statuses()) == ("runs: 1", ["finished"])


@pytest.mark.frameworks
async def test_a_swarm_goes_on_and_hands_back(team):
    def swarm(session):
        analyst = AssistantAgent("analyst", model_of("Done."), handoffs=["runner"])
        return Swarm(
            [analyst, session.agent("runner")], termination_condition=MaxMessageTermination(2)
        )

    task = HandoffMessage(source="analyst", target="runner", content=CODE)
    state = await saved_while_waiting(team, swarm, task=task)

    result, last = await carried_on(team, state, swarm)

    assert (result[:7], last, team.statuses()) == ("runs: 1", "Done.", ["finished"])


async def test_a_loaded_team_rejoins_by_the_key_in_its_file(team_in_environment):
    team = team_in_environment

    def file_of(*replies, **options):
        chat = pair(mayruns_agent, *replies)(team.session(**options))
        return chat.dump_component().model_dump_json()

    first = AutoGenTeam.load_component(json.loads(file_of(CODE, key=KEY)))
    async with waiting(team, first):
        state = await save_state(first)
    second = AutoGenTeam.load_component(json.loads(file_of(key=KEY)))
    await second.load_state(state)

    result = await second.run()

    assert (result.messages[0].content[:7], team.statuses()) == ("runs: 1", ["finished"])
    assert '"key"' not in file_of()


async def test_only_a_keyed_session_gives_the_cue_to_save(team):
    for key, expected in [(None, []), (KEY, ["print(1)\n"])]:
        async with team.session(key=key) as session:
            stream = session.agent("runner").run_stream(task=fenced("print(1)"))
            cues = [each async for each in stream if isinstance(each, CodeGenerationEvent)]

        assert [block.code for each in cues for block in each.code_blocks] == expected


@both_agents
@pytest.mark.frameworks
async def test_the_same_message_sent_twice_runs_twice(team, runner):
    team.use_policy("allow-all")
    message = TextMessage(content=CODE, source="user")
    async with team.session(key=KEY) as session:
        agent = runner(session)
        for _ in range(2):
            reply = await agent.on_messages([message], CancellationToken())

    assert "runs: 2" in reply.chat_message.content


async def test_0_2s_executor_joins_its_waiting_request(team):
    def reply_in(session):
        config = {"executor": session.legacy_executor}
        proxy = UserProxyAgent("proxy", human_input_mode="NEVER", code_execution_config=config)
        return asyncio.to_thread(proxy.generate_reply, [{"role": "user", "content": CODE}])

    async with team.session(key=KEY) as session:
        replying = asyncio.create_task(reply_in(session))
        await team.request_that_is("pending")
    assert "Still waiting" in await replying
    await team.approve_next()

    async with team.session(key=KEY) as session:
        assert "runs: 1" in await reply_in(session)
        again, _ = await asyncio.gather(reply_in(session), team.approve_next())

    assert ("runs: 2" in again, team.statuses()) == (True, ["finished"] * 2)
