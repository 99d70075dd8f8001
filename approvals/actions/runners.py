"""What a runner publishes about itself. The web side reads only this, never the engine."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from approvals.actions.writing import writing
from approvals.audit import entries
from approvals.audit.log import record
from approvals.db import wakeups
from approvals.models import ProfileStatus, ProfileVersion, Runner, SelfTest, Team
from approvals.text import storable
from sandbox.jobs import Image
from sandbox.selftest import Probe


@dataclass(frozen=True, kw_only=True)
class Found:
    """A ProfileStatus before it is stored."""

    pinned: str = ""
    image_id: str = ""
    engine: str = ""
    problem: str = ""


@writing()
def renew_lease(runner_id: UUID, **state: object) -> None:
    state |= {"renewed_at": timezone.now(), "is_shared": settings.MAYRUN_HAS_REDIS}
    Runner.objects.update_or_create(id=runner_id, defaults=state)


@writing()
def retire(runner_id: UUID) -> None:
    Runner.objects.filter(id=runner_id).delete()
    _wake_every_team()


def publish_statuses(runner_id: UUID, profile: ProfileVersion, found: Sequence[Found]) -> None:
    published = ProfileStatus.objects.filter(runner_id=runner_id, profile=profile).order_by("id")
    rows = [asdict(each) | {"problem": storable(each.problem)} for each in found]
    if list(published.values(*rows[0])) == rows:
        return
    with writing():
        published.delete()
        ProfileStatus.objects.bulk_create(
            ProfileStatus(runner_id=runner_id, profile=profile, **row) for row in rows
        )
        _wake_every_team()


@writing()
def store_self_test(
    profile: ProfileVersion, image: Image, probes: Sequence[Probe], engine: str = ""
) -> SelfTest:
    test = SelfTest.objects.create(
        profile=profile,
        image_id=image.id,
        engine=engine,
        unkept=profile.profile.unkept,
        packages=list(image.packages),
        probes=[asdict(probe) | {"detail": storable(probe.detail)} for probe in probes],
    )
    record(entries.self_tested(test))
    _wake_every_team()
    return test


def _wake_every_team() -> None:
    queues = map(wakeups.queue_group, Team.objects.values_list("id", flat=True))
    wakeups.send_on_commit(*queues, wakeups.TURNS, wakeups.RUNS)
