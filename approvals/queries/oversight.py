"""How closely a team's agents were watched in a period."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property
from statistics import median
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from approvals.file_api.operations import FILE_OPERATION
from approvals.models import (
    Decision,
    HeldResult,
    Question,
    ReleaseDecision,
    Request,
    SearchEntry,
    Status,
    Verdict,
)
from approvals.models.answers import TAGS

# Nobody reads code faster than this, however well they know it.
MIN_READING_SECONDS = 2.0
SECONDS_A_LINE = 0.2
RESULT_FATES = {
    "released": "Released",
    "discarded": "Discarded",
    "closed": "Closed undecided",
    "waiting": "Still waiting",
}
VERDICTS = {
    "allow": "Approved by policy",
    "review": "Sent to review",
    "deny": "Denied by policy",
    "": "Never judged",
}
WAITS = {
    "Under 10 s": 10,
    "10 s to 1 min": 60,
    "1 to 5 min": 300,
    "5 to 15 min": 900,
    "Over 15 min": float("inf"),
}


@dataclass
class Reviewer:
    name: str
    approved: int = 0
    too_fast: int = 0
    questions: int = 0
    waits: list[float] = field(default_factory=list)
    # Of held results.
    released: int = 0
    results_too_fast: int = 0
    result_waits: list[float] = field(default_factory=list)

    @property
    def decisions(self) -> int:
        return len(self.waits)

    @property
    def median_wait(self) -> float | None:
        return median(self.waits) if self.waits else None

    @property
    def results(self) -> int:
        return len(self.result_waits)

    @property
    def median_result_wait(self) -> float | None:
        return median(self.result_waits) if self.result_waits else None


class _Ruled(NamedTuple):
    """A reviewer's say on a held result."""

    name: str
    at: datetime
    released: bool
    held_at: datetime


class _Asked(NamedTuple):
    name: str
    at: datetime
    session_id: UUID
    sha256: str


class _Decided(NamedTuple):
    name: str
    at: datetime
    session_id: UUID
    sha256: str
    approved: bool
    judged_at: datetime
    editor: str | None
    submitted_at: datetime
    lines: int | None
    group: int | None


