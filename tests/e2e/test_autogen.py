import asyncio
import logging

import pytest
from autogen_agentchat.messages import TextMessage
from autogen_core import CancellationToken
from autogen_ext.models.replay import ReplayChatCompletionClient

from tests.rig.autogen import fenced, stock_agent, team_of, told
from tests.rig.values import card
from tests.rig.waiting import eventually

FLAGGED = fenced("import socket\nprint('it', 'ran')")


def mayruns_agent(session, **options):
    return session.agent("runner", **options)


both_agents = pytest.mark.parametrize("make_agent", [stock_agent, mayruns_agent])


async def reply_of(agent, text):
    message = TextMessage(content=text, source="analyst")
    return (await agent.on_messages([message], CancellationToken())).chat_message.content


@both_agents
async def test_a_reason_and_a_note_reach_the_model(team, make_agent):
    async with team.session() as session:
        chat, model = team_of(make_agent(session), FLAGGED, FLAGGED.replace("'it'", "'this'"))
        running = asyncio.create_task(chat.run(task="Go"))

        await team.reject_next("Keep the 'TERMINATED' rows.")
        await team.approve_next("Only this once.")
        await running

    refusal, result = told(model)
    assert "A reviewer, who is a person, rejected the code, so it did not run." in refusal
    assert "Keep the 'TERMINATED' rows." in refusal
    assert "script ran" not in refusal
    assert "Only this once.\nthis ran" in result


@both_agents
async def test_the_stop_word_in_edited_code_and_in_output_reaches_the_model(team, make_agent):
    edited = "print('TERMINATE', 'D rows', sep='')"
    async with team.session() as session:
        chat, model = team_of(make_agent(session), FLAGGED)
        running = asyncio.create_task(chat.run(task="Go"))

        request_id = await team.request_that_is("pending")
        digest = await team.reviewer.digest_shown(request_id)
        await team.reviewer.post(f"/requests/{request_id}/edit", digest=digest, code=edited)
        await running

    (result,) = told(model)
    assert edited in result
    assert "TERMINATED rows" in result


@both_agents
async def test_an_agent_with_its_own_model_shows_the_task_and_its_words(team, make_agent):
    async with team.session() as session:
        model = ReplayChatCompletionClient([f"I need the host name.\n{FLAGGED}", "Done."])
        running = asyncio.create_task(make_agent(session, model_client=model).run(task="Name it"))
        page = await team.reviewer.get(f"/requests/{await team.request_that_is('pending')}/")
        await team.approve_next()
        await running

    assert "Name it" in page.text
    assert "I need the host name." in page.text
    assert "it ran" in model.create_calls[-1]["messages"][-1].content


async def test_waiting_leaves_the_loop_free_and_logs_where_to_look(team, caplog):
    async with team.session() as waiting, team.session() as working:
        asked = asyncio.create_task(waiting.run("import socket"))
        request_id = await team.request_that_is("pending")

        assert (await working.run("print(6 * 7)")).output == "42\n"
        assert not asked.done()

    (line,) = (r for r in caplog.records if r.name == "mayrun" and r.levelno >= logging.WARNING)
    assert line.getMessage().endswith(f"{team.console.url}/requests/{request_id}/")


@both_agents
async def test_leaving_the_session_withdraws_the_request(team, make_agent):
    async with team.session() as session:
        replying = asyncio.create_task(reply_of(make_agent(session), FLAGGED))
        await team.request_that_is("pending")

    assert "did not run" in await replying
    assert team.statuses() == ["withdrawn"]


