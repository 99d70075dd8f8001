"""What needs no cluster. The rest is in tests/cluster."""

import random
from itertools import pairwise

import pytest

from sandbox.backends.base import Owner
from sandbox.backends.kubernetes.in_pod.entry import Seal
from sandbox.backends.registry import Backends
from sandbox.jobs import SandboxUnavailable
from sandbox.profiles import InvalidProfile, parse_profile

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
    walls.ensure_unaltered(pod, "image")
    pod["spec"].setdefault(part, []).append({"name": "mesh-proxy"})

    with pytest.raises(SandboxUnavailable, match="added mesh-proxy"):
        walls.ensure_unaltered(pod, "image")


def test_a_webhook_may_choose_the_registry_but_not_the_image():
    from sandbox.backends.kubernetes import walls

    pod = walls.pod(profile(PINNED), "mirror/it@sha256:1", "pod", {}, walls.Role.SANDBOX)
    pod["metadata"]["namespace"] = "sandboxes"

    walls.ensure_unaltered(pod, "origin/it@sha256:1")
    with pytest.raises(SandboxUnavailable, match="added the image mirror/it"):
        walls.ensure_unaltered(pod, "origin/it@sha256:2")
