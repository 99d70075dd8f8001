"""Exports of what an auditor's pages work out. Like every export, each goes on the record first."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from approvals.actions import disclosures, indexing
from approvals.audit import rule_history, summaries
from approvals.models import Team
from approvals.queries.access import Actor
from approvals.queries.oversight import Report
from mayrun_verify.roles import RoleSpan
from mayrun_verify.spreadsheets import csv_table


def export_oversight(report: Report, by: Actor) -> Iterator[bytes]:
    indexing.catch_up()
    names = Team.objects.filter(id__in=report.team_ids).values_list("name", flat=True)
    lines = csv_table(summaries.OVERSIGHT_COLUMNS, summaries.oversight_rows(report, names))
    return disclosures.export_table(lines, "oversight", report.team_ids, ["since", "until"], by)


def export_people(
    team_ids: Sequence[int], since: datetime | None, until: datetime | None, by: Actor
) -> Iterator[bytes]:
    spans: list[RoleSpan | rule_history.TokenSpan] = [
        *rule_history.roles_during(team_ids, since, until),
        *rule_history.tokens_during(team_ids, since, until),
    ]
    names = dict(Team.objects.filter(id__in=team_ids).values_list("id", "name"))
    lines = csv_table(summaries.PEOPLE_COLUMNS, summaries.people_rows(spans, names))
    filters = [name for name, end in (("since", since), ("until", until)) if end]
    return disclosures.export_table(lines, "people", team_ids, filters, by)
