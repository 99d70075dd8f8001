from datetime import date, datetime, time
from typing import Any
from uuid import UUID

import django_filters as filters
from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals.models import Decision, Request, Status, Team, Token, User

BY_POLICY = "(policy)"

_OUTCOMES = {
    "ran": ("Ran, however it ended", Q(execution__ended_at__isnull=False)),
    "succeeded": ("Succeeded", Q(status=Status.FINISHED, execution__exit_code=0)),
    "failed": ("Failed", Q(status=Status.FINISHED) & ~Q(execution__exit_code=0)),
} | {
    status.value: (status.label, Q(status=status))
    for status in Status
    if status is not Status.FINISHED
}


def _day(label: str, method: str) -> filters.DateFilter:
    return filters.DateFilter(
        label=label,
        method=method,
        widget=forms.DateInput(attrs={"type": "date"}),
        # 03/09 is two different days, depending on who typed it.
        input_formats=["%Y-%m-%d"],
        error_messages={"invalid": "Write the date as YYYY-MM-DD."},
    )


class RequestFilters(filters.FilterSet):  # type: ignore[misc]
    since = _day("From", "from_day")
    until = _day("To", "to_day")
    session = filters.CharFilter(
        label="Session",
        method="in_session",
        widget=forms.TextInput(attrs={"placeholder": "Title or id", "data-key": "/"}),
    )
    team = filters.ChoiceFilter(label="Team", field_name="team__name", empty_label="Any")
    agent = filters.ChoiceFilter(
        label="Agent", field_name="session__token__name", empty_label="Any"
    )
    reviewer = filters.ChoiceFilter(label="Reviewer", method="decided_by", empty_label="Any")
    outcome = filters.ChoiceFilter(
        label="Outcome",
        method="ended_as",
        empty_label="Any",
        choices=[(value, label) for value, (label, _) in _OUTCOMES.items()],
    )

    def __init__(self, query: Any, teams: list[Team]) -> None:
        super().__init__(query, Request.objects.filter(team__in=teams))
        agents = Token.objects.filter(team__in=teams, role=Token.Role.AGENT)
        decided = Decision.objects.filter(reviewer=OuterRef("id"), request__team__in=teams)
        reviewers = User.objects.filter(Q(memberships__team__in=teams) | Exists(decided))
        self.filters["team"].extra["choices"] = [(team.name, team.name) for team in teams]
        self.filters["agent"].extra["choices"] = _names(agents)
        self.filters["reviewer"].extra["choices"] = [(BY_POLICY, "The policy"), *_names(reviewers)]

    def from_day(self, requests: QuerySet[Request], _: str, day: date) -> QuerySet[Request]:
        return requests.filter(submitted_at__gte=_moment(day, time.min))

    def to_day(self, requests: QuerySet[Request], _: str, day: date) -> QuerySet[Request]:
        return requests.filter(submitted_at__lte=_moment(day, time.max))

    def in_session(self, requests: QuerySet[Request], _: str, text: str) -> QuerySet[Request]:
        try:
            return requests.filter(session_id=UUID(text))
        except ValueError:
            return requests.filter(session__title__icontains=text)

    def decided_by(self, requests: QuerySet[Request], _: str, name: str) -> QuerySet[Request]:
        if name == BY_POLICY:
            return requests.filter(verdict__answer__in=["allow", "deny"])
        return requests.filter(
            id__in=Decision.objects.filter(reviewer__name=name).values("request")
        )

    def ended_as(self, requests: QuerySet[Request], _: str, outcome: str) -> QuerySet[Request]:
        return requests.filter(_OUTCOMES[outcome][1])


def _names(rows: QuerySet[Token] | QuerySet[User]) -> list[tuple[str, str]]:
    return [(name, name) for name in sorted(set(rows.values_list("name", flat=True)))]


def _moment(day: date, clock: time) -> datetime:
    # The first and last days that Python knows cannot be moved between zones.
    day = min(max(day, date(1970, 1, 1)), date(9998, 1, 1))
    return datetime.combine(day, clock, timezone.get_current_timezone())
