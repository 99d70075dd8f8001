"""Real containers and a real Squid. Everything is aimed at the tests' own containers."""

import json
import subprocess
import threading
import uuid
from collections import Counter
from contextlib import closing
from hashlib import sha256
from ipaddress import IPv4Address

import pytest

from sandbox.backends.base import CONSOLE_LABEL, Owner
from sandbox.backends.docker import granted
from sandbox.backends.docker.backend import DockerBackend
from sandbox.backends.docker.granted import ONLY_BY_PROXY, PROXY_LOST
from sandbox.backends.docker.janitor import networks_labelled
from sandbox.datasets import Source
from sandbox.engine import connect
from sandbox.jobs import Ending, Job, SandboxUnavailable
from sandbox.manifest import Entry, Manifest
from sandbox.network.traffic import LISTED_ONE_BY_ONE, OTHER_HOSTS
from sandbox.profiles import parse_profile
from tests.sandbox.driver import python, text, told
from tests.sandbox.store import FolderStore

pytestmark = pytest.mark.slow

FIRST, SECOND, DEAF = "first.test:8000", "second.test:8000", "first.test:8002"
MUTE, LOOPBACK = "first.test:8003", "localhost:8000"
TOOLS = """
import http.client, json, os, socket, time, urllib.request
proxy = os.environ["HTTPS_PROXY"].removeprefix("http://").split(":")

def get(host, path="/"):
    try:
        return urllib.request.urlopen(f"http://{host}{path}").read().decode()
    except urllib.error.HTTPError as error:
        return error.code

def tunnel(host):
    connection = http.client.HTTPConnection(*proxy)
    connection.set_tunnel(host)
    try:
        connection.request("GET", "/tunnelled")
        return connection.getresponse().read().decode()
    except OSError as error:
        return int(str(error).split(": ")[1][:3])

def say(data):
    connection = socket.create_connection(proxy)
    connection.sendall(data)
    return connection

def fails(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return True
    return False
"""


class Runs:
    def __init__(self, listeners, engine, store):
        self.backend = DockerBackend(Owner(f"test-{uuid.uuid4().hex}", "runner"))
        self.profile = parse_profile(
            "web", listeners.profile(FIRST, SECOND, DEAF, MUTE, LOOPBACK).encode()
        )
        self.image_id = self.backend.image(self.profile).id
        self._engine, self._store = engine, store
        self.labels = {CONSOLE_LABEL: self.backend.owner.console_id}

    def start(self, *hosts, **changes):
        network = self.profile.network.model_copy(update=changes)
        profile = self.profile.model_copy(update={"network": network})
        return self.backend.start_granted(profile, self.image_id, "session", hosts)

    def run(self, sandbox, code, **options):
        job = Job((python(TOOLS + python(code).code),), Manifest(), 120)
        return sandbox.run(job, self._store, **options)

    def containers(self):
        ours = {"label": f"{CONSOLE_LABEL}={self.backend.owner.console_id}"}
        found = self._engine.containers.list(all=True, filters=ours, ignore_removed=True)
        return sorted(found, key=lambda container: container.name)

    def networks(self):
        return networks_labelled(self._engine, self.labels)

    def left_over(self):
        self.backend.owner.background.wait(at_most=0)
        return [each.name for each in (*self.containers(), *self.networks())]


@pytest.fixture
def engine():
    with closing(connect()) as client:
        yield client


@pytest.fixture
def runs(listeners, engine, tmp_path):
    runs = Runs(listeners, engine, FolderStore(tmp_path))
    yield runs
    left_over = runs.left_over()
    runs.backend.sweep(live_runners=())
    assert left_over == []
    assert listeners.second.heard() == []
    assert "connected 8001" not in listeners.first.heard()


def seen(outcome):
    counts = Counter()
    for each in outcome.traffic.connections:
        counts[each.host, each.result.value] += each.count
    return counts


@pytest.mark.slow
def test_a_granted_run_has_its_sessions_datasets(runs):
    source = Source([], [Entry("a", size=1, sha256=sha256(b"4").hexdigest())], lambda _: [b"4"])
    runs.backend.copy_dataset(runs.image_id, "version", lambda: source, threading.Event())
    try:
        what = (runs.profile, runs.image_id, "session", [FIRST], {"sales": "version"})
        sandbox = runs.backend.start_granted(*what)
        outcome = runs.run(sandbox, "print(open('datasets/sales/a').read())")
    finally:
        runs.backend.remove_dataset("version")

    assert (text(outcome), outcome.manifest) == ("4\n", Manifest())


