"""The self-test passes a sound cluster, and finds each wall that a cluster can lack."""

import json

import pytest

from sandbox.jobs import SandboxUnavailable
from sandbox.selftest import WALLS
from tests.backends.contract import Offered


def failures(backend, profile):
    probes = backend.self_test(profile, profile.image)
    assert {probe.wall for probe in probes} == {*WALLS, "network-policy"}
    return {probe.wall: probe.detail for probe in probes if not probe.holds}


def test_every_wall_holds(place, backend):
    assert failures(backend, place.profile()) == {}


def test_a_cap_on_processes_above_the_profiles_is_found_and_so_is_a_listener_nobody_reaches(
    cluster, own_place
):
    own_place.kubectl("delete", "networkpolicy", "self-test")

    with own_place.backend() as backend:
        found = failures(backend, own_place.profile(processes=cluster.processes // 2))

    assert found.keys() == {"processes", "network-policy"}
    assert "podPidsLimit" in found["processes"]
    assert "nothing was shown" in found["network-policy"]


@pytest.mark.usefixtures("node")
async def test_a_plug_in_that_ignores_policies_gets_the_profile_refused(cluster, own_console):
    with cluster.place("-unenforced") as place:
        console = own_console(MAYRUN_KUBECONFIG=str(place.kubeconfig)).start()
        console.succeed("profile", "add", place.profile_file(), "--name", "pods")
        team = Offered(console, "pods", "kubernetes").team()
        async with team.session(profile="pods") as session:
            refused = await session.run("print(1)")

    assert "walls missing: network-policy." in refused.output
    assert team.times_started() == 0
    assert "in spite of the NetworkPolicy" in str(
        console.query("SELECT probes FROM approvals_selftest")
    )


def test_no_pod_starts_once_the_policies_have_changed(own_place):
    profile = own_place.profile()
    opening = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"ports": [{"port": 53}]}]}
    kind = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"}
    with own_place.backend() as backend:
        policy = json.dumps(kind | {"metadata": {"name": "dns"}, "spec": opening})
        own_place.kubectl("create", "-f-", given=policy)
        with pytest.raises(SandboxUnavailable, match="NetworkPolicy dns allows traffic"):
            backend.start(profile, profile.image, "session")
        own_place.kubectl("delete", "networkpolicy", "dns", "deny-all")
        with pytest.raises(SandboxUnavailable, match="no NetworkPolicy that denies all"):
            backend.start(profile, profile.image, "session")

        assert not own_place.get("pods")
