"""The inbox, a request in it, and what a reviewer does with one."""

from collections.abc import Callable
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST, require_safe

from approvals.actions import decisions
from approvals.errors import Refusal
from approvals.models import Request, Status, User
from console import refusals
from console.pages.frame import is_fragment, page
from console.pages.inbox import Inbox
from console.pages.request_view import RequestView, readable_requests


@require_safe
@page
def queue(http: HttpRequest, user: User, shows_history: bool = False) -> HttpResponse:
    inbox = Inbox(user, shows_history)
    first = inbox.rows[0].request if inbox.rows else None
    context = {
        "inbox": inbox,
        "view": first and RequestView(readable_requests(user).get(id=first.id), user),
        "console_url": http.build_absolute_uri("/").rstrip("/"),
    }
    return render(http, "queue/page.html", context)


@require_safe
@page
def request_page(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    request = get_object_or_404(readable_requests(user), id=request_id)
    view = RequestView(request, user)
    if is_fragment(http):
        return render(http, "request/pane.html", {"view": view})
    inbox = Inbox(user, shows_history=request.status != Status.PENDING)
    return render(http, "queue/page.html", {"inbox": inbox, "view": view, "is_chosen": True})


@require_POST
@page
def approve(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    digest, note = http.POST.get("digest", ""), http.POST.get("reason", "")
    return _act(http, user, request_id, lambda r: decisions.approve(r, user, digest, note))


@require_POST
@page
def reject(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    digest, reason = http.POST.get("digest", ""), http.POST.get("reason", "")
    return _act(http, user, request_id, lambda r: decisions.reject(r, user, digest, reason))


@require_POST
@page
def stop(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    return _act(http, user, request_id, lambda request: decisions.stop(request, user))


def _act(
    http: HttpRequest, user: User, request_id: UUID, action: Callable[[Request], None]
) -> HttpResponse:
    request = get_object_or_404(readable_requests(user), id=request_id)
    error, status = "", 200
    try:
        action(request)
    except Refusal as refusal:
        error, status = str(refusal), refusals.status_of(refusal)
    view = RequestView(readable_requests(user).get(id=request_id), user)
    response = render(http, "request/answer.html", {"view": view, "error": error}, status=status)
    # Tells the page's script that this belongs in the bar, whatever its status.
    response["Mayrun-Answer"] = "yes"
    return response
