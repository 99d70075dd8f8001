"""The list on the left: what waits for a reviewer, or what happened lately."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from django.db.models import QuerySet

from approvals.access import Permission, teams_where
from approvals.models import Request, Status, Team, User
from approvals.readiness import readiness

MAX_ROWS = 100


@dataclass(frozen=True)
class Row:
    request: Request
    shows_team: bool

    @property
    def version(self) -> str:
        request = self.request
        return f"{request.status}.{request.verdict_id}.{request.is_open and request.agent_waits}"


class Inbox:
    def __init__(self, user: User, shows_history: bool = False) -> None:
        self.shows_history = shows_history
        self._teams = list(teams_where(user, Permission.READ))
        self._requests = Request.objects.filter(team__in=self._teams)

    @cached_property
    def rows(self) -> list[Row]:
        if self.shows_history:
            return self._rows(self._requests.order_by("-submitted_at")[:MAX_ROWS])
        return self.rows_among((), and_waiting=True)

    def rows_among(self, ids: Collection[UUID], *, and_waiting: bool) -> list[Row]:
        oldest = self._waiting.order_by("submitted_at").values_list("id", flat=True)
        wanted = [*ids, *(oldest[:MAX_ROWS] if and_waiting else ())]
        mine = {team.id for team in self._teams}
        rows = self._rows(Request.objects.filter(id__in=wanted).order_by("submitted_at"))
        return [row for row in rows if row.request.team_id in mine]

    @cached_property
    def waiting_count(self) -> int:
        return self._waiting.count()

    @property
    def unlisted_count(self) -> int:
        return max(0, self.waiting_count - MAX_ROWS)

    @property
    def team_name(self) -> str:
        return self._teams[0].name if self._teams else "TEAM"

    @property
    def has_history(self) -> bool:
        return self._requests.exists()

    @property
    def warnings(self) -> list[str]:
        """Why code cannot run just now."""
        return list(dict.fromkeys(text for team in self._teams for text in _warnings(team)))

    @property
    def _waiting(self) -> QuerySet[Request]:
        return self._requests.filter(status=Status.PENDING)

    def _rows(self, requests: QuerySet[Request]) -> list[Row]:
        joined = requests.select_related("team", "session__token", "verdict", "execution")
        light = joined.defer("task", "explanation", "execution__live_output")
        return [Row(request, len(self._teams) > 1) for request in light]


def _warnings(team: Team) -> list[str]:
    if team.paused_by:
        return [f"The team {team.name} was paused by {team.paused_by}. Nothing runs."]
    problems = (readiness(team.id, grant.name).problem for grant in team.grants.all())
    return [problem for problem in problems if problem]
