"""How a runner makes, waits for and removes its copies of datasets."""

import asyncio
import hashlib
from contextlib import AsyncExitStack, closing, contextmanager

import pytest

from sandbox.backends.docker.volumes import mark_name
from sandbox.engine import connect
from sandbox.profiles import DEFAULT_IMAGE
from tests.rig.console import id_in
from tests.rig.team import Team
from tests.rig.waiting import eventually

READ = "cat datasets/sales/a.txt"


def add(team, folder, contents, name="sales"):
    (folder / "a.txt").write_text(contents)
    team.console.succeed("dataset", "add", name, folder, "--team", team.name)
    return team.console.query("SELECT sha256 FROM approvals_datasetversion ORDER BY id")[-1][0]


def copies_of(console, version):
    mark = mark_name(console.id, version)
    return [each for each in console.volumes() if each.name.startswith(mark)]


@contextmanager
def another_runner_copying(console, version):
    with closing(connect()) as engine:
        name = f"{mark_name(console.id, version)}-filler"
        filler = engine.containers.create(DEFAULT_IMAGE, "true", name=name)
        try:
            yield
        finally:
            filler.remove()


@pytest.fixture
def trusting(console):
    return Team(console, "allow-all")


async def test_a_run_reads_a_dataset_that_was_just_added(trusting, tmp_path):
    add(trusting, tmp_path, "just added")

    async with trusting.session(datasets=["sales"]) as session:
        result = await session.run(READ, "sh")

    assert (result.output, dict(result.files)) == ("just added", {})


@pytest.mark.slow
async def test_a_copy_is_made_unasked_and_lasts_while_a_session_can_use_it(own_console, tmp_path):
    team = Team(console := own_console(MAYRUN_LEASE_SECONDS="6").start(), "allow-all")
    old = add(team, tmp_path, "old")
    await eventually(lambda: len(copies_of(console, old)) == 2)

    async with team.session(datasets=["sales"]) as session:
        new = add(team, tmp_path, "new")
        await eventually(lambda: len(copies_of(console, new)) == 2)
        assert len(copies_of(console, old)) == 2
        assert (await session.run(READ, "sh")).output == "old"
    await eventually(lambda: not copies_of(console, old))

    console.succeed("dataset", "remove", "sales")
    await eventually(lambda: not copies_of(console, new))


@pytest.mark.slow
async def test_a_copy_that_someone_removed_is_made_again(trusting, tmp_path):
    console, version = trusting.console, add(trusting, tmp_path, "removed by hand")
    await eventually(lambda: len(copies_of(console, version)) == 2)
    await eventually(lambda: not any("filler" in each.name for each in console.containers()))
    max(copies_of(console, version), key=lambda each: each.name).remove()

    async with trusting.session(datasets=["sales"]) as session:
        assert (await session.run(READ, "sh")).output == "removed by hand"


@pytest.mark.slow
async def test_nothing_runs_on_a_dataset_whose_stored_file_is_damaged(own_console, tmp_path):
    team = Team(console := own_console(), "allow-all")
    add(team, tmp_path, "right")
    (stored,) = console.data.rglob(hashlib.sha256(b"right").hexdigest())
    stored.write_text("wrong")
    console.start()

    async with team.session(datasets=["sales"]) as session:
        result = await session.run(READ, "sh")

    assert result.status == "refused"
    assert "The dataset 'sales' could not be made ready" in result.output


@pytest.mark.slow
async def test_runs_that_wait_for_a_copy_leave_room_for_others(own_console, tmp_path):
    team = Team(console := own_console(MAYRUN_MAX_SANDBOXES="2"), "allow-all")
    version, waiting = add(team, tmp_path, "waited for"), []

    async with AsyncExitStack() as sessions:
        with another_runner_copying(console, version):
            console.start()
            other = await sessions.enter_async_context(team.session())
            for count in (1, 3):
                session = await sessions.enter_async_context(team.session(datasets=["sales"]))
                waiting.append(asyncio.create_task(session.run(READ, "sh")))
                await eventually(lambda count=count: len(team.statuses()) == count)
                assert (await other.run("echo 1", "sh")).output == "1\n"
            assert not any(each.done() for each in waiting)

        assert [(await each).output for each in waiting] == ["waited for"] * 2


@pytest.mark.slow
async def test_a_run_that_waits_for_a_copy_can_be_stopped(own_console, tmp_path):
    team = Team(console := own_console(), "allow-all")
    # Unasked, a runner makes one copy at a time. So only the run starts the second.
    first, second = add(team, tmp_path, "1", "first"), add(team, tmp_path, "2")

    with another_runner_copying(console, first), another_runner_copying(console, second):
        console.start()
        async with team.session(datasets=["sales"]) as session:
            waiting = asyncio.create_task(session.run(READ, "sh"))
            await team.request_that_is("running")
            await team.reviewer.post(f"/sessions/{id_in(session.url)}/end")

            assert (await waiting).status == "stopped"


@pytest.mark.slow
async def test_a_rehearsal_reads_the_sessions_datasets(team, tmp_path):
    team.use_policy("review-all")
    add(team, tmp_path, "rehearsed")

    async with team.session(datasets=["sales"]) as session:
        waiting = asyncio.create_task(session.run(READ, "sh"))
        await team.reviewer.decide("rehearse", request := await team.request_that_is("pending"))

        async def is_shown():
            return ">rehearsed<" in (await team.reviewer.get(f"/requests/{request}/")).text

        await eventually(is_shown)
        await team.reject_next()
        await waiting
