"""A keyed session's work_dir and inputs, as one process after another rejoins it."""

import asyncio
import os
import shutil
import signal
import sys
import uuid

import pytest

from mayrun import Console, MayrunError
from mayrun._files.sync import Sync
from tests.client.folders import contents, fill
from tests.rig.console import id_in
from tests.rig.proxy import DROP, Proxy
from tests.rig.team import Team

pytestmark = pytest.mark.slow

LIST = "grep -r '' . | sort"
BEFORE = {"kept": "1", "changed": "1", "old/gone": "1"}
RUN = "printf 2 > changed; rm -r old; mkdir out; printf 3 > out/new"
AFTER = {"kept": "1", "changed": "2", "out/new": "3"}
# It dies at the first audit event of that name whose arguments hold that text.
PROGRAM = """
import asyncio, os, signal, sys
from mayrun import Console

url, token, key, work, code, event, text = sys.argv[1:]

def die(name, arguments):
    if name == event and text in str(arguments):
        os.kill(os.getpid(), signal.SIGKILL)

async def main():
    print(flush=True)
    sys.stdin.readline()
    async with Console(url, token).session("A test", key=key, work_dir=work) as session:
        sys.addaudithook(die)
        result = await session.run(code, "sh", key="one")
    print(result.status, result.exit_code, result.output)

asyncio.run(main())
"""


@pytest.fixture(scope="module")
def trusting(console):
    return Team(console, "allow-all")


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state"


@pytest.fixture
def work(tmp_path):
    return fill(tmp_path / "work", BEFORE)


@pytest.fixture
def job(trusting):
    return Job(trusting)


class Job:
    """Each visit has a client of its own, and shares only the disk with the others."""

    def __init__(self, team):
        self.team, self.key = team, uuid.uuid4().hex

    def session(self, **options):
        return self.team.session(key=self.key, **options)

    async def run(self, code, key=None, **options):
        async with self.session(**options) as session:
            return await session.run(code, "sh", key=key)

    async def visit(self, **options):
        async with self.session(**options) as session:
            return session

    async def seen(self, **options):
        """The files, as code sees them."""
        lines = (await self.run(LIST, **options)).output.splitlines()
        return dict(line[2:].split(":") for line in lines if line.startswith("./"))

    async def start(self, work, code, dies_at=("", ""), **environment):
        """It goes on once it is sent a line."""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", PROGRAM, self.team.console.url, self.team.token, self.key),
            *(work, code, *dies_at),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | environment,
        )
        await process.stdout.readline()
        return process

    def uploads(self, session):
        query = "SELECT 1 FROM approvals_workspaceupdate WHERE session_id = ?"
        return len(self.team.console.query(query, id_in(session.url)))


async def test_edits_reverts_and_deletions_between_processes_count(job, work, state):
    await job.run(RUN, work_dir=work)
    fill(work, {"changed": "1", "added": "4"}).joinpath("out/new").unlink()

    assert job.uploads(await job.visit(work_dir=work)) == 0
    assert await job.seen(work_dir=work) == {"kept": "1", "changed": "1", "added": "4"}
    assert contents(work) == {"kept": "1", "changed": "1", "added": "4"}
    assert [path.stat().st_mode & 0o777 for path in state.rglob("*.json")] == [0o600]


@pytest.mark.parametrize("loss", ["checkout", "emptied", "state", "damaged"])
async def test_with_no_ledger_nothing_is_taken_for_deleted_or_reverted(job, work, state, loss):
    await job.run(RUN, work_dir=work)
    inner = [work] if loss == "checkout" else list(work.iterdir())
    for path in inner:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    if loss != "emptied":
        fill(work, BEFORE)
    if loss == "state":
        shutil.rmtree(state)
    if loss == "damaged":
        next(state.rglob("*.json")).write_text('\n{"format": 1, "known": [')

    await job.visit(work_dir=work)

    assert contents(work) == AFTER
    assert not (work / "old").exists()
    assert await job.seen(work_dir=work) == AFTER


async def test_with_no_ledger_an_edit_stays_and_costs_no_other_file(job, work, tmp_path, caplog):
    await job.run(f"{RUN}; printf theirs > .env", work_dir=work)
    other = fill(tmp_path / "other", {"kept": "mine", "changed": "mine", ".env": "secret"})

    result = await job.run(LIST, work_dir=other)

    seen = ["./.env:theirs", "./changed:mine", "./kept:mine", "./out/new:3"]
    assert result.output.split()[:4] == seen
    assert "in the workspace: changed. The user's copies stay" in result.output
    assert "in the workspace: changed. The user's copies stay" in caplog.text
    assert contents(other) == {"kept": "mine", "changed": "mine", ".env": "secret", "out/new": "3"}


