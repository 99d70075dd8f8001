"""What a reviewer does with a request."""

from django.utils import timezone

from approvals import limits
from approvals.access import Permission, ensure
from approvals.actions import endings
from approvals.actions.writing import publish, writing
from approvals.audit import entries
from approvals.errors import Conflict
from approvals.models import Decision, Request, Status, User
from approvals.text import checked_text


@writing()
def approve(request: Request, reviewer: User, digest: str, note: str = "") -> None:
    _ensure_may_decide(request, reviewer, digest)
    lapses_at = timezone.now() + limits.APPROVAL_LIFETIME
    if not request.move(Status.PENDING, to=Status.APPROVED, deadline=lapses_at):
        raise _too_late(request)
    _store(request, reviewer, digest, note, approved=True)


@writing()
def reject(request: Request, reviewer: User, digest: str, reason: str = "") -> None:
    _ensure_may_decide(request, reviewer, digest)
    if not request.move(Status.PENDING, to=Status.REJECTED):
        raise _too_late(request)
    _store(request, reviewer, digest, reason, approved=False)
    endings.count_round(request.session, failed=True)


@writing()
def stop(request: Request, reviewer: User) -> None:
    ensure(reviewer, Permission.REVIEW, request.team_id)
    request.refresh_from_db()
    if not request.is_open:
        raise Conflict("It has already ended.")
    endings.call_off(request, reviewer, f"Stopped by {reviewer.name} before it started.")


def _ensure_may_decide(request: Request, reviewer: User, digest: str) -> None:
    ensure(reviewer, Permission.REVIEW, request.team_id)
    request.refresh_from_db()
    if request.status != Status.PENDING:
        raise _too_late(request)
    if request.deadline is None or request.deadline <= timezone.now():
        raise Conflict("This request has expired. Your decision was not recorded.")
    if request.verdict is None or request.verdict.digest != digest:
        raise Conflict("This is not the code that your page showed. Read it again.")


def _too_late(request: Request) -> Conflict:
    if standing := request.decisions.last():
        verb = "approved" if standing.approved else "rejected"
        cause = f"{standing.reviewer.name} already {verb} this request"
    else:
        cause = f"This request is not up for review: {request.get_status_display().lower()}"
    return Conflict(f"{cause}. Your decision was not recorded.")


def _store(request: Request, reviewer: User, digest: str, reason: str, *, approved: bool) -> None:
    decision = Decision.objects.create(
        request=request,
        reviewer=reviewer,
        digest=digest,
        approved=approved,
        reason=checked_text(reason, "reason", limits.REASON_LENGTH),
    )
    publish(request, entries.decided(request, decision))
