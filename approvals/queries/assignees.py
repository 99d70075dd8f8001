"""Whom a waiting request is for: the colleague who was handed it, or else the policy's groups."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q

from approvals.models import Comment, Decision, Membership, ReleaseDecision, Request
from approvals.models.status import WAITING
from approvals.queries import routes
from approvals.queries.access import Permission


@dataclass(frozen=True)
class Assignee:
    # Such as "raj" or "security".
    label: str
    # The users whom it is for.
    names: frozenset[str]


def assignees(requests: Sequence[Request]) -> dict[UUID, Assignee]:
    """For those that wait for someone in particular, in a fixed number of queries."""
    ids = [each.id for each in requests]
    found = {
        request_id: Assignee(", ".join(each.group for each in routing.open_routes), routing.awaited)
        for request_id, routing in routes.of_waiting(ids).items()
        if routing.open_routes
    }
    for request_id, hand_over in hand_overs(ids).items():
        found[request_id] = Assignee(hand_over.to, frozenset([hand_over.to]))
    return found


@dataclass(frozen=True)
class HandOver:
    by: str
    to: str


def hand_overs(request_ids: Collection[UUID]) -> dict[UUID, HandOver]:
    """Each one's latest. It lasts for one gate, until the colleague answers or cannot review."""
    since = {"request": OuterRef("request"), "reviewer": OuterRef("colleague")}
    since["decided_at__gte"] = OuterRef("at")
    role = Membership.objects.filter(
        user=OuterRef("colleague"),
        user__is_active=True,
        team=OuterRef("request__team"),
        role__in=Permission.REVIEW.value,
    )
    rows = (
        Comment.objects.filter(request_id__in=request_ids, request__status__in=WAITING)
        .filter(Q(request__held_result=None) | Q(at__gte=F("request__held_result__held_at")))
        .exclude(colleague=None)
        .annotate(
            stands=Exists(role)
            & ~Exists(Decision.objects.filter(**since))
            & ~Exists(ReleaseDecision.objects.filter(**since))
        )
        .values_list("request_id", "author__name", "colleague__name", "stands")
    )
    latest = {key: HandOver(by, to) if stands else None for key, by, to, stands in rows}
    return {key: hand_over for key, hand_over in latest.items() if hand_over}
