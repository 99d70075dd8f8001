"""A reviewer's question reaches each framework's model, and its reply reaches the reviewer."""

import asyncio

import pytest
from autogen import UserProxyAgent
from autogen_agentchat.agents import AssistantAgent, CodeExecutorAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock
from autogen_ext.models.replay import ReplayChatCompletionClient

from mayrun import MayrunError
from mayrun.autogen import TextMentionFrom
from tests.frameworks.mcp_hosts import over_stdio
from tests.frameworks.scene import FIRST
from tests.rig.autogen import fenced, stock_agent, told

pytestmark = pytest.mark.slow

CODE = fenced(FIRST)
QUESTION = "Why a socket?"
ANSWER = "To name the host."


async def ask(team):
    await team.reviewer.decide("ask", await team.request_that_is("pending"), QUESTION)


async def ask_then_approve(team, working):
    async def review():
        await ask(team)
        await team.approve_next()

    return (await asyncio.gather(working, review()))[0]


def replies_to(team):
    query = "SELECT reply FROM approvals_question WHERE request_id = ?"
    return [row[0] for each in team.requests() for row in team.console.query(query, each)]


def assert_replied_and_ran(team, reply=ANSWER):
    assert (team.statuses(), replies_to(team)) == (["asked", "finished"], [reply])


def chat(*agents):
    done = TextMentionFrom("TERMINATE", sources=["analyst"])
    return RoundRobinGroupChat(list(agents), termination_condition=done).run(task="Name the host.")


def speaker(name, *replies):
    model = ReplayChatCompletionClient(list(replies))
    return AssistantAgent(name, model), model


async def test_plain_code_replies_with_an_explanation_or_in_words(team):
    async with team.session() as session:
        result, _ = await asyncio.gather(session.run(FIRST), ask(team))
        assert (result.status, result.exit_code) == ("asked", 1)
        assert QUESTION in result.output
        await asyncio.gather(session.run(FIRST, explanation=ANSWER), ask(team))
        await session.reply("As I said.")
        with pytest.raises(MayrunError, match="No reviewer's question is waiting"):
            await session.reply("And more.")

    assert replies_to(team) == [ANSWER, "As I said."]


@pytest.mark.parametrize("runner", [lambda session: session.agent("runner"), stock_agent])
async def test_a_team_replies_with_its_code_though_it_says_its_stop_word(team, runner):
    analyst, model = speaker(
        "analyst", f"{CODE}\nTERMINATE", f"{ANSWER}\n{CODE}\nTERMINATE", "TERMINATE"
    )

    async with team.session() as session:
        await ask_then_approve(team, chat(analyst, runner(session)))

    assert QUESTION in told(model)[0]
    assert "first ran" in told(model)[1]
    assert_replied_and_ran(team, f"{ANSWER}\n\nTERMINATE")


async def test_an_answer_with_no_code_is_passed_on_before_the_team_can_stop(team):
    analyst, model = speaker("analyst", CODE, f"{ANSWER} TERMINATE", f"Here.\n{CODE}", "TERMINATE")
    critic, _ = speaker("critic", *["Looks fine to me."] * 3)

    async with team.session() as session:
        await ask_then_approve(team, chat(analyst, critic, session.agent("runner")))

    assert told(model)[1].startswith("The reviewer has your answer.")
    assert_replied_and_ran(team, f"{ANSWER} TERMINATE")


@pytest.mark.parametrize("replies", [[f"{ANSWER}\n{CODE}"], [ANSWER, CODE]])
async def test_an_agent_with_its_own_model_and_no_retries_replies_in_the_same_turn(team, replies):
    model = ReplayChatCompletionClient([CODE, *replies, "It ran."])

    async with team.session() as session:
        agent = session.agent("runner", model_client=model)
        result = await ask_then_approve(team, agent.run(task="Name the host."))

    assert result.messages[-1].content == "It ran."
    assert QUESTION in model.create_calls[1]["messages"][-1].content
    assert_replied_and_ran(team)


@pytest.mark.filterwarnings("ignore:No approval function")
async def test_the_stock_agent_replies_with_no_approval_func(team):
    analyst, _ = speaker("analyst", CODE, f"{ANSWER}\n{CODE}", "TERMINATE")

    async with team.session() as session:
        await ask_then_approve(team, chat(analyst, CodeExecutorAgent("runner", session.executor)))

    assert_replied_and_ran(team)


async def test_the_tool_and_the_bare_executor_each_say_where_an_answer_goes(team):
    async with team.session() as session:
        blocks = [CodeBlock(FIRST, "python")]
        bare, _ = await asyncio.gather(
            session.executor.execute_code_blocks(blocks, CancellationToken()), ask(team)
        )
        await asyncio.gather(session.tool(FIRST), ask(team))
        text, _ = await asyncio.gather(session.tool(FIRST, explanation=ANSWER), ask(team))

    assert "your answer in a comment" in bare.output
    assert "your answer in `explanation`" in text
    assert replies_to(team) == ["", ANSWER, ""]


async def test_a_legacy_chat_replies_with_its_code(team):
    def chatting():
        with team.session() as session:
            config = {"executor": session.legacy_executor}
            proxy = UserProxyAgent("proxy", human_input_mode="NEVER", code_execution_config=config)
            said = (CODE, f"{ANSWER}\n{CODE}")
            return [proxy.generate_reply([{"role": "user", "content": each}]) for each in said]

    question, _ = await ask_then_approve(team, asyncio.to_thread(chatting))

    assert QUESTION in question
    assert_replied_and_ran(team)


async def test_a_question_is_no_error_over_mcp(team):
    async def calling(client):
        first = await client.call_tool("run_code", {"code": FIRST})
        await client.call_tool("run_code", {"code": FIRST, "explanation": ANSWER})
        return first

    async with over_stdio(team) as client:
        first = await ask_then_approve(team, calling(client))

    assert not first.is_error
    assert "your answer in `explanation`" in first.content[0].text
    assert_replied_and_ran(team)
