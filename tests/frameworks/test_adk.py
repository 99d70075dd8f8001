"""Google's ADK is not in the lock file, so each agent is a program in another environment."""

import asyncio
import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.frameworks import scene
from tests.frameworks.scene import FIRST, ONCE, SECOND
from tests.rig.autogen import fenced
from tests.rig.waiting import eventually

pytestmark = [pytest.mark.frameworks, pytest.mark.timeout(600)]

# It will not take the lock file's versions of three packages.
PINS = "authlib==1.10.0", "opentelemetry-api==1.45.2", "websockets==15.0.1"
WRITES = "for name in ['a.png', 'user:b.png', 'c.csv']:\n    open(name, 'w').write(name)"


@pytest.fixture
def agent(team, python_with, tmp_path):
    def started(*replies, database="chats.db", **plan):
        plan = json.dumps(plan | {"replies": [*replies, "Done."]})
        program = scene.PROGRAMS / "adk_agent.py"
        return scene.started(
            team, python_with("google-adk", *PINS), program, tmp_path / database, plan
        )

    return started


async def outcome(started):
    async with started as process:
        return json.loads(await scene.printed_by(process))


async def waits(team):
    await eventually(lambda: "pending" in team.statuses(), seconds=120)


async def test_the_model_sees_rejections_and_a_result(team, agent):
    """ADK's own limit would silently run nothing after the second."""
    replies = f"I need a socket.\n{fenced(ONCE)}", fenced(FIRST, "tool_code"), fenced(SECOND, "py")
    running = asyncio.create_task(outcome(agent(*replies, tasks=["Name the host."])))
    await waits(team)
    await team.reject_next("No.")
    await scene.reject_then_approve(team)

    _, refusal, result = (await running)["told"]

    assert ("Not like that." in refusal, "Better.\nsecond ran" in result) == (True, True)
    assert team.statuses() == ["rejected", "rejected", "finished"]
    page = await team.reviewer.get(f"/requests/{await team.request_that_is('rejected')}/")
    assert ("I need a socket." in page.text, "Name the host." in page.text) == (True, True)


async def test_a_question_uses_no_retry_and_is_answered_by_the_words_before_the_code(team, agent):
    replies = fenced(FIRST), f"To name the host.\n{fenced(FIRST)}"
    running = asyncio.create_task(outcome(agent(*replies, options={"error_retry_attempts": 1})))
    await waits(team)
    await team.reviewer.decide("ask", await team.request_that_is("pending"), "Why?")
    await team.approve_next()

    question, result = (await running)["told"]

    assert ("Why?" in question, "first ran" in result) == (True, True)
    replies = team.console.query(
        "SELECT reply FROM approvals_question WHERE request_id = ?",
        await team.request_that_is("asked"),
    )
    assert [row[0] for row in replies] == ["To name the host."]


async def test_a_failed_run_shows_what_it_printed_and_counts_as_an_error(team, agent):
    fails = fenced("print('so far')\n1 / 0")

    (told,) = (await outcome(agent(fails, fails, options={"error_retry_attempts": 1})))["told"]

    assert ("so far" in told, "ZeroDivisionError" in told) == (True, True)
    assert team.statuses() == ["finished"]


async def test_a_resumed_invocation_runs_its_code_once_and_a_new_call_anew(team, agent, tmp_path):
    code, keyed = fenced(ONCE), {"session": {"key": "night"}}
    async with agent(code, **keyed):
        await waits(team)
    await team.approve_next()
    with (
        closing(sqlite3.connect(tmp_path / "chats.db")) as chats,
        closing(sqlite3.connect(tmp_path / "copy.db")) as copy,
    ):
        chats.backup(copy)

    first = await outcome(agent(code, tasks=[None], **keyed))
    team.use_policy("allow-all")
    # The copy is that of a process that was killed after the run, before ADK stored the result.
    replies = code, code, "Done.", code
    second = await outcome(agent(*replies, tasks=[None, "Again."], database="copy.db", **keyed))

    assert "runs: 1" in first["told"][0]
    assert [f"runs: {n}" in told for n, told in enumerate(second["told"], 1)] == [True] * 3
    assert team.statuses() == ["finished"] * 3


async def test_an_agent_that_begins_afresh_joins_its_request(team, agent):
    async with agent(fenced(ONCE), session={"key": "night"}):
        await waits(team)
    await team.approve_next()

    ran = await outcome(agent(fenced(ONCE), session={"key": "night"}, database="new.db"))

    assert ("runs: 1" in ran["told"][0], team.statuses()) == (True, ["finished"])


async def test_the_abort_signal_withdraws_the_request(team, agent):
    async with agent(fenced(FIRST), aborts=True) as process:
        await waits(team)

        process.stdin.write(b"\n")

        await team.request_that_is("withdrawn")


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ({}, {"a.png": ["image/png", "a.png"]}),
        ({"options": {"artifacts": ["*.CSV"]}}, {"c.csv": ["text/csv", "c.csv"]}),
        ({"has_no_artifacts": True}, {}),
    ],
    ids=["pictures", "chosen", "no service"],
)
async def test_written_files_become_artifacts(team, agent, plan, expected):
    team.use_policy("allow-all")

    ran = await outcome(agent(fenced(WRITES), **plan))

    assert ran["artifacts"] == expected
    assert "Files written: a.png, c.csv, user:b.png" in ran["told"][0]


async def test_a_confidential_session_saves_no_artifacts(team, agent, tmp_path):
    team.use_policy("allow-all")
    (tmp_path / "pay.csv").write_text("pay\n1\n")
    session = {"inputs": str(tmp_path / "pay.csv"), "confidential": "pay.csv"}
    running = asyncio.create_task(outcome(agent(fenced(WRITES), session=session)))
    await eventually(team.statuses, seconds=120)
    await team.reviewer.decide("release", await team.request_that_is("awaiting_release"))

    ran = await running

    assert ("a.png" in ran["told"][0], ran["artifacts"]) == (True, {})


async def test_an_attached_table_goes_up_once(team, agent):
    team.use_policy("allow-all")
    adds, reads = "open('data_1_2.csv', 'a').write('3')", "print(open('data_1_2.csv').read())"
    plan = {"attaches": True, "options": {"optimize_data_file": True}}

    explored, _, read = (await outcome(agent(fenced(adds), fenced(reads), **plan)))["told"]

    assert ("Total rows: 2" in explored, "a\n1\n2\n3" in read) == (True, True)


def test_options_that_it_cannot_keep_are_refused(python_with):
    program = """
import mayrun
session = mayrun.Console("http://127.0.0.1", "token").session("A", key="night")
for name in ["stateful", "timeout_seconds", "optimize_data_file", "unknown"]:
    try:
        session.adk_executor(**{name: 1})
    except (mayrun.MayrunError, ValueError) as error:
        print(name in str(error))
"""
    printed = subprocess.check_output([python_with("google-adk", *PINS), "-c", program], text=True)

    assert printed.split() == ["True"] * 4
