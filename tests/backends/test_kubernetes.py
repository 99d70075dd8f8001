"""What needs no cluster. The rest is in tests/cluster."""

import random
import socket
import threading
from contextlib import closing, suppress
from itertools import pairwise
from types import SimpleNamespace

import pytest
import websocket
from websocket import ABNF

from sandbox.backends.background import BackgroundTasks
from sandbox.backends.base import Backends, Owner
from sandbox.backends.docker.stream import AttachStream
from sandbox.backends.docker.walls import walls as docker_walls
from sandbox.backends.kubernetes.in_pod.entry import KEY_BYTES, Seal
from sandbox.container import Sandbox
from sandbox.engine import connect
from sandbox.jobs import Ending, ImageMissing, Job, SandboxUnavailable
from sandbox.manifest import Manifest
from sandbox.profiles import DEFAULT_IMAGE, InvalidProfile, parse_profile
from sandbox.selftest import NoFiles
from sandbox.supervisor.frames import Tag, message
from tests.sandbox.driver import python, text, told

PINNED = f'backend = "kubernetes"\nimage = "registry.example/sandbox@sha256:{"0" * 64}"\n'


def profile(settings):
    return parse_profile("pods", f"version = 1\n{settings}".encode())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('backend = "kubernetes"\nimage = "sandbox:1"', "Name the image as NAME@sha256"),
        ("[kubernetes]", 'pods: kubernetes: This table needs `backend = "kubernetes"`'),
        (f'{PINNED}[kubernetes]\nnamespace = "../secrets"', "kubernetes.namespace"),
        (f'{PINNED}[kubernetes]\nnode_pool = "sandboxes"', "kubernetes.node_pool"),
        (f'{PINNED}[kubernetes]\ncontext = "x"', "The keys are namespace, node_pool"),
    ],
)
def test_a_bad_profile_is_refused_with_its_cause(settings, cause):
    with pytest.raises(InvalidProfile, match=cause):
        profile(settings)


@pytest.mark.parametrize("contents", [None, "", "token: [hunter2", "- hunter2", "\xff"])
def test_only_a_named_kubeconfig_is_used_and_a_bad_one_is_not_quoted(
    tmp_path, monkeypatch, contents
):
    usual = """{current-context: c, contexts: [{name: c, context: {cluster: c}}],
        clusters: [{name: c, cluster: {server: "https://cluster.invalid"}}], users: []}"""
    (tmp_path / "usual").write_text(usual)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "usual"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    if contents is not None:
        (tmp_path / "named").write_text(contents, "latin-1")
        monkeypatch.setenv("MAYRUN_KUBECONFIG", str(tmp_path / "named"))
    backend = Backends(Owner("console", "runner")).of(profile(PINNED))

    with pytest.raises(SandboxUnavailable, match="MAYRUN_KUBECONFIG") as refused:
        backend.engine_id(profile(PINNED))

    assert "hunter2" not in str(refused.value)


def test_a_sealed_stream_opens_however_it_is_cut_and_never_repeats():
    plain, chance = bytes(100_000), random.Random(1)
    sealed, opening = Seal(b"k" * 32).apply(plain), Seal(b"k" * 32)
    cuts = [0, 0, *sorted(chance.sample(range(len(plain)), 50)), None]

    opened = [opening.apply(sealed[start:end]) for start, end in pairwise(cuts)]

    assert b"".join(opened) == plain
    assert len({sealed[at : at + 16] for at in range(0, len(sealed), 16)}) == len(sealed) / 16


@pytest.mark.parametrize("part", ["containers", "initContainers", "volumes"])
def test_a_pod_that_a_webhook_added_to_is_refused(part):
    from sandbox.backends.kubernetes import walls

    pod = walls.pod(profile(PINNED), "image", "pod", {}, walls.Role.SANDBOX)
    pod["metadata"]["namespace"] = "sandboxes"
    walls.ensure_unaltered(pod, profile(PINNED), "image")
    pod["spec"].setdefault(part, []).append({"name": "mesh-proxy"})

    with pytest.raises(SandboxUnavailable, match="added mesh-proxy"):
        walls.ensure_unaltered(pod, profile(PINNED), "image")


def test_a_webhook_may_choose_the_registry_but_not_the_image():
    from sandbox.backends.kubernetes import walls

    pod = walls.pod(profile(PINNED), "mirror/it@sha256:1", "pod", {}, walls.Role.SANDBOX)
    pod["metadata"]["namespace"] = "sandboxes"

    walls.ensure_unaltered(pod, profile(PINNED), "origin/it@sha256:1")
    with pytest.raises(SandboxUnavailable, match="added the image mirror/it"):
        walls.ensure_unaltered(pod, profile(PINNED), "origin/it@sha256:2")


