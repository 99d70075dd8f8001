"""The oversight report. Its charts are SVG made here, so they print and need no script."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.views.decorators.http import require_GET, require_safe

from approvals.actions import summaries
from approvals.models import User
from approvals.queries.oversight import (
    MIN_READING_SECONDS,
    RESULT_FATES,
    SECONDS_A_LINE,
    VERDICTS,
    Report,
)
from console.http.downloads import download
from console.pages.audit import audit_page, audited_teams, index_backlog
from console.pages.frame import page
from console.pages.periods import RecentPeriod

MAX_COLUMNS = 92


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


class ReportPeriod(RecentPeriod):
    def report(self) -> Report:
        return Report(**self._asked())

    @property
    def file_name(self) -> str:
        return "mayrun-oversight-{since}-to-{until}.csv".format_map(self.cleaned_data)


@require_safe
@page
def report(http: HttpRequest, user: User) -> HttpResponse:
    teams = audited_teams(user)
    period = ReportPeriod(http.GET, teams)
    context = {"form": period, "shows_team": len(teams) > 1, "backlog": index_backlog()}
    if period.is_valid():
        found = period.report()
        context |= {
            "report": found,
            "teams": [team.name for team in teams if team.id in found.team_ids],
            "volume": Volume.of(found),
            "series": [(name, label, found.verdicts[name]) for name, label in VERDICTS.items()],
            "operations": [(label, found.operations[name]) for name, label in VERDICTS.items()],
            "results": [(label, found.results[name]) for name, label in RESULT_FATES.items()],
            # A template would take `total` for one of a counter's keys.
            "operated": found.operations.total(),
            "held": found.results.total(),
            "deciders": [each for each in found.reviewers if each.decisions or each.questions],
            "releasers": [each for each in found.reviewers if each.results],
            "min_seconds": MIN_READING_SECONDS,
            "seconds_a_line": SECONDS_A_LINE,
        }
    return audit_page(http, "oversight", context)


@require_GET
@page
def export(http: HttpRequest, user: User) -> StreamingHttpResponse:
    period = ReportPeriod(http.GET, audited_teams(user))
    return download(summaries.export_oversight(period.report(), user), period.file_name)


def _stacked(counts: Counter[str], peak: int) -> list[Segment]:
    segments, top = [], 100.0
    for verdict, label in VERDICTS.items():
        top -= (height := 100 * counts[verdict] / peak)
        segments.append(Segment(verdict, label, counts[verdict], round(top, 2), round(height, 2)))
    return segments
