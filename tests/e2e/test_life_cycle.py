import asyncio
import signal
import sys
from contextlib import closing

import pytest

from mayrun import MayrunError
from tests.rig.console import LiveConsole, id_in
from tests.rig.team import Team
from tests.rig.waiting import eventually

KILLED_AGENT = """
import asyncio, os, signal
from mayrun import Console

async def main():
    async with Console.from_env().session("Doomed") as session:
        print((await session.run("print('ran')")).output, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)

asyncio.run(main())
"""


@pytest.fixture
def trusting(console):
    return Team(console, "allow-all")


@pytest.fixture
def as_installed(tmp_path):
    """The other tests' consoles keep nothing warm."""
    with closing(LiveConsole(tmp_path)) as console:
        yield console.start()


async def test_a_session_has_one_container_and_leaves_none(trusting):
    async with trusting.session() as session:
        first = await session.run("cat /proc/1/stat | cut -d' ' -f22", "sh")
        second = await session.run("cat /proc/1/stat | cut -d' ' -f22", "sh")
        assert first.output == second.output
        assert len(await eventually(lambda: trusting.console.containers(session))) == 1

    await eventually(lambda: not trusting.console.containers(session))


@pytest.mark.slow
async def test_a_new_session_gets_a_sandbox_that_was_kept_warm(as_installed):
    trusting = Team(as_installed, "allow-all")

    def warm():
        return {each.id for each in trusting.console.containers() if "-warm-" in each.name}

    for _ in range(2):
        async with trusting.session() as earlier:
            await earlier.run("true", "sh")
    await eventually(lambda: len(warm()) == 2)
    waiting = warm()

    async with trusting.session() as session:
        assert (await session.run("true", "sh")).exit_code == 0
        (container,) = await eventually(lambda: trusting.console.containers(session))

    assert container.id in waiting


async def test_leaving_mid_run_stops_the_code_before_its_container_goes(trusting):
    async with trusting.session() as session:
        running = asyncio.create_task(
            session.run("echo partial > file; echo begun; sleep 600", "sh")
        )
        await trusting.output_arrives()

    result = await running

    assert (result.status, await result.files["file"].read()) == ("stopped", b"partial\n")
    await eventually(lambda: not trusting.console.containers(session))


async def test_a_removed_container_is_rebuilt_with_its_files(trusting):
    async with trusting.session() as session:
        await session.run("echo kept > file", "sh")
        (container,) = await eventually(lambda: trusting.console.containers(session))
        container.remove(force=True)

        assert (await session.run("cat file", "sh")).output == "kept\n"


@pytest.mark.slow
async def test_idle_sessions_and_killed_agents_lose_their_containers(own_console):
    team = Team(own_console(MAYRUN_IDLE_SECONDS="1").start(), "allow-all")
    async with team.session() as session:
        await session.run("echo kept > file", "sh")
        environment = {"MAYRUN_URL": team.console.url, "MAYRUN_TOKEN": team.token}
        agent = await asyncio.create_subprocess_exec(
            sys.executable, "-c", KILLED_AGENT, env=environment, stdout=asyncio.subprocess.PIPE
        )
        assert (await agent.communicate())[0].startswith(b"ran")

        await eventually(lambda: not team.console.containers())

        assert (await session.run("cat file", "sh")).output == "kept\n"


@pytest.mark.slow
async def test_past_the_cap_on_containers_work_queues(own_console):
    team = Team(own_console(MAYRUN_MAX_SANDBOXES="1").start(), "allow-all")
    async with team.session() as one, team.session() as other:
        hogging = asyncio.create_task(one.run("sleep 600", "sh"))
        hog = await team.request_that_is("running")
        await eventually(team.console.containers)
        waiting = asyncio.create_task(other.run("echo my turn", "sh"))
        await team.request_that_is("queued")

        await team.reviewer.post(f"/requests/{hog}/stop")

        assert (await waiting).output == "my turn\n"
        assert (await hogging).output == "Stopped by a reviewer."
        assert not team.console.containers(one)


@pytest.mark.slow
async def test_a_shutdown_stops_runs_says_so_and_leaves_no_container(own_console):
    console = own_console(MAYRUN_DRAIN_SECONDS="0", MAYRUN_WARM_SANDBOXES="1")
    team = Team(console.start(), "allow-all")
    async with team.session() as session:
        running = asyncio.create_task(session.run("sleep 600", "sh"))
        await team.request_that_is("running")
        await eventually(lambda: len(team.console.containers()) == 2)  # one is warm

        await asyncio.to_thread(team.console.kill, signal.SIGTERM)

        assert (team.console.process.returncode, team.console.containers()) == (0, [])
        await asyncio.to_thread(team.console.start)
        assert (await running).output == "Stopped by a shutdown."


async def test_a_reviewer_ends_a_session(trusting):
    async with trusting.session() as session:
        running = asyncio.create_task(session.run("sleep 600", "sh"))
        await trusting.request_that_is("running")

        await trusting.reviewer.post(f"/sessions/{id_in(session.url)}/end")

        assert (await running).status == "stopped"
        assert "ended by a reviewer" in (await session.run("print(1)")).output
        await eventually(lambda: not trusting.console.containers(session))


async def test_a_pause_stops_what_runs_and_holds_what_comes(trusting):
    admin_page = f"/admin/{trusting.name}/"
    async with trusting.session() as session:
        running = asyncio.create_task(session.run("sleep 600", "sh"))
        await trusting.request_that_is("running")

        await trusting.admin.post(admin_page, action="pause")
        assert (await running).status == "stopped"
        held = asyncio.create_task(session.run("echo resumed", "sh"))
        await trusting.request_that_is("held")
        await trusting.admin.post(admin_page, action="resume")

        assert (await held).output == "resumed\n"


@pytest.mark.slow
async def test_a_profile_sets_the_limits_and_only_the_operator_grants_it(trusting, tmp_path):
    small = tmp_path / "small.toml"
    small.write_bytes(
        b"\xef\xbb\xbfversion = 1\r\n[limits]\r\nmemory_mib = 128\r\nmax_timeout = 5\r\n"
    )
    trusting.console.succeed("profile", "add", small)
    with pytest.raises(MayrunError, match="may not use the profile"):
        await trusting.session(profile="small").__aenter__()

    trusting.console.succeed("profile", "allow", "small", "--team", trusting.name)
    async with trusting.session(profile="small", timeout=2) as session:
        greedy = await session.run("print('begun'); b'x' * 2**28")
        slow = await session.run("echo begun; sleep 600", "sh")

    assert (greedy.status, greedy.output) == ("out_of_memory", "begun\nOut of memory at 128 MiB.")
    assert (slow.status, slow.exit_code) == ("timed_out", 124)
    assert slow.output == "begun\nTimed out after 2 s."
    assert "Out of memory at 128 MiB." in (await trusting.reviewer.get(greedy.url)).text
