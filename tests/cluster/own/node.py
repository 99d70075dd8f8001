"""A cluster of one node, inside namespaces and cgroups of its own."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from string import Template

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.cluster.own import images, policy_plugin, tools
from tests.sandbox.waiting import wait_until

_HERE = Path(__file__).parent
_NAMESPACES = ("--net", "--mount", "--pid", "--cgroup", "--uts", "--ipc")
_JOIN_CGROUPS = 'for group in $CGROUPS; do echo $$ > "$group/cgroup.procs" || exit; done; exec "$@"'


@dataclass(frozen=True)
class Node:
    folder: Path
    # As in node.sh.
    address = "10.200.0.1"

    @property
    def kubeconfig(self):
        return self.folder / "kubeconfig"

    def entering(self, *namespaces):
        return ["nsenter", "--target", (self.folder / "first.pid").read_text(), *namespaces]

    def pid_of(self, program):
        """As the cluster's own PID namespace numbers it."""
        return (self.folder / f"{program}.pid").read_text().strip()

    def signal(self, program, name):
        """A program that dies is started again."""
        kill = [tools.BUSYBOX, "kill", f"-{name}", self.pid_of(program)]
        subprocess.run([*self.entering("--pid"), *kill], check=True)

    def is_ready(self):
        ready = '{.items[*].status.conditions[?(@.type=="Ready")].status}{.items[*].spec.taints}'
        asking = ["kubectl", "--kubeconfig", self.kubeconfig, "get", "nodes", f"-ojsonpath={ready}"]
        asking += ["--cache-dir", self.folder / "kubectl"]
        answer = subprocess.run([*self.entering("--net"), *asking], capture_output=True)
        time.sleep(0 if answer.stdout == b"True" else 1)  # callers poll, and kubectl is costly
        return answer.stdout == b"True"

    def last_words(self):
        logs = sorted(self.folder.glob("*.log"))
        return "\n".join(f"{log.name}:\n{log.read_text(errors='replace')[-1500:]}" for log in logs)


def lacking():
    """What keeps this machine from having a cluster of its own."""
    programs = ("micromamba", "apt-get", "unshare", "nsenter", "pgrep", "iptables-restore")
    lacks = [program for program in programs if not shutil.which(program)]
    if os.geteuid() != 0:
        lacks.append("root")
    if not Path("/sys/fs/cgroup/memory").is_dir():
        lacks.append("cgroup v1")
    return lacks


@contextmanager
def running():
    tools.unpack()
    os.environ["PATH"] = os.pathsep.join([*map(str, tools.PATH), os.environ["PATH"]])
    # Not pytest's folder: a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="mayrun-cluster-") as name, ExitStack() as undo:
        node = Node(Path(name))
        _write_settings(node)
        groups = [undo.enter_context(_cgroup(each, node.folder.name)) for each in _own_cgroups()]
        environment = {"CLUSTER": name, "KUBECONFIG": str(node.kubeconfig), "HOME": name}
        environment |= {"PATH": os.environ["PATH"], "CGROUPS": " ".join(map(str, groups))}
        unshare = ["unshare", *_NAMESPACES, "--fork", "--kill-child", "--mount-proc"]
        with (node.folder / "node.log").open("wb") as log:
            first = subprocess.Popen(
                ["sh", "-c", _JOIN_CGROUPS, "sh", *unshare, "bash", _HERE / "node.sh"],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        undo.callback(first.wait)
        undo.callback(_end, first)

        def has_containerd():
            assert first.poll() is None, (node.folder / "node.log").read_text()
            return (node.folder / "containerd.sock").exists()

        wait_until(has_containerd, seconds=120)
        (node.folder / "first.pid").write_text(_children(first)[0])
        images.load_pause(node.folder)
        yield node


def _children(process):
    listed = subprocess.run(["pgrep", "--parent", str(process.pid)], capture_output=True, text=True)
    return listed.stdout.split()


def _end(unshare):
    """With the first process of a PID namespace go all the others, and then its mounts."""
    for pid in _children(unshare):
        os.kill(int(pid), 9)
    unshare.stdin.close()


def _own_cgroups():
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, hierarchy, path = line.split(":", 2)
        if hierarchy:
            yield Path("/sys/fs/cgroup", hierarchy.removeprefix("name="), path.lstrip("/"))


@contextmanager
def _cgroup(parent, name):
    """Below this process's own, so that whatever limits it limits the cluster too."""
    (group := parent / name).mkdir()
    try:
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if (parent / setting).exists():
                (group / setting).write_text((parent / setting).read_text())
        yield group
    finally:
        for folder, _, _ in os.walk(group, topdown=False):
            Path(folder).rmdir()


def _write_settings(node):
    folder, token = node.folder, secrets.token_hex(16)
    authority = str(folder / "certificates/apiserver.crt")
    for name in ("kubelet.yaml", "containerd.toml"):
        (folder / name).write_text(Template((_HERE / name).read_text()).substitute(CLUSTER=folder))
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "accounts.key").write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    cluster = {"server": f"https://{node.address}:443", "certificate-authority": authority}
    write_kubeconfig(node.kubeconfig, cluster, token)

    shutil.copytree(tools.CNI_PLUGINS, folder / "cni", copy_function=os.symlink)
    enforce = f"exec {sys.executable} -IS {policy_plugin.__file__}"
    (plugin := folder / "cni/policy").write_text(
        f'#!/bin/sh\n[ "$CNI_COMMAND" != ADD ] || {enforce}\n'
    )
    plugin.chmod(0o755)
    addresses = {"type": "host-local", "subnet": policy_plugin.PODS}
    plugins = [
        {"type": "ptp", "ipam": addresses | {"routes": [{"dst": "0.0.0.0/0"}]}},
        {"type": "policy", "token": token, "ca": authority},
    ]
    (folder / "networks").mkdir()
    network = {"cniVersion": "0.4.0", "name": "pods", "plugins": plugins}
    (folder / "networks/pods.conflist").write_text(json.dumps(network))


def write_kubeconfig(path, cluster, token):
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path.touch(0o600)
    path.write_text(json.dumps(config))
