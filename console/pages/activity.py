"""The two lists of Now: code that runs or is queued, and sessions that are open."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals import limits
from approvals.actions.rehearsals import UNDER_WAY
from approvals.models import Rehearsal, Request, Session, Status, Team
from approvals.models.requests import UNCOLLECTED
from approvals.models.status import LIVE, OPEN
from approvals.queries.masks import Mask, policy_in_force
from approvals.text import storable
from console.pages.gist import Gist
from console.pages.presence import Presence

MAX_ROWS = 100

_DOING: dict[str, str] = {
    Status.PENDING: "Waits for a reviewer",
    Status.APPROVED: "Waits for its agent to run it",
    Status.QUEUED: "Waits for a sandbox",
    Status.RUNNING: "Running code",
    Status.AWAITING_RELEASE: "Waits for a release",
}


@dataclass(frozen=True)
class RunRow:
    part: ClassVar = "run"

    request: Request
    mask: Mask

    @property
    def id(self) -> UUID:
        return self.request.id

    @property
    def session(self) -> Session:
        return self.request.session

    @property
    def version(self) -> str:
        return _run_version(self.request.status, self.request.execution.stopped_by)

    @property
    def is_under_way(self) -> bool:
        return self.request.status in UNDER_WAY

    @property
    def line(self) -> str:
        """Empty if the code is erased, or too long to quote."""
        return Gist(self.request, self.mask, has_work_dir=False).line or ""

    @property
    def hosts(self) -> str:
        granted = self.request.verdict.network if self.request.verdict else []
        return ", ".join(self.mask.names(granted)) if granted else ""

    @property
    def seconds(self) -> int:
        """How long it has run or, until it starts, waited."""
        run = self.request.execution
        return max(0, int((timezone.now() - (run.started_at or run.queued_at)).total_seconds()))

    @property
    def clock(self) -> str:
        return _clock(self.seconds)

    @property
    def limit(self) -> str:
        return _clock(self.session.timeout)


@dataclass(frozen=True)
class SessionRow:
    part: ClassVar = "session"

    session: Session
    live: Request | None
    is_rehearsed: bool
    held: int
    uncollected: int

    @property
    def id(self) -> UUID:
        return self.session.id

    @property
    def doing(self) -> str:
        if self.is_yet_to_run:
            return "Approved, yet to run"
        return _DOING[self.live.status] if self.live else ""

    @property
    def is_yet_to_run(self) -> bool:
        return bool(self.live and self.live.is_durable and self.live.status == Status.APPROVED)

    @property
    def tone(self) -> str:
        if self.live and self.live.needs_a_person:
            return "warn"
        return "muted" if self.is_yet_to_run else "busy"

    @property
    def is_agent_away(self) -> bool:
        return self._presence is Presence.AWAY

    @property
    def collects_later(self) -> bool:
        return self._presence is Presence.LATER

    @property
    def _presence(self) -> Presence | None:
        return Presence.of(self.live) if self.live and self.live.needs_a_person else None

    @property
    def version(self) -> str:
        session, live = self.session, self.live
        stage = f"{live.id.hex[:8]}.{live.status}" if live else ""
        flags = (bool(session.ended_at), self.is_rehearsed, self.is_agent_away, self.collects_later)
        counts = (self.held, self.uncollected)
        return ".".join(map(str, [session.active_at.timestamp(), stage, *counts, *map(int, flags)]))


class Activity:
    """However many rows there are, it takes the same few queries."""

    max_rows = MAX_ROWS

    def __init__(self, teams: Iterable[Team], query: Mapping[str, Any]) -> None:
        self.teams = list(teams)
        self.search = storable(query.get("q", "")).strip()[: limits.TITLE_LENGTH]
        self._policy_of = cache(policy_in_force)

    @property
    def query(self) -> str:
        return f"?{urlencode({'q': self.search})}" if self.search else ""

    @property
    def has_more_runs(self) -> bool:
        return self.run_count > MAX_ROWS

    @property
    def has_more_sessions(self) -> bool:
        return self.session_count > MAX_ROWS

    @cached_property
    def run_count(self) -> int:
        return self._runs.count()

    @cached_property
    def session_count(self) -> int:
        return self._open_sessions.count()

    @cached_property
    def listed(self) -> list[UUID]:
        """Running code before queued code, and busy sessions before idle ones.

        A session whose agent will be back later is not busy, and a morning can have hundreds.
        """
        runs = self._runs.order_by("-status", "execution__queued_at")
        is_attended = Request.has_a_waiting_agent(timezone.now() - limits.AGENT_GRACE)
        is_busy = is_attended | Q(is_durable=False) | Q(status__in=UNDER_WAY)
        busy = self._requests(LIVE).filter(is_busy, session__ended_at=None)
        latest = self._open_sessions.order_by("-active_at")
        sessions = dict.fromkeys(
            [
                *busy.order_by("-submitted_at").values_list("session_id", flat=True)[:MAX_ROWS],
                *latest.values_list("id", flat=True)[:MAX_ROWS],
            ]
        )
        return [*runs.values_list("id", flat=True)[:MAX_ROWS], *list(sessions)[:MAX_ROWS]]

    def versions_of(self, ids: Collection[UUID]) -> dict[UUID, str]:
        """For each of these that the teams have, a value that changes whenever its row does."""
        # The team is checked here, or the database would go through all of the team's requests.
        runs = Request.objects.filter(id__in=ids).exclude(execution=None)
        states = runs.values_list("id", "team_id", "status", "execution__stopped_by")
        return {
            key: _run_version(status, stopper)
            for key, team_id, status, stopper in states
            if team_id in self._team_ids
        } | {row.id: row.version for row in self._session_rows(ids)}

    def rows_of(self, ids: Collection[UUID]) -> list[RunRow | SessionRow]:
        rows: list[RunRow | SessionRow] = [*self._run_rows(ids), *self._session_rows(ids)]
        by_id = {row.id: row for row in rows}
        return [by_id[key] for key in ids if key in by_id]

    @cached_property
    def _team_ids(self) -> set[int]:
        return {team.id for team in self.teams}

    def _run_rows(self, ids: Collection[UUID]) -> list[RunRow]:
        requests = (
            Request.objects.filter(id__in=ids)
            .exclude(execution=None)
            .select_related("session__team", "session__token", "execution")
            .select_related("verdict__revision", "verdict__self_test__profile")
            .defer("task", "explanation", "execution__live_output", "execution__traffic")
            .defer("execution__opened")
        )
        return [
            RunRow(each, Mask(each.session, self._policy_of(each.team_id)))
            for each in requests
            if each.team_id in self._team_ids
        ]

    def _session_rows(self, ids: Collection[UUID]) -> list[SessionRow]:
        requests = Request.objects.filter(session_id__in=ids)
        trials = Rehearsal.objects.filter(request=OuterRef("id"), status__in=UNDER_WAY)
        lives = requests.filter(status__in=LIVE).annotate(is_rehearsed=Exists(trials))
        live = {each.session_id: each for each in lives.defer("task", "explanation")}
        waiting = requests.filter(status=Status.HELD).values_list("session_id")
        held = dict(waiting.annotate(Count("id")))
        left = requests.filter(UNCOLLECTED).exclude(status__in=OPEN).values_list("session_id")
        uncollected = dict(left.annotate(Count("id")))
        return [
            SessionRow(
                each,
                live.get(each.id),
                each.id in live and live[each.id].is_rehearsed,
                held.get(each.id, 0),
                uncollected.get(each.id, 0),
            )
            for each in Session.objects.filter(id__in=ids).select_related("team", "token")
            if each.team_id in self._team_ids
        ]

    def _requests(self, statuses: Collection[Status]) -> QuerySet[Request]:
        requests = Request.objects.filter(team__in=self.teams, status__in=statuses)
        return requests.filter(self._matching("session__"))

    @property
    def _runs(self) -> QuerySet[Request]:
        return self._requests(UNDER_WAY).filter(is_file_operation=False)

    @property
    def _open_sessions(self) -> QuerySet[Session]:
        return Session.objects.filter(self._matching(""), team__in=self.teams, ended_at=None)

    def _matching(self, session: str) -> Q:
        fields = ("title", "token__name") if self.search else ()
        return Q(
            *((f"{session}{each}__icontains", self.search) for each in fields), _connector=Q.OR
        )


def _run_version(status: str, stopped_by: str) -> str:
    return f"{status}.{int(bool(stopped_by))}"


def _clock(seconds: int) -> str:
    return f"{seconds // 60}:{seconds % 60:02}"
