"""The list on the left: what waits for a reviewer, or what happened lately."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import QuerySet

from approvals.access import Permission, teams_where
from approvals.models import Request, SpotCheck, Status, Team, Token, User
from approvals.policy.findings import Category
from approvals.readiness import readiness
from approvals.text import storable

MAX_ROWS = 100
FILTERS = ("finding", "agent", "team")


class Tab(StrEnum):
    WAITING = "queue"
    CHECKS = "spot-checks"
    HISTORY = "history"


@dataclass(frozen=True)
class Row:
    request: Request
    shows_team: bool
    query: str

    @property
    def spot_check(self) -> SpotCheck | None:
        return getattr(self.request, "spot_check", None)

    @property
    def needs_a_person(self) -> bool:
        unchecked = self.spot_check is not None and self.spot_check.is_fine is None
        return unchecked or self.request.status == Status.PENDING

    @property
    def version(self) -> str:
        request = self.request
        flags = (request.is_open and request.agent_waits, request.escalated_at, self.needs_a_person)
        return f"{request.status}.{request.verdict_id}.{''.join(str(int(bool(f))) for f in flags)}"


class Inbox:
    def __init__(self, user: User, tab: str, query: Mapping[str, Any]) -> None:
        self.tab = Tab(tab)
        self.filters = {name: storable(query[name]) for name in FILTERS if query.get(name)}
        self.teams = list(teams_where(user, Permission.READ))
        self._requests = Request.objects.filter(team__in=self.teams)

    @property
    def query(self) -> str:
        """Keeps the filters, in links and in the socket's address."""
        return f"?{urlencode(self.filters)}" if self.filters else ""

    @property
    def categories(self) -> list[Category]:
        return list(Category)

    @property
    def agents(self) -> list[str]:
        tokens = Token.objects.filter(team__in=self.teams, role=Token.Role.AGENT, revoked_at=None)
        return sorted(set(tokens.values_list("name", flat=True)))

    @cached_property
    def rows(self) -> list[Row]:
        if self.tab is Tab.HISTORY:
            return self._rows(self._filtered(self._requests).order_by("-submitted_at")[:MAX_ROWS])
        return self.rows_among(())

    def rows_among(self, ids: Collection[UUID]) -> list[Row]:
        """These, and whatever else belongs on a list that grows."""
        wanted = list(ids)
        if self.tab is not Tab.HISTORY:
            due = self._filtered(self._waiting if self.tab is Tab.WAITING else self._to_check)
            wanted += due.order_by("submitted_at").values_list("id", flat=True)[:MAX_ROWS]
        mine = {team.id for team in self.teams}
        rows = self._rows(Request.objects.filter(id__in=wanted).order_by("submitted_at"))
        return [row for row in rows if row.request.team_id in mine]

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

    @property
    def has_history(self) -> bool:
        return self._requests.exists()

    @property
    def warnings(self) -> list[str]:
        """Why code cannot run just now."""
        return list(dict.fromkeys(text for team in self.teams for text in _warnings(team)))

    @property
    def _waiting(self) -> QuerySet[Request]:
        return self._requests.filter(status=Status.PENDING)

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
                verdict__stored_findings__icontains=f'"category": "{finding}"'
            )
        return requests

    def _rows(self, requests: QuerySet[Request]) -> list[Row]:
        joined = requests.select_related(
            "team", "session__token", "verdict", "execution", "spot_check"
        )
        light = joined.defer("task", "explanation", "execution__live_output")
        light = light.prefetch_related("verdict__self_test__profile")
        return [Row(request, len(self.teams) > 1, self.query) for request in light]


def _warnings(team: Team) -> list[str]:
    if team.paused_by:
        return [f"The team {team.name} was paused by {team.paused_by}. Nothing runs."]
    problems = (readiness(team.id, grant.name).problem for grant in team.grants.all())
    return [problem for problem in problems if problem]
