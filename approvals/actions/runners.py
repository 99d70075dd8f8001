"""What a runner publishes about itself. The web side reads only this, never the engine."""

from collections.abc import Sequence
from dataclasses import asdict
from uuid import UUID

from django.utils import timezone

from approvals import hints
from approvals.actions.writing import writing
from approvals.audit import entries
from approvals.audit.log import record
from approvals.models import ProfileStatus, ProfileVersion, Runner, SelfTest, Team
from approvals.text import storable
from sandbox.jobs import Image
from sandbox.selftest import Probe


@writing()
def renew_lease(runner_id: UUID) -> None:
    Runner.objects.update_or_create(id=runner_id, defaults={"renewed_at": timezone.now()})


@writing()
def retire(runner_id: UUID) -> None:
    Runner.objects.filter(id=runner_id).delete()


def publish_status(
    runner_id: UUID, profile: ProfileVersion, image_id: str = "", problem: str = ""
) -> None:
    found = {"image_id": image_id, "problem": storable(problem)}
    if ProfileStatus.objects.filter(runner_id=runner_id, profile=profile, **found).exists():
        return
    with writing():
        ProfileStatus.objects.update_or_create(runner_id=runner_id, profile=profile, defaults=found)
        _wake_every_team()


@writing()
def store_self_test(profile: ProfileVersion, image: Image, probes: Sequence[Probe]) -> SelfTest:
    test = SelfTest.objects.create(
        profile=profile,
        image_id=image.id,
        packages=list(image.packages),
        probes=[asdict(probe) | {"detail": storable(probe.detail)} for probe in probes],
    )
    record(entries.self_tested(test))
    _wake_every_team()
    return test


def _wake_every_team() -> None:
    hints.send_on_commit(*map(hints.queue_group, Team.objects.values_list("id", flat=True)))
