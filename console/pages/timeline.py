"""A session from its opening to its end."""

from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from approvals.actions import sessions, workspaces
from approvals.models import User
from approvals.queries import history, reveals
from approvals.queries.access import Permission, may, readable_requests, readable_sessions
from approvals.queries.masks import Mask
from console.pages.changes import ShownChange, in_one_line, shown_changes
from console.pages.frame import page
from console.pages.request_view import RequestView

STEPS_A_PAGE = 25
INPUTS_NAMED = 4
PREVIEW_LINES = 8
PREVIEW_LENGTH = 800


@dataclass(frozen=True)
class Preview:
    text: str
    is_cut: bool

    @classmethod
    def of(cls, whole: str) -> "Preview":
        whole = whole.strip("\n")
        start = "\n".join(whole[:PREVIEW_LENGTH].split("\n")[:PREVIEW_LINES])
        return cls(start, start != whole)


@dataclass(frozen=True)
class Step:
    view: RequestView
    reversal: history.Reversal | None
    # How many later runs an undo would take back too. None if it cannot be undone.
    later_runs: int | None

    @cached_property
    def changes(self) -> list[ShownChange]:
        run, result = self.view.execution, self.view.result
        if run is None or hasattr(self.view.request, "erasure"):
            return []
        return result.changes if result else shown_changes(run, (), self.view.mask)

    @property
    def summary(self) -> str:
        return self.view.result.summary if self.view.result else in_one_line(self.changes)

    @property
    def code(self) -> Preview:
        return Preview.of("\n".join(block.code for block in self.view.blocks))

    @property
    def output(self) -> Preview:
        execution = self.view.execution
        return Preview.of(self.view.mask.output(execution, 4 * PREVIEW_LENGTH) if execution else "")


@require_safe
@page
def timeline(http: HttpRequest, user: User, session_id: UUID) -> HttpResponse:
    session = get_object_or_404(readable_sessions(user), id=session_id)
    requests = readable_requests(user).filter(session=session).order_by("submitted_at")
    requests = requests.select_related("erasure", "verdict__revision")
    shown = Paginator(requests, STEPS_A_PAGE).get_page(http.GET.get("page"))
    inputs = session.inputs.manifest.files if session.inputs else ()
    may_review = may(user, Permission.REVIEW, session.team_id)
    reversals = history.reversals(session)
    standing = history.standing_runs(session).values_list("request_id", flat=True)
    undoable = standing if may_review and not session.ended_at else ()
    later_runs = {request_id: count for count, request_id in enumerate(undoable)}
    updates = session.updates.count()
    context = {
        "session": session,
        "mask": Mask(session),
        "may_reveal": reveals.may_reveal(user, session.team_id),
        "inputs": inputs[:INPUTS_NAMED],
        "more_inputs": max(0, len(inputs) - INPUTS_NAMED),
        "page": shown,
        "self_test": next((r.verdict.self_test for r in reversed(shown) if r.verdict), None),
        "has_cells": requests.filter(verdict__kernel__isnull=False).exists(),
        "steps": [
            Step(RequestView(each, user), reversals.get(str(each.id)), later_runs.get(each.id))
            for each in shown
        ],
        "may_review": may_review,
        "may_erase": may(user, Permission.ADMINISTER, session.team_id)
        and not session.erasures.filter(request=None).exists(),
        "is_busy": any(request.is_open for request in shown),
        "version": "-".join(
            [str(bool(session.ended_at)), str(updates), *(r.status for r in shown)]
        ),
    }
    return render(http, "timeline.html", context)


@require_POST
@page
def end(http: HttpRequest, user: User, session_id: UUID) -> HttpResponse:
    sessions.end(get_object_or_404(readable_sessions(user), id=session_id), user)
    return redirect("session", session_id)


@require_POST
@page
def undo(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    request = get_object_or_404(readable_requests(user), id=request_id)
    workspaces.undo_since(request, user)
    return redirect("session", request.session_id)
