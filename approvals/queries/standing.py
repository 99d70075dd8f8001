"""Which standing approvals are in force, and what one of them covers."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals.db.prepared import Prepared, a_time, an_id
from approvals.models import (
    Decision,
    PolicyVersion,
    Request,
    Session,
    StandingApproval,
    User,
    Verdict,
)
from approvals.policy.rules import Policy
from approvals.queries import obstacles
from approvals.queries.access import Permission, may
from approvals.queries.groups import case_of
from mayrun_verify.terms import Case


def in_force(now: object = None) -> QuerySet[StandingApproval]:
    return StandingApproval.objects.filter(
        ended_at=None,
        expires_at__gt=now or timezone.now(),
        session__ended_at=None,
        token__revoked_at=None,
    )


_OF_A_TOKEN = Prepared(lambda: in_force(a_time(1)).filter(token_id=an_id(0)).order_by("-id"))


def is_allowed_by(version: PolicyVersion) -> bool:
    return version.policy.standing_approvals and version.policy.approvals_needed == 1


def obstacle(request: Request, verdict: Verdict, reviewer: User) -> str:
    """Why this reviewer's standing approval could neither begin with this request, nor cover it."""
    versions = {verdict.policy, PolicyVersion.in_force(request.team_id)}
    if not all(map(is_allowed_by, versions)):
        return "The team's policy does not allow standing approvals."
    if verdict.network:
        return "A person has to grant network access for each run."
    if verdict.self_test.failed_walls or verdict.self_test.profile.profile.has_no_walls:
        return "A standing approval holds only where every wall of the sandbox does."
    if verdict.revision.editor_id:
        return "The agent did not write this version, so it will not send it again."
    if case_of(verdict, request.session).runs_unread_code:
        return "This runs code that nobody can read beforehand, so a person decides each time."
    if any(_is_for_others(each.policy, verdict, reviewer) for each in versions):
        return "The policy routes this to a group that you are not in."
    return obstacles.to_approval(request, verdict, reviewer)


def _is_for_others(policy: Policy, verdict: Verdict, reviewer: User) -> bool:
    routed = (policy.routes[each] for each in verdict.categories if each in policy.routes)
    return any(reviewer.name not in policy.groups[name] for name in routed)


def covering(request: Request, verdict: Verdict) -> StandingApproval | None:
    """For a verdict that asks for a person."""
    candidates = _OF_A_TOKEN.all(request.session.token_id, timezone.now())
    return _first_to_cover(candidates, request, verdict) if candidates else None


def still_covers(request: Request, verdict: Verdict) -> bool:
    return bool(_first_to_cover(in_force().filter(id=verdict.standing_id or 0), request, verdict))


def is_within(standing: StandingApproval, salt: str, session: Session, case: Case) -> bool:
    """Whether the request has no term that the reviewer was not shown."""
    if standing.token_id != session.token_id or standing.session_id not in (None, session.id):
        return False
    is_exact = standing.session_id is None
    return case.seals(salt, is_exact=is_exact) <= set(standing.seals)


def _first_to_cover(
    candidates: Iterable[StandingApproval], request: Request, verdict: Verdict
) -> StandingApproval | None:
    # One case for all of them, since it hashes the whole code and the write lock is held.
    case = case_of(verdict, request.session)
    within = (each for each in candidates if is_within(each, each.salt, request.session, case))
    return next((each for each in within if _holds(each, request, verdict)), None)


def _holds(standing: StandingApproval, request: Request, verdict: Verdict) -> bool:
    reviewer = standing.decision.reviewer
    return (
        may(reviewer, Permission.REVIEW, request.team_id)
        and not obstacle(request, verdict, reviewer)
        and not _is_outranked(standing, verdict)
    )


def is_the_code_that_was_read(standing: StandingApproval, verdict: Verdict) -> bool:
    return standing.decision.verdict.revision.sha256 == verdict.revision.sha256


def _is_outranked(standing: StandingApproval, verdict: Verdict) -> bool:
    """By anyone's rejection of this code, unless this very code was approved after that."""
    is_later = Q(decided_at__gte=standing.decision.decided_at)
    return Decision.objects.filter(
        is_later if is_the_code_that_was_read(standing, verdict) else Q(),
        approved=False,
        request__team_id=standing.team_id,
        request__revisions__sha256=verdict.revision.sha256,
    ).exists()
