"""The policies, profiles and datasets that a team had and when, for an auditor."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from approvals.audit import rule_history
from approvals.audit.rule_history import History, Span, during
from approvals.diffs import Line, TextDiff
from approvals.models import Team, User
from approvals.policy.rules import InvalidPolicy, parse_policy
from approvals.queries.access import Permission, teams_where
from console.pages.audit import audit_page, audited_teams
from console.pages.frame import page
from console.pages.periods import Period

# A dataset that is renewed every night soon has more than anyone would read.
VERSIONS_LISTED = 20


@dataclass(frozen=True)
class Row:
    span: Span
    # Of a profile's definition: its settings, and how they differ from the team's one before.
    text: str = ""
    changes: list[Line] | None = None


@dataclass(frozen=True)
class Listed:
    name: str
    is_granted: bool
    rows: list[Row]
    versions_left_out: int

    @classmethod
    def of(cls, history: History, since: datetime | None, until: datetime | None) -> "Listed":
        spans = during(history.spans, since, until)
        older = {s.event for s in [s for s in spans if s.what == "version"][:-VERSIONS_LISTED]}
        definitions = dict(_definitions(history))
        rows = [
            definitions[span.event] if span.what == "definition" else Row(span)
            for span in spans
            if span.what != "version" or span.event not in older
        ]
        return cls(history.name, history.is_granted, rows, len(older))


class RulePeriod(Period):
    def ends(self) -> tuple[datetime | None, datetime | None]:
        asked = self._asked()
        return asked["since"], asked["until"]


@require_safe
@page
def overview(http: HttpRequest, user: User) -> HttpResponse:
    teams = audited_teams(user)
    period = RulePeriod(http.GET, teams)
    context: dict[str, Any] = {"form": period, "shows_team": len(teams) > 1}
    if period.is_valid():
        found = [_rules_of(team, *period.ends()) for team in teams if team.id in period.team_ids]
        context |= {
            "teams": [rules for rules in found if rules["policies"]],
            "versions": sum(len(rules["policies"]) for rules in found),
        }
    return audit_page(http, "policies", context)


@require_safe
@page
def policy_version(http: HttpRequest, user: User, name: str, number: int) -> HttpResponse:
    team = get_object_or_404(teams_where(user, Permission.AUDIT), name=name)
    versions = {each.version: each for each in rule_history.policies(team.id)}
    if number not in versions:
        raise Http404
    text, earlier = versions[number].text(), versions.get(number - 1)
    before = earlier.text() if earlier else ""
    context = {
        "team": team,
        "version": versions[number],
        "earlier": earlier,
        "later": versions.get(number + 1),
        "lines": text.splitlines(),
        "changes": earlier and _changes(before, text),
        "effects": earlier and _effects(before, text),
    }
    return audit_page(http, "policy_version", context)


def _rules_of(team: Team, since: datetime | None, until: datetime | None) -> dict[str, Any]:
    def listed(histories: list[History]) -> list[Listed]:
        return [each for history in histories if (each := Listed.of(history, since, until)).rows]

    return {
        "name": team.name,
        "policies": during(rule_history.policies(team.id), since, until)[::-1],
        "profiles": listed(rule_history.profiles(team.id)),
        "datasets": listed(rule_history.datasets(team.id)),
    }


def _definitions(history: History) -> Iterator[tuple[int, Row]]:
    before = ""
    for span in history.spans:
        if span.what == "definition":
            text = "\n".join(_settings(span.facts["definition"]))
            yield span.event, Row(span, text, _changed_lines(before, text) if before else None)
            before = text


def _settings(table: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """As TOML with dotted keys, so that a changed line says which table it is in."""
    for key, value in sorted(table.items(), key=lambda item: (isinstance(item[1], dict), item[0])):
        if isinstance(value, dict):
            yield from _settings(value, f"{prefix}{key}.")
        elif value is not None and prefix + key != "name":
            yield f"{prefix}{key} = {json.dumps(value, ensure_ascii=False)}"


def _effects(*texts: str) -> list[Line]:
    """The settings that differ. A line that is dropped can change one too, to its default."""
    try:
        before, after = ("\n".join(_settings(parse_policy(text).in_effect())) for text in texts)
    except InvalidPolicy:
        return []
    return _changed_lines(before, after)


def _changed_lines(before: str, after: str) -> list[Line]:
    return [line for line in _changes(before, after) if line.mark in "+-"]


def _changes(before: str, after: str) -> list[Line]:
    return list(TextDiff(before.splitlines(), after.splitlines()).lines())