def test_the_proxy_lets_through_only_the_granted_name_and_port(runs, listeners):
    bare = f"{listeners.first.address}:8000"
    refused = [SECOND, "first.test:8001", bare, "sub.first.test:8000", DEAF]

    outcome = runs.run(
        runs.start(FIRST),
        f"""
        hosts = {[FIRST, *refused]}
        print(json.dumps([[get(host, "/?key=s3cret"), tunnel(host)] for host in hosts]))
        for request in (
            b"nonsense\\r\\n\\r\\n",
            b"GET ftp://first.test:8000/ HTTP/1.0\\r\\n\\r\\n",
            b"GET http://first.test:8000/squid-internal-mgr/info HTTP/1.0\\r\\n\\r\\n",
        ):
            print(say(request).recv(12).split()[1].decode())
        """,
    )

    answers, *odd = text(outcome).splitlines()
    assert json.loads(answers) == [["hello from first"] * 2] + [[403, 403]] * len(refused)
    assert odd == ["400", "403", "403"]
    assert seen(outcome) == {
        (FIRST, "allowed"): 2,
        (FIRST, "refused"): 2,
        ("(not HTTP)", "refused"): 1,
        **{(host, "refused"): 2 for host in refused},
    }
    for allowed in outcome.traffic.connections[:2]:
        assert allowed.address == listeners.first.address
        assert min(allowed.sent, allowed.received) > len("hello from first")
    assert outcome.traffic.is_complete
    assert "s3cret" not in repr(outcome.traffic)
    assert f"The proxy refused `{SECOND}`" in told(outcome)


def test_a_granted_name_stays_shut_if_its_private_address_is_not_listed(runs):
    code = f"print(get({SECOND!r}), tunnel({SECOND!r}), get({DEAF!r}), tunnel({DEAF!r}))"

    outcome = runs.run(runs.start(SECOND, DEAF), code)

    assert text(outcome) == "403 403 503 503\n"
    assert seen(outcome) == {(SECOND, "refused"): 2, (DEAF, "failed"): 2}
    assert f"`{SECOND}` stayed shut: it leads to a private address" in told(outcome)


def test_nothing_goes_round_the_proxy(runs, listeners):
    with closing(runs.start(FIRST)):
        others = [
            joined["IPAddress"]
            for container in runs.containers()
            for joined in container.attrs["NetworkSettings"]["Networks"].values()
        ]
        targets = [(address, 3128) for address in others]
        targets += [(each.address, 8000) for each in (listeners.first, listeners.second)]
        outcome = runs.run(
            runs.start(FIRST),
            f"""
            print([fails(socket.create_connection, target, 0.5) for target in {targets}])
            kinds = [(socket.AF_INET, socket.SOCK_DGRAM), (socket.AF_INET6, socket.SOCK_STREAM)]
            print([fails(socket.socket, *kind) for kind in kinds], get({FIRST!r}))
            socket.gethostbyname("first.test")
            """,
        )

    assert text(outcome).splitlines()[:2] == [str([True] * 5), "[True, True] hello from first"]
    assert ONLY_BY_PROXY in outcome.notices


def test_both_containers_are_hardened_and_the_host_has_no_address_on_their_bridge(runs, listeners):
    with closing(runs.start(FIRST)):
        (network,), (sandbox, proxy) = runs.networks(), runs.containers()
        show = ["ip", "-json", "address", "show", f"br-{network.id[:12]}"]
        (bridge,) = json.loads(subprocess.check_output(show))
        look = 'read -r f < /proc/sys/net/ipv4/ip_forward; echo "forward $f"; ' + (
            'for f in /proc/[0-9]*/status; do while read -r l; do echo "$l"; done < $f; done'
        )
        inside = proxy.exec_run(["sh", "-c", look]).output.decode().splitlines()

    assert network.attrs["Internal"]
    assert [each for each in bridge["addr_info"] if each["family"] == "inet"] == []
    assert set(sandbox.attrs["NetworkSettings"]["Networks"]) == {network.name}
    assert set(proxy.attrs["NetworkSettings"]["Networks"]) == {network.name, listeners.network}
    assert {"forward 0", "Name:\tsquid"} <= set(inside)
    assert sandbox.attrs["HostConfig"]["Dns"] == ["127.0.0.1"]
    walls = ("Uid", "CapBnd", "NoNewPrivs", "Seccomp:")
    assert {tuple(line.split()[:2]) for line in inside if line.startswith(walls)} == {
        ("Uid:", "65532"),
        ("CapBnd:", "0" * 16),
        ("NoNewPrivs:", "1"),
        ("Seccomp:", "2"),
    }
    for settings in (sandbox.attrs["HostConfig"], proxy.attrs["HostConfig"]):
        assert (settings["ReadonlyRootfs"], settings["CapDrop"]) == (True, ["ALL"])
        assert min(settings["Memory"], settings["PidsLimit"]) > 0


