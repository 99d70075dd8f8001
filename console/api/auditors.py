"""What an auditor's token can read. It sees its own team only, and can change nothing."""

import json
from collections.abc import Iterable
from datetime import date, datetime
from itertools import islice
from typing import Annotated, Any
from uuid import UUID

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from ninja import Query, Router
from pydantic import BaseModel, Field

from approvals.actions import checkpoints, disclosures, indexing, summaries
from approvals.actions.disclosures import Format, Rows
from approvals.audit.export import exported
from approvals.audit.masked import Masks
from approvals.audit.proofs import record_size
from approvals.audit.stored import merged
from approvals.errors import Conflict, Invalid
from approvals.models import Event, Request, Session
from approvals.search.lookup import BY_POLICY, FINDINGS, OUTCOMES, Search
from console.api.auth import AuditorToken, AuthenticatedRequest
from console.api.openapi import BYTES, TEXT, described
from console.http.downloads import download
from console.pages.audit_filters import RequestFilters
from console.pages.oversight import ReportPeriod

router = Router(auth=AuditorToken(), tags=["auditors"])

CATCH_UP_SECONDS = 5
HEADER_LENGTH = 2000
_FILE = {"application/octet-stream": BYTES}
_RECEIPT = described(
    "A JSON file for `mayrun-verify`.",
    "invalid",
    "not_found",
    "conflict",
    "too_fast",
    content=_FILE,
)


def _one_of(values: Iterable[str]) -> str:
    return "One of " + ", ".join(f"`{value}`" for value in values) + "."


class Cursor(BaseModel):
    after: Annotated[int, Field(ge=0, le=2**63 - 1, description="An event's number.")] = 0
    limit: Annotated[int, Field(ge=1, le=200)] = 100


class Form(BaseModel):
    whole: bool = Field(False, description="With the real values. That is recorded as a reveal.")


class Days(BaseModel):
    since: date | None = Field(None, description="By default, 29 days ago.")
    until: date | None = Field(None, description="By default, today.")


class EventsOut(BaseModel):
    events: list[dict[str, Any]]
    after: int = Field(description="Send this back to get the next events, now or later.")


class Filters(BaseModel):
    q: str = Field(
        "", description="As in the search box: words, phrases, `file:NAME`, `OR`, `NOT`."
    )
    file: str = Field("", description="A file's name, a part of it, a glob, or its SHA-256.")
    opened: bool = Field(False, description="Only runs that opened that file.")
    session: str = Field("", description="A session's title or id.")
    since: str = Field("", description="The first day, such as `2026-03-01` or `1 March 2026`.")
    until: str = Field("", description="The last day. `2026-03` or `2026-Q1` means the end of it.")
    agent: str = Field("", description="A token's name.")
    reviewer: str = Field("", description=f"A user's name, or `{BY_POLICY}`.")
    outcome: str = Field("", description=_one_of(OUTCOMES))
    finding: str = Field("", description=_one_of(FINDINGS))


class Export(Filters, Form):
    format: Format = Format.JSONL
    rows: Rows = Field(Rows.EVENTS, description="What each line is. `requests` needs `csv`.")


class Page(Filters):
    limit: Annotated[int, Field(ge=1, le=200)] = 25
    before: Annotated[int | None, Field(ge=1, le=2**62, description="From the last page.")] = None


class Found(BaseModel):
    id: UUID
    session: UUID
    submitted_at: datetime
    agent: str
    reviewers: list[str]
    outcome: str
    findings: list[str]


class SearchOut(BaseModel):
    total: int = Field(description="How many requests match, on all pages.")
    hints: list[str] = Field(description="How the search was read, and what it could not look in.")
    requests: list[Found] = Field(description="The newest first.")
    before: int | None = Field(description="Send this back for the next page. Null on the last.")


def _search(request: AuthenticatedRequest, asked: Filters) -> Search:
    """A parameter that was dropped would widen the answer."""
    known = type(asked).model_fields
    for name, values in request.GET.lists():
        if name not in known:
            raise Invalid(f"There is no parameter {name[:80]!a}. Choose from: {', '.join(known)}.")
        if len(set(values)) > 1:
            raise Invalid(f"Give `{name}` once. For several values, use OR in `q`.")
    return RequestFilters(asked.model_dump(), [request.auth.team]).search()


