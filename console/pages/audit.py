"""The auditor's lists and exports. Lists page by key, so no new row shifts a page."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urlencode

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
from approvals.search.events import EventSearch
from approvals.search.excerpts import excerpts
from approvals.search.lookup import Search
from console.http.downloads import download
from console.pages import story
from console.pages.audit_filters import EventFilters, RequestFilters
from console.pages.file_uses import files_in, uses_of
from console.pages.frame import is_fragment, page
from console.pages.periods import Period

ROWS_A_PAGE = 25
# To count more can be slow, so the page asks for that once it has its rows.
COUNTED_AT_ONCE = 200
CATCH_UP_SECONDS = 0.5
TYPING_CATCH_UP_SECONDS = 0.1


class Count(NamedTuple):
    number: int
    is_exact: bool = True


class Options(forms.Form):
    before = forms.IntegerField(required=False, min_value=1, max_value=2**62)
    count = forms.ChoiceField(required=False, choices=[("all", "all")])
    format = forms.ChoiceField(required=False, choices=[(each.value, each) for each in Format])


@require_safe
@page
def requests(http: HttpRequest, user: User) -> HttpResponse:
    teams = audited_teams(user)
    filters = RequestFilters(http.GET, teams)
    # Each keystroke asks again, and the page says what the index lacks.
    backlog = index_backlog(TYPING_CATCH_UP_SECONDS if is_fragment(http) else CATCH_UP_SECONDS)
    context = {"form": filters, "shows_team": len(teams) > 1, "backlog": backlog}
    if filters.is_valid():
        search, options = filters.search(), _options(http)
        found = search.newest(_wanted(options), options["before"])
        shown = found[:ROWS_A_PAGE]
        rows = _listed().in_bulk([entry.request_id for entry in shown])
        why = excerpts(search, [entry.number for entry in shown])
        uses = uses_of(search, shown)
        context |= _summary(filters, search, len(found), options) | {
            "hints": search.hints_if(is_empty=not (found or options["before"])),
            "requests": [
                (rows[each.request_id], why.get(each.number), uses.get(each.request_id))
                for each in shown
            ],
            "older": len(found) > ROWS_A_PAGE and shown[-1].number,
            "files": {each: _file_query(each, filters) for each in files_in(search) if uses},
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
        search, options = filters.search(), _options(http)
        numbers = search.newest(_wanted(options), options["before"])
        rows = Event.objects.filter(number__in=numbers[:ROWS_A_PAGE]).reverse()
        told = story.tell(rows.prefetch_related("contents"))
        sessions = Session.objects.filter(id__in={each.session_id for each in told} - {None})
        titles = {str(key): title for key, title in sessions.values_list("id", "title")}
        names: dict[int | None, str] = {team.id: team.name for team in teams}
        context |= _summary(filters, search, len(numbers), options) | {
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


def index_backlog(seconds: float = CATCH_UP_SECONDS) -> int:
    """Brings the index up to date if that is quick, and returns how many events it still lacks."""
    # The record can be read even while it cannot be written.
    with suppress(OperationalError):
        if indexing.catch_up(seconds):
            return 0
    return max(0, record_size() - SearchProgress.last_event())


def _summary(
    filters: Period, search: Search | EventSearch, found: int, options: dict[str, Any]
) -> dict[str, Any]:
    """The total and, if nothing matches, what was asked and what a wider search would find."""
    if options["count"]:
        total = Count(search.total())
    else:
        total = _count(search) if options["before"] else _capped(found)
    if total.number:
        return {"total": total}
    wider = {}
    if search.since or search.until:
        count = _count(replace(search, since=None, until=None))
        wider["outside"] = {"count": count, "query": filters.query("since", "until")}
    if isinstance(search, Search) and filters.cleaned_data["opened"]:
        count = _count(replace(search, opened=False))
        wider["unopened"] = {"count": count, "query": filters.query("opened")}
    return {"total": total, "asked": filters.in_words(), **wider}


def _count(search: Search | EventSearch) -> Count:
    return _capped(search.total(at_most=COUNTED_AT_ONCE + 1))


def _capped(found: int) -> Count:
    return Count(min(found, COUNTED_AT_ONCE), is_exact=found <= COUNTED_AT_ONCE)


def _wanted(options: dict[str, Any]) -> int:
    """On the first page, one search gives both the rows and their count."""
    return (ROWS_A_PAGE if options["before"] else COUNTED_AT_ONCE) + 1


def _file_query(file: str, filters: Period) -> str:
    """For the file's page, in the same period."""
    period = {name: filters.cleaned_data[name] for name in ("since", "until", "team")}
    return urlencode({name: value for name, value in {"name": file, **period}.items() if value})


def _listed() -> QuerySet[Request]:
    """With all that a row of the list shows, and no code or output."""
    return (
        Request.objects.select_related(
            "team", "session__token", "verdict__revision__editor", "execution", "answer"
        )
        .prefetch_related(
            "decisions__reviewer", "release_decisions__reviewer", "verdict__self_test__profile"
        )
        .prefetch_related("held_result", "verdict__standing__decision__reviewer")
        .only(
            *("status", "submitted_at", "team__name", "session__title", "session__token__name"),
            *("is_file_operation", "is_durable"),
            *("answer__masked", "answer__passed"),
            *("verdict__answer", "verdict__network", "verdict__stored_findings"),
            *("verdict__self_test", "verdict__revision__editor__name", "execution__exit_code"),
            *("verdict__judged_at", "verdict__standing"),
        )
    )


def _options(http: HttpRequest) -> dict[str, Any]:
    options = Options(http.GET)
    if not options.is_valid():
        raise Invalid("The link to this page is damaged. Start again from the first page.")
    return options.cleaned_data