def test_neither_a_flood_nor_a_stop_keeps_a_connection_off_the_record(runs):
    stop = threading.Event()
    code = f"""
        for number in range({LISTED_ONE_BY_ONE} + 20):
            say(b"CONNECT flood%d.test:443 HTTP/1.0\\r\\n\\r\\n" % number).recv(12)
        held = say(b"CONNECT {FIRST} HTTP/1.0\\r\\n\\r\\n")
        print(held.recv(12))
        time.sleep(600)
        """

    outcome = runs.run(runs.start(FIRST), code, on_output=lambda _: stop.set(), stop=stop)

    assert outcome.ending is Ending.STOPPED
    assert len(outcome.traffic.connections) == LISTED_ONE_BY_ONE + 2
    assert (seen(outcome)[OTHER_HOSTS, "refused"], seen(outcome)[FIRST, "allowed"]) == (20, 1)


def test_connections_that_are_still_waiting_when_the_run_ends_are_on_the_record(runs):
    code = f"""
        waiting = [say(b"GET http://{MUTE}/ HTTP/1.0\\r\\n\\r\\n") for _ in range(3)]
        get({FIRST!r})
        waiting += [say(b"CONNECT {MUTE} HTTP/1.0\\r\\n\\r\\n") for _ in range(2)]
        get({FIRST!r})
        """

    counts = seen(runs.run(runs.start(FIRST, MUTE), code))

    assert counts[MUTE, "allowed"] >= 1
    assert counts[MUTE, "allowed"] + counts[MUTE, "failed"] == 5


def test_the_proxy_goes_out_by_the_default_bridge_but_never_to_itself(runs):
    sandbox = runs.start(LOOPBACK, via="bridge")
    proxy = runs.containers()[1]
    read = ["sh", "-c", 'while read -r l; do echo "$l"; done < /proc/net/route']
    routes = [line.split() for line in proxy.exec_run(read).output.decode().splitlines()]

    outcome = runs.run(sandbox, f"print(tunnel({LOOPBACK!r}))")

    gateways = [IPv4Address(bytes.fromhex(each[2])[::-1]) for each in routes if each[1] == "0" * 8]
    assert gateways == [IPv4Address(proxy.attrs["NetworkSettings"]["Gateway"])]
    assert text(outcome) == "403\n"


def test_a_lost_proxy_is_on_the_record(runs):
    sandbox = runs.start(FIRST)
    runs.containers()[1].kill()

    outcome = runs.run(sandbox, "print('ran')")

    assert not outcome.traffic.is_complete
    assert PROXY_LOST in outcome.notices


def test_nothing_starts_unless_every_part_can_be_had(runs, monkeypatch):
    with pytest.raises(SandboxUnavailable, match="cannot grant these"):
        runs.start("first.test:8001")
    with pytest.raises(SandboxUnavailable, match="mayrun image build --proxy"):
        runs.start(FIRST, proxy_image="mayrun-test-none:latest")
    with pytest.raises(SandboxUnavailable, match="mayrun-test-none"):
        runs.start(FIRST, via="mayrun-test-none")
    with pytest.raises(SandboxUnavailable, match=r"proxy .* did not start"):
        runs.start(FIRST, proxy_image=runs.profile.image)
    monkeypatch.setitem(granted.NETWORK, "options", {})
    with pytest.raises(SandboxUnavailable, match="no host address"):
        runs.start(FIRST)


def test_a_sweep_removes_the_networks_of_dead_runners_only(runs, engine):
    labels = runs.labels | {"mayrun.runner": "other"}
    name = f"mayrun-test-{uuid.uuid4().hex[:12]}"
    engine.networks.create(name, labels=labels, **granted.NETWORK)

    runs.backend.sweep(live_runners=["other"])
    assert runs.left_over() == [name]
    runs.backend.sweep(live_runners=["runner"])
    assert runs.left_over() == []
