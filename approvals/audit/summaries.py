"""The oversight report, and a team's roles and tokens, as rows for a spreadsheet."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from datetime import datetime

from approvals.audit.log import timestamp
from approvals.audit.rule_history import TokenSpan
from approvals.queries.oversight import RESULT_FATES, VERDICTS, Report
from mayrun_verify.roles import RoleSpan

OVERSIGHT_COLUMNS = ("section", "subject", "measure", "value")
PEOPLE_COLUMNS = (
    *("team", "holder", "name", "role", "owner", "since", "given_by"),
    *("until", "ending", "ended_by", "expires", "event"),
)
_Figure = tuple[str, str, str, object]


def people_rows(
    spans: Iterable[RoleSpan | TokenSpan], teams: Mapping[int, str]
) -> Iterator[dict[str, object]]:
    for span in spans:
        row = asdict(span)
        times = {name: timestamp(it) for name, it in row.items() if isinstance(it, datetime)}
        holder = "token" if isinstance(span, TokenSpan) else "person"
        yield row | times | {"team": teams[span.team], "holder": holder}


def oversight_rows(report: Report, teams: Iterable[str]) -> list[dict[str, object]]:
    """One figure to a row, so that a pivot table can take it as it is."""
    figures = [
        *(("Report", "", "Team", name) for name in teams),
        ("Report", "", "From", report.since.isoformat(timespec="seconds")),
        ("Report", "", "To", report.until.isoformat(timespec="seconds")),
        *_totals(report),
        *_reviewers(report),
        *(
            ("Day", str(day), label, verdicts[verdict])
            for day, verdicts in sorted(report.days.items())
            for verdict, label in VERDICTS.items()
        ),
    ]
    return [dict(zip(OVERSIGHT_COLUMNS, figure, strict=True)) for figure in figures]


def _totals(report: Report) -> Iterator[_Figure]:
    sections: dict[str, Mapping[str, object]] = {
        "Requests": {"All": report.total}
        | {label: report.verdicts[verdict] for verdict, label in VERDICTS.items()}
        | {"By standing approval": report.covered, "Expired unanswered": report.expired},
        "File operations": {"All": report.operations.total()}
        | {label: report.operations[verdict] for verdict, label in VERDICTS.items()},
        "Held results": {"All": report.results.total()}
        | {label: report.results[fate] for fate, label in RESULT_FATES.items()},
        "Reviews": {"Questions asked": report.asked, "Decided too fast to read": report.too_fast},
        "Time to decide": {"Median seconds": _seconds(report.median_wait)}
        | dict(report.wait_counts),
    }
    for section, figures in sections.items():
        yield from ((section, "", measure, value) for measure, value in figures.items())
    yield from (("Finding", name, "Requests", count) for name, count in report.findings)


def _reviewers(report: Report) -> Iterator[_Figure]:
    for each in report.reviewers:
        figures = {
            "Approved": each.approved,
            "Rejected": each.decisions - each.approved,
            "Questions": each.questions,
            "Median seconds to decide": _seconds(each.median_wait),
            "Decided too fast to read": each.too_fast,
            "Released": each.released,
            "Discarded": each.results - each.released,
            "Median seconds on a result": _seconds(each.median_result_wait),
            "Results decided too fast to read": each.results_too_fast,
        }
        yield from (("Reviewer", each.name, measure, value) for measure, value in figures.items())


def _seconds(wait: float | None) -> float | None:
    return None if wait is None else round(wait, 1)
