"""Watches one backend: finds each profile's image, tests its walls, and clears away leftovers."""

import time
from uuid import UUID

from django.conf import settings

from approvals.actions import processes
from approvals.actions.processes import Found
from approvals.db.prepared import Prepared
from approvals.models import ProfileVersion, Runner, Session
from approvals.queries import previews
from approvals.queries.readiness import IMAGE_LOST, awaits_demand
from approvals.workers.runner.pool import Kind
from sandbox.backends.base import Backend, Backends
from sandbox.jobs import Image, ImageMissing, SandboxUnavailable
from sandbox.selftest import NO_ANSWER, NO_DATASETS

# A wall that held is tested again daily; one that did not, soon after it may have been mended.
RETEST_SECONDS = {True: 24 * 3600, False: 300}
# An engine that refused a volume may have been short of room, or may always refuse.
RETRY_DATASETS_SECONDS = 3600


class Monitor:
    def __init__(self, runner_id: UUID, name: str, backends: Backends) -> None:
        self._runner_id = runner_id
        self._backends = backends
        self._profiles = Prepared(
            lambda: ProfileVersion.objects.filter(is_current=True, definition__backend=name)
        )
        self._test_due: dict[tuple[int, str], float] = {}
        self._sweep_due = 0.0
        self._asked_for: set[str] = set()
        # Each current profile with its current image, once that has had its self-test here.
        self.tested: frozenset[Kind] = frozenset()

    def check_engine(self) -> None:
        tested = set()
        for version in self._profiles.all():
            if version.name not in self._asked_for and _is_unwanted(version):
                continue
            self._asked_for.add(version.name)
            current = self._look_for(version)
            if current.image_id:
                tested.add(Kind(version.profile, current.image_id))
            in_use = Session.objects.filter(ended_at=None, profile_name=version.name)
            others = in_use.exclude(image_id__in=["", current.image_id]).order_by("image_id")
            pinned = others.values_list("image_id", flat=True).distinct()
            found = [current, *(self._look_for(version, image_id) for image_id in pinned)]
            processes.publish_statuses(self._runner_id, version, found)
        self.tested = frozenset(tested)

    def _look_for(self, version: ProfileVersion, pinned: str = "") -> Found:
        profile = version.profile.model_copy(update={"image": pinned or version.profile.image})
        try:
            backend = self._backends.of(profile)
            engine = backend.engine_id(profile)
            # First, since asking for an image can need a pod, for which orphans leave no room.
            self._sweep_when_due(backend)
            image = backend.image(profile)
            self._test_when_due(version, image, engine)
        except SandboxUnavailable as error:
            is_lost = pinned and isinstance(error, ImageMissing)
            return Found(pinned=pinned, problem=IMAGE_LOST if is_lost else str(error))
        return Found(pinned=pinned, image_id=image.id, engine=engine)

    def _sweep_when_due(self, backend: Backend) -> None:
        if (now := time.monotonic()) >= self._sweep_due:
            live = [self._runner_id, *Runner.live().values_list("id", flat=True)]
            backend.sweep([str(key) for key in live])
            self._sweep_due = now + settings.MAYRUN_LEASE_SECONDS

    def _test_when_due(self, version: ProfileVersion, image: Image, engine: str) -> None:
        if (now := time.monotonic()) >= self._test_due.get((version.id, image.id), 0):
            backend = self._backends.of(version.profile)
            probes = backend.self_test(version.profile, image.id)
            if any(probe.detail.startswith(NO_ANSWER) for probe in probes):
                # A sandbox that was removed meanwhile says nothing of the walls.
                probes = backend.self_test(version.profile, image.id)
            inventory = backend.inventory(version.profile, image.id)
            test = processes.store_self_test(version, image, probes, engine, inventory)
            seconds = RETEST_SECONDS[not test.failed_walls]
            if any(probe.wall == NO_DATASETS for probe in probes):
                seconds = min(seconds, RETRY_DATASETS_SECONDS)
            self._test_due[version.id, image.id] = now + seconds


def _is_unwanted(version: ProfileVersion) -> bool:
    """A preview of an ended session's file is demand too."""
    return awaits_demand(version) and not any(
        each.request.session.profile_name == version.name for each in previews.awaited()
    )
