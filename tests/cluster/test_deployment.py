"""deploy/kubernetes, installed as docs/kubernetes.md says, with every process in a pod."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from functools import partial

from mayrun import Console
from tests.cluster.own import console_image
from tests.cluster.own.node import Node
from tests.cluster.rig import MANIFESTS
from tests.rig.services import PostgreSQL, Redis


class PodsPostgreSQL(PostgreSQL):
    def command(self):
        with (self.folder / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all 10.200.0.0/15 trust\n")
        return [*super().command(), "-h", f"127.0.0.1,{Node.address}"]


class PodsRedis(Redis):
    def command(self):
        return [*super().command(), "--bind", "127.0.0.1", Node.address, "--protected-mode", "no"]


def add_volumes(place, node):
    for name in ("keys", "files"):
        (folder := node.folder / f"{place.console_namespace}-{name}").mkdir()
        os.chown(folder, 10001, 10001)
        spec = {
            "accessModes": ["ReadWriteMany"],
            "capacity": {"storage": "100Gi"},
            "hostPath": {"path": str(folder)},
            "claimRef": {"namespace": place.console_namespace, "name": name},
        }
        metadata = {"name": folder.name}
        place.cluster.create(apiVersion="v1", kind="PersistentVolume", metadata=metadata, spec=spec)


def overlay(folder, image):
    repository, _, digest = image.partition("@")
    kustomization = {
        "resources": [os.path.relpath(MANIFESTS, folder)],
        "images": [{"name": "mayrun", "newName": repository, "digest": digest}],
        "replicas": [{"name": "web", "count": 1}, {"name": "runner", "count": 1}],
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
    mayrun = partial(kubectl, "exec", "--stdin", "deploy/web", "--", "mayrun", given="")
    manifests = place.rendered(overlay(tmp_path, console_image.load(node)))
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
