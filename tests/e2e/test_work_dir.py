"""The user's folder and a real console's workspace stay in step."""

import asyncio
import os
import shutil

import pytest
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock

from mayrun import Console, MayrunError, _requests
from tests.client.folders import contents, fill
from tests.rig.console import id_in
from tests.rig.proxy import Proxy
from tests.rig.team import Team
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow

LIST = "grep -r '' . | sort"
# No analysis can tell which file this writes.
OVERWRITE = "import json\nprint('ran')\nopen(json.loads('\"data.csv\"'), 'w').write('2')"


@pytest.fixture(scope="module")
def trusting(console):
    return Team(console, "allow-all")


@pytest.fixture
def work(tmp_path):
    return fill(tmp_path / "work", {"data.csv": "1"})


@pytest.fixture
def quick_poll(monkeypatch):
    monkeypatch.setattr(_requests, "POLL_SECONDS", 0.05)


@pytest.fixture
async def proxy(console):
    async with Proxy(console).serving() as proxy:
        yield proxy


async def approving_until(team, *statuses):
    """Whether the code itself needs a person is the policy's affair."""
    await eventually(lambda: {"pending", *statuses} & set(team.statuses()))
    if "pending" in team.statuses():
        await team.approve_next()
    await eventually(lambda: set(statuses) & set(team.statuses()))


async def test_the_sandbox_sees_the_users_edits_and_late_inputs(trusting, work):
    fill(work, {"gone": "1", "was-file": "1", "was-folder/a": "1", "cafe\u0301": "1"})

    async with trusting.session(work_dir=work) as session:
        await session.run("true", "sh")
        for name in ("gone", "was-file"):
            (work / name).unlink()
        shutil.rmtree(work / "was-folder")
        fill(work, {"data.csv": "2", "was-file/a": "3", "was-folder": "4"})
        await session.add(fill(work.parent, {"late": "5"}) / "late")
        result = await session.run(LIST, "sh")

    seen = ["./caf\u00e9:1", "./data.csv:2", "./late:5", "./was-file/a:3", "./was-folder:4"]
    assert result.output.split() == seen
    assert not (work / "late").exists()


async def test_times_go_both_ways(trusting, work):
    os.utime(work / "data.csv", ns=(0, 1_600_000_000_123_456_000))

    async with trusting.session(work_dir=work) as session:
        result = await session.run("stat -c %.6Y data.csv; touch -d @1500000000.5 new", "sh")

    assert result.output == "1600000000.123456\n"
    assert (work / "new").stat().st_mtime == 1_500_000_000.5


async def test_the_log_and_the_model_hear_once_what_stayed(trusting, work, caplog):
    async with trusting.session(
        work_dir=fill(work, {".env": "k", "a.log": ""}), exclude="*.log"
    ) as session:
        first, second = await session.run("seq 9999", "sh"), await session.run("ls -A", "sh")

    told = ".env (may hold credentials); a.log (excluded)"
    assert told in first.output
    assert len(first.output) <= 20_000
    assert second.output == "data.csv\n"
    assert caplog.text.count(told) == 1


async def test_with_no_changes_a_request_makes_no_call_about_files(trusting, work, proxy):
    async with Console(proxy.url, trusting.token).session("Quiet", work_dir=work) as session:
        proxy.calls.clear()
        await session.run("cat data.csv", "sh")

    assert not [call for call in proxy.calls if "/inputs" in call or "/workspace" in call]


async def test_a_folder_that_cannot_go_up_stops_the_code_until_it_is_mended(trusting, work):
    async with trusting.session(work_dir=work) as session:
        (work / "out").symlink_to(work.parent)
        stopped = await session.run("ls", "sh")
        (work / "out").unlink()
        mended = await session.run("ls", "sh")

    assert (stopped.status, mended.output) == ("error", "data.csv\n")
    assert "out is a link to" in stopped.output


async def test_refused_changes_leave_the_folder_alone_and_block_nothing(trusting, work):
    fill(work, {"locked": "1"}).joinpath("locked").chmod(0o444)

    async with trusting.session(work_dir=work) as session:
        refused = await session.run("mkdir d; mv data.csv d; echo 2 > locked", "sh")
        assert contents(work) == {"data.csv": "1", "locked": "1"}
        later = await session.run(f"{LIST}; ls; echo 3 > new", "sh")

    assert (refused.exit_code, await refused.files["locked"].read()) == (1, b"2\n")
    assert "locked: it is read-only" in refused.output
    assert later.output.split() == ["./data.csv:1", "./locked:1", "data.csv", "locked"]
    assert (later.exit_code, (work / "new").read_text()) == (0, "3\n")


async def test_a_refusal_is_recorded_even_if_the_session_ends_at_once(trusting, work):
    (work / "data.csv").chmod(0o444)

    async with trusting.session(work_dir=work) as session:
        await session.run("echo 2 > data.csv", "sh")

    timeline = await trusting.reviewer.get(f"/sessions/{id_in(session.url)}/")
    assert "could not take these changes" in timeline.text


