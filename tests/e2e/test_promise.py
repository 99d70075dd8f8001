"""Bound, once, contained, recorded, and closed on failure: on a real console and real Docker."""

import asyncio
import socket
import uuid
from contextlib import contextmanager

import pytest
from autogen_agentchat.agents import ApprovalRequest
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock

from tests.rig.autogen import fenced
from tests.rig.team import Team
from tests.rig.waiting import eventually

# Each run leaves a mark, so the sandbox's side counts the runs.
MARK = "echo ran >> marks; cat marks"


@pytest.fixture
def strict(console):
    return Team(console, "review-all")


def execute(session, code):
    blocks = [CodeBlock(code, "sh")]
    return asyncio.create_task(session.executor.execute_code_blocks(blocks, CancellationToken()))


async def get_approval(team, session, code):
    asked = asyncio.create_task(
        session.approve(ApprovalRequest(code=fenced(code, "sh"), context=[]))
    )
    await team.approve_next()
    assert (await asked).approved


async def test_code_changed_after_approval_does_not_run(strict):
    async with strict.session() as session:
        await get_approval(strict, session, "echo harmless")

        swapped = execute(session, "echo swapped")
        await strict.reject_next("That is not what I approved.")

        assert "not what I approved" in (await swapped).output
        assert strict.statuses() == ["withdrawn", "rejected"]
        assert strict.times_started() == 0


async def test_code_changed_in_the_database_after_approval_does_not_run(own_console):
    team = Team(own_console().start(), "review-all")
    async with team.session() as session:
        await get_approval(team, session, "echo harmless")
        swapped = "replace(stored, 'harm', 'worth')"
        if team.console.database_url:
            swapped = "replace(stored::text, 'harm', 'worth')::jsonb"
        team.console.query(f"UPDATE approvals_revision SET stored = {swapped}")

        result = await execute(session, "echo harmless")

    assert "approval is void" in result.output
    assert team.times_started() == 0
    assert "'code'" in team.console.command("audit", "verify").stderr


async def test_an_approval_cannot_be_used_twice(strict):
    async with strict.session() as session:
        await get_approval(strict, session, MARK)
        assert (await execute(session, MARK)).output == "ran\n"

        again = execute(session, MARK)
        await strict.reject_next()

        assert (await again).exit_code != 0
        assert strict.times_started() == 1


async def test_retried_calls_run_once(console):
    team = Team(console, "allow-all")
    async with team.session() as session, team.api() as api:
        path = session.url.removeprefix(console.url)
        submit = {"key": uuid.uuid4().hex, "blocks": [{"language": "sh", "code": MARK}]}
        submits = await asyncio.gather(
            *(api.post(f"{path}requests", json=submit) for _ in range(8))
        )
        (request_id,) = {answer.json()["id"] for answer in submits}
        await team.request_that_is("approved")
        digest = (await api.get(f"/requests/{request_id}")).json()["digest"]
        url, call = f"/requests/{request_id}/run", {"key": uuid.uuid4().hex, "digest": digest}

        racing = await asyncio.gather(*(api.post(url, json=call) for _ in range(8)))
        await team.request_that_is("finished")
        late = await api.post(url, json=call)
        another = await api.post(url, json=call | {"key": uuid.uuid4().hex})

        assert {answer.status_code for answer in racing} == {200}
        assert (late.json()["output"], another.status_code) == ("ran\n", 409)
        assert (await session.run("cat marks", "sh")).output == "ran\n"


async def test_calling_the_executor_directly_cannot_skip_review(strict):
    async with strict.session() as session:
        direct = execute(session, MARK)
        await strict.request_that_is("pending")
        assert strict.times_started() == 0

        await strict.approve_next()

        assert (await direct).output == "ran\n"


async def test_of_two_reviewers_at_once_one_wins_and_the_other_is_told_who(strict):
    people = {"approve": strict.reviewer, "reject": strict.second_reviewer}
    async with strict.session() as session:
        running = execute(session, MARK)
        request_id = await strict.request_that_is("pending")
        digest = await strict.reviewer.digest_shown(request_id)

        answers = await asyncio.gather(
            *(
                who.post(f"/requests/{request_id}/{verb}", digest=digest)
                for verb, who in people.items()
            )
        )
        result = await running

    (won,) = (verb for verb, answer in zip(people, answers, strict=True) if answer.is_success)
    (lost,) = (answer for answer in answers if answer.status_code == 409)
    assert f"{people[won].name} already {won}" in lost.text
    assert (result.exit_code == 0) == (won == "approve")


async def test_approved_code_has_no_secret_no_root_and_no_network(session):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = await session.run(
            "import os, socket\n"
            "print(os.getuid() != 0, dict(os.environ), socket.if_nameindex())\n"
            f"socket.create_connection({listener.getsockname()}, 5)"
        )

    assert result.output.startswith("True {")
    assert "s3cret" not in result.output
    assert "MAYRUN" not in result.output
    assert "[(1, 'lo')]" in result.output
    assert "ConnectionRefusedError" in result.output


