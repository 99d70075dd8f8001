"""The auditor's lists and exports. Lists page by key, so no new row shifts a page."""

from contextlib import suppress
from typing import Any

from django import forms
from django.db import OperationalError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_GET, require_safe

from approvals.actions import disclosures, indexing
from approvals.actions.disclosures import Format, Rows
from approvals.audit.proofs import record_size
from approvals.errors import Forbidden, Invalid
from approvals.models import (
    Event,
    Request,
    SearchProgress,
    Session,
    Team,
    User,
    Verification,
)
from approvals.queries.access import Permission, teams_where
from approvals.search.lookup import excerpts
from console.http.downloads import download
from console.pages import story
from console.pages.audit_filters import EventFilters, RequestFilters
from console.pages.frame import page

ROWS_A_PAGE = 25
CATCH_UP_SECONDS = 0.5


class Options(forms.Form):
    before = forms.IntegerField(required=False, min_value=1, max_value=2**62)
    format = forms.ChoiceField(required=False, choices=[(each.value, each) for each in Format])


@require_safe
@page
def requests(http: HttpRequest, user: User) -> HttpResponse:
    teams = audited_teams(user)
    filters = RequestFilters(http.GET, teams)
    context = {"form": filters, "shows_team": len(teams) > 1, "backlog": index_backlog()}
    if filters.is_valid():
        search = filters.search()
        found = search.newest(ROWS_A_PAGE + 1, _options(http)["before"])
        shown = found[:ROWS_A_PAGE]
        rows = _listed().in_bulk([entry.request_id for entry in shown])
        why = excerpts(search, [entry.number for entry in shown])
        context |= {
            "requests": [(rows[entry.request_id], why.get(entry.number)) for entry in shown],
            "older": len(found) > ROWS_A_PAGE and shown[-1].number,
        }
    return audit_page(http, "requests", context)


@require_GET
@page
def export_requests(http: HttpRequest, user: User) -> StreamingHttpResponse:
    search = RequestFilters(http.GET, audited_teams(user)).search()
    file_format = Format(_options(http)["format"] or Format.CSV)
    rows = Rows.REQUESTS if file_format is Format.CSV else Rows.EVENTS
    chunks = disclosures.export_search(search, file_format, rows, user)
    return download(chunks, f"mayrun-requests-{timezone.localdate()}.{file_format}")


@require_safe
@page
def events(http: HttpRequest, user: User) -> HttpResponse:
    teams = audited_teams(user)
    filters = EventFilters(http.GET, teams)
    context: dict[str, Any] = {"form": filters, "shows_team": len(teams) > 1}
    if filters.is_valid():
        numbers = filters.search().newest(ROWS_A_PAGE + 1, _options(http)["before"])
        rows = Event.objects.filter(number__in=numbers[:ROWS_A_PAGE]).reverse()
        told = story.tell(rows.prefetch_related("contents"))
        sessions = Session.objects.filter(id__in={each.session_id for each in told} - {None})
        titles = {str(key): title for key, title in sessions.values_list("id", "title")}
        names: dict[int | None, str] = {team.id: team.name for team in teams}
        context |= {
            "events": [
                (e, titles.get(str(e.session_id)), names.get(e.event.team_id)) for e in told
            ],
            "older": len(numbers) > ROWS_A_PAGE and numbers[ROWS_A_PAGE - 1],
        }
    return audit_page(http, "events", context)


@require_GET
@page
def export_events(http: HttpRequest, user: User) -> StreamingHttpResponse:
    search = EventFilters(http.GET, audited_teams(user)).search()
    file_format = Format(_options(http)["format"] or Format.CSV)
    chunks = disclosures.export_events(search, file_format, user)
    return download(chunks, f"mayrun-events-{timezone.localdate()}.{file_format}")


def audited_teams(user: User) -> list[Team]:
    teams = list(teams_where(user, Permission.AUDIT))
    if not teams:
        raise Forbidden("The audit trail is for auditors and admins.")
    return teams


def audit_page(
    http: HttpRequest, name: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    shared = {"verification": Verification.objects.last(), "tab": name}
    return render(http, f"audit/{name}.html", context | shared, status=status)


def index_backlog() -> int:
    """Brings the index up to date if that is quick, and returns how many events it still lacks."""
    # The record can be read even while it cannot be written.
    with suppress(OperationalError):
        if indexing.catch_up(CATCH_UP_SECONDS):
            return 0
    return max(0, record_size() - SearchProgress.last_event())


def _listed() -> QuerySet[Request]:
    """With all that a row of the list shows, and no code or output."""
    return (
        Request.objects.select_related(
            "team", "session__token", "verdict__revision__editor", "execution", "answer"
        )
        .prefetch_related(
            "decisions__reviewer", "release_decisions__reviewer", "verdict__self_test__profile"
        )
        .prefetch_related("held_result")
        .only(
            *("status", "submitted_at", "team__name", "session__title", "session__token__name"),
            *("answer__masked", "answer__passed"),
            *("verdict__answer", "verdict__network", "verdict__stored_findings"),
            *("verdict__self_test", "verdict__revision__editor__name", "execution__exit_code"),
        )
    )


def _options(http: HttpRequest) -> dict[str, Any]:
    options = Options(http.GET)
    if not options.is_valid():
        raise Invalid("The link to this page is damaged. Start again from the first page.")
    return options.cleaned_data