@dataclass(frozen=True)
class Report:
    team_ids: Sequence[int]
    since: datetime
    until: datetime

    @cached_property
    def days(self) -> dict[date, Counter[str]]:
        """For each day in the reader's zone, how many requests got each verdict."""
        days: dict[date, Counter[str]] = defaultdict(Counter)
        zone = timezone.get_current_timezone()
        for submitted_at, verdict in self._entries.values_list(
            "submitted_at", "verdict"
        ).iterator():
            days[submitted_at.astimezone(zone).date()][verdict] += 1
        return days

    @cached_property
    def verdicts(self) -> Counter[str]:
        return sum(self.days.values(), Counter())

    @property
    def total(self) -> int:
        return self.verdicts.total()

    @cached_property
    def expired(self) -> int:
        return self._entries.filter(outcome=Status.EXPIRED).count()

    @property
    def asked(self) -> int:
        return len(self._questions)

    @cached_property
    def covered(self) -> int:
        """Sent to review, and approved by a standing approval with no person asked."""
        return Verdict.objects.filter(
            standing__isnull=False,
            revision__request__team_id__in=self.team_ids,
            revision__request__submitted_at__range=(self.since, self.until),
        ).count()

    @cached_property
    def waits(self) -> list[float]:
        waits = self._entries.values_list("waited", flat=True)
        return sorted(seconds for seconds in waits if seconds is not None)

    @property
    def median_wait(self) -> float | None:
        return median(self.waits) if self.waits else None

    @property
    def wait_counts(self) -> list[tuple[str, int]]:
        counts = Counter(
            next(label for label, limit in WAITS.items() if seconds < limit)
            for seconds in self.waits
        )
        return [(label, counts[label]) for label in WAITS]

    @cached_property
    def findings(self) -> list[tuple[str, int]]:
        counts: Counter[str] = Counter()
        for categories, count in self._entries.values_list("findings").annotate(n=Count("*")):
            counts.update({name: count for name in categories.split() if name not in TAGS})
        return counts.most_common()

    @cached_property
    def results(self) -> Counter[str]:
        """What became of the results that the policy held, by the keys of `RESULT_FATES`."""
        fates: Counter[str] = Counter()
        held = HeldResult.objects.filter(self._in_the_period)
        for status, closed_at in held.values_list("request__status", "closed_at").iterator():
            if status == Status.DISCARDED:
                fates["closed" if closed_at else "discarded"] += 1
            else:
                fates["waiting" if status == Status.AWAITING_RELEASE else "released"] += 1
        return fates

    @cached_property
    def operations(self) -> Counter[str]:
        """How many file operations got each verdict. They are no part of `total`."""
        operations = Request.objects.filter(
            team_id__in=self.team_ids,
            submitted_at__range=(self.since, self.until),
            is_file_operation=True,
        )
        counts = operations.values_list("verdict__answer").annotate(n=Count("*"))
        return Counter({answer or "": count for answer, count in counts})

    @property
    def too_fast(self) -> int:
        return sum(each.too_fast + each.results_too_fast for each in self.reviewers)

    @cached_property
    def reviewers(self) -> list[Reviewer]:
        reviewers: dict[str, Reviewer] = {}
        last_acted: dict[str, datetime] = {}
        asked_about: set[tuple[str, UUID, str]] = set()
        # A group is read once, so its first decision speaks for the rest.
        fast_groups: dict[int, bool] = {}
        acts: list[_Asked | _Decided | _Ruled] = [
            *self._questions,
            *self._decisions,
            *self._rulings,
        ]
        for act in sorted(acts, key=lambda each: each.at):
            reviewer = reviewers.setdefault(act.name, Reviewer(act.name))
            if isinstance(act, _Asked):
                reviewer.questions += 1
                asked_about.add((act.name, act.session_id, act.sha256))
            elif isinstance(act, _Ruled):
                had = act.at - max(act.held_at, last_acted.get(act.name, act.held_at))
                reviewer.released += act.released
                reviewer.results_too_fast += had < timedelta(seconds=MIN_READING_SECONDS)
                reviewer.result_waits.append((act.at - act.held_at).total_seconds())
            else:
                code = act.name, act.session_id, act.sha256
                # An editor approves in the same moment as they save, having read what came before.
                shown_at = act.submitted_at if act.editor == act.name else act.judged_at
                # Someone who clears a backlog had only the time since their previous request.
                had = act.at - max(shown_at, last_acted.get(act.name, shown_at))
                unread = 0 if code in asked_about else act.lines or 0
                is_fast = had < timedelta(seconds=max(MIN_READING_SECONDS, SECONDS_A_LINE * unread))
                if act.group:
                    is_fast = fast_groups.setdefault(act.group, is_fast)
                reviewer.approved += act.approved
                reviewer.too_fast += is_fast
                reviewer.waits.append((act.at - shown_at).total_seconds())
            last_acted[act.name] = act.at
        return sorted(reviewers.values(), key=lambda each: (-each.decisions, each.name))

    @cached_property
    def _questions(self) -> list[_Asked]:
        rows = Question.objects.filter(self._in_the_period).values_list(
            "reviewer__name",
            "asked_at",
            "request__session_id",
            "request__verdict__revision__sha256",
        )
        return [_Asked(*row) for row in rows]

    @property
    def _decisions(self) -> list[_Decided]:
        rows = Decision.objects.filter(self._in_the_period).values_list(
            "reviewer__name",
            "decided_at",
            "request__session_id",
            "verdict__revision__sha256",
            "approved",
            "verdict__judged_at",
            "verdict__revision__editor__name",
            "request__submitted_at",
            "request__search_entry__lines",
            "group_id",
        )
        return [_Decided(*row) for row in rows]

    @property
    def _rulings(self) -> list[_Ruled]:
        rows = ReleaseDecision.objects.filter(self._in_the_period).values_list(
            "reviewer__name", "decided_at", "approved", "request__held_result__held_at"
        )
        return [_Ruled(*row) for row in rows]

    @property
    def _in_the_period(self) -> Q:
        period = self.since, self.until
        return Q(request__team_id__in=self.team_ids, request__submitted_at__range=period)

    @property
    def _entries(self) -> QuerySet[SearchEntry]:
        return SearchEntry.objects.filter(
            team_id__in=self.team_ids, submitted_at__range=(self.since, self.until)
        ).exclude(verdict=FILE_OPERATION)
