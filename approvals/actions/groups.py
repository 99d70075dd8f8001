"""One click that decides several requests. Each gets a decision and an event of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from uuid import UUID

from approvals import limits
from approvals.actions import decisions
from approvals.actions.writing import writing
from approvals.audit.log import Entry, record
from approvals.errors import Conflict, Invalid, TooLarge
from approvals.models import EventKind, Request, User
from approvals.queries import groups


@dataclass(frozen=True)
class Tally:
    decided: list[Request]
    # Those that were shown and are left as they are, each with the cause.
    passed_over: list[tuple[Request, str]]


@writing()
def decide_all(
    read: Request,
    reviewer: User,
    digest: str,
    shown: Mapping[UUID, str],
    reason: str = "",
    *,
    approved: bool,
) -> Tally:
    """Decides the request that was read, and those shown beside it, by id with their digests."""
    if len(shown) > limits.GROUP:
        raise TooLarge(f"One decision covers at most {limits.GROUP} other requests.")
    ensure_may_vote = decisions.ensure_may_approve if approved else decisions.ensure_may_decide
    ensure_may_vote(read, reviewer, digest)
    likeness, tally = groups.likeness_of(read), Tally([read], [])
    others = Request.objects.filter(id__in=list(shown), team_id=read.team_id).exclude(id=read.id)
    if len(others) != len(shown.keys() - {read.id}):
        raise Invalid("That group has a request that this team does not. Reload the page.")
    for request in sorted(others, key=lambda each: each.submitted_at):
        try:
            ensure_may_vote(request, reviewer, shown[request.id])
            if groups.likeness_of(request) != likeness:
                raise Conflict("Its code or its findings are not those that you read.")
        except Conflict as conflict:
            tally.passed_over.append((request, str(conflict)))
        else:
            tally.decided.append(request)
    ids = [str(each.id) for each in tally.decided]
    data = {"request": str(read.id), "requests": ids, "approved": approved}
    event = record(Entry(kind=EventKind.GROUP_DECIDED, by=reviewer, team=read.team_id, data=data))
    vote = decisions.store_approval if approved else decisions.store_rejection
    for request in tally.decided:
        vote(request, reviewer, reason, group=event, likeness=likeness)
    return tally
