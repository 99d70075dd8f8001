import asyncio

import pytest
from agents import Agent, Runner, RunState, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from tests.frameworks import scene
from tests.frameworks.scene import FIRST, ONCE, SECOND

set_tracing_disabled(True)


def agent_of(tool, *turns, first_id=0):
    """Its model makes each turn's call, or list of calls, and then says that it is done."""
    ids = (f"call_{number}" for number in range(first_id, 100))
    steps = [
        [function_call("run_code", arguments, call_id=next(ids)) for arguments in calls]
        for calls in (turn if isinstance(turn, list) else [turn] for turn in turns)
    ]
    return Agent(
        "analyst", model=ScriptedModel([*steps, [assistant_message("Done.")]]), tools=[tool]
    )


async def told(agent, task="Go"):
    await Runner.run(agent, task)
    items = agent.model.last_call.input
    return [item["output"] for item in items if item.get("type") == "function_call_output"]


async def test_the_model_sees_a_rejection_and_a_result(team):
    calls = {"code": FIRST, "explanation": "I need a socket."}, {"code": SECOND}
    async with team.session() as session:
        agent = agent_of(session.openai_agents_tool(), *calls)
        outputs, _ = await asyncio.gather(told(agent), scene.reject_then_approve(team))

    scene.assert_both_were_told(team, *outputs)
    page = await team.reviewer.get(f"/requests/{await team.request_that_is('rejected')}/")
    assert "I need a socket." in page.text


async def test_the_next_calls_explanation_answers_a_question(team):
    async with team.session() as session:
        calls = {"code": FIRST}, {"code": FIRST, "explanation": "To name the host."}
        agent = agent_of(session.openai_agents_tool(), *calls)
        running = asyncio.create_task(told(agent))
        await team.reviewer.decide("ask", await team.request_that_is("pending"), "Why?")
        await team.approve_next()
        question, _ = await running

    assert "Why?" in question
    assert "your answer in `explanation`" in question
    replies = team.console.query(
        "SELECT reply FROM approvals_question WHERE request_id = ?",
        await team.request_that_is("asked"),
    )
    assert [row[0] for row in replies] == ["To name the host."]


async def test_bad_arguments_are_answered_and_send_nothing(team):
    faults = [
        ('{"code": "print(1', "The arguments: Invalid JSON"),
        ("[]", "The arguments: Input should be an object"),
        ({}, "code: Field required"),
        ({"code": 7}, "code: Input should be a valid string"),
        ({"code": "1", "language": "ruby"}, "language: Input should be 'python'"),
    ]
    good = {"code": "```sh\necho fine\n```", "explanation": None, "unknown": 1}
    async with team.session() as session:
        agent = agent_of(session.openai_agents_tool(), *(each for each, _ in faults), good)
        *answers, last = await told(agent)

    for answer, (_, fault) in zip(answers, faults, strict=True):
        assert answer.startswith(f"No code ran. {fault}")
    assert (last, team.statuses()) == ("fine", ["finished"])


@pytest.mark.frameworks
async def test_the_model_hears_of_the_files_whenever_the_tool_was_made(team, tmp_path):
    (tmp_path / "sales.csv").write_text("region\n")
    session = team.session(inputs=tmp_path / "sales.csv")
    early = agent_of(session.openai_agents_tool(), {"code": "print(1)"}, {"code": "print(2)"})

    async with session:
        first, second = await told(early)
        assert "sales.csv" in session.openai_agents_tool().description

    assert ("sales.csv" in first, second) == (True, "2")


@pytest.mark.slow
async def test_each_saved_run_runs_its_code_once_however_often_it_is_resumed(team):
    team.use_policy("allow-all")

    def pausing(session, *steps):
        tool = session.openai_agents_tool()
        tool.needs_approval = True
        model = ScriptedModel([*steps, [assistant_message("Done.")]])
        return Agent("analyst", model=model, tools=[tool])

    for number in (1, 2):
        # As the SDK's Chat Completions model gives it.
        call = function_call("run_code", {"code": ONCE}, call_id="call_0")
        call.provider_data = {"response_id": f"chatcmpl-{number}"}
        async with team.session(key="night") as session:
            state = (await Runner.run(pausing(session, [call]), "Go")).to_state()
            state.approve(*state.get_interruptions())
            agent = pausing(session)
            outputs = await told(agent, await RunState.from_string(agent, state.to_string()))
        async with team.session(key="night") as session:
            agent = pausing(session)
            outputs += await told(agent, await RunState.from_string(agent, state.to_string()))

        assert [each[:7] for each in outputs] == [f"runs: {number}"] * 2
    assert team.statuses() == ["finished"] * 2


@pytest.mark.slow
async def test_a_model_that_is_asked_again_joins_its_request_under_a_new_id(team):
    async with team.session(key="night") as session:
        running = asyncio.create_task(told(agent_of(session.openai_agents_tool(), {"code": ONCE})))
        await team.request_that_is("pending")
        running.cancel()
        await asyncio.wait([running])
    await team.approve_next()

    async with team.session(key="night") as session, asyncio.timeout(30):
        (output,) = await told(agent_of(session.openai_agents_tool(), {"code": ONCE}, first_id=7))

    assert (output[:7], team.statuses()) == ("runs: 1", ["finished"])


@pytest.mark.slow
async def test_new_calls_of_the_same_code_run_anew_though_an_id_is_reused(team):
    team.use_policy("allow-all")
    call = {"code": ONCE}
    async with team.session(key="night") as session:
        tool = session.openai_agents_tool()
        outputs = await told(agent_of(tool, [call, call])) + await told(agent_of(tool, call))

    assert sorted(each[:7] for each in outputs) == ["runs: 1", "runs: 2", "runs: 3"]


@pytest.mark.frameworks
async def test_cancelling_the_run_withdraws_the_request(team):
    async with team.session() as session:
        running = asyncio.create_task(told(agent_of(session.openai_agents_tool(), {"code": FIRST})))
        await team.request_that_is("pending")

        running.cancel()

        await team.request_that_is("withdrawn")