async def test_an_edit_waits_for_the_open_request_and_is_not_overwritten(team, work):
    async with team.session(work_dir=work, writable="*.csv") as session:
        first = asyncio.create_task(session.run("import os, socket\nos.remove('data.csv')"))
        await team.request_that_is("pending")
        fill(work, {"data.csv": "mine"})
        second = asyncio.create_task(session.run("print(open('data.csv').read())"))
        await team.approve_next()

        assert "data.csv: someone else changed it there" in (await first).output
        assert (await second).output == "mine\n"


@pytest.mark.parametrize("when", ["idle", "leaving"])
async def test_a_failed_download_is_caught_up(trusting, work, proxy, request, when):
    if when == "idle":
        request.getfixturevalue("quick_poll")
    client = Console(proxy.url, trusting.token, reconnect_timeout=0)
    proxy.fault = lambda line: "500 No" if "/workspace/files" in line else None

    async with client.session("Flaky", work_dir=work) as session:
        result = await session.run("mv data.csv moved", "sh")
        assert "have not reached work_dir yet" in result.output
        assert contents(work) == {"data.csv": "1"}
        proxy.fault = lambda line: None
        if when == "idle":
            await eventually((work / "moved").exists)

    assert contents(work) == {"moved": "1"}


async def test_what_a_cancelled_run_wrote_arrives(trusting, work):
    async with trusting.session(work_dir=work) as session:
        running = asyncio.create_task(session.run("echo 1 > part; echo go; sleep 60", "sh"))
        await trusting.output_arrives()
        running.cancel()
        await asyncio.wait([running])

        await eventually((work / "part").exists)


async def test_undo_takes_back_run_after_run_and_keeps_the_users_edits(trusting, work):
    os.utime(work / "data.csv", (5, 5))
    outside = fill(work.parent, {"input": "i"}) / "input"

    async with trusting.session(work_dir=work, inputs=[outside]) as session:
        await session.run("echo 2 > data.csv; echo 2 > input", "sh")
        await session.run("mkdir d; mv data.csv d", "sh")
        fill(work, {"mine": "m"})

        assert await session.undo() == ("d/data.csv", "data.csv")
        assert contents(work) == {"data.csv": "2\n", "input": "2\n", "mine": "m"}
        await session.undo()
        assert contents(work) == {"data.csv": "1", "mine": "m"}
        assert (work / "data.csv").stat().st_mtime == 5
        with pytest.raises(MayrunError):
            await session.undo()
        seen = await session.run(LIST, "sh")

    assert seen.output.split() == ["./data.csv:1", "./input:i", "./mine:m"]


@pytest.mark.usefixtures("quick_poll")
async def test_an_undo_on_the_console_reaches_an_idle_sessions_folder(trusting, work):
    async with trusting.session(work_dir=work) as session, trusting.api() as api:
        await session.run("rm data.csv", "sh")
        assert contents(work) == {}

        session_id = session.url.rstrip("/").rpartition("/")[2]
        await api.post(f"/sessions/{session_id}/undo", json={"key": "from-elsewhere"})

        await eventually(lambda: contents(work) == {"data.csv": "1"})


@pytest.mark.usefixtures("quick_poll")
async def test_an_undo_that_meets_an_edit_says_so_and_can_be_made_again(trusting, work):
    async with trusting.session(work_dir=work) as session:
        result = await session.run("echo bad > data.csv; echo 1 > report", "sh")
        fill(work, {"report": "mine"})
        undo = f"/requests/{id_in(result.url)}/undo"

        async def is_told():
            page = await trusting.reviewer.get(f"/sessions/{id_in(session.url)}/")
            return "could not take the undo" in page.text

        await trusting.reviewer.post(undo)
        await eventually(is_told)
        await trusting.reviewer.post(undo)

        await eventually(lambda: contents(work) == {"data.csv": "1", "report": "mine"})


async def test_a_writable_input_changes_with_no_release(team, work):
    path = work / "data.csv"

    async with team.session(inputs=[path], writable=[path]) as session:
        running = asyncio.create_task(session.run(OVERWRITE))
        await approving_until(team, "finished", "awaiting_release")
        assert team.statuses() == ["finished"]
        result = await running

    assert await result.files["data.csv"].read() == b"2"


@pytest.mark.parametrize("adapter", ["tool", "executor"])
async def test_the_model_learns_that_a_discarded_run_ran_and_why(team, work, caplog, adapter):
    async def ask(session):
        if adapter == "tool":
            return await session.tool(OVERWRITE)
        blocks = [CodeBlock(OVERWRITE, "python")]
        result = await session.executor.execute_code_blocks(blocks, CancellationToken())
        assert result.exit_code == 1
        return result.output

    async with team.session(work_dir=work) as session:
        asking = asyncio.create_task(ask(session))
        await approving_until(team, "awaiting_release")
        held = await team.request_that_is("awaiting_release")
        await eventually(lambda: f"release its result: {team.console.url}" in caplog.text)
        await team.reviewer.decide("discard", held, "That is the only copy.")
        words = await asking

    for part in ("code ran", "were kept", "That is the only copy.", "ran\n"):
        assert part in words
    assert contents(work) == {"data.csv": "1"}
