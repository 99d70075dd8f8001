"""What each process publishes about itself, and what follows when one starts or dies."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import limits
from approvals.actions import executions, kernels, rehearsals, tasks
from approvals.actions.writing import writing
from approvals.audit import entries
from approvals.audit.log import record
from approvals.db import wakeups
from approvals.digests import digest_of
from approvals.models import (
    ImageInventory,
    ProfileStatus,
    ProfileVersion,
    Rehearsal,
    Request,
    Runner,
    SelfTest,
    Status,
    Team,
    Viewer,
    WebProcess,
)
from approvals.models.requests import UNCOLLECTED
from approvals.models.status import OPEN
from approvals.text import storable
from sandbox.inventory import Inventory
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
def renew_web_lease(process_id: UUID, **state: object) -> bool:
    """False if it had none, and so its sockets no longer count as waiting."""
    if WebProcess.objects.filter(id=process_id).exists():
        _forgive_an_outage()
    defaults = state | {"renewed_at": timezone.now(), "is_shared": settings.MAYRUN_HAS_REDIS}
    return not WebProcess.objects.update_or_create(id=process_id, defaults=defaults)[1]


@writing()
def retire_web_process(process_id: UUID) -> None:
    WebProcess.objects.filter(id=process_id).delete()
    Viewer.objects.filter(socket__contains=process_id.hex).delete()
    _hang_up(Request.objects.filter(waiter__contains=process_id.hex))


@writing()
def recover() -> None:
    """For the only process of a database, as it starts: whatever ran before it is dead."""
    Runner.objects.all().delete()
    WebProcess.objects.all().delete()
    Viewer.objects.all().delete()
    _hang_up(Request.objects.all())


def clear_away_the_dead() -> None:
    _forgive_an_outage()
    for process_id in WebProcess.dead().values_list("id", flat=True):
        retire_web_process(process_id)
    tasks.release_those_of_dead_processes()
    if Runner.dead().exists():
        with writing():
            Runner.dead().delete()
    running = Request.objects.filter(status=Status.RUNNING)
    for request in running.exclude(execution__runner_id__in=Runner.live().values("id")):
        executions.give_up(request.id, "the console stopped while it was running.")
    kernels.lose_those_of_dead_runners()
    rehearsing = Rehearsal.objects.filter(status=Status.RUNNING)
    for rehearsal in rehearsing.exclude(runner_id__in=Runner.live().values("id")):
        rehearsals.abandon(rehearsal.id, "The console stopped during the rehearsal.")


def _forgive_an_outage() -> None:
    """Nobody could renew a lease meanwhile, so each gets the time to."""
    if WebProcess.were_cut_off():
        with writing():
            for kind in (WebProcess, Runner):
                kind.objects.update(renewed_at=timezone.now())


def _hang_up(requests: QuerySet[Request]) -> None:
    """As if each agent had just left, so it has the usual time to come back."""
    just_left = timezone.now() - limits.AGENT_GRACE
    requests.filter(Q(status__in=OPEN) | UNCOLLECTED).update(waiter="", agent_seen_at=just_left)


@writing()
def renew_runner_lease(runner_id: UUID, **state: object) -> None:
    state |= {"renewed_at": timezone.now(), "is_shared": settings.MAYRUN_HAS_REDIS}
    Runner.objects.update_or_create(id=runner_id, defaults=state)


@writing()
def retire_runner(runner_id: UUID) -> None:
    Runner.objects.filter(id=runner_id).delete()
    _wake_every_team()


def publish_statuses(runner_id: UUID, profile: ProfileVersion, found: Sequence[Found]) -> None:
    """Web processes read only this, and never the engine."""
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
    profile: ProfileVersion,
    image: Image,
    probes: Sequence[Probe],
    engine: str = "",
    inventory: Inventory | None = None,
) -> SelfTest:
    row = None
    if inventory:
        stored = {key: sorted(map(storable, names)) for key, names in inventory}
        row, _ = ImageInventory.objects.get_or_create(
            id=digest_of(stored), defaults={"stored": stored}
        )
    test = SelfTest.objects.create(
        profile=profile,
        image_id=image.id,
        engine=engine,
        unkept=profile.profile.unkept,
        packages=list(image.packages),
        inventory=row,
        probes=[asdict(probe) | {"detail": storable(probe.detail)} for probe in probes],
    )
    record(entries.self_tested(test))
    _wake_every_team()
    return test


def _wake_every_team() -> None:
    queues = map(wakeups.queue_group, Team.objects.values_list("id", flat=True))
    wakeups.send_on_commit(*queues, wakeups.TURNS, wakeups.RUNS)