async def test_a_folder_that_cannot_take_the_files_reverses_nothing(job, work, tmp_path):
    await job.run(RUN, work_dir=work)
    other = fill(tmp_path / "other", {"out": "a file"})

    with pytest.raises(MayrunError, match="a file named out is in the way"):
        await job.visit(work_dir=other)

    assert contents(other) == {"out": "a file"}
    assert await job.seen(work_dir=work) == AFTER


async def test_a_folder_far_behind_never_reverses_what_another_took(job, work, tmp_path):
    other = fill(tmp_path / "other", BEFORE)
    await job.visit(work_dir=work)
    async with job.session(work_dir=other) as session:
        await session.run(RUN, "sh")
        await session.run("printf 2 > kept", "sh")
    fill(work, {"changed": "mine"}).joinpath("kept").chmod(0o444)

    with pytest.raises(MayrunError, match="kept: it is read-only"):
        await job.visit(work_dir=work)
    (work / "kept").chmod(0o644)
    (work / "kept").touch()

    assert await job.seen(work_dir=work) == AFTER | {"changed": "mine", "kept": "2"}


async def test_rejoining_uploads_nothing_under_a_waiting_request(team, work):
    job = Job(team)
    team.use_policy("review-all")
    async with job.session(work_dir=work) as session:
        await session.run("cat kept > copy", "sh", key="one", wait=0)
    fill(work, {"kept": "edited"})
    await team.approve_next()

    result = await job.run("cat kept > copy", "one", work_dir=work)

    assert result.status == "finished"
    assert contents(work) == BEFORE | {"kept": "edited", "copy": "1"}


@pytest.mark.parametrize(
    "moment", [("os.link", "changed"), ("os.rename", "out/new"), ("os.rename", ".json")]
)
async def test_a_kill_while_changes_arrive_loses_nothing(job, work, moment):
    await job.visit(work_dir=work)
    process = await job.start(work, RUN, moment)
    await process.communicate(b"\n")
    assert process.returncode == -signal.SIGKILL
    fill(work, {"kept": "edited"})

    result = await job.run(RUN, "one", work_dir=work)

    assert (result.exit_code, contents(work)) == (0, AFTER | {"kept": "edited"})
    assert await job.seen(work_dir=work) == AFTER | {"kept": "edited"}


async def test_a_runs_changes_that_meet_an_edit_are_refused_on_rejoining(job, work):
    await job.run("printf 0 > earlier", "zero", work_dir=work)
    process = await job.start(work, RUN, ("open", ".journal"))
    await process.communicate(b"\n")
    fill(work, {"changed": "mine"})

    async with job.session(work_dir=work) as session:
        earlier = await session.run("printf 0 > earlier", "sh", key="zero")
        refused = await session.run(RUN, "sh", key="one")

    assert "changed: someone else changed it there" in refused.output
    assert (earlier.exit_code, refused.exit_code) == (0, 1)
    assert contents(work) == BEFORE | {"changed": "mine", "earlier": "0"}
    assert await job.seen(work_dir=work) == contents(work)
    again = await job.run(RUN, "one", work_dir=work)
    assert (again.exit_code, "could not take" in again.output) == (1, True)


@pytest.mark.parametrize("share_their_state", [True, False])
async def test_racing_processes_get_one_result_in_one_folder(job, work, state, share_their_state):
    code = f"{RUN}; for n in $(seq 200); do printf 1 >> out/$n; done; echo done"
    homes = [state, state if share_their_state else state / "second"]
    both = await asyncio.gather(*(job.start(work, code, XDG_STATE_HOME=str(h)) for h in homes))

    printed = [out for out, _ in await asyncio.gather(*(each.communicate(b"\n") for each in both))]

    assert [each.split() for each in printed] == [[b"finished", b"0", b"done"]] * 2
    assert contents(work) == AFTER | {f"out/{n}": "1" for n in range(1, 201)}
    assert job.uploads(await job.visit(work_dir=work)) == 0


async def test_with_no_state_folder_what_another_process_applied_is_no_edit(job, work, state):
    state.write_text("Not a folder.")
    async with job.session(work_dir=work) as slow:
        await job.run("printf 2 > changed; printf 2 > passing; rm kept", work_dir=work)
        await job.run("printf 1 > changed; rm passing; printf 1 > kept")

        result = await slow.run(LIST, "sh")

    assert result.output.split() == ["./changed:1", "./kept:1", "./old/gone:1"]
    assert (contents(work), job.uploads(slow)) == (BEFORE, 0)


