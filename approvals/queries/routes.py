"""Which of the policy's groups must approve a request, and who in them still can."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet

from approvals.models import (
    Decision,
    HeldResult,
    Membership,
    PolicyVersion,
    ReleaseDecision,
    Request,
    Verdict,
)
from approvals.models.status import WAITING, Status
from approvals.policy.findings import Category
from approvals.policy.results import Concern
from approvals.policy.rules import InvalidPolicy, Policy
from approvals.queries.access import Permission


@dataclass(frozen=True)
class Route:
    group: str
    categories: tuple[Category, ...]
    members: tuple[str, ...]
    # The members whose yes to this request would count.
    able: frozenset[str]


@dataclass(frozen=True)
class Routing:
    """How one gate of a request stands with its groups. Most requests have no route."""

    routes: tuple[Route, ...] = ()
    # Those whose yes counts, in a group or not.
    approvers: frozenset[str] = frozenset()
    needed: int = 0

    @property
    def unmet(self) -> list[Route]:
        return [each for each in self.routes if not each.able & self.approvers]

    @property
    def open_routes(self) -> list[Route]:
        """With none, any reviewer may approve. So small groups never block a larger quorum."""
        is_short = len(self.approvers) < self.needed
        return [
            each
            for each in self.routes
            if each in self.unmet or (is_short and each.able - self.approvers)
        ]

    @property
    def awaited(self) -> frozenset[str]:
        return frozenset(name for each in self.open_routes for name in each.able) - self.approvers


def of_code(request: Request, verdict: Verdict) -> Routing:
    policy = verdict.policy.policy
    if not policy.routes:
        return Routing()
    categories = verdict.categories
    if verdict.revision.editor_id:
        # Analysis can be fooled, so no edit takes a request away from its group.
        original = Verdict.objects.get(revision__request=request, revision__number=1)
        categories += original.categories
    said_yes = verdict.decisions.filter(approved=True).values_list("reviewer_id", flat=True)
    return _of_one(request, policy, categories, said_yes)


def of_result(request: Request) -> Routing:
    said_yes = request.release_decisions.filter(approved=True).values_list("reviewer_id", flat=True)
    policy = request.execution.verdict.policy.policy
    return _of_one(request, policy, _categories_of(request.held_result), said_yes)


def of_waiting(request_ids: Collection[UUID]) -> dict[UUID, Routing]:
    """For those that have a route at the gate where they wait, in a fixed number of queries."""
    waiting = Request.objects.filter(id__in=request_ids, status__in=WAITING)
    policies = _with_routes(PolicyVersion.objects.filter(id__in=waiting.values("verdict__policy")))
    if not policies:
        return {}
    routed = waiting.filter(verdict__policy__in=list(policies))
    requests = routed.select_related("verdict", "held_result", "session__token")
    originals = Verdict.objects.filter(revision__request__in=routed, revision__number=1)
    before_edits = {
        each.revision.request_id: each.categories
        for each in originals.exclude(id__in=routed.values("verdict"))
        .select_related("revision")
        .only("stored_findings", "revision__request_id")
    }
    approvals = _said_yes(Decision.objects.filter(request__in=routed), "verdict_id")
    releases = _said_yes(ReleaseDecision.objects.filter(request__in=routed), "request_id")
    found, reviewers = {}, reviewers_of({each.team_id for each in requests})
    for request in requests:
        verdict = request.verdict
        assert verdict
        if request.status == Status.PENDING:
            categories = verdict.categories + before_edits.get(request.id, [])
            votes = approvals[verdict.id]
        else:
            categories, votes = _categories_of(request.held_result), releases[request.id]
        policy = policies[verdict.policy_id]
        found[request.id] = _routing(request, policy, categories, votes, reviewers[request.team_id])
    return {key: routing for key, routing in found.items() if routing.routes}


def reviewers_of(team_ids: Collection[int]) -> dict[int, dict[int, str]]:
    """By team, the id and name of each who may review there."""
    members = Membership.objects.filter(
        team_id__in=team_ids, role__in=Permission.REVIEW.value, user__is_active=True
    )
    found: dict[int, dict[int, str]] = {team_id: {} for team_id in team_ids}
    for team_id, user_id, name in members.values_list("team_id", "user_id", "user__name"):
        found[team_id][user_id] = name
    return found


def _said_yes(votes: QuerySet[Decision | ReleaseDecision], key: str) -> dict[object, list[int]]:
    found: dict[object, list[int]] = defaultdict(list)
    for subject, reviewer_id in votes.filter(approved=True).values_list(key, "reviewer_id"):
        found[subject].append(reviewer_id)
    return found


def _with_routes(versions: Iterable[PolicyVersion]) -> dict[int, Policy]:
    found = {}
    for version in versions:
        # Nothing can be approved under a broken one, but the list must still open.
        with suppress(InvalidPolicy):
            if version.policy.routes:
                found[version.id] = version.policy
    return found


def _categories_of(held: HeldResult) -> list[Category]:
    return [Category.DESTRUCTIVE] if Concern.DESTRUCTIVE in held.concerns else []


def _of_one(
    request: Request, policy: Policy, categories: Collection[Category], said_yes: Iterable[int]
) -> Routing:
    if policy.routes.keys().isdisjoint(categories):
        return Routing()
    reviewers = reviewers_of([request.team_id])[request.team_id]
    return _routing(request, policy, categories, said_yes, reviewers)


def _routing(
    request: Request,
    policy: Policy,
    categories: Collection[Category],
    said_yes: Iterable[int],
    reviewers: Mapping[int, str],
) -> Routing:
    barred = None if policy.owner_may_approve else request.session.token.owner_id
    able = frozenset(name for user_id, name in reviewers.items() if user_id != barred)
    routes = []
    for group, members in policy.groups.items():
        sent = (each for each in Category if policy.routes.get(each) == group)
        if causes := tuple(each for each in sent if each in categories):
            routes.append(Route(group, causes, members, able.intersection(members)))
    approvers = frozenset(reviewers[user_id] for user_id in said_yes if user_id in reviewers)
    return Routing(tuple(routes), approvers, policy.approvals_needed)
