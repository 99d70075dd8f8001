"""What follows when one of a console's processes starts, goes on or dies."""

from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from approvals import limits
from approvals.actions import executions, kernels, rehearsals
from approvals.actions.writing import writing
from approvals.models import Rehearsal, Request, Runner, Status, WebProcess
from approvals.models.status import OPEN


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
    _hang_up(Request.objects.filter(waiter__contains=process_id.hex))


@writing()
def recover() -> None:
    """For the only process of a database, as it starts: whatever ran before it is dead."""
    Runner.objects.all().delete()
    WebProcess.objects.all().delete()
    _hang_up(Request.objects.all())


def clear_away_the_dead() -> None:
    _forgive_an_outage()
    for process_id in WebProcess.dead().values_list("id", flat=True):
        retire_web_process(process_id)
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
    requests.filter(status__in=OPEN).update(waiter="", agent_seen_at=just_left)
