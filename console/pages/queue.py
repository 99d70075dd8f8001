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
from console.pages.rows import rendered_rows
from console.pages.waiting import group_key


@require_safe
@page
def queue(http: HttpRequest, user: User, tab: Tab = Tab.WAITING) -> HttpResponse:
    inbox = Inbox(teams_where(user, Permission.READ), tab, http.GET, user.name)
    first = next(iter(inbox.listed), None)
    pane = _pane(RequestView(whole_requests(user).get(id=first), user)) if first else {}
    context = {**_list(inbox), "console_url": console_url(http), **pane}
    return render(http, "queue/page.html", context)


@require_safe
@page
def request_page(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    request = get_object_or_404(whole_requests(user), id=request_id)
    view = RequestView(request, user)
    if is_fragment(http):
        return render(http, "queue/pane.html", _pane(view))
    inbox = Inbox(teams_where(user, Permission.READ), view.tab, http.GET, user.name)
    return render(http, "queue/page.html", {**_list(inbox), "is_chosen": True, **_pane(view)})


def _list(inbox: Inbox) -> dict[str, object]:
    return {"inbox": inbox, "rows": rendered_rows(inbox)}


def _pane(view: RequestView) -> dict[str, object]:
    return {"view": view, "group_key": group_key(view.request)}
