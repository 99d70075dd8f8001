"""The oversight report. Its charts are SVG made here, so they print and need no script."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, time, timedelta
from math import ceil

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from approvals.models import User
from approvals.queries.oversight import MIN_READING_SECONDS, SECONDS_A_LINE, Report
from console.pages.audit import audit_page, audited_teams, index_backlog
from console.pages.frame import page
from console.pages.periods import RecentPeriod, moment_of

MAX_COLUMNS = 92
SERIES = {
    "allow": "Approved by policy",
    "review": "Sent to review",
    "deny": "Denied by policy",
    "": "Never judged",
}


@dataclass(frozen=True)
class Segment:
    """Measured in hundredths of the chart's height, from its top."""

    verdict: str
    label: str
    count: int
    top: float
    height: float


@dataclass(frozen=True)
class Column:
    start: date
    segments: list[Segment]


@dataclass(frozen=True)
class Volume:
    columns: list[Column]
    days_each: int
    peak: int

    @classmethod
    def of(cls, report: Report) -> "Volume":
        first = report.since.date()
        days = (report.until.date() - first).days + 1
        each = ceil(days / MAX_COLUMNS)
        counts: list[Counter[str]] = [Counter() for _ in range(ceil(days / each))]
        for day, verdicts in report.days.items():
            counts[(day - first).days // each] += verdicts
        peak = max(1, *(column.total() for column in counts))
        columns = [
            Column(first + timedelta(days=index * each), _stacked(column, peak))
            for index, column in enumerate(counts)
        ]
        return cls(columns, each, peak)


@require_safe
@page
def report(http: HttpRequest, user: User) -> HttpResponse:
    teams = audited_teams(user)
    period = RecentPeriod(http.GET, teams)
    context = {"form": period, "shows_team": len(teams) > 1, "backlog": index_backlog()}
    if period.is_valid():
        since, until = period.cleaned_data["since"], period.cleaned_data["until"]
        found = Report(period.team_ids, moment_of(since, time.min), moment_of(until, time.max))
        context |= {
            "report": found,
            "volume": Volume.of(found),
            "series": [(name, label, found.verdicts[name]) for name, label in SERIES.items()],
            "too_fast": sum(reviewer.too_fast for reviewer in found.reviewers),
            "min_seconds": MIN_READING_SECONDS,
            "seconds_a_line": SECONDS_A_LINE,
        }
    return audit_page(http, "oversight", context)


def _stacked(counts: Counter[str], peak: int) -> list[Segment]:
    segments, top = [], 100.0
    for verdict, label in SERIES.items():
        top -= (height := 100 * counts[verdict] / peak)
        segments.append(Segment(verdict, label, counts[verdict], round(top, 2), round(height, 2)))
    return segments
