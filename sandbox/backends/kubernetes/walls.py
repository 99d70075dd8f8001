"""The walls of a sandbox, as a pod's spec and its namespace's network policies."""

import math
from collections.abc import Iterable, Mapping
from enum import Enum

from sandbox import bootstrap
from sandbox.backends.kubernetes import in_pod
from sandbox.backends.kubernetes.api import Object
from sandbox.backends.kubernetes.description import KubernetesSettings
from sandbox.jobs import SandboxUnavailable
from sandbox.profiles import MIB, Limits, Profile

ROLE_LABEL = "mayrun.role"
SCRATCH = {
    "workspace": bootstrap.WORKSPACE,
    "kit": bootstrap.KIT,
    "home": bootstrap.HOME,
    "tmp": "/tmp",
    "shm": "/dev/shm",
}
# A pod takes no new run past this age, so that its deadline never cuts one short.
REUSE_SECONDS = 3600

_MOVING_FILES_SECONDS = 1800
_ENTRY = bootstrap.source_of("entry", in_pod.__name__)


class Role(Enum):
    """Only the self-test starts any but the first, and only for its own programs."""

    SANDBOX = "sandbox"
    # Under a sandbox's network policies, but able to open sockets.
    SUBJECT = "subject"
    # The policy `self-test` lets these call and be called.
    WITNESS = "witness"

    @property
    def label(self) -> str:
        return "witness" if self is Role.WITNESS else "sandbox"


def settings_of(profile: Profile) -> KubernetesSettings:
    return profile.settings or KubernetesSettings()


def pod(profile: Profile, image: str, name: str, labels: Mapping[str, str], role: Role) -> Object:
    limits, settings = profile.limits, settings_of(profile)
    lifetime = settings.start_seconds + REUSE_SECONDS + limits.max_timeout + _MOVING_FILES_SECONDS
    spec = {
        "containers": [_container(profile, image, role)],
        "volumes": [
            {"name": volume, "emptyDir": {"medium": "Memory", "sizeLimit": str(size)}}
            for volume, size in _scratch_bytes(limits).items()
        ],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": lifetime,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "hostname": "sandbox",
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": ["127.0.0.1"]},
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": bootstrap.USER_ID,
            "runAsGroup": bootstrap.USER_ID,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    if profile.runtime:
        spec["runtimeClassName"] = profile.runtime
    if settings.node_pool:
        key, _, value = settings.node_pool.partition("=")
        spec["nodeSelector"] = {key: value}
        spec["tolerations"] = [{"key": key, "value": value, "effect": "NoSchedule"}]
    metadata = {"name": name, "labels": {**labels, ROLE_LABEL: role.label}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _container(profile: Profile, image: str, role: Role) -> Object:
    limits, settings = profile.limits, settings_of(profile)
    # One byte over, so that a file cut short is seen to be past the limit.
    file_bytes = limits.file_mib * MIB + 1
    arguments = (bootstrap.LOAD_MODULES, limits.open_files, file_bytes, role is not Role.SANDBOX)
    reserved_mib = min(limits.memory_mib, settings.reserved_memory_mib or limits.memory_mib)
    return {
        "name": "sandbox",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": [
            *bootstrap.COMMAND[:-1],
            f"{_ENTRY}\nenter{arguments!r}\n",
        ],
        "workingDir": "/",
        # When its one attachment ends, standard input closes and the supervisor exits.
        "stdin": True,
        "stdinOnce": True,
        # The kubelet always mounts this file from the node's disk, writable by all. Here it is
        # behind a folder that only root may enter.
        "terminationMessagePath": "/root/termination-log",
        "resources": {
            "limits": _resources(limits.cpus, limits.memory_mib),
            "requests": _resources(min(limits.cpus, settings.reserved_cpus), reserved_mib),
        },
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in SCRATCH.items()],
    }


def _resources(cpus: float, memory_mib: int) -> dict[str, str]:
    return {"cpu": f"{math.ceil(cpus * 1000)}m", "memory": f"{memory_mib}Mi"}


def _scratch_bytes(limits: Limits) -> dict[str, int]:
    # Each file may waste a page. With room for that, any manifest within the limits fits.
    workspace = bootstrap.workspace_bytes(limits)
    temporary = dict.fromkeys(SCRATCH, limits.temporary_mib * MIB)
    return temporary | {"workspace": workspace, "kit": bootstrap.KIT_BYTES}


def ensure_unaltered(admitted: Object, profile: Profile, image: str) -> None:
    """A service mesh's sidecar, or a cloud's token, would be a way out."""
    spec = admitted["spec"]
    containers = [*spec.get("initContainers", ()), *spec["containers"]]
    added = [each["name"] for each in containers if each["name"] != "sandbox"]
    added += [each["name"] for each in spec["volumes"] if each["name"] not in SCRATCH]
    if (given := spec["containers"][0]["image"]).rpartition("@")[2] != image.rpartition("@")[2]:
        added.append(f"the image {given}")
    if added:
        change = f"added {', '.join(added)} to"
    elif profile.runtime not in (None, spec.get("runtimeClassName")):
        change = f"took the runtime class {profile.runtime} from"
    else:
        return
    raise SandboxUnavailable(
        f"The cluster {change} the sandbox's pod. Exempt the namespace "
        f"{admitted['metadata']['namespace']} from the webhook that does so."
    )


def ensure_denied_all(namespace: str, policies: Iterable[Object]) -> None:
    """Policies add up, so any one that allows something undoes the rest."""
    denied = set()
    for policy in policies:
        spec = policy["spec"]
        selector = spec.get("podSelector", {})
        if selector.get("matchLabels", {}).get(ROLE_LABEL) == Role.WITNESS.label:
            continue
        if spec.get("ingress") or spec.get("egress"):
            raise SandboxUnavailable(
                f"The NetworkPolicy {policy['metadata']['name']} allows traffic in the namespace "
                f"{namespace}. Remove it, or give sandboxes a namespace of their own."
            )
        if not selector:
            denied.update(spec["policyTypes"])
    if denied != {"Ingress", "Egress"}:
        raise SandboxUnavailable(
            f"The namespace {namespace} has no NetworkPolicy that denies all traffic. "
            "Apply deploy/kubernetes/sandboxes."
        )
