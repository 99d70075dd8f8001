"""The Azure backend through a real console that has no Docker, against the stand-in."""

import json

import pytest

from tests.backends.azure.stand_in import StandIn
from tests.backends.containerless import console_without_docker, offer
from tests.backends.contract import Contract
from tests.rig.console import id_in
from tests.rig.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    stand_in = StandIn(tmp_path_factory.mktemp("pool"))
    yield stand_in
    stand_in.close()


@pytest.fixture(scope="module")
def offered(tmp_path_factory, pool):
    console = console_without_docker(tmp_path_factory.mktemp("console"), **pool.environment)
    table = f'pool = "{pool.pool}"\negress_off_attested_by = "Ada <Admin>"'
    yield from offer(console, "azure", table, ("contained", "bound"))
    assert pool.sessions == {}
    assert [path for path in pool.paths if not path.startswith(("/subs", "/our-tenant/"))] == []


class TestAzure(Contract):
    pass


async def test_the_record_has_the_pool_and_the_attestation_but_no_secret(offered, pool):
    team = offered.team("standard")
    async with team.session(profile=offered.profile) as session:
        request_id = id_in((await session.run("print(1)")).url)
    await eventually(lambda: not pool.sessions)

    receipt = offered.console.succeed("audit", "receipt", request_id)
    [judged] = [line for line in team.events() if line["event"]["kind"] == "request.judged"]
    page = (await team.admin.get(f"/requests/{request_id}/")).text
    assert f'"image": "azure:{pool.pool}"' in json.dumps(judged)
    assert "egress is off is attested by Ada <Admin>" in receipt
    assert "Off, as <bdi>Ada &lt;Admin&gt;</bdi> attests" in page
    assert "1 GiB" not in page
    kept = offered.console.succeed("audit", "export") + offered.console.log.read_text()
    assert [secret for secret in (*pool.identifiers, *pool.tokens) if secret in kept] == []


def test_one_command_checks_a_pool(offered, pool):
    printed = offered.console.succeed("doctor", offered.profile)

    assert pool.pool in printed
    assert [line.split()[1] for line in printed.splitlines() if "holds" in line] == [
        "files",
        "environment",
        "session-end",
    ]
    assert "no profile named" in offered.console.command("doctor", "typo").stderr
