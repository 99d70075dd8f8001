"""Approvals that also cover later requests: giving one, and ending it."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from approvals import limits
from approvals.actions import decisions
from approvals.actions.writing import writing
from approvals.audit import entries
from approvals.audit.log import record
from approvals.errors import Conflict, Invalid, TooLarge
from approvals.models import Decision, PolicyVersion, Request, StandingApproval, User
from approvals.models.standing import StandingEnd
from approvals.queries import standing as standings
from approvals.queries.access import Permission, ensure, may
from approvals.queries.groups import case_of


@writing()
def grant(
    request: Request, reviewer: User, digest: str, note: str = "", *, days: int | None = None
) -> StandingApproval:
    """Approves the request and, with `days`, its exact code for its agent; or else its session."""
    verdict, session = decisions.ensure_may_decide(request, reviewer, digest), request.session
    if obstacle := standings.obstacle(request, verdict, reviewer):
        raise Conflict(obstacle)
    if days is not None and not 1 <= days <= limits.STANDING_DAYS:
        raise Invalid(f"A standing approval lasts from 1 to {limits.STANDING_DAYS} days.")
    if standings.in_force().filter(token=session.token_id).count() >= limits.STANDING_APPROVALS:
        raise TooLarge(
            f"This agent has {limits.STANDING_APPROVALS} standing approvals. Revoke some first."
        )
    decision = decisions.new_decision(request, reviewer, note, approved=True)
    salt = secrets.token_hex(32)
    lifetime = timedelta(days=days) if days else limits.SESSION_APPROVAL_LIFETIME
    standing = StandingApproval.objects.create(
        decision=decision,
        team_id=request.team_id,
        token_id=session.token_id,
        session=None if days else session,
        seals=sorted(case_of(verdict, session).seals(salt, is_exact=bool(days))),
        salt=salt,
        expires_at=decision.decided_at + lifetime,
    )
    decisions.take_effect(request, decision)
    standing.granted_in = record(entries.standing_granted(standing))
    standing.save(update_fields=["granted_in"])
    return standing


@writing()
def revoke(standing: StandingApproval, reviewer: User) -> None:
    """Any reviewer of the team may. What it has approved, and has not started, will not run."""
    ensure(reviewer, Permission.REVIEW, standing.team_id)
    if not standings.in_force().filter(id=standing.id).exists():
        raise Conflict("That standing approval has already ended.")
    _end(standing, StandingEnd.REVOKED, reviewer)


def end_void(*team_ids: int) -> None:
    """After a change of roles or policy, or an erasure. Undoing that must not bring one back."""
    found = standings.in_force().filter(team__in=team_ids).select_related("decision__reviewer")
    for standing in found.order_by("id"):
        if not standing.salt:
            _end(standing, StandingEnd.ERASED)
        elif not may(standing.decision.reviewer, Permission.REVIEW, standing.team_id):
            _end(standing, StandingEnd.ROLE)
        elif not standings.is_allowed_by(PolicyVersion.in_force(standing.team_id)):
            _end(standing, StandingEnd.POLICY)


def end_outranked_by(requests: Sequence[Request]) -> None:
    """Before they are erased, since a rejection then no longer says which code it was of."""
    rejections = Decision.objects.filter(request__in=requests, approved=False)
    for team_id, code, at in rejections.values_list(
        "request__team", "request__revisions__sha256", "decided_at"
    ):
        for standing in standings.in_force().filter(
            team=team_id, decision__verdict__revision__sha256=code, decision__decided_at__lte=at
        ):
            _end(standing, StandingEnd.REJECTED)


def _end(standing: StandingApproval, end: StandingEnd, by: User | None = None) -> None:
    standing.ended_at, standing.end, standing.ended_by = timezone.now(), end.value, by
    standing.ended_in = record(entries.standing_ended(standing))
    standing.save(update_fields=["ended_at", "end", "ended_by", "ended_in"])
