"""Who held which role when, and which tokens worked, for an auditor."""

from datetime import datetime, time

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_safe

from approvals.actions import summaries
from approvals.audit import rule_history
from approvals.models import User
from console.http.downloads import download
from console.pages import days
from console.pages.audit import audit_page, audited_teams
from console.pages.frame import page
from console.pages.periods import DayField, Period, moment_of


class PeriodOrDay(Period):
    on = DayField("On this day", "first")

    field_order = ["on"]

    def clean(self) -> None:
        super().clean()
        day, since, until = map(self.cleaned_data.get, ("on", "since", "until"))
        if day and not (since or day) <= day <= (until or day):
            self.add_error("on", "That is outside the period. Clear one of them.")

    @property
    def days_in_words(self) -> str:
        day = self.cleaned_data["on"]
        return f"on {days.in_words(day)}" if day else super().days_in_words

    def asked(self) -> tuple[list[int], datetime | None, datetime | None]:
        asked = self._asked()
        if day := self.cleaned_data["on"]:
            return self.team_ids, moment_of(day, time.min), moment_of(day, time.max)
        return self.team_ids, asked["since"], asked["until"]


@require_safe
@page
def overview(http: HttpRequest, user: User) -> HttpResponse:
    teams = audited_teams(user)
    period = PeriodOrDay(http.GET, teams)
    context: dict[str, object] = {"form": period, "shows_team": len(teams) > 1}
    if period.is_valid():
        names, asked = {team.id: team.name for team in teams}, period.asked()
        roles, tokens = rule_history.roles_during(*asked), rule_history.tokens_during(*asked)
        context |= {
            "roles": [(span, names[span.team]) for span in roles],
            "people": len({span.user for span in roles}),
            "tokens": [(span, names[span.team]) for span in tokens],
        }
    return audit_page(http, "people", context)


@require_GET
@page
def export(http: HttpRequest, user: User) -> StreamingHttpResponse:
    chunks = summaries.export_people(*PeriodOrDay(http.GET, audited_teams(user)).asked(), user)
    return download(chunks, f"mayrun-people-{timezone.localdate()}.csv")