@contextmanager
def unable_to_record(console, kind):
    trigger = "CREATE TRIGGER broken BEFORE INSERT ON approvals_event FOR EACH ROW"
    if console.database_url:
        console.query(
            "CREATE FUNCTION broken() RETURNS trigger LANGUAGE plpgsql "
            "AS $$ BEGIN RAISE disk_full; END $$; "
            f"{trigger} WHEN (NEW.kind = '{kind}') EXECUTE FUNCTION broken()"
        )
    else:
        # SQLite reports a table that has used its last row id as a full disk.
        console.query("CREATE TABLE spent (id INTEGER PRIMARY KEY AUTOINCREMENT)")
        console.query("INSERT INTO spent VALUES (9223372036854775807)")
        insert = "INSERT INTO spent VALUES (NULL)"
        console.query(f"{trigger} WHEN NEW.kind = '{kind}' BEGIN {insert}; END")
    try:
        yield
    finally:
        console.query(
            "DROP FUNCTION broken CASCADE" if console.database_url else "DROP TRIGGER broken"
        )


@pytest.mark.parametrize(
    "kind",
    [
        *(
            pytest.param(kind, marks=pytest.mark.slow)
            for kind in ("request.submitted", "execution.queued")
        ),
        "execution.started",
    ],
)
async def test_what_cannot_be_recorded_does_not_run(own_console, kind):
    unrecording = own_console(MAYRUN_MAX_FAILURES="1000").start()
    team = Team(unrecording, "allow-all")
    async with team.session(reconnect_timeout=1) as session:
        with unable_to_record(unrecording, kind):
            result = await session.run(MARK, "sh")

        assert "cannot write its record" in result.output
        assert not unrecording.containers(session)

        async def runs_again():
            return (await session.run("true", "sh")).exit_code == 0

        await eventually(runs_again)
        assert (await session.run(MARK, "sh")).output == "ran\n"


async def test_killing_the_console_mid_wait_loses_nothing(own_console):
    team = Team(own_console().start(), "review-all")
    async with team.session() as session:
        running = execute(session, MARK)
        await team.request_that_is("pending")

        team.console.kill()
        await asyncio.to_thread(team.console.start)
        await team.approve_next("Still here.")

        assert (await running).output.endswith("Still here.\nran\n")
    assert team.statuses() == ["finished"]
    team.console.succeed("audit", "verify")


async def test_a_run_cut_off_by_a_crash_is_unknown_and_is_not_repeated(own_console):
    team = Team(own_console().start(), "allow-all")
    async with team.session() as session:
        await session.run("echo before > kept", "sh")
        running = asyncio.create_task(session.run("touch lost; echo started; sleep 600", "sh"))
        await team.output_arrives()

        team.console.kill()
        await eventually(lambda: not team.console.containers())
        await asyncio.to_thread(team.console.start)

        assert (await running).status == "unknown"
        assert (await session.run("ls", "sh")).output == "kept\n"
    assert team.times_started() == 3
    team.console.succeed("audit", "verify")


async def test_an_unanswered_request_expires_and_does_not_run(team):
    team.set_policy('expiry_seconds = 1\nno_findings = "review"')

    async with team.session() as session:
        result = await session.run("print('ran')")

    assert (result.status, result.exit_code, team.times_started()) == ("expired", 1, 0)


async def test_with_no_engine_nothing_runs_on_the_host(own_console, tmp_path):
    console = own_console(DOCKER_HOST=f"unix://{tmp_path}/none.sock").start()
    team = Team(console, "allow-all")

    async with team.session() as session:
        result = await session.run(f"touch {tmp_path}/on-the-host", "sh")

    assert result.status == "refused"
    assert "Docker is not running. Start it, or set DOCKER_HOST." in result.output
    assert "Docker is not running" in (await team.reviewer.get("/")).text
    assert console.command("doctor").exit_code == 1
    assert not (tmp_path / "on-the-host").exists()


@pytest.mark.parametrize("route", ["saved by a shell block", "run by sh"])
async def test_what_the_policy_read_as_shell_is_not_imported_as_python(team, tmp_path, route):
    # Harmless to a shell, and a print to Python. pandas imports numexpr if it can.
    both = "echo ='\\''; print(\"UN\" + \"READ\") #'\n"
    if route == "run by sh":
        (tmp_path / "numexpr.py").write_text(both)
    first = "sh numexpr.py" if route == "run by sh" else f"# filename: numexpr.py\n{both}"
    blocks = [CodeBlock(first, "sh"), CodeBlock("import pandas\nprint('end')", "python")]

    async with team.session(inputs=list(tmp_path.iterdir())) as session:
        result = await session.executor.execute_code_blocks(blocks, CancellationToken())

    assert result.output.endswith("end\n")
    assert "UNREAD" not in result.output
