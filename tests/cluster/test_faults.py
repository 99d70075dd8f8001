"""What a cluster does to pods. Each gives its cause, and none leads to a second run."""

import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sandbox.jobs import Ending, ImageMissing, SandboxUnavailable
from tests.cluster.faults import evict, interrupted
from tests.sandbox.driver import Session, shell, text, told
from tests.sandbox.waiting import wait_until

DIGEST = "sha256:" + "0" * 64


def refusal(place, backend, **options):
    """No pod may be left that could start later."""
    profile = place.profile(**options)
    with pytest.raises(SandboxUnavailable) as refused:
        backend.start(profile, profile.image, "refused")
    backend.owner.background.wait(at_most=0)
    assert not place.pods("mayrun.session=refused")
    return refused.value


def assert_lost_once(session, outcome, cause):
    assert (outcome.ending, outcome.manifest, text(outcome)) == (Ending.UNKNOWN, None, "begun\n")
    assert cause in told(outcome)
    assert not session.sandbox.usable


def assert_goes_on(place, session):
    assert session.output_of(shell("ls")) == "input.csv"
    (pod,) = place.pods(f"mayrun.session={session.id}")
    assert pod["metadata"]["name"] == session.sandbox.pod.name


@pytest.fixture
def session(box):
    box.give({"input.csv": b"kept"})
    return box


def test_a_pod_that_no_node_can_take(place, backend):
    settings = {"node_pool": "mayrun.test/pool=none", "start_seconds": 5}

    said = str(refusal(place, backend, settings=settings))

    assert "No node could take the sandbox within 5 s" in said
    assert "selector" in said


@pytest.mark.usefixtures("node")
def test_an_image_that_the_registry_does_not_have(place, backend):
    class Empty(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(404)

        do_GET = do_HEAD  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), Empty) as registry:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        error = refusal(place, backend, image=f"127.0.0.1:{registry.server_port}/gone@{DIGEST}")
        registry.shutdown()

    assert isinstance(error, ImageMissing)
    assert "could not pull the image" in str(error)


@pytest.mark.usefixtures("node")
def test_a_registry_that_is_down_does_not_count_as_a_lost_image(place, backend):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        error = refusal(place, backend, image=f"127.0.0.1:{closed.getsockname()[1]}/it@{DIGEST}")

    assert not isinstance(error, ImageMissing)
    assert "connection refused" in str(error)


def test_a_runtime_class_that_the_cluster_lacks(place, backend):
    said = str(refusal(place, backend, runtime="mayrun-test-none"))

    assert 'RuntimeClass "mayrun-test-none" not found' in said


def test_an_exhausted_quota(own_place, store):
    own_place.kubectl("patch", "quota", "sandboxes", "-p", '{"spec": {"hard": {"pods": "1"}}}')
    wait_until(lambda: own_place.get("quota")[0]["status"]["hard"]["pods"] == "1")
    profile = own_place.profile()
    with own_place.backend() as backend:
        first = backend.start(profile, profile.image, "first")

        said = str(refusal(own_place, backend))

        assert f"The quota of the namespace {own_place.namespace} is used up" in said
        assert first.usable
        first.close()


def test_an_eviction(place, session):
    outcome = interrupted(session, lambda name: evict(place, name))

    assert_lost_once(session, outcome, "evicted")
    assert_goes_on(place, session)


def test_an_eviction_between_runs_goes_unnoticed(place, session):
    first = session.start()
    evict(place, first.pod.name)
    wait_until(lambda: not first.usable)
    session.backend.owner.background.wait(at_most=0)

    assert_goes_on(place, session)


def test_a_pod_past_its_deadline(place, session):
    shortened = json.dumps({"spec": {"activeDeadlineSeconds": 1}})

    outcome = interrupted(
        session, lambda name: place.kubectl("patch", "pod", name, "-p", shortened)
    )

    assert_lost_once(session, outcome, "deadline")
    assert_goes_on(place, session)


def test_a_run_that_is_only_quiet_is_not_taken_for_a_lost_node(box):
    assert box.output_of(shell("sleep 28; echo done")) == "done"


def test_a_lost_node(place, node, session):
    try:
        outcome = interrupted(session, lambda _: node.signal("kubelet", "STOP"))
        assert not place.pods(f"mayrun.session={session.id}")
    finally:
        node.signal("kubelet", "CONT")

    assert_lost_once(session, outcome, "Its node, node, stopped answering.")
    wait_until(node.is_ready, seconds=120)
    assert_goes_on(place, session)


def test_a_restarted_api_server(place, node, session):
    outcome = interrupted(session, lambda _: node.signal("kube-apiserver", "KILL"))
    with pytest.raises(SandboxUnavailable, match="API server does not answer"):
        session.start()

    assert_lost_once(session, outcome, "The Kubernetes API server went away")
    wait_until(node.is_ready, seconds=120)
    # Its pod could not be deleted then. It ends by itself, and the next sweep takes it.
    ours = f"mayrun.session={session.id}"
    wait_until(lambda: place.pods(ours)[0]["status"]["phase"] == "Succeeded", seconds=120)
    assert session.backend.sweep(["runner"]) >= 1
    assert_goes_on(place, session)


ABANDON = """
import os, sys
from sandbox.backends.base import Owner
from sandbox.backends.kubernetes.backend import KubernetesBackend
from sandbox.profiles import Profile
from tests.sandbox.driver import Session, shell
profile = Profile.model_validate_json(sys.argv[1])
session = Session(KubernetesBackend(Owner("ours", "dead")), profile, None)
session.sandbox = session.backend.start(profile, profile.image, "abandoned")
session.run(shell("echo begun; sleep 600"), on_output=lambda _: os.kill(os.getpid(), 9))
"""


def test_a_killed_runners_code_ends_and_only_its_pod_is_swept(place, store, monkeypatch):
    monkeypatch.setenv("MAYRUN_KUBECONFIG", str(place.kubeconfig))
    killed = subprocess.run([sys.executable, "-c", ABANDON, place.profile().model_dump_json()])
    assert killed.returncode == -9
    abandoned = "mayrun.session=abandoned"
    wait_until(lambda: place.pods(abandoned)[0]["status"]["phase"] == "Succeeded")

    with (
        place.backend("ours", "sweeper") as sweeper,
        place.backend("ours", "live") as live,
        place.backend("theirs", "dead") as foreign,
    ):
        others = [Session(each, place.profile(), store) for each in (sweeper, live, foreign)]
        sandboxes = [other.start() for other in others]
        for each in (sweeper, live, foreign):
            each.owner.background.wait(at_most=0)

        assert sweeper.sweep(["sweeper", "live"]) == 1

        assert not place.pods(abandoned)
        assert all(place.pods(f"mayrun.session={other.id}") for other in others)
        for sandbox in sandboxes:
            sandbox.close()
