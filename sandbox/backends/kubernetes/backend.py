"""Sandboxes as Kubernetes pods, one for each session."""

import secrets
import threading
from collections.abc import Collection
from contextlib import ExitStack, suppress

from kubernetes.client import ApiClient

from sandbox.backends.base import (
    CONSOLE_LABEL,
    RUNNER_LABEL,
    SESSION_LABEL,
    Backend,
    Owner,
    WarmSandbox,
)
from sandbox.backends.kubernetes import api, walls
from sandbox.backends.kubernetes.pods import Pod
from sandbox.backends.kubernetes.sandbox import PodSandbox, PodStream
from sandbox.backends.kubernetes.selftest import probe_pods
from sandbox.backends.kubernetes.walls import Role
from sandbox.jobs import Image, SandboxUnavailable
from sandbox.profiles import Profile
from sandbox.selftest import Probe


class KubernetesBackend(Backend):
    def __init__(self, owner: Owner) -> None:
        super().__init__(owner)
        self._connecting = threading.Lock()
        self._client: ApiClient | None = None
        # Those to sweep.
        self._namespaces: dict[str, api.Namespace] = {}
        self._held: set[str] = set()

    def image(self, profile: Profile) -> Image:
        """The profile names it by digest, so every node runs the same one."""
        self._walled_namespace(profile)
        if profile.image in self._packages:
            return Image(profile.image, self._packages[profile.image])
        with self._pausing_after_failure(profile):
            return self._with_packages(profile, profile.image)

    def engine_id(self, profile: Profile) -> str:
        return self._namespace(profile).identity

    def self_test(self, profile: Profile, image_id: str) -> tuple[Probe, ...]:
        with self._pausing_after_failure(profile):
            return probe_pods(self._start, profile, image_id)

    def start(self, profile: Profile, image_id: str, session_id: str) -> PodSandbox:
        return self._start(profile, image_id, session_id, Role.SANDBOX)

    def start_warm(self, profile: Profile, image_id: str) -> WarmSandbox:
        sandbox = self._start(profile, image_id, None, Role.SANDBOX)

        def label(session_id: str) -> None:
            with suppress(SandboxUnavailable):
                sandbox.pod.namespace.label_pod(sandbox.pod.name, {SESSION_LABEL: session_id})

        def name_after(session_id: str) -> None:
            self.owner.background.start(lambda: label(session_id))

        return WarmSandbox(sandbox, profile, image_id, name_after)

    def sweep(self, live_runners: Collection[str]) -> int:
        """Also takes this runner's own pods that it let go while the API server was away."""
        others = ",".join({*live_runners} - {self.owner.runner_id})
        selector = f"{CONSOLE_LABEL}={self.owner.console_id}"
        if others:
            selector += f",{RUNNER_LABEL} notin ({others})"
        in_use = self._held if self.owner.runner_id in live_runners else ()
        swept = 0
        for namespace in list(self._namespaces.values()):
            try:
                orphans = [name for name in namespace.pod_names(selector) if name not in in_use]
            except SandboxUnavailable:
                # It may be gone for good. If a profile still names it, it comes back.
                del self._namespaces[namespace.name]
                continue
            for name in orphans:
                namespace.delete_pod(name, force=True)
            swept += len(orphans)
        return swept

    def _start(
        self, profile: Profile, image_id: str, session_id: str | None, role: Role
    ) -> PodSandbox:
        pod = Pod(self._walled_namespace(profile), f"mayrun-{secrets.token_hex(8)}")
        labels = {CONSOLE_LABEL: self.owner.console_id, RUNNER_LABEL: self.owner.runner_id}
        if session_id:
            labels[SESSION_LABEL] = session_id

        def remove() -> None:
            pod.remove()
            self._held.discard(pod.name)

        self._held.add(pod.name)
        with ExitStack() as undo:
            # Even a creation that got no answer may have made the pod.
            undo.callback(self.owner.background.start, remove)
            wanted = walls.pod(profile, image_id, pod.name, labels, role)
            walls.ensure_unaltered(pod.namespace.create_pod(wanted), profile, image_id)
            pod.wait_until_running(walls.settings_of(profile).start_seconds)
            stream = PodStream(pod, self.owner.background, remove)
            undo.pop_all()
        return PodSandbox(pod, stream, profile, preload=not session_id)

    def _walled_namespace(self, profile: Profile) -> api.Namespace:
        namespace = self._namespace(profile)
        walls.ensure_denied_all(namespace.name, namespace.network_policies())
        return namespace

    def _namespace(self, profile: Profile) -> api.Namespace:
        with self._connecting:
            self._client = self._client or api.connect()
        namespace = api.Namespace(self._client, walls.settings_of(profile).namespace)
        # Even one where no pod can start: orphans may be what has used up its quota.
        self._namespaces[namespace.name] = namespace
        return namespace