async def test_an_upload_never_lands_over_changes_that_it_has_not_seen(
    job, work, tmp_path, monkeypatch
):
    other = fill(tmp_path / "other", BEFORE)
    async with job.session(work_dir=work) as mine, job.session(work_dir=other) as theirs:
        send = Sync._send

        async def overtaken(*arguments):
            monkeypatch.setattr(Sync, "_send", send)
            await theirs.run("printf + >> changed", "sh")
            await send(*arguments)

        fill(work, {"changed": "2", "kept": "mine"})
        fill(other, {"changed": "2"})
        monkeypatch.setattr(Sync, "_send", overtaken)
        result = await mine.run(LIST, "sh")

    assert result.output.split() == ["./changed:2+", "./kept:mine", "./old/gone:1"]
    assert contents(work) == contents(other) == BEFORE | {"changed": "2+", "kept": "mine"}


async def test_an_upload_whose_answer_is_lost_is_not_an_error(job, work, console, tmp_path):
    late = fill(tmp_path, {"late": "5"}) / "late"
    async with Proxy(console).serving() as proxy:
        client = Console(proxy.url, job.team.token)
        async with client.session("A test", key=job.key, work_dir=work) as session:
            faults = iter([DROP])
            proxy.fault = lambda line: next(faults, None) if "PATCH" in line else None
            proxy.delivers = True
            fill(work, {"changed": "2"})
            await session.add(late)
            result = await session.run("cat changed late", "sh")

    assert (result.output, contents(work)) == ("25", BEFORE | {"changed": "2"})


@pytest.mark.parametrize("has_work_dir", [False, True])
async def test_only_new_and_changed_inputs_go_up_again(job, tmp_path, state, has_work_dir):
    data = fill(tmp_path / "data", {"a": "1", "b": "1", "c": "1"})
    late = fill(tmp_path, {"late": "1"}) / "late"
    options = {"inputs": data} | ({"work_dir": tmp_path / "out"} if has_work_dir else {})
    async with job.session(**options) as session:
        await session.add(late)
        await session.run("printf + >> data/a; rm data/c; printf + >> late", "sh")
    fill(data, {"a": "1", "b": "2", "d": "1"})

    async with job.session(**options) as session:
        await session.add(late)
    assert await job.seen(**options) == {"data/a": "1+", "data/b": "2", "data/d": "1", "late": "1+"}

    shutil.rmtree(state, ignore_errors=True)
    fill(data, {"b": "1"})
    assert await job.seen(**options) == {"data/a": "1+", "data/b": "1", "data/d": "1", "late": "1+"}
    if has_work_dir:
        assert contents(tmp_path / "out") == {"data/a": "1+", "late": "1+"}


async def test_a_changed_input_does_not_replace_a_runs_version_in_work_dir(job, tmp_path):
    options = {"inputs": fill(tmp_path, {"in": "1"}) / "in", "work_dir": tmp_path / "out"}
    await job.run("printf + >> in", "one", **options)
    fill(tmp_path, {"in": "2"})

    async with job.session(**options) as session:
        stored = await session.run("printf + >> in", "sh", key="one")
        stopped = await session.run("cat in", "sh")
        (tmp_path / "out/in").rename(tmp_path / "out/mine")
        mended = await session.run("cat in mine", "sh")

    assert (stored.status, stopped.status, mended.output) == ("finished", "error", "21+")
    assert "would both be named 'in'" in stopped.output


async def test_confidential_uploads_that_cannot_come_down_stay(team, work, tmp_path, caplog):
    job, empty = Job(team), tmp_path / "empty"
    await job.visit(work_dir=work, confidential="kept")

    async with job.session(work_dir=empty, confidential="kept") as session:
        await session.add(fill(empty, {"added": "4"}) / "added")

    assert contents(empty) == {"added": "4"}
    assert "lacks the workspace's version of these: changed, kept, old/gone" in caplog.text
    async with team.api() as api:
        listing = (await api.get(f"/sessions/{id_in(session.url)}/workspace")).json()
    assert listing["withheld"] == ["added", "changed", "kept", "old/gone"]


async def test_an_ended_session_fills_a_folder_and_an_erased_one_empties_none(job, work, tmp_path):
    async with job.session(work_dir=work) as session:
        await session.run(RUN, "sh", key="one")
        await session.end()
    other = fill(tmp_path / "other", {"added": "4"})

    result = await job.run(RUN, "one", work_dir=other)
    assert (result.exit_code, contents(other)) == (0, AFTER | {"added": "4"})

    async with job.session(work_dir=work):
        path = f"/sessions/{id_in(session.url)}/erase"
        assert (await job.team.admin.post(path, reason="Asked to.")).status_code < 400
        async with job.team.api() as api:
            assert (await api.get(path.replace("erase", "workspace"))).status_code == 409
    assert contents(work) == AFTER
