"""Watches the engine: finds each profile's image, tests its walls, and clears away leftovers."""

import time
from uuid import UUID

from approvals.actions import runners
from approvals.models import ProfileVersion, Runner
from sandbox.backends.docker import DockerBackend
from sandbox.jobs import SandboxUnavailable
from sandbox.selftest import self_test

# A wall that held is tested again daily; one that did not, soon after it may have been mended.
RETEST_SECONDS = {True: 24 * 3600, False: 300}
SWEEP_SECONDS = 60


class Monitor:
    def __init__(self, runner_id: UUID, backend: DockerBackend) -> None:
        self._runner_id = runner_id
        self._backend = backend
        self._test_due: dict[tuple[int, str], float] = {}
        self._sweep_due = 0.0

    def check_engine(self) -> None:
        for version in ProfileVersion.objects.filter(is_current=True):
            try:
                self._check(version)
            except SandboxUnavailable as error:
                runners.publish_status(self._runner_id, version, problem=str(error))

    def _check(self, version: ProfileVersion) -> None:
        image = self._backend.image(version.profile)
        now = time.monotonic()
        if now >= self._sweep_due:
            self._backend.sweep([str(runner.id) for runner in Runner.live()])
            self._sweep_due = now + SWEEP_SECONDS
        if now >= self._test_due.get((version.id, image.id), 0):
            probes = self_test(self._backend, version.profile, image.id)
            holds = not runners.store_self_test(version, image, probes).failed_walls
            self._test_due[version.id, image.id] = now + RETEST_SECONDS[holds]
        runners.publish_status(self._runner_id, version, image.id)
