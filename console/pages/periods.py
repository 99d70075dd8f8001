"""The days and the team that an auditor asks about."""

from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Any

from django import forms
from django.utils import timezone

from approvals.errors import Invalid
from approvals.models import Team

ANY = ("", "Any")


def _day(label: str) -> forms.DateField:
    return forms.DateField(
        label=label,
        required=False,
        widget=forms.DateInput(attrs={"type": "date"}),
        # 03/09 is two different days, depending on who typed it.
        input_formats=["%Y-%m-%d"],
        error_messages={"invalid": "Write the date as YYYY-MM-DD."},
    )


class Period(forms.Form):
    since = _day("From")
    until = _day("To")
    team = forms.ChoiceField(label="Team", required=False)

    def __init__(self, query: Any, teams: Sequence[Team]) -> None:
        super().__init__(query)
        self._teams = teams
        self._offer("team", [(team.name, team.name) for team in teams])

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", "That is before the first day.")

    @property
    def team_ids(self) -> list[int]:
        return [team.id for team in self._teams if self.cleaned_data["team"] in ("", team.name)]

    def _asked(self) -> dict[str, Any]:
        """A filter that cannot be read must not quietly widen the answer."""
        if not self.is_valid():
            raise Invalid(
                " ".join(f"{each.label}: {each.errors[0]}" for each in self if each.errors)
            )
        since, until = self.cleaned_data["since"], self.cleaned_data["until"]
        return {
            "team_ids": self.team_ids,
            "since": since and moment_of(since, time.min),
            "until": until and moment_of(until, time.max),
        }

    def _offer(self, name: str, choices: list[tuple[str, str]]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = [ANY, *choices]


def moment_of(day: date, clock: time) -> datetime:
    # The first and last days that Python knows cannot be moved between zones.
    day = min(max(day, date(1970, 1, 1)), date(9998, 1, 1))
    return datetime.combine(day, clock, timezone.get_current_timezone())
