"""The inbox, and a request in it."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from approvals.models import User
from approvals.queries.access import Permission, teams_where
from console.http.public_path import console_url
from console.pages.frame import is_fragment, page
from console.pages.inbox import Inbox, Tab
from console.pages.request_view import RequestView, whole_requests


@require_safe
@page
def queue(http: HttpRequest, user: User, tab: Tab = Tab.WAITING) -> HttpResponse:
    inbox = Inbox(teams_where(user, Permission.READ), tab, http.GET)
    first = inbox.rows[0].request if inbox.rows else None
    context = {
        "inbox": inbox,
        "view": first and RequestView(whole_requests(user).get(id=first.id), user),
        "console_url": console_url(http),
    }
    return render(http, "queue/page.html", context)


@require_safe
@page
def request_page(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    request = get_object_or_404(whole_requests(user), id=request_id)
    view = RequestView(request, user)
    if is_fragment(http):
        return render(http, "request/pane.html", {"view": view})
    inbox = Inbox(teams_where(user, Permission.READ), view.tab, http.GET)
    return render(http, "queue/page.html", {"inbox": inbox, "view": view, "is_chosen": True})
