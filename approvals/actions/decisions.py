"""What a reviewer does with a request."""

from django.utils import timezone

from approvals import limits
from approvals.actions import endings
from approvals.actions.writing import publish, writing
from approvals.attributions import Attribution
from approvals.audit import entries
from approvals.errors import Conflict
from approvals.models import Decision, Request, Status, User, Verdict
from approvals.queries import obstacles
from approvals.queries.access import Permission, ensure
from approvals.text import checked_text


@writing()
def approve(request: Request, reviewer: User, digest: str, note: str = "") -> None:
    verdict = ensure_may_decide(request, reviewer, digest)
    if obstacle := obstacles.to_approval(request, verdict, reviewer):
        raise Conflict(obstacle)
    decision = _store(verdict, request, reviewer, note, approved=True)
    lapses_at = timezone.now() + limits.APPROVAL_LIFETIME
    if not obstacles.lacks_approvals(request, verdict) and not request.move(
        Status.PENDING, to=Status.APPROVED, deadline=lapses_at
    ):
        raise _too_late(request)
    publish(request, entries.decided(request, decision))


@writing()
def reject(request: Request, reviewer: User, digest: str, reason: str = "") -> None:
    """One rejection outweighs any number of approvals."""
    verdict = ensure_may_decide(request, reviewer, digest)
    if not request.move(Status.PENDING, to=Status.REJECTED):
        raise _too_late(request)
    decision = _store(verdict, request, reviewer, reason, approved=False)
    publish(request, entries.decided(request, decision))
    endings.count_round(request.session, failed=True)


@writing()
def stop(request: Request, reviewer: User) -> None:
    ensure(reviewer, Permission.REVIEW, request.team_id)
    request.refresh_from_db()
    if not request.is_open:
        raise Conflict("It has already ended.")
    if request.status == Status.AWAITING_RELEASE:
        raise Conflict("It has already run. Release or discard its result.")
    endings.call_off(request, reviewer, Attribution.STOPPED_EARLY.to(reviewer.name))


def ensure_may_decide(request: Request, reviewer: User, digest: str) -> Verdict:
    ensure(reviewer, Permission.REVIEW, request.team_id)
    request.read_again()
    if request.status != Status.PENDING:
        raise _too_late(request)
    if request.deadline is None or request.deadline <= timezone.now():
        raise Conflict("This request has expired. Your decision was not recorded.")
    if request.verdict is None or request.verdict.digest != digest:
        raise Conflict("This is not the code that your page showed. Read it again.")
    return request.verdict


def _too_late(request: Request) -> Conflict:
    if (standing := request.decisions.last()) and request.status != Status.EXPIRED:
        verb = "approved" if standing.approved else "rejected"
        cause = f"{standing.reviewer.name} already {verb} this request"
    else:
        cause = f"This request is not up for review: {request.get_status_display().lower()}"
    return Conflict(f"{cause}. Your decision was not recorded.")


def _store(
    verdict: Verdict, request: Request, reviewer: User, reason: str, *, approved: bool
) -> Decision:
    return Decision.objects.create(
        request=request,
        reviewer=reviewer,
        verdict=verdict,
        digest=verdict.digest,
        approved=approved,
        reason=checked_text(reason, "reason", limits.REASON_LENGTH),
    )
