"""From the agent's comment to the receipt, through a real console."""

import asyncio
from contextlib import closing

import pytest

from mayrun_verify.notes import PublicKey
from mayrun_verify.runs import verified
from mayrun_verify.summary import summary
from sandbox.backends.base import CONSOLE_LABEL
from sandbox.backends.docker.janitor import networks_labelled
from sandbox.engine import connect
from tests.rig.console import id_in
from tests.rig.team import Team
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow

ASK = "# network: first.test:8000\n"
FETCH = """
import requests
for name in ("first", "second"):
    answer = requests.get(f"http://{name}.test:8000/", timeout=20)
    print(answer.text if answer.ok else answer.status_code)
"""


def networks(console):
    with closing(connect()) as engine:
        return networks_labelled(engine, {CONSOLE_LABEL: console.id})


async def test_a_host_is_reachable_in_its_run_only_and_nothing_outlives_the_console(
    own_console, listeners, tmp_path
):
    console = own_console().start()
    (tmp_path / "web.toml").write_text(listeners.profile("first.test:8000", "second.test:8000"))
    team = Team(console, "allow-all")
    console.succeed("profile", "add", tmp_path / "web.toml")
    console.succeed("profile", "allow", "web", "--team", team.name)
    assert "can grant: first.test:8000" in console.succeed("profile", "list")

    async with team.session(profile="web") as session:
        await session.run("echo kept > before.txt", "sh")
        asking = asyncio.create_task(session.run(f"{ASK}{FETCH}open('got.txt', 'w').write('it')"))
        await team.approve_next()
        granted = await asking
        heard = listeners.first.heard()
        files = await session.run("cat before.txt got.txt; env | grep -ci proxy", "sh")
        after = await session.run(FETCH)

    assert granted.output == "hello from first\n403\nThe proxy refused `second.test:8000`."
    assert files.output == "kept\nit0\n"
    assert after.exit_code == 1
    assert "The sandbox has no network.\nA person can grant these" in after.output
    assert (listeners.first.heard(), listeners.second.heard()) == (heard, [])
    await eventually(lambda: not networks(console))
    receipt = console.succeed("audit", "receipt", id_in(granted.url))
    key = PublicKey.parse(console.succeed("audit", "key", "show"))
    told = "\n".join(summary(verified(receipt.encode(), [key])))
    assert "1 allowed: first.test:8000" in told
    assert "1 refused: second.test:8000" in told
    console.succeed("audit", "verify")

    async with team.session(profile="web", reconnect_timeout=1) as session:
        sleeping = asyncio.create_task(session.run(f"{ASK}echo begun; sleep 600", "sh"))
        await team.approve_next()
        await team.output_arrives()
        assert len(networks(console)) == 1
        console.kill()
        sleeping.cancel()
        await asyncio.gather(sleeping, return_exceptions=True)

    await eventually(lambda: not networks(console) and not console.containers())
    assert "Traceback" not in console.log.read_text()