def test_a_pod_that_lost_its_runtime_class_is_refused():
    from sandbox.backends.kubernetes import walls

    under_gvisor = profile(f'{PINNED}runtime = "gvisor"')
    pod = walls.pod(under_gvisor, "image", "pod", {}, walls.Role.SANDBOX)
    pod["metadata"]["namespace"] = "sandboxes"
    walls.ensure_unaltered(pod, under_gvisor, "image")
    del pod["spec"]["runtimeClassName"]

    with pytest.raises(SandboxUnavailable, match="took the runtime class gvisor"):
        walls.ensure_unaltered(pod, under_gvisor, "image")


@pytest.mark.parametrize(
    ("reason", "said", "is_gone"),
    [
        ("ErrImagePull", "failed to resolve reference: not found", True),
        ("ErrImagePull", "no match for platform in manifest: not found", False),
        ("ImageInspectError", "the runtime is busy", False),
    ],
)
def test_a_start_that_fails_gives_the_nodes_words_and_only_a_lost_image_counts_as_one(
    reason, said, is_gone
):
    from sandbox.backends.kubernetes.pods import Pod

    waiting = {"state": {"waiting": {"reason": reason, "message": said}}}
    stuck = {
        "metadata": {"namespace": "sandboxes"},
        "spec": {"nodeName": "node", "containers": [{"image": "it@sha256:1"}]},
        "status": {"containerStatuses": [waiting]},
    }

    with pytest.raises(SandboxUnavailable, match=said) as refused:
        Pod(SimpleNamespace(pod=lambda _: stuck), "pod").wait_until_running(0)

    assert isinstance(refused.value, ImageMissing) == is_gone


def over(line):
    end = websocket.WebSocket()
    end.sock = line
    return end


def play_a_node_whose_run_never_ends(line, answers_pings):
    node = over(line)
    with line, suppress(websocket.WebSocketException, OSError):
        seal = Seal(node.recv_frame().data[1:])
        node.send_binary(
            b"\x01" + seal.apply(message(Tag.READY, packages=[]) + message(Tag.STARTED))
        )
        while True:
            if node.recv_frame().opcode == ABNF.OPCODE_PING and answers_pings:
                node.pong()


@pytest.mark.parametrize(
    ("answers_pings", "ending"), [(True, Ending.TIMED_OUT), (False, Ending.UNKNOWN)]
)
def test_a_run_has_timed_out_only_if_its_node_still_answers(monkeypatch, answers_pings, ending):
    from sandbox.backends.kubernetes import pods
    from sandbox.backends.kubernetes.sandbox import PodSandbox, PodStream

    monkeypatch.setattr("sandbox.backends.kubernetes.sandbox._PING_SECONDS", 0)
    monkeypatch.setattr(pods, "_STATUS_SECONDS", 0)
    monkeypatch.setattr("sandbox.container.GRACE_SECONDS", 0)
    ours, theirs = socket.socketpair()
    threading.Thread(target=play_a_node_whose_run_never_ends, args=(theirs, answers_pings)).start()
    running = {"metadata": {}, "status": {}}
    pod = pods.Pod(SimpleNamespace(attach=lambda _: over(ours), pod=lambda _: running), "pod")
    attached = PodStream(pod, BackgroundTasks(), remove=lambda: None)

    with closing(PodSandbox(pod, attached, profile(PINNED), preload=False)) as sandbox:
        outcome = sandbox.run(Job((python("print(1)"),), Manifest(), 3), NoFiles())

    assert outcome.ending is ending
    assert ("at the node" in told(outcome)) != answers_pings


class SealedStream(AttachStream):
    key = b"k" * KEY_BYTES

    def __init__(self, container):
        super().__init__(container, BackgroundTasks())
        self._seal = Seal(self.key)

    def receive(self, timeout):
        return self._seal.apply(super().receive(timeout))


def test_a_pods_command_in_a_container_forks_blocks_that_have_no_sockets():
    from sandbox.backends.kubernetes import walls

    pods = profile(PINNED)
    (wanted,) = walls.pod(pods, "image", "pod", {}, walls.Role.SANDBOX)["spec"]["containers"]
    code = python("""
        import pandas, socket
        print("block.pyc" in open("/proc/self/cmdline").read())
        socket.socket()
    """)
    with closing(connect()) as engine:
        options = docker_walls(pods, engine.images.get(DEFAULT_IMAGE))
        container = engine.containers.create(DEFAULT_IMAGE, entrypoint=wanted["command"], **options)
        stream = SealedStream(container)
        try:
            container.start()
            stream.send(memoryview(stream.key), 10)
            outcome = Sandbox(stream, pods.limits).run(Job((code,), Manifest(), 60), NoFiles())
        finally:
            stream.close()
            stream.wait_until_gone()

    assert text(outcome).startswith("True\n")
    assert "The sandbox has no network." in outcome.notices
