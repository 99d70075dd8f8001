"""Each change is made by another process than the server's, and no wake-up follows it."""

import pytest

from tests.rig.sockets import close_code, socket_of


@pytest.fixture
async def request_id(team):
    async with team.session() as session:
        yield (await session.run("print(1)")).url.rstrip("/").rpartition("/")[2]


async def test_losing_a_right_closes_a_users_sockets_and_gaining_one_does_not(
    console, team, request_id
):
    disabled, demoted, removed = team.admin, team.reviewer, team.auditor
    promoted = team.second_reviewer
    paths = ("/live/queue", f"/live/requests/{request_id}")
    kept = await socket_of(promoted, paths[0])
    lost = [await socket_of(who, path) for who in (disabled, demoted, removed) for path in paths]

    console.succeed("user", "role", promoted.name, "admin", "--team", team.name)
    console.succeed("user", "disable", disabled.name)
    console.succeed("user", "role", demoted.name, "auditor", "--team", team.name)
    console.succeed("user", "role", removed.name, "none", "--team", team.name)

    assert [await close_code(each) for each in lost] == [4403] * 6
    await kept.send('{"tab": "queue", "rows": []}')
    assert await kept.recv()
    console.succeed("user", "require-totp", "--team", team.name)
    assert await close_code(kept) == 4403
