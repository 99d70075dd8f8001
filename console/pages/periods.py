"""The days and the team that an auditor asks about."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django import forms
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from approvals.errors import Invalid
from approvals.models import Team
from console.pages import days
from console.pages.days import Days

ANY = ("", "Any")
RECENT_DAYS = 30
# How many months each has, and how many of them are offered.
_UNITS = {"month": (1, 13), "quarter": (3, 9), "year": (12, 4)}
_ANY_TIME = ".."


class Filter(NamedTuple):
    label: str
    words: str
    # The query of the same search without it.
    without: str


class DayField(forms.Field):
    """A month, a quarter or a year stands for its first day or its last."""

    def __init__(self, label: str, end: str) -> None:
        super().__init__(label=label, required=False)
        self._end = end
        # A browser counts a year of under four digits as unfinished, and takes no fifth.
        self.widget = _DayInput(attrs={"min": "1000-01-01", "max": "9999-12-31"})

    def to_python(self, value: Any) -> date | None:
        if not (typed := str(value or "").strip()):
            return None
        try:
            day: date = getattr(days.read(typed), self._end)
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None
        return day

    def prepare_value(self, value: Any) -> Any:
        try:
            return self.to_python(value)
        except forms.ValidationError:
            return value


class _DayInput(forms.TextInput):
    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        context = super().get_context(name, value, attrs)
        # A date picker would drop what it cannot read, and so widen the next search.
        if not value or (isinstance(value, date) and value.year >= 1000):
            context["widget"]["type"] = "date"
        return context


class _Presets(forms.Widget):
    """Each stands for fixed days, so that an address means the same next month.

    The one that the dates already give sends nothing, or it would undo a change to them.
    """

    current = _ANY_TIME
    offers_any_time = True

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        today, named = timezone.localdate(), {}
        near = {_ANY_TIME: "Any time"} if self.offers_any_time else {}
        near[_span(_recent_days())] = f"Last {RECENT_DAYS} days"
        for unit, (months, count) in _UNITS.items():
            this, last, *earlier = Days.latest(today, months, count)
            near[_span(this)] = f"This {unit} ({this.name})"
            near[_span(last)] = f"Last {unit} ({last.name})"
            named[unit] = {_span(each): each.name for each in earlier}
        is_other = not any(self.current in each for each in (near, *named.values()))
        groups = ((unit, self._options(named[unit])) for unit in ("quarter", "month", "year"))
        return format_html(
            '<select name="{}" id="{}" data-presets>'
            '<option value="" data-other {}>Other dates</option>{}{}</select>',
            name,
            attrs["id"],
            "selected" if is_other else "hidden",
            self._options(near),
            format_html_join("", '<optgroup label="Earlier {}s">{}</optgroup>', groups),
        )

    def _options(self, labels: dict[str, str]) -> SafeString:
        rows = (
            ("", span, " selected", label) if span == self.current else (span, span, "", label)
            for span, label in labels.items()
        )
        return format_html_join("", '<option value="{}" data-days="{}"{}>{}</option>', rows)


class Period(forms.Form):
    # Short for the two below: `FIRST..LAST`, or one month, quarter or year.
    period = forms.CharField(label="Period", required=False, widget=_Presets)
    since = DayField("From", "first")
    until = DayField("To", "last")
    team = forms.ChoiceField(label="Team", required=False)

    def __init__(self, query: Any, teams: Sequence[Team]) -> None:
        asked = dict(query.items())
        if preset := asked.pop("period", None):
            since, dots, until = preset.partition("..")
            asked |= {"since": since, "until": until if dots else since}
        usual = self._usual()
        asked |= {end: day for end, day in usual.items() if not str(asked.get(end) or "").strip()}
        super().__init__(asked)
        self._teams = teams
        self._offer("team", [(team.name, team.name) for team in teams])
        presets = self.fields["period"].widget
        presets.current = "..".join(str(self[end].value() or "") for end in ("since", "until"))
        presets.offers_any_time = not usual

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", "That is before the first day.")

    @property
    def team_ids(self) -> list[int]:
        return [team.id for team in self._teams if self.cleaned_data["team"] in ("", team.name)]

    @property
    def days_in_words(self) -> str:
        since, until = self.cleaned_data["since"], self.cleaned_data["until"]
        if since and until:
            return Days(since, until).name
        if since:
            return f"from {days.in_words(since)}"
        return f"up to {days.in_words(until)}" if until else ""

    def query(self, *without: str) -> str:
        """The search as an address has it."""
        values = {each.name: each.value() for each in self if each.name not in without}
        return urlencode({name: "on" if it is True else it for name, it in values.items() if it})

    def in_words(self) -> list[Filter]:
        """Each filter that is set."""
        found = []
        for each in self:
            if each.name not in ("since", "until") and (value := self.cleaned_data[each.name]):
                words = "yes" if value is True else _labels(each.field).get(value, value)
                gone = ("file", "opened") if each.name == "file" else (each.name,)
                found.append(Filter(str(each.label), words, self.query(*gone)))
        if words := self.days_in_words:
            found.append(Filter("Period", words, self.query("since", "until")))
        return found

    def _usual(self) -> dict[str, date]:
        """What stands for a date that is left empty."""
        return {}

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


class RecentPeriod(Period):
    """For a report, which needs both a first day and a last."""

    def _usual(self) -> dict[str, date]:
        recent = _recent_days()
        return {"since": recent.first, "until": recent.last}


def moment_of(day: date, clock: time) -> datetime:
    # The first and last days that Python knows cannot be moved between zones.
    day = min(max(day, date(1970, 1, 1)), date(9998, 1, 1))
    return datetime.combine(day, clock, timezone.get_current_timezone())


def _labels(field: forms.Field) -> dict[str, str]:
    labels: dict[str, str] = {}
    for value, label in getattr(field, "choices", ()):
        labels |= dict(label) if isinstance(label, list) else {value: label}
    return labels


def _recent_days() -> Days:
    today = timezone.localdate()
    return Days(today - timedelta(days=RECENT_DAYS - 1), today)


def _span(each: Days) -> str:
    return f"{each.first}..{each.last}"
