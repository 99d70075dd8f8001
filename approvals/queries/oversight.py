"""How closely a team's agents were watched in a period."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property
from statistics import median

from django.db.models import Count, QuerySet
from django.utils import timezone

from approvals.models import Decision, SearchEntry, Status
from approvals.models.answers import TAGS

# Nobody reads code faster than this, however well they know it.
MIN_READING_SECONDS = 2.0
SECONDS_A_LINE = 0.2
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
    waits: list[float] = field(default_factory=list)

    @property
    def decisions(self) -> int:
        return len(self.waits)

    @property
    def median_wait(self) -> float:
        return median(self.waits)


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
    def reviewers(self) -> list[Reviewer]:
        decisions = Decision.objects.filter(
            request__team_id__in=self.team_ids,
            request__submitted_at__range=(self.since, self.until),
        ).values_list(
            "reviewer__name",
            "approved",
            "decided_at",
            "verdict__judged_at",
            "verdict__revision__editor__name",
            "request__submitted_at",
            "request__search_entry__lines",
        )
        reviewers: dict[str, Reviewer] = {}
        last_decided: dict[str, datetime] = {}
        for name, approved, at, judged_at, editor, asked_at, lines in decisions.order_by(
            "decided_at"
        ):
            reviewer = reviewers.setdefault(name, Reviewer(name))
            # An editor approves in the same moment as they save, having read what came before.
            shown_at = asked_at if editor == name else judged_at
            # Someone who clears a backlog had only the time since their previous decision.
            had = at - max(shown_at, last_decided.get(name, shown_at))
            needed = max(MIN_READING_SECONDS, SECONDS_A_LINE * (lines or 0))
            reviewer.approved += approved
            reviewer.too_fast += had < timedelta(seconds=needed)
            reviewer.waits.append((at - shown_at).total_seconds())
            last_decided[name] = at
        return sorted(reviewers.values(), key=lambda each: (-each.decisions, each.name))

    @property
    def _entries(self) -> QuerySet[SearchEntry]:
        return SearchEntry.objects.filter(
            team_id__in=self.team_ids, submitted_at__range=(self.since, self.until)
        )
