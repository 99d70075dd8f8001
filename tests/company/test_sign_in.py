"""Two web processes that share a real Redis and PostgreSQL."""

import asyncio
from contextlib import closing

import httpx
import pytest

from tests.rig.cast import PASSWORD
from tests.rig.console import LiveConsole
from tests.rig.services import PostgreSQL, Redis, new_database
from tests.rig.sockets import close_code, socket_of
from tests.rig.team import Team

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


async def sign_in(web, name, password=PASSWORD):
    csrf = "a" * 32
    fields = {"username": name, "password": password, "csrfmiddlewaretoken": csrf}
    async with httpx.AsyncClient(cookies={"csrftoken": csrf}, timeout=60, verify=False) as http:
        return (await http.post(f"{web.url}/sign-in/", data=fields)).status_code


@pytest.fixture
def redis():
    with Redis() as redis:
        yield redis


@pytest.fixture
def console(tmp_path, redis):
    with PostgreSQL() as postgresql:
        url = new_database(postgresql.url)
        with closing(LiveConsole(tmp_path, DATABASE_URL=url, REDIS_URL=redis.url)) as console:
            yield console


async def test_processes_share_limits_and_revocations_and_outlive_redis(console, redis):
    webs = [console.another_process() for _ in range(2)]
    await asyncio.gather(*(asyncio.to_thread(web.start) for web in webs))
    console.url = webs[0].url
    console.succeed("user", "add", "rita", "--password-stdin", stdin=PASSWORD)

    guesses = [await sign_in(webs[number % 2], "otto", "guess") for number in range(12)]
    assert guesses == [200] * 10 + [429] * 2

    team = Team(console)
    team.reviewer.site = webs[1].url
    socket = await socket_of(team.reviewer, "/live/queue")
    redis.crash()
    await team.admin.post(f"/admin/{team.name}/", action="disable_user", name=team.reviewer.name)
    assert await close_code(socket) == 4403
    assert await sign_in(webs[0], "rita") == 503

    redis.start()
    assert await sign_in(webs[0], "rita") == 302
