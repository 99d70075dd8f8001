"""The list on the left: what waits for a reviewer, or what happened lately."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cache, cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals import limits
from approvals.db.prepared import Given, PreparedForIds, a_time
from approvals.models import Erasure, Request, SelfTest, SpotCheck, Status, Team, Token
from approvals.models.status import OPEN, WAITING
from approvals.policy.findings import Category
from approvals.policy.results import Concern
from approvals.queries.masks import Mask, policy_in_force
from approvals.queries.readiness import runner_readiness
from approvals.text import storable
from console.pages.gist import Gist
from console.pages.presence import Presence
from console.pages.waiting import Group, Member, grouped, waiting_in

MAX_ROWS = 100
FILTERS = ("finding", "agent", "team")


class Tab(StrEnum):
    WAITING = "queue"
    CHECKS = "spot-checks"
    HISTORY = "history"


class Standing(NamedTuple):
    """All that can change in a row. It is far cheaper to read than the row."""

    id: UUID
    status: str
    verdict_id: int | None
    agent_waits: bool
    is_escalated: bool
    is_unchecked: bool
    is_erased: bool
    is_durable: bool
    collected_at: datetime | None

    @property
    def needs_a_person(self) -> bool:
        return self.is_unchecked or self.status in WAITING

    @property
    def can_change(self) -> bool:
        return self.is_unchecked or self.status in OPEN

    @property
    def version(self) -> str:
        is_uncollected = self.is_durable and self.collected_at is None
        is_awaited = (self.status in OPEN or is_uncollected) and self.agent_waits
        flags = (is_awaited, self.is_escalated, self.is_unchecked, self.is_erased, is_uncollected)
        return f"{self.status}.{self.verdict_id}.{''.join(str(int(flag)) for flag in flags)}"


@dataclass(frozen=True)
class Row:
    # The one that it opens.
    request: Request
    # None unless it is on the list of what waits, and still does.
    group: Group | None
    mask: Mask
    inbox: "Inbox"

    @property
    def spot_check(self) -> SpotCheck | None:
        return getattr(self.request, "spot_check", None)

    @cached_property
    def gist(self) -> Gist | None:
        if self.standing.is_erased:
            return None
        has_work_dir = (self.group or self.request.session).has_work_dir
        return Gist(self.request, self.mask, has_work_dir=bool(has_work_dir))

    @cached_property
    def standing(self) -> Standing:
        item, check = self.request, self.spot_check
        flags = (item.agent_waits, item.is_escalated, bool(check and check.is_fine is None))
        rest = (hasattr(item, "erasure"), item.is_durable, item.collected_at)
        return Standing(item.id, item.status, item.verdict_id, *flags, *rest)

    @property
    def version(self) -> str:
        return (self.group or self.standing).version

    @cached_property
    def due(self) -> str:
        """What it needs a person for, if anything."""
        if not self.group and not self.standing.needs_a_person:
            return ""
        status = self.group.first.status if self.group else self.request.status
        return f"{status} escalated" if self.is_escalated else status

    @property
    def count(self) -> int:
        return len(self.group.members) if self.group else 1

    @property
    def agents(self) -> str:
        return ", ".join(self.group.agents) if self.group else self.request.session.token.name

    @property
    def deadline(self) -> datetime | None:
        return (self.group or self.request).deadline if self.request.needs_a_person else None

    @property
    def is_away(self) -> bool:
        return self._presence is Presence.AWAY

    @property
    def collects_later(self) -> bool:
        return self._presence is Presence.LATER

    @property
    def _presence(self) -> Presence | None:
        if self.group:
            return self.group.presence
        return Presence.of(self.request) if self.request.needs_a_person else None

    @property
    def is_uncollected(self) -> bool:
        """Only History says so, since the other lists stop watching a request that has ended."""
        item = self.request
        is_left = item.awaits_collection and not item.is_open and not item.agent_waits
        return is_left and self.inbox.tab is Tab.HISTORY

    @property
    def is_escalated(self) -> bool:
        return (self.group or self.request).is_escalated


class Inbox:
    def __init__(
        self,
        teams: Iterable[Team],
        tab: str,
        query: Mapping[str, Any],
        viewer: str = "",
        read_waiting: Callable[[int], list[Member]] = waiting_in,
    ) -> None:
        """`viewer` is the user's name. Only the filter "For me" depends on it."""
        self.tab = Tab(tab)
        self.filters = {name: storable(query[name]) for name in FILTERS if query.get(name)}
        self.is_for_me = self.tab is Tab.WAITING and query.get("for") == "me"
        if self.is_for_me:
            self.filters["for"] = "me"
        self.is_yet_to_run = self.tab is Tab.HISTORY and query.get("status") == Status.APPROVED
        if self.is_yet_to_run:
            self.filters["status"] = Status.APPROVED.value
        self.is_worst_first = query.get("order") == "worst"
        self.teams = list(teams)
        self._viewer, self._read_waiting = viewer, read_waiting
        self._requests = Request.objects.filter(team__in=self.teams)

    @cached_property
    def query(self) -> str:
        """Keeps the filters and the order, in links and in the socket's address."""
        kept = self.filters | ({"order": "worst"} if self.is_worst_first else {})
        return f"?{urlencode(kept)}" if kept else ""

    @property
    def categories(self) -> list[str]:
        return list(dict.fromkeys(map(str, [*Category, *Concern])))

    @property
    def agents(self) -> list[str]:
        tokens = Token.objects.filter(team__in=self.teams, role=Token.Role.AGENT, revoked_at=None)
        return sorted(set(tokens.values_list("name", flat=True)))

    @cached_property
    def listed(self) -> dict[UUID, Group | None]:
        """The request that each row opens, in order."""
        if self.tab is Tab.HISTORY:
            # An agent makes many file operations. Most are only on its session's timeline.
            notable = self._requests.filter(Q(is_file_operation=False) | ~Q(held_result=None))
            latest = self._filtered(notable).order_by("-submitted_at")
            return dict.fromkeys(latest.values_list("id", flat=True)[:MAX_ROWS])
        return self.due

    def rows_of(self, groups: Mapping[UUID, Group | None]) -> list[Row]:
        """For the request that each is to open, in the order given."""
        requests = {each.id: each for each in _REQUESTS.all(groups)}
        self_test, policy = cache(SelfTest.with_profile), cache(policy_in_force)
        for verdict in filter(None, (request.verdict for request in requests.values())):
            verdict.self_test = self_test(verdict.self_test_id)
        return [
            Row(request, groups[request.id], Mask(request.session, policy(request.team_id)), self)
            for request in map(requests.__getitem__, groups)
        ]

    def standings_of(self, ids: Collection[UUID]) -> dict[UUID, Standing]:
        found = _STANDINGS.all(ids, timezone.now() - limits.AGENT_GRACE)
        # The team is checked here, or the database would go through all of the team's requests.
        mine = {team.id for team in self.teams}
        return {row[0]: Standing(*row) for team_id, *row in found if team_id in mine}

    @cached_property
    def due(self) -> dict[UUID, Group | None]:
        """What belongs on a list that grows."""
        if self.tab is Tab.CHECKS:
            oldest = self._filtered(self._to_check).order_by("submitted_at")
            return dict.fromkeys(oldest.values_list("id", flat=True)[:MAX_ROWS])
        return {group.first.id: group for group in self.groups[:MAX_ROWS]}

    @cached_property
    def groups(self) -> list[Group]:
        """All that wait and pass the filters, listed or not."""
        if self.tab is not Tab.WAITING:
            return []
        teams = (each for each in self.teams if self.filters.get("team") in (None, each.name))
        members = [member for team in teams for member in self._read_waiting(team.id)]
        passing = filter(self._passes, members) if self.filters else members
        return grouped(passing, worst_first=self.is_worst_first)

    @cached_property
    def waiting_count(self) -> int:
        return self._requests.filter(status__in=WAITING).count()

    @property
    def unlisted_count(self) -> int:
        return sum(len(group.members) for group in self.groups[MAX_ROWS:])

    @cached_property
    def check_count(self) -> int:
        return self._to_check.count()

    @property
    def team_name(self) -> str:
        return self.teams[0].name if self.teams else "TEAM"

    @cached_property
    def has_history(self) -> bool:
        return self._requests.exists()

    @property
    def warnings(self) -> list[str]:
        """Why code cannot run just now."""
        return list(dict.fromkeys(text for team in self.teams for text in _warnings(team)))

    @property
    def _to_check(self) -> QuerySet[Request]:
        unanswered = SpotCheck.objects.filter(is_fine=None, request__erasure=None).values("request")
        return self._requests.filter(id__in=unanswered)

    def _passes(self, member: Member) -> bool:
        finding, assignee = self.filters.get("finding"), member.assignee
        return (
            self.filters.get("agent") in (None, member.agent)
            and (finding is None or finding in member.kinds)
            and (not self.is_for_me or (assignee is not None and self._viewer in assignee.names))
        )

    def _filtered(self, requests: QuerySet[Request]) -> QuerySet[Request]:
        if self.is_yet_to_run:
            requests = requests.filter(status=Status.APPROVED)
        if team := self.filters.get("team"):
            requests = requests.filter(team__name=team)
        if agent := self.filters.get("agent"):
            requests = requests.filter(session__token__name=agent)
        if finding := self.filters.get("finding"):
            requests = requests.filter(
                Q(verdict__stored_findings__icontains=f'"category": "{finding}"')
                | Q(held_result__stored_objections__icontains=f'"concern": "{finding}"')
            )
        return requests


