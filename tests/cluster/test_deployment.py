"""deploy/kubernetes, installed as docs/guides/kubernetes.md says, with every process in a pod."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from functools import partial

from mayrun import Console
from tests.cluster.own import tools
from tests.cluster.own.node import Node
from tests.cluster.rig import MANIFESTS
from tests.rig.services import PostgreSQL, Redis

COMMAND = ["python3", "-m", "console"]


class PodsPostgreSQL(PostgreSQL):
    def command(self):
        with (self.folder / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all 10.200.0.0/15 trust\n")
        return [*super().command(), "-h", f"127.0.0.1,{Node.address}"]


class PodsRedis(Redis):
    def command(self):
        return [*super().command(), "--bind", "127.0.0.1", Node.address, "--protected-mode", "no"]


def add_volumes(place, node):
    folders = {
        name: node.folder / f"{place.console_namespace}-{name}" for name in ("keys", "files")
    }
    for folder in folders.values():
        folder.mkdir()
        os.chown(folder, 10001, 10001)
    create, shared = (
        partial(place.cluster.create, apiVersion="v1"),
        {"accessModes": ["ReadWriteMany"]},
    )
    for name, folder in (folders | {"packages": tools.CONSOLE}).items():
        claim = {"namespace": place.console_namespace, "name": name}
        spec = {"capacity": {"storage": "100Gi"}, "hostPath": {"path": str(folder)}}
        metadata = {"name": f"{place.console_namespace}-{name}"}
        create(kind="PersistentVolume", metadata=metadata, spec=shared | spec | {"claimRef": claim})
    wanted = {"resources": {"requests": {"storage": "1Gi"}}}
    create(kind="PersistentVolumeClaim", metadata=claim, spec=shared | wanted)


def standing_in_for_the_image(name):
    """Mayrun comes from a volume, and runs on the sandbox image's Python."""
    variables = {"PYTHONPATH": "/packages", "HOME": "/tmp", "MAYRUN_DATA": "/data"}
    container = {
        "name": name,
        "command": COMMAND,
        "env": [{"name": key, "value": value} for key, value in variables.items()],
        "volumeMounts": [{"name": "packages", "mountPath": "/packages", "readOnly": True}],
    }
    volume = {"name": "packages", "persistentVolumeClaim": {"claimName": "packages"}}
    patch = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "mayrun"},
        "spec": {
            "replicas": 1,
            "template": {"spec": {"containers": [container], "volumes": [volume]}},
        },
    }
    return {"patch": json.dumps(patch)}


def overlay(folder, image):
    repository, _, digest = image.partition("@")
    kustomization = {
        "resources": [os.path.relpath(MANIFESTS, folder)],
        "images": [{"name": "mayrun", "newName": repository, "digest": digest}],
        "patches": [standing_in_for_the_image(name) for name in ("web", "runner")],
    }
    (folder / "kustomization.yaml").write_text(json.dumps(kustomization))
    return folder


@contextmanager
def forwarded(place):
    command = place.cluster.command("-n", place.console_namespace, "port-forward", "svc/web", ":80")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forwarding:
        try:
            yield "http://" + re.search(r"127\.0\.0\.1:\d+", forwarding.stdout.readline())[0]
        finally:
            forwarding.terminate()


async def test_a_console_in_pods_runs_code_in_pods(own_place, node, tmp_path):
    place = own_place
    kubectl = partial(place.cluster.kubectl, "--namespace", place.console_namespace)
    mayrun = partial(kubectl, "exec", "--stdin", "deploy/web", "--", *COMMAND, given="")
    manifests = place.rendered(overlay(tmp_path, place.cluster.image))
    add_volumes(place, node)
    with PodsPostgreSQL() as database, PodsRedis() as redis:
        settings = {"DATABASE_URL": f"{database.url}/postgres", "REDIS_URL": redis.url}
        literals = [f"--from-literal={name}={url}" for name, url in settings.items()]
        literals = [literal.replace("127.0.0.1", node.address) for literal in literals]
        kubectl("create", "secret", "generic", "mayrun", *literals)
        place.cluster.kubectl("apply", "-f-", given=manifests)
        kubectl("wait", "--for=condition=Available", "--timeout=300s", "deploy", "--all")
        profile = place.profile_file().read_text()
        mayrun("profile", "add", "/dev/stdin", "--name", "default", given=profile)
        mayrun("policy", "use", "allow-all")
        token = mayrun("token", "create", "my-team").strip()

        with forwarded(place) as url:
            async with Console(url, token).session("In pods") as session:
                made = await session.run("echo $((6 * 7)) > answer; hostname", "sh")
                read = await session.run("cat answer", "sh")

        assert (made.output, read.output) == ("sandbox\n", "42\n")
        kubectl("delete", "deploy", "--all", "--cascade=foreground")
    assert not place.get("pods")
