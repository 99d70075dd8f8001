"""The cluster under test, as its admin sees it. Tests touch only namespaces that they made."""

import json
import os
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from sandbox.backends.base import Owner
from sandbox.backends.kubernetes.description import KubernetesSettings
from sandbox.profiles import Limits, Profile
from tests.cluster.own.node import write_kubeconfig
from tests.sandbox.waiting import wait_until

MANIFESTS = Path(__file__).parents[2] / "deploy/kubernetes"


class Cluster:
    def __init__(self, folder):
        named = [os.environ.get(f"TEST_CLUSTER_{name}") for name in ("KUBECONFIG", "IMAGE")]
        assert all(named), "Run `make test-cluster`. docs/guides/kubernetes.md has its settings."
        self.kubeconfig, self.image = named
        # The kubelet's podPidsLimit.
        self.processes = int(os.environ.get("TEST_CLUSTER_PROCESSES", 128))
        self.folder = folder
        self.places = []

    def command(self, *arguments, kubeconfig=None):
        named = ("--kubeconfig", kubeconfig or self.kubeconfig)
        return ["kubectl", *named, "--cache-dir", self.folder / "cache", *arguments]

    def attempt(self, *arguments, given=None, kubeconfig=None):
        command = self.command(*arguments, kubeconfig=kubeconfig)
        return subprocess.run(command, input=given, capture_output=True, text=True)

    def kubectl(self, *arguments, **options):
        ran = self.attempt(*arguments, **options)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def create(self, **thing):
        return json.loads(self.kubectl("create", "-f-", "-ojson", given=json.dumps(thing)))

    @contextmanager
    def place(self, suffix=""):
        place = Place(self, f"mayrun-test-{secrets.token_hex(3)}", suffix)
        try:
            place.install()
            self.places.append(place)
            yield place
        finally:
            if place in self.places:
                place.count_pods()
            names = (place.namespace, place.console_namespace)
            self.kubectl("delete", "namespace", "--wait=false", "--ignore-not-found", *names)
            place.is_gone = True


class Place:
    """deploy/kubernetes under other namespaces' names. Backends get only a runner's Role."""

    def __init__(self, cluster, name, suffix):
        self.cluster = cluster
        self.console_namespace, self.namespace = name, f"{name}-sandboxes{suffix}"
        self.kubeconfig = cluster.folder / f"{name}.kubeconfig"
        self.started_pods, self.is_gone = set(), False

    def install(self):
        self.cluster.kubectl("apply", "-f-", given=self.rendered(MANIFESTS / "sandboxes"))
        ours = ("--namespace", self.console_namespace)
        namespace = (MANIFESTS / "console/namespace.yaml").read_text()
        self.cluster.kubectl("apply", "-f-", given=self._renamed(namespace))
        self.cluster.kubectl("create", "serviceaccount", "runner", *ours)
        token = self.cluster.kubectl("create", "token", "runner", "--duration=2h", *ours)
        shown = self.cluster.kubectl("config", "view", "--minify", "--flatten", "-ojson")
        write_kubeconfig(
            self.kubeconfig, json.loads(shown)["clusters"][0]["cluster"], token.strip()
        )
        wait_until(lambda: self.get("serviceaccounts") and self.get("quota")[0].get("status"))

    def rendered(self, folder):
        return self._renamed(self.cluster.kubectl("kustomize", folder))

    def _renamed(self, manifests):
        renamed = manifests.replace(": mayrun-sandboxes\n", f": {self.namespace}\n")
        for lead in ("namespace", "restricted\n  name", "metadata:\n  name"):
            renamed = renamed.replace(f"{lead}: mayrun\n", f"{lead}: {self.console_namespace}\n")
        return renamed

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("--namespace", self.namespace, *arguments, **options)

    def get(self, kind, *options):
        return json.loads(self.kubectl("get", kind, "-ojson", *options))["items"]

    def pods(self, selector):
        return self.get("pods", "--selector", selector)

    def count_pods(self):
        """Each for which a kubelet has reported a container started."""
        if not self.is_gone:
            events = self.get("events", "--field-selector", "reason=Started")
            self.started_pods |= {event["involvedObject"]["uid"] for event in events}
        return len(self.started_pods)

    def profile(self, *, image=None, runtime=None, settings=None, **limits):
        return Profile(
            backend="kubernetes",
            image=image or self.cluster.image,
            runtime=runtime,
            limits=Limits(**{"processes": self.cluster.processes} | limits),
            kubernetes=KubernetesSettings(namespace=self.namespace, **settings or {}),
        )

    def profile_file(self):
        (file := self.cluster.folder / f"{self.namespace}.toml").write_text(
            f'version = 1\nbackend = "kubernetes"\nimage = "{self.cluster.image}"\n'
            f"[limits]\nprocesses = {self.cluster.processes}\n"
            f'[kubernetes]\nnamespace = "{self.namespace}"\n'
        )
        return file

    @contextmanager
    def backend(self, console_id=None, runner_id="runner"):
        # Here, because `make test` collects these files too, and the client is slow to load.
        from sandbox.backends.kubernetes.backend import KubernetesBackend

        backend = KubernetesBackend(Owner(console_id or secrets.token_hex(8), runner_id))
        with mock.patch.dict(os.environ, MAYRUN_KUBECONFIG=str(self.kubeconfig)):
            backend.engine_id(self.profile())
        try:
            yield backend
        finally:
            backend.sweep(live_runners=())
            backend.owner.background.wait(at_most=0)
