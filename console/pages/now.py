"""What is running and which sessions are open, with the means to stop them."""

from collections.abc import Callable
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST, require_safe

from approvals.actions import decisions, sessions
from approvals.errors import Refusal
from approvals.models import Session, User
from approvals.queries.access import Permission, readable_requests, readable_sessions, teams_where
from console.http import refusals
from console.pages.activity import Activity
from console.pages.frame import page


@require_safe
@page
def now(http: HttpRequest, user: User) -> HttpResponse:
    activity = Activity(teams_where(user, Permission.READ), http.GET)
    context = {
        "activity": activity,
        "rows": activity.rows_of(activity.listed),
        "reviewed": reviewed_by(user),
    }
    return render(http, "now/page.html", context)


def reviewed_by(user: User) -> frozenset[int]:
    """The teams whose rows have buttons."""
    return frozenset(teams_where(user, Permission.REVIEW).values_list("id", flat=True))


@require_POST
@page
def stop(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    request = get_object_or_404(readable_requests(user), id=request_id)
    done = "You stopped the code of"
    return _answer(http, request.session, lambda: decisions.stop(request, user), done)


@require_POST
@page
def end(http: HttpRequest, user: User, session_id: UUID) -> HttpResponse:
    session = get_object_or_404(readable_sessions(user), id=session_id)
    return _answer(http, session, lambda: sessions.end(session, user), "You ended the session")


def _answer(
    http: HttpRequest, session: Session, action: Callable[[], None], done: str
) -> HttpResponse:
    error, status = "", 200
    try:
        action()
    except Refusal as refusal:
        error, status = str(refusal), refusals.status_of(refusal)
    context = {"session": session, "done": done, "error": error}
    response = render(http, "now/answer.html", context, status=status)
    # Tells the page's script to show this, whatever its status.
    response["Mayrun-Answer"] = "yes"
    return response
