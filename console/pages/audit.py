"""The auditor's lists. They page by key, so a new row never shifts an older page."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from approvals.access import Permission, teams_where
from approvals.errors import Forbidden, Invalid
from approvals.models import Event, Team, User
from console.pages import story
from console.pages.audit_filters import RequestFilters
from console.pages.frame import page

ROWS_A_PAGE = 50


class Position(forms.Form):
    before = forms.DateTimeField(required=False)
    below = forms.IntegerField(required=False, min_value=1, max_value=2**62)


@require_safe
@page
def requests(http: HttpRequest, user: User) -> HttpResponse:
    teams = _audited_teams(user)
    filters = RequestFilters(http.GET, teams)
    # A filter that cannot be read must not quietly widen the answer.
    found = filters.qs if filters.is_valid() else filters.qs.none()
    if before := _position(http).cleaned_data["before"]:
        found = found.filter(submitted_at__lt=before)
    joined = found.select_related("team", "session__token", "verdict", "execution")
    newest = joined.prefetch_related("decisions__reviewer").order_by("-submitted_at")
    rows = list(newest.defer("task", "explanation")[: ROWS_A_PAGE + 1])
    context = {
        "form": filters.form,
        "shows_team": len(teams) > 1,
        "requests": rows[:ROWS_A_PAGE],
        "older": len(rows) > ROWS_A_PAGE and rows[ROWS_A_PAGE - 1].submitted_at.isoformat(),
    }
    return render(http, "audit/requests.html", context)


@require_safe
@page
def events(http: HttpRequest, user: User) -> HttpResponse:
    teams = {team.id: team.name for team in _audited_teams(user)}
    found = Event.of_teams(teams).order_by("-number")
    if below := _position(http).cleaned_data["below"]:
        found = found.filter(number__lt=below)
    rows = list(found.prefetch_related("contents")[: ROWS_A_PAGE + 1])
    told = story.tell(rows[:ROWS_A_PAGE])
    context = {
        "events": [(each, teams.get(each.event.team_id or 0, "all")) for each in told],
        "older": len(rows) > ROWS_A_PAGE and rows[ROWS_A_PAGE - 1].number,
    }
    return render(http, "audit/events.html", context)


def _audited_teams(user: User) -> list[Team]:
    teams = list(teams_where(user, Permission.AUDIT))
    if not teams:
        raise Forbidden("The audit trail is for auditors and admins.")
    return teams


def _position(http: HttpRequest) -> Position:
    position = Position(http.GET)
    if not position.is_valid():
        raise Invalid("The link to this page is damaged. Start again from the first page.")
    return position
