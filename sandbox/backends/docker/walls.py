"""The walls of a Docker sandbox, as the engine's settings."""

import math
from typing import Any

from docker.models.containers import Container
from docker.models.images import Image
from docker.types import LogConfig, Ulimit

from sandbox.bootstrap import HOME, KIT, KIT_BYTES, USER_ID, WORKSPACE, workspace_bytes
from sandbox.profiles import MIB, Profile

_TEMPORARY_FILES = 20_000
# Under these, code cannot touch PID 1. Under any other, a container serves one run.
RUNTIMES_THAT_SHIELD_PID_1 = ("runc", "crun", "io.containerd.runc.v2")


def walls(profile: Profile, image: Image) -> dict[str, Any]:
    """Options for `containers.create`."""
    limits = profile.limits
    temporary = _tmpfs(limits.temporary_mib * MIB, _TEMPORARY_FILES)
    image_volumes = (image.attrs.get("Config") or {}).get("Volumes") or ()
    return {
        # When its one attachment ends, standard input closes, the supervisor exits, and
        # the engine removes the container. That needs nothing of this process.
        "stdin_open": True,
        "auto_remove": True,
        "working_dir": "/",
        "runtime": profile.runtime,
        "network_mode": "none",
        "hostname": "sandbox",
        "use_config_proxy": False,
        "user": f"{USER_ID}:{USER_ID}",
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "ipc_mode": "private",
        "init": False,
        "read_only": True,
        "tmpfs": {
            # An image's VOLUME would otherwise be a writable folder on the host's disk.
            **dict.fromkeys(image_volumes, "ro,size=4096"),
            WORKSPACE: _tmpfs(workspace_bytes(limits), 2 * limits.files + 16),
            KIT: _tmpfs(KIT_BYTES, _TEMPORARY_FILES),
            HOME: temporary,
            "/tmp": temporary,
        },
        "shm_size": limits.temporary_mib * MIB,
        "mem_limit": limits.memory_mib * MIB,
        "memswap_limit": limits.memory_mib * MIB,
        "cpu_period": 100_000,
        "cpu_quota": math.ceil(limits.cpus * 100_000),
        "pids_limit": _host_tasks(profile),
        "ulimits": [
            _ulimit("nofile", limits.open_files),
            # One byte over, so that a file cut short here is seen to be past the limit.
            _ulimit("fsize", limits.file_mib * MIB + 1),
            _ulimit("core", 0),
        ],
        "log_config": LogConfig(type="none"),
        "healthcheck": {"test": ["NONE"]},
    }


def shields_pid_1(container: Container) -> bool:
    return container.attrs["HostConfig"]["Runtime"] in RUNTIMES_THAT_SHIELD_PID_1


def _host_tasks(profile: Profile) -> int:
    """gVisor takes some 40 host threads for itself, and 7 to 12 for each process inside it."""
    if "runsc" in (profile.runtime or ""):
        return 64 + 8 * profile.limits.processes
    return profile.limits.processes


def _tmpfs(size: int, inodes: int) -> str:
    owner = f"uid={USER_ID},gid={USER_ID},mode=0755"
    return f"rw,exec,nosuid,nodev,size={size},nr_inodes={inodes},{owner}"


def _ulimit(name: str, value: int) -> Ulimit:
    return Ulimit(name=name, soft=value, hard=value)