@pytest.mark.parametrize(
    ("make_agent", "how"),
    [
        (mayruns_agent, "token"),
        (mayruns_agent, "task"),
        (mayruns_agent, "streaming task"),
        (stock_agent, "task"),
    ],
)
async def test_cancelling_a_team_withdraws_its_request(team, make_agent, how):
    async def stream(chat):
        async for _ in chat.run_stream(task="Go"):
            pass

    async with team.session() as session:
        chat, _ = team_of(make_agent(session), FLAGGED, FLAGGED)
        token = CancellationToken()
        running = asyncio.create_task(
            stream(chat)
            if how == "streaming task"
            else chat.run(task="Go", cancellation_token=token)
        )
        await team.request_that_is("pending")

        (token if how == "token" else running).cancel()

        await eventually(running.done)
        assert running.cancelled()
        await eventually(lambda: team.statuses() == ["withdrawn"])


async def test_with_the_stock_agent_a_cancelled_token_keeps_approved_code_from_running(team):
    async with team.session() as session:
        chat, _ = team_of(stock_agent(session), FLAGGED)
        token = CancellationToken()
        running = asyncio.create_task(chat.run(task="Go", cancellation_token=token))
        await team.request_that_is("pending")

        token.cancel()
        await team.approve_next()

        await eventually(lambda: running.done() and team.statuses() == ["withdrawn"])
    assert team.times_started() == 0


async def test_a_cancelled_token_stops_running_code_and_keeps_its_output(team):
    team.use_policy("allow-all")
    async with team.session() as session:
        token = CancellationToken()
        message = TextMessage(content=fenced("echo begun; sleep 600", "sh"), source="analyst")
        replying = asyncio.create_task(session.agent("runner").on_messages([message], token))
        await team.output_arrives()

        token.cancel()

        assert (await replying).chat_message.content == "begun\nStopped by the agent."


async def test_mayruns_agent_runs_fences_that_the_stock_one_ignores(session):
    message = (
        "```py\r\nprint(1)\r\n```\r\n```python3 \nprint('```')\n```\n```bash\necho {3..4}\n```"
    )

    assert await reply_of(session.agent("runner"), message) == "1\n```\n3 4"


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        (fenced("graph LR", "mermaid"), "tagged 'mermaid'"),
        (fenced("print(1)") + "\n```python\nprint(", "no closing fence"),
        (fenced(" "), "The code is empty"),
    ],
)
async def test_mayruns_agent_says_why_nothing_ran(session, message, advice):
    assert advice in await reply_of(session.agent("runner"), message)


async def test_code_quoted_in_the_task_is_not_run_with_the_answer_to_it(session):
    chat, model = team_of(session.agent("runner"), fenced("print('fixed')"))

    await chat.run(task=f"Fix this:\n{fenced('1 / 0')}")
    alone = await session.agent("runner").run(task=fenced("print('asked')"))

    assert (told(model), alone.messages[-1].content) == (["fixed"], "asked")


async def test_a_runaway_team_ends_cleanly(team):
    async with team.session() as session:
        failing = [fenced("1 / 0")] * 20
        chat, _ = team_of(session.agent("runner"), *failing, termination=session.termination)

        result = await chat.run(task="Go")

    assert "5 failed or rejected rounds in a row" in result.stop_reason
    assert team.times_started() == 5


async def test_a_model_is_told_no_card_in_a_table_a_traceback_or_a_file_name(team, tmp_path):
    cards = [card(number) for number in range(400)]
    saved = "id,card_number\r\n" + "".join(f"{n},{each}\r\n" for n, each in enumerate(cards))
    (tmp_path / "upi.csv").write_bytes(saved.encode())
    code = """import pandas as pd
payments = pd.read_csv("upi.csv")
print(payments.to_string())
first = payments["card_number"][0]
payments.head(1).to_csv(f"card_{first}.csv", index=False)
print(open("upi.csv").read())
{}[str(first)]"""
    async with team.session(work_dir=tmp_path) as session:
        chat, model = team_of(session.agent("runner"), fenced(code))
        await chat.run(task="Look at the payments")

    assert "KeyError: '[card:" in told(model)[0]
    assert "Files written: card_[card:" in told(model)[0]
    assert not any(each[:12] in told(model)[0] for each in cards)
    assert (tmp_path / f"card_{cards[0]}.csv").read_text() == f"id,card_number\n0,{cards[0]}\n"
