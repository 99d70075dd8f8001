import os
from pathlib import Path

import pytest

from tests.cluster.own.node import Node
from tests.cluster.rig import Cluster
from tests.rig.console import LiveConsole
from tests.sandbox.driver import Session
from tests.sandbox.store import FolderStore

HERE = Path(__file__).parent
OWN_NODE = os.environ.get("TEST_CLUSTER_NODE")

_pods_started = {}
_left_out = []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if HERE in item.path.parents:
            item.add_marker(pytest.mark.cluster)
            item.add_marker(pytest.mark.timeout(600))
    if os.environ.get("TEST_CLUSTER_KUBECONFIG") and not OWN_NODE:
        # They stop the kubelet or the API server, or look at the node's disk.
        _left_out.extend(item for item in items if "node" in item.fixturenames)
        config.hook.pytest_deselected(items=_left_out)
        items[:] = [item for item in items if item not in _left_out]


def pytest_terminal_summary(terminalreporter):
    if _pods_started:
        terminalreporter.section("real pods that each test started, by the kubelet's events")
        for test, count in _pods_started.items():
            terminalreporter.line(f"{count or 'none':>4}  {test.removeprefix('tests/cluster/')}")
        if OWN_NODE:
            terminalreporter.line("NetworkPolicy was enforced by a stand-in: own/policy_plugin.py.")
        for item in _left_out:
            terminalreporter.line(f"NOT RUN, as it needs the tests' own cluster: {item.nodeid}")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    return Cluster(tmp_path_factory.mktemp("cluster"))


@pytest.fixture(autouse=True)
def _counting_pods(request, cluster):
    yield
    total = sum(place.count_pods() for place in cluster.places)
    _pods_started[request.node.nodeid] = total - sum(_pods_started.values())


@pytest.fixture
def node():
    return Node(Path(OWN_NODE))


@pytest.fixture(scope="session")
def place(cluster):
    with cluster.place() as place:
        yield place


@pytest.fixture
def own_place(cluster):
    """For a test that changes the namespace."""
    with cluster.place() as place:
        yield place


@pytest.fixture(scope="session")
def backend(place):
    with place.backend() as backend:
        yield backend


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path / "store")


@pytest.fixture
def open_session(place, backend, store):
    sessions = []

    def open_session(**options):
        sessions.append(Session(backend, place.profile(**options), store))
        return sessions[-1]

    yield open_session
    for session in sessions:
        session.close()


@pytest.fixture
def box(open_session):
    return open_session()


@pytest.fixture(scope="module")
def pod_console(place, tmp_path_factory):
    """A console with the profile `pods`, and no more rights than a runner's."""
    folder = tmp_path_factory.mktemp("console")
    # None is warm, so that each test's pods are counted as its own.
    settings = {"MAYRUN_KUBECONFIG": str(place.kubeconfig), "MAYRUN_WARM_SANDBOXES": "0"}
    console = LiveConsole(folder, **settings).start()
    try:
        console.succeed("profile", "add", place.profile_file(), "--name", "pods")
        yield console
        console.succeed("audit", "verify")
        assert "Traceback" not in console.log.read_text()
    finally:
        console.close()
