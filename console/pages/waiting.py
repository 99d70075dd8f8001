"""All that waits for a person, in groups. A list has to know all of it to rank and to count."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery, TextField
from django.db.models.functions import Cast
from django.utils import timezone
from django.utils.crypto import salted_hmac

from approvals import limits
from approvals.db.prepared import Prepared, PreparedForIds, a_time, an_id
from approvals.models import Event, Request, SelfTest, Status
from approvals.models.status import WAITING
from approvals.queries.assignees import Assignee, assignees
from approvals.queries.groups import likeness_of
from approvals.queries.routes import reviewers_of
from console.pages import gravity
from console.pages.presence import Presence

READ_AT_ONCE = 128


class Member(NamedTuple):
    """What a list needs of a waiting request. It has none of its content."""

    id: UUID
    last_event: int
    status: str
    group_key: str
    # The lower, the worse.
    rank: int
    kinds: frozenset[str]
    agent: str
    has_work_dir: bool
    assignee: Assignee | None
    submitted_at: datetime
    deadline: datetime | None
    is_escalated: bool
    is_durable: bool
    presence: Presence


@dataclass
class Group:
    """Requests that share a row, oldest first. A held result is always alone."""

    key: str
    members: list[Member]

    @property
    def first(self) -> Member:
        """The one to read: a decision helps most where an agent still waits for it."""
        return min(self.members, key=attrgetter("presence"))

    @cached_property
    def ids(self) -> frozenset[UUID]:
        return frozenset(each.id for each in self.members)

    @property
    def presence(self) -> Presence:
        return self.first.presence

    @property
    def is_escalated(self) -> bool:
        return any(each.is_escalated for each in self.members)

    @property
    def has_work_dir(self) -> bool:
        return any(each.has_work_dir for each in self.members)

    @property
    def rank(self) -> int:
        return min(each.rank for each in self.members)

    @property
    def deadline(self) -> datetime | None:
        return min((each.deadline for each in self.members if each.deadline), default=None)

    @property
    def agents(self) -> list[str]:
        return list(dict.fromkeys(each.agent for each in self.members))

    @cached_property
    def assignees(self) -> str:
        """Such as "For raj" or, where only some members are, "2 for raj"."""
        labels = [each.assignee.label for each in self.members if each.assignee]
        whose = "For" if len(labels) == len(self.members) else f"{len(labels):,} for"
        return f"{whose} {', '.join(dict.fromkeys(labels))}" if labels else ""

    @cached_property
    def version(self) -> str:
        events = sum(each.last_event for each in self.members)
        whom = zlib.crc32(self.assignees.encode())
        return f"{len(self.members)}.{events}.{self.presence:d}.{whom:x}"


def group_key(request: Request) -> str:
    """Pages carry it, so it is keyed: a plain digest would confirm a guess at a masked value."""
    if request.status != Status.PENDING:
        return str(request.id)
    return salted_hmac(__name__, f"{request.team_id} {likeness_of(request)}").hexdigest()[:24]


def grouped(members: Iterable[Member], *, worst_first: bool) -> list[Group]:
    """Oldest or worst first, but those whose agents have all gone come last.

    An agent that waits now comes before a night's requests that can wait for hours more.
    """

    def place(group: Group) -> tuple[int, ...]:
        presence = group.presence
        return presence is Presence.AWAY, group.rank if worst_first else 0, presence

    by_key: dict[str, list[Member]] = {}
    for member in sorted(members, key=lambda each: each.submitted_at):
        by_key.setdefault(member.group_key, []).append(member)
    groups = (Group(*each) for each in by_key.items())
    return sorted(groups, key=place)


# By team, who could review and what waited when it was last read, by id as the database spells it.
_known: dict[int, tuple[object, dict[str, Member]]] = {}


def waiting_in(team_id: int) -> list[Member]:
    """A request is read again only after an event of its own."""
    found = _WAITING.all(team_id, timezone.now() - limits.AGENT_GRACE)
    reviewers = reviewers_of([team_id]) if found else None
    known_to, known = _known.get(team_id, (None, {}))
    if found and known_to != reviewers:
        whose = assignees([Request(id=each.id) for each in known.values()])
        known = {key: each._replace(assignee=whose.get(each.id)) for key, each in known.items()}
    members, unread = {}, []
    for key, last_event, agent_waits in found:
        member = known.get(key)
        if member is None or member.last_event != last_event:
            unread.append((key, last_event, agent_waits))
            continue
        presence = Presence.given(agent_waits=agent_waits, is_durable=member.is_durable)
        members[key] = member if member.presence is presence else member._replace(presence=presence)
    for start in range(0, len(unread), READ_AT_ONCE):
        members |= _read(unread[start : start + READ_AT_ONCE])
    _known[team_id] = reviewers, members
    return list(members.values())


def _read(found: Sequence[tuple[str, int, bool]]) -> dict[str, Member]:
    by_id = {UUID(key): (key, last_event) for key, last_event, _ in found}
    requests = [each for each in _REQUESTS.all(by_id) if each.needs_a_person]
    members, whose, self_test = {}, assignees(requests), cache(SelfTest.with_profile)
    for request in requests:
        verdict, held = request.verdict, getattr(request, "held_result", None)
        assert verdict
        verdict.self_test = self_test(verdict.self_test_id)
        key, last_event = by_id[request.id]
        has_work_dir = bool(request.session.has_work_dir)
        members[key] = Member(
            id=request.id,
            last_event=last_event,
            status=request.status,
            group_key=group_key(request),
            # Of two that are as grave, the one that reaches a real folder is worse.
            rank=2 * gravity.of_request(request) - has_work_dir,
            kinds=frozenset([*verdict.categories, *(held.concerns if held else ())]),
            agent=request.session.token.name,
            has_work_dir=has_work_dir,
            assignee=whose.get(request.id),
            submitted_at=request.submitted_at,
            deadline=request.deadline,
            is_escalated=request.is_escalated,
            is_durable=request.is_durable,
            presence=Presence.of(request),
        )
    return members


def _waiting() -> QuerySet[Request, Any]:
    events = Event.objects.filter(request_id=OuterRef("id")).order_by("-number")
    # Making a UUID of each id would take longer than the query.
    columns: tuple[Any, ...] = (
        Cast("id", TextField()),
        Subquery(events.values("number")[:1]),
        Request.has_a_waiting_agent(a_time(1)),
    )
    return Request.objects.filter(team_id=an_id(), status__in=WAITING).values_list(*columns)


_WAITING = Prepared(_waiting)
_REQUESTS = PreparedForIds(
    lambda ids: (
        Request.objects.filter(id__in=ids)
        .select_related("session__token", "verdict__revision", "held_result")
        .defer("task", "explanation", "held_result__draft")
    )
)
