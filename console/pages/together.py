"""A reviewer comments on a request, or hands it to a colleague."""

from collections.abc import Callable
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from approvals.actions import comments
from approvals.errors import Refusal
from approvals.models import Request, User
from approvals.queries.access import readable_requests
from console.http import refusals
from console.pages.frame import page
from console.pages.request_view import RequestView


@require_POST
@page
def comment(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    text = http.POST.get("comment", "")
    return _act(http, user, request_id, lambda request: comments.comment(request, user, text))


@require_POST
@page
def hand_over(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    name, note = http.POST.get("colleague", ""), http.POST.get("comment", "")
    return _act(http, user, request_id, lambda r: comments.hand_over(r, user, name, note))


def _act(
    http: HttpRequest, user: User, request_id: UUID, action: Callable[[Request], None]
) -> HttpResponse:
    error, status = "", 200
    try:
        action(get_object_or_404(readable_requests(user), id=request_id))
    except Refusal as refusal:
        error, status = str(refusal), refusals.status_of(refusal)
    view = RequestView(get_object_or_404(readable_requests(user), id=request_id), user)
    context = {"view": view, "error": error}
    response = render(http, "request/discussion_answer.html", context, status=status)
    # Tells the page's script that this belongs in the bar, whatever its status.
    response["Mayrun-Answer"] = "yes"
    return response