def _standings(ids: list[Given]) -> QuerySet[Request, Any]:
    unchecked = Exists(SpotCheck.objects.filter(request=OuterRef("id"), is_fine=None))
    waits = Request.has_a_waiting_agent(a_time())
    erased = Exists(Erasure.objects.filter(request=OuterRef("id")))
    flags: tuple[Any, ...] = (waits, Q(status__in=WAITING, escalates_at=None), unchecked, erased)
    found, durability = Request.objects.filter(id__in=ids), ("is_durable", "collected_at")
    return found.values_list("team_id", "id", "status", "verdict_id", *flags, *durability)


_STANDINGS = PreparedForIds(_standings)
_REQUESTS = PreparedForIds(
    lambda ids: (
        Request.objects.filter(id__in=ids)
        .select_related("team", "session__token", "verdict__revision", "erasure")
        .select_related("execution", "spot_check", "held_result")
        .defer("explanation", "execution__live_output", "execution__traffic", "held_result__draft")
        .defer("execution__opened")
    )
)


def _warnings(team: Team) -> list[str]:
    if team.paused_by:
        return [f"The team {team.name} was paused by {team.paused_by}. Nothing runs."]
    problems = (
        runner_readiness(allowed.name, waived_walls=allowed.waived_walls).problem
        for allowed in team.allowed_profiles.all()
    )
    return [problem for problem in problems if problem]
