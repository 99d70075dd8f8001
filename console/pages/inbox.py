"""The list on the left: what waits for a reviewer, or what happened lately."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals import limits
from approvals.db.prepared import Given, PreparedForIds, a_time
from approvals.models import Request, SelfTest, SpotCheck, Team, Token
from approvals.models.status import OPEN, WAITING
from approvals.policy.findings import Category
from approvals.policy.results import Concern
from approvals.queries.readiness import runner_readiness
from approvals.text import storable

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

    @property
    def needs_a_person(self) -> bool:
        return self.is_unchecked or self.status in WAITING

    @property
    def can_change(self) -> bool:
        return self.is_unchecked or self.status in OPEN

    @property
    def version(self) -> str:
        flags = (self.status in OPEN and self.agent_waits, self.is_escalated, self.is_unchecked)
        return f"{self.status}.{self.verdict_id}.{''.join(str(int(flag)) for flag in flags)}"


@dataclass(frozen=True)
class Row:
    request: Request
    shows_team: bool
    query: str

    @property
    def spot_check(self) -> SpotCheck | None:
        return getattr(self.request, "spot_check", None)

    @property
    def tags(self) -> list[str]:
        """Why it is asked about: at the second gate, only what that is about."""
        item, held = self.request, getattr(self.request, "held_result", None)
        found: list[str] = [*item.verdict.categories] if item.verdict else []
        concerns = held.concerns if held else []
        return concerns if item.needs_a_person and held else list(dict.fromkeys(found + concerns))

    @property
    def standing(self) -> Standing:
        item, check = self.request, self.spot_check
        flags = (item.agent_waits, item.is_escalated, bool(check and check.is_fine is None))
        return Standing(item.id, item.status, item.verdict_id, *flags)


class Inbox:
    def __init__(self, teams: Iterable[Team], tab: str, query: Mapping[str, Any]) -> None:
        self.tab = Tab(tab)
        self.filters = {name: storable(query[name]) for name in FILTERS if query.get(name)}
        self.teams = list(teams)
        self._requests = Request.objects.filter(team__in=self.teams)

    @property
    def query(self) -> str:
        """Keeps the filters, in links and in the socket's address."""
        return f"?{urlencode(self.filters)}" if self.filters else ""

    @property
    def categories(self) -> list[str]:
        return list(dict.fromkeys(map(str, [*Category, *Concern])))

    @property
    def agents(self) -> list[str]:
        tokens = Token.objects.filter(team__in=self.teams, role=Token.Role.AGENT, revoked_at=None)
        return sorted(set(tokens.values_list("name", flat=True)))

    @cached_property
    def rows(self) -> list[Row]:
        if self.tab is Tab.HISTORY:
            latest = self._filtered(self._requests).order_by("-submitted_at")
            return self.rows_of(list(latest.values_list("id", flat=True)[:MAX_ROWS]))[::-1]
        return self.rows_of(self._due)

    def rows_of(self, ids: Collection[UUID]) -> list[Row]:
        """Oldest first."""
        requests, self_test = _REQUESTS.all(ids), cache(SelfTest.with_profile)
        for verdict in filter(None, (request.verdict for request in requests)):
            verdict.self_test = self_test(verdict.self_test_id)
        return [Row(request, len(self.teams) > 1, self.query) for request in requests]

    def standings_among(self, ids: Collection[UUID]) -> list[Standing]:
        """These, and whatever else belongs on a list that grows."""
        found = _STANDINGS.all({*ids, *self._due}, timezone.now() - limits.AGENT_GRACE)
        # The team is checked here, or the database would go through all of the team's requests.
        mine = {team.id for team in self.teams}
        return [Standing(*row) for team_id, *row in found if team_id in mine]

    @cached_property
    def _due(self) -> list[UUID]:
        if self.tab is Tab.HISTORY:
            return []
        due = self._filtered(self._waiting if self.tab is Tab.WAITING else self._to_check)
        return list(due.order_by("submitted_at").values_list("id", flat=True)[:MAX_ROWS])

    @cached_property
    def waiting_count(self) -> int:
        return self._waiting.count()

    @property
    def unlisted_count(self) -> int:
        shows_all_waiting = self.tab is Tab.WAITING and not self.filters
        return max(0, self.waiting_count - MAX_ROWS) if shows_all_waiting else 0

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
    def _waiting(self) -> QuerySet[Request]:
        return self._requests.filter(status__in=WAITING)

    @property
    def _to_check(self) -> QuerySet[Request]:
        unanswered = SpotCheck.objects.filter(is_fine=None, request__erasure=None).values("request")
        return self._requests.filter(id__in=unanswered)

    def _filtered(self, requests: QuerySet[Request]) -> QuerySet[Request]:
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
    flags: tuple[Any, ...] = (waits, Q(status__in=WAITING, escalates_at=None), unchecked)
    found = Request.objects.filter(id__in=ids)
    return found.values_list("team_id", "id", "status", "verdict_id", *flags)


_STANDINGS = PreparedForIds(_standings)
_REQUESTS = PreparedForIds(
    lambda ids: (
        Request.objects.filter(id__in=ids)
        .order_by("submitted_at")
        .select_related(
            "team", "session__token", "verdict", "execution", "spot_check", "held_result"
        )
        .defer("task", "explanation", "execution__live_output", "execution__traffic")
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
