"""What happens because time has passed, or because a process died."""

from django.utils import timezone

from approvals import limits
from approvals.access import System
from approvals.actions import endings, executions, notifications, rehearsals, tokens, turns
from approvals.actions.writing import publish, writing
from approvals.audit import entries
from approvals.models import Delivery, Rehearsal, Request, Runner, Session, Status
from approvals.models.status import OPEN

_OVERDUE = {
    Status.PENDING: (Status.EXPIRED, "No reviewer answered in time. Nobody rejected it."),
    Status.APPROVED: (Status.LAPSED, executions.LAPSED),
}


def enforce() -> None:
    tokens.expire_due()
    _close_overdue()
    _escalate()
    _close_unattended()
    _give_up_on_dead_runners()
    _end_abandoned_sessions()
    held = Request.objects.filter(status=Status.HELD, team__paused_by="")
    for session_id in set(held.values_list("session_id", flat=True)) - turns.being_served:
        turns.give_turns(session_id)


@writing()
def recover() -> None:
    """For the only server of a database, as it starts: whatever ran before it is dead."""
    Runner.objects.all().delete()
    # As if each waiting agent had just hung up, so it has the usual time to come back.
    just_left = timezone.now() - limits.AGENT_GRACE
    Request.objects.filter(status__in=OPEN).update(waiter="", agent_seen_at=just_left)


def _close_overdue() -> None:
    for origin, (status, reason) in _OVERDUE.items():
        for request in Request.objects.filter(status=origin, deadline__lte=timezone.now()):
            with writing():
                endings.close(request, origin, to=status, reason=reason)


def _escalate() -> None:
    due = Request.objects.filter(status=Status.PENDING, escalates_at__lte=timezone.now())
    for request in due:
        with writing():
            now = timezone.now()
            if request.move(Status.PENDING, to=Status.PENDING, escalates_at=None, escalated_at=now):
                notifications.post(request, Delivery.Kind.ESCALATED)
                publish(request, entries.escalated(request))


def _close_unattended() -> None:
    long_ago = timezone.now() - limits.APPROVAL_LIFETIME
    queued = Request.objects.filter(status=Status.QUEUED, waiter="", agent_seen_at__lt=long_ago)
    for request in queued:
        with writing():
            reason = "The agent left before a sandbox was free."
            endings.close(request, Status.QUEUED, to=Status.LAPSED, reason=reason)


def _give_up_on_dead_runners() -> None:
    running = Request.objects.filter(status=Status.RUNNING)
    for request in running.exclude(execution__runner_id__in=Runner.live().values("id")):
        executions.give_up(request.id, "the console stopped while it was running.")
    rehearsing = Rehearsal.objects.filter(status=Status.RUNNING)
    for rehearsal in rehearsing.exclude(runner_id__in=Runner.live().values("id")):
        rehearsals.abandon(rehearsal.id, "The console stopped during the rehearsal.")


def _end_abandoned_sessions() -> None:
    long_ago = timezone.now() - limits.ABANDONED_SESSION
    reason = f"The session had no request for {limits.ABANDONED_SESSION.days} days."
    for session in Session.objects.filter(ended_at=None, active_at__lt=long_ago):
        with writing():
            endings.end_session(session, System.CONSOLE, reason)
