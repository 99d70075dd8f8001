"""The local backend through a real console that has no Docker."""

import asyncio
from contextlib import contextmanager

import pytest

from tests.backends.containerless import IS_ROOT, LOCAL_SETTINGS, console_without_docker, offer
from tests.backends.contract import Contract
from tests.rig.console import id_in
from tests.rig.services import PostgreSQL, Redis, new_database

pytestmark = pytest.mark.slow


TABLE = "".join(f'{key} = "{value}"\n' for key, value in LOCAL_SETTINGS.items())


@pytest.fixture(scope="module")
def offered(tmp_path_factory):
    console = console_without_docker(tmp_path_factory.mktemp("console"), CONSOLE_SECRET="s3cret")
    unkept = ("contained", "bound") if IS_ROOT else ("contained", "bound", "recorded")
    yield from offer(console, "local", TABLE, unkept, "--allow-local")


class TestLocal(Contract):
    pass


async def test_standard_asks_a_person_and_every_page_warns(offered):
    team = offered.team("standard")
    async with team.session(profile=offered.profile) as session:
        running = asyncio.create_task(session.run("print(1 + 1)"))
        request_id = await team.request_that_is("pending")
        queue = (await team.admin.get("/")).text
        await team.approve_next()
        assert (await running).output.endswith("2\n")

    request, timeline = f"/requests/{request_id}/", f"/sessions/{id_in(session.url)}/"
    pages = [request, f"{request}record", timeline, "/history/", "/audit/"]
    shown = {page: (await team.admin.get(page)).text for page in pages} | {"/": queue}
    assert [page for page, text in shown.items() if "No sandbox" not in text] == []
    assert "analysis alone approves nothing" in shown[request]
    assert "no network" not in shown[f"{request}record"]
    assert "1 GiB" not in shown[request]
    assert "NO SANDBOX" in offered.console.succeed("profile", "list")
    assert "no sandbox" in offered.console.log.read_text()


async def test_a_profile_that_needs_docker_never_falls_back(offered):
    team = offered.team()
    async with team.session() as session:
        result = await session.run("echo ran", "sh")

    assert (result.status, team.times_started()) == ("refused", 0)
    assert "Docker is not running" in result.output


async def test_without_the_flag_nothing_runs(offered):
    team = offered.team()
    offered.console.kill()
    offered.console.start()
    try:
        async with team.session(profile=offered.profile) as session:
            result = await session.run("echo ran", "sh")
    finally:
        offered.console.kill()
        offered.console.start("--allow-local")

    assert (result.status, team.times_started()) == ("refused", 0)
    assert "--allow-local" in result.output


async def test_a_runner_of_its_own_takes_the_flag(tmp_path):
    with PostgreSQL() as postgresql, Redis() as redis:
        services = {"DATABASE_URL": new_database(postgresql.url), "REDIS_URL": redis.url}
        console = console_without_docker(tmp_path, **services)
        with contextmanager(offer)(console, "local", TABLE, ()) as offered:
            runner = console.another_process("runner")
            runner.flags = ("--allow-local",)
            runner.start()
            async with offered.team().session(profile=offered.profile) as session:
                result = await session.run("echo ran", "sh")
            misplaced = console.command("serve", "--allow-local")

    assert result.output == "ran\n"
    assert "Give --allow-local to `mayrun runner`" in misplaced.stderr
