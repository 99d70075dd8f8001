"""Through a real console, as agents and reviewers meet it."""

import asyncio
import re
import sys

import httpx
import pytest

from tests.backends.contract import Contract, Offered
from tests.cluster.faults import evict
from tests.rig.console import id_in
from tests.rig.demo import running_demo
from tests.rig.waiting import eventually


@pytest.fixture(scope="module")
async def offered(pod_console):
    offered = Offered(pod_console, "pods", "kubernetes")
    # The first run waits for the self-test, which is longer than the contract's tests will wait.
    async with offered.team().session(profile="pods") as session:
        first = await session.run("true", "sh")
    assert first.status == "finished", first.output
    return offered


class TestKubernetes(Contract):
    pass


async def test_an_evicted_run_is_on_the_record_as_unknown_and_is_not_repeated(offered, place):
    team = offered.team()
    async with team.session(profile="pods") as session:
        await session.run("echo kept > file", "sh")
        running = asyncio.create_task(session.run("echo begun; sleep 600", "sh"))
        await team.output_arrives()
        (pod,) = await eventually(lambda: place.pods(f"mayrun.session={id_in(session.url)}"))
        evict(place, pod["metadata"]["name"])
        evicted = await running
        assert team.times_started() == 2
        after = await session.run("cat file", "sh")

    assert evicted.status == "unknown"
    assert "evicted" in evicted.output
    assert after.output.endswith("kept\n")


async def test_the_demos_team_runs_unchanged(place, tmp_path):
    command, options = [sys.executable, "-m", "console"], ("--profile", str(place.profile_file()))
    # With no Docker to fall back on.
    settings = {"MAYRUN_KUBECONFIG": str(place.kubeconfig), "DOCKER_HOST": f"unix://{tmp_path}/no"}
    async with running_demo(command, tmp_path / "data", *options, **settings) as demo:
        how = await demo.until(r"Open (\S+)/ and sign in\s+Username: (\S+)\s+Password: (\S+)\n")
        await demo.until("Validation sent")
        page = await _approve_and_release_as(*how.groups())
        await demo.until("Ctrl-C")

    assert "Kubernetes" in page
    assert re.search(r"[\d.]+% of weekend payments failed, against [\d.]+%", demo.printed)
    assert (tmp_path / "data/demo-work/failure_rates.png").read_bytes().startswith(b"\x89PNG")
    assert "I was told: The sandbox has no network." in demo.printed
    assert "s3cret" not in demo.printed


async def _approve_and_release_as(url, username, password):
    async with httpx.AsyncClient(base_url=url, follow_redirects=True, timeout=60) as http:

        async def post(path, **fields):
            headers = {"X-CSRFToken": next(v for k, v in http.cookies.items() if "csrf" in k)}
            (await http.post(path, data=fields, headers=headers)).raise_for_status()

        async def decide(verb, reason):
            async def waiting():
                for path in re.findall(r"/requests/[0-9a-f-]{36}/", (await http.get("/")).text):
                    if f"{path}{verb}" in (page := (await http.get(path)).text):
                        return path, page
                return None

            path, page = await eventually(waiting)
            digest = re.search(r'name="digest" value="(\w+)"', page)[1]
            await post(f"{path}{verb}", digest=digest, reason=reason)
            return page

        await post((await http.get("/")).url, username=username, password=password)
        page = await decide("approve", "To see the wall hold.")
        await decide("release", "The list has a copy.")
        return page