@router.get(
    "/events",
    response=EventsOut,
    summary="Follow events",
    openapi_extra=described("The next events, or none.", "invalid", "too_fast"),
)
def follow_events(request: AuthenticatedRequest, cursor: Query[Cursor]) -> EventsOut:
    """The team's events in order. Numbers commit in order, so a follower misses none."""
    last = record_size()
    visible = merged(Event.of_teams([request.auth.team_id]), cursor.after, last)
    events = list(islice(visible, cursor.limit))
    after = events[-1].number if events else cursor.after
    masks = Masks()
    return EventsOut(events=[exported(event, masks) for event in events], after=after)


@router.get(
    "/search",
    response=SearchOut,
    summary="Search the requests",
    openapi_extra=described("A page of those that match.", "invalid", "conflict", "too_fast"),
)
def search_requests(request: AuthenticatedRequest, asked: Query[Page]) -> SearchOut:
    """Days are UTC. It refuses rather than answer from an index that is behind the record."""
    search = _search(request, asked)
    if not indexing.catch_up(CATCH_UP_SECONDS):
        raise Conflict("The search index is catching up with the record. Try again in a minute.")
    entries, total = search.newest(asked.limit + 1, asked.before), search.total()
    return SearchOut(
        total=total,
        hints=search.hints_if(is_empty=not total),
        requests=[
            Found(
                id=each.request_id,
                session=each.session_id,
                submitted_at=each.submitted_at,
                agent=each.agent,
                reviewers=each.reviewers.split(),
                outcome=each.outcome,
                findings=each.findings.split(),
            )
            for each in entries[: asked.limit]
        ],
        before=entries[asked.limit - 1].number if len(entries) > asked.limit else None,
    )


@router.get(
    "/export",
    summary="Export the record",
    openapi_extra=described("JSON Lines or CSV.", "invalid", "too_fast", content=_FILE),
)
def export(request: AuthenticatedRequest, asked: Query[Export]) -> StreamingHttpResponse:
    """The team's whole record or, with any filter, the requests that match. Days are UTC.

    The header `Mayrun-Hints` has the search's hints, as a JSON list.
    """
    token, search = request.auth, _search(request, asked)
    chunks = disclosures.export_record(search, asked.format, asked.rows, token, whole=asked.whole)
    response = download(chunks, f"mayrun-{asked.rows}.{asked.format}")
    response["Mayrun-Hints"] = _as_a_header(search.hints)
    return response


def _as_a_header(hints: list[str]) -> str:
    """Proxies refuse a long one."""
    text = json.dumps(hints)
    short = json.dumps(["This search has hints that are too long for a header. Ask `/search`."])
    return text if len(text) <= HEADER_LENGTH else short


@router.get(
    "/oversight",
    summary="Export the oversight report",
    openapi_extra=described("CSV, with one figure to a row.", "invalid", "too_fast", content=_FILE),
)
def export_oversight(request: AuthenticatedRequest, days: Query[Days]) -> StreamingHttpResponse:
    """How the team's requests of those days were judged, and by whom. Days are UTC."""
    period = ReportPeriod(days.model_dump(), [request.auth.team])
    return download(summaries.export_oversight(period.report(), request.auth), period.file_name)


@router.get(
    "/checkpoint",
    summary="Take a checkpoint",
    openapi_extra=described("The note.", "conflict", "too_fast", content={"text/plain": TEXT}),
)
def read_checkpoint(request: AuthenticatedRequest) -> HttpResponse:
    """A signed note that covers every event so far."""
    return HttpResponse(checkpoints.sign().note, content_type="text/plain; charset=utf-8")


@router.get(
    "/requests/{uuid:request_id}/receipt",
    summary="Take a request's receipt",
    openapi_extra=_RECEIPT,
)
def request_receipt(
    request: AuthenticatedRequest, request_id: UUID, form: Query[Form]
) -> StreamingHttpResponse:
    found = get_object_or_404(Request, id=request_id, team_id=request.auth.team_id)
    chunks = disclosures.issue_receipt(found.session, found, request.auth, whole=form.whole)
    return download(chunks, f"request-{found.id}.receipt.json")


@router.get(
    "/sessions/{uuid:session_id}/receipt",
    summary="Take a session's receipt",
    openapi_extra=_RECEIPT,
)
def session_receipt(
    request: AuthenticatedRequest, session_id: UUID, form: Query[Form]
) -> StreamingHttpResponse:
    session = get_object_or_404(Session, id=session_id, team_id=request.auth.team_id)
    chunks = disclosures.issue_receipt(session, None, request.auth, whole=form.whole)
    return download(chunks, f"session-{session.id}.receipt.json")
