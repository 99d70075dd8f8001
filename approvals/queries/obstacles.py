"""What stands in a person's way, as a sentence or else "". Pages show it, and actions refuse."""

from collections.abc import Sequence

from django.db.models import Q, QuerySet

from approvals.models import (
    Decision,
    PolicyVersion,
    Rehearsal,
    ReleaseDecision,
    Request,
    Retention,
    Session,
    User,
    Verdict,
)
from approvals.queries import routes
from approvals.queries.access import Permission

OWNERLESS = (
    "The team's policy bars a token's owner from approving, and this token has no owner. "
    "Replace it with one from the admin page, or from `mayrun token create NAME --owner USER`."
)


def counted_approvals(request: Request, verdict: Verdict) -> QuerySet[Decision]:
    return verdict.decisions.filter(still_counts(request))


def still_counts(request: Request) -> Q:
    """A yes counts only while whoever gave it may still review."""
    return Q(
        approved=True,
        reviewer__is_active=True,
        reviewer__memberships__team_id=request.team_id,
        reviewer__memberships__role__in=Permission.REVIEW.value,
    )


def lacks_approvals(request: Request, verdict: Verdict) -> bool:
    is_short = counted_approvals(request, verdict).count() < verdict.policy.policy.approvals_needed
    return is_short or bool(routes.of_code(request, verdict).unmet)


def to_approval(request: Request, verdict: Verdict, reviewer: User) -> str:
    if lacks_an_owner(request, verdict.policy):
        return OWNERLESS
    if is_barred_as_owner(request, verdict.policy, reviewer):
        return "You own this agent's token, so the policy needs someone else to approve."
    routing = routes.of_code(request, verdict)
    if verdict.decisions.filter(reviewer=reviewer, approved=True).exists():
        return f"You have approved this. {_who_else(routing)}"
    return _to_an_outsider(routing, reviewer, "approve")


def to_edit(request: Request, verdict: Verdict, editor: User) -> str:
    """An edit is its editor's approval too, and voids those that the groups gave."""
    routing = routes.of_code(request, verdict)
    if not routing.routes or any(editor.name in each.members for each in routing.routes):
        return ""
    return f"{_where_it_goes(routing.routes)} Only a member can edit it."


def _who_else(routing: routes.Routing) -> str:
    if not routing.open_routes:
        return "It needs someone else too."
    groups = " and ".join(each.group for each in routing.open_routes)
    return _dead_end(routing) or f"It needs someone else too, from {groups}."


def _to_an_outsider(routing: routes.Routing, reviewer: User, verb: str) -> str:
    if not routing.open_routes or reviewer.name in routing.awaited:
        return ""
    ending = _dead_end(routing) or f"Only a member can {verb} it."
    return f"{_where_it_goes(routing.open_routes)} {ending}"


def _where_it_goes(some: Sequence[routes.Route]) -> str:
    ways = (f"{' and '.join(each.categories)} findings to the group {each.group}" for each in some)
    return f"The policy sends {', and '.join(ways)}."


def _dead_end(routing: routes.Routing) -> str:
    empty = " or ".join(each.group for each in routing.unmet if not each.able)
    return empty and f"Nobody in {empty} can review this. Tell an admin."


def lacks_an_owner(request: Request, version: PolicyVersion) -> bool:
    return not version.policy.owner_may_approve and request.session.token.owner_id is None


def is_barred_as_owner(request: Request, version: PolicyVersion, reviewer: User) -> bool:
    return request.session.token.owner_id == reviewer.id and not version.policy.owner_may_approve


def counted_releases(request: Request) -> QuerySet[ReleaseDecision]:
    return request.release_decisions.filter(still_counts(request))


def lacks_releases(request: Request) -> bool:
    needed = request.execution.verdict.policy.policy.approvals_needed
    return counted_releases(request).count() < needed or bool(routes.of_result(request).unmet)


def to_release(request: Request, reviewer: User) -> str:
    if request.team.paused_by:
        return f"The team was paused by {request.team.paused_by}. Resume it to release anything."
    if is_barred_as_owner(request, request.execution.verdict.policy, reviewer):
        return "You own this agent's token, so the policy needs someone else to release."
    routing = routes.of_result(request)
    if request.release_decisions.filter(reviewer=reviewer, approved=True).exists():
        return f"You have released this. {_who_else(routing)}"
    return _to_an_outsider(routing, reviewer, "release")


def to_rehearsal(request: Request, verdict: Verdict) -> str:
    if not verdict.self_test.profile.profile.rehearsal:
        return "This profile does not allow rehearsals."
    if verdict.kernel and verdict.kernel["cells"]:
        return "A rehearsal would lack the kernel's state, and earlier cells are never run again."
    if verdict.self_test.failed_walls or verdict.self_test.unkept:
        return "Code that nobody has approved runs only where every wall holds."
    return "The team is paused." if request.team.paused_by else ""


def to_passing(request: Request, reviewer: User) -> str:
    """Either the policy that approved the run or the one in force can bar its owner."""
    versions = [PolicyVersion.in_force(request.team_id), request.verdict and request.verdict.policy]
    if any(is_barred_as_owner(request, version, reviewer) for version in versions if version):
        return "You own this agent's token, so the policy needs someone else to pass it."
    return ""


def to_erasure(session: Session, request: Request | None) -> str:
    session.refresh_from_db()
    if session.erasures.filter(request=request).exists():
        return "It has already been erased."
    if Retention.of(session.team).hold_reason:
        return "The team is under a legal hold, so nothing can be erased until that is lifted."
    if not session.ended_at or any(each.is_open for each in session.requests.only("status")):
        return "The session is still open and needs its files. End it first, on its timeline."
    rehearsals = Rehearsal.objects.filter(request__session=session, ended_at=None)
    return "A rehearsal is still stopping. Try again in a moment." if rehearsals.exists() else ""
