"""What happens because time has passed."""

from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from approvals import limits
from approvals.actions import endings, executions, notifications, processes, releases, tokens, turns
from approvals.actions.writing import publish, writing
from approvals.audit import entries
from approvals.db.prepared import Prepared, a_text, a_time
from approvals.models import Delivery, Request, Session, Status
from approvals.models.status import WAITING
from approvals.queries.access import System
from approvals.queries.readiness import readiness

_OVERDUE = {
    Status.PENDING: (Status.EXPIRED, "No reviewer answered in time. Nobody rejected it."),
    Status.APPROVED: (Status.LAPSED, executions.LAPSED),
}
_PAST_DEADLINE = Prepared(lambda: Request.objects.filter(status=a_text(0), deadline__lte=a_time(1)))
_SESSIONS_IN_LINE = Prepared(
    lambda: Request.objects.filter(status=Status.HELD, team__paused_by="").values_list(
        "session_id", flat=True
    )
)


def enforce() -> None:
    """All of it at once. A server repeats each part at a pace of its own."""
    clear_up()
    move_requests_on()


def clear_up() -> None:
    """After agents and processes that have gone. None of it is due to the second."""
    _close_unattended()
    _lapse_approvals_in_the_way()
    processes.clear_away_the_dead()
    _refuse_stranded()
    _end_abandoned_sessions()


def move_requests_on() -> None:
    tokens.expire_due()
    _close_overdue()
    _escalate()
    for session_id in set(_SESSIONS_IN_LINE.all()):
        if session_id not in turns.being_served:
            # If its analysis is long, the next round starts before this one ends.
            turns.being_served.add(session_id)
            try:
                turns.give_turns(session_id)
            finally:
                turns.being_served.discard(session_id)


def _close_overdue() -> None:
    for origin, (status, reason) in _OVERDUE.items():
        for request in _PAST_DEADLINE.all(origin.value, timezone.now()):
            with writing():
                endings.close(request, origin, to=status, reason=reason)
    for request in _PAST_DEADLINE.all(Status.AWAITING_RELEASE.value, timezone.now()):
        with writing():
            endings.discard(request, releases.EXPIRED)


def _to_escalate(now: object) -> QuerySet[Request]:
    return Request.objects.filter(status__in=WAITING, escalates_at__lte=now)


_TO_ESCALATE = Prepared(lambda: _to_escalate(a_time()))


def _escalate() -> None:
    for request in _TO_ESCALATE.all(timezone.now()):
        with writing():
            # Asked again, since another process may have been first.
            if _to_escalate(timezone.now()).filter(id=request.id).update(escalates_at=None):
                request.refresh_from_db()
                notifications.post(request, Delivery.Kind.ESCALATED)
                _note_escalation(request)


def _note_escalation(request: Request) -> None:
    if request.status == Status.PENDING:
        request.escalated_at = timezone.now()
        request.save(update_fields=["escalated_at"])
        publish(request, entries.escalated(request))
    else:
        request.held_result.escalated_at = timezone.now()
        request.held_result.save(update_fields=["escalated_at"])
        publish(request, entries.result_escalated(request, request.held_result))


def _close_unattended() -> None:
    long_ago = timezone.now() - limits.APPROVAL_LIFETIME
    queued = Request.objects.filter(status=Status.QUEUED, waiter="", agent_seen_at__lt=long_ago)
    for request in queued.exclude(is_durable=True, deadline__gt=timezone.now()):
        with writing():
            reason = "The agent left before a sandbox was free."
            endings.close(request, Status.QUEUED, to=Status.LAPSED, reason=reason)


def _lapse_approvals_in_the_way() -> None:
    """An agent that restarts and writes other code never collects what it sent before."""
    long_ago = timezone.now() - limits.APPROVAL_LIFETIME
    blocked = Request.objects.filter(status=Status.HELD, agent_seen_at__lt=long_ago)
    sessions = blocked.exclude(waiter="").values("session")
    left = Request.objects.filter(status=Status.APPROVED, is_durable=True, session__in=sessions)
    for request in left:
        assert request.verdict
        assert request.deadline
        if request.deadline - request.approval_lifetime(request.verdict) < long_ago:
            with writing():
                reason = "Nobody collected its approval, and a later request waited behind it."
                endings.close(request, Status.APPROVED, to=Status.LAPSED, reason=reason)


def _refuse_stranded() -> None:
    """No runner claims what it cannot run, so somebody else has to tell the agent."""
    long_ago = timezone.now() - timedelta(seconds=settings.MAYRUN_LEASE_SECONDS)
    stranded = Request.objects.filter(status=Status.QUEUED, execution__queued_at__lt=long_ago)
    needs = ("team_id", "session__profile_name", "session__image_id")
    for need in stranded.values_list(*needs).distinct():
        if problem := readiness(*need).problem:
            for request in stranded.filter(**dict(zip(needs, need, strict=True))):
                with writing():
                    endings.refuse_unready(request, Status.QUEUED, problem)


def _end_abandoned_sessions() -> None:
    long_ago = timezone.now() - limits.ABANDONED_SESSION
    reason = f"The session had no request for {limits.ABANDONED_SESSION.days} days."
    abandoned = Session.idle_since(long_ago).filter(ended_at=None)
    for session in abandoned.all():
        with writing():
            # Asked again, since a request may have just come.
            if abandoned.filter(id=session.id).exists():
                endings.end_session(session, System.CONSOLE, reason)
