"""The inbox, and a request in it."""

from contextlib import ExitStack, suppress
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from approvals.apart import Busy
from approvals.apart.lanes import Lane
from approvals.models import User
from approvals.queries.access import Permission, teams_where
from console.http.public_path import console_url
from console.pages.frame import is_fragment, page
from console.pages.inbox import Inbox, Tab
from console.pages.listing import length_of
from console.pages.request_view import RequestView, whole_requests
from console.pages.rows import rendered_rows
from console.pages.waiting import group_key

# In characters. Even when rendered, such code is much to copy. So its pages leave the threads that
# serve everyone, and each team has one made at a time.
LONG_CODE = 100_000
_LONG_PAGES = Lane(float("inf"), at_once=4, at_once_for_a_team=1, waiting_for_a_team=32)


@require_safe
@page
def queue(http: HttpRequest, user: User, tab: Tab = Tab.WAITING) -> HttpResponse:
    inbox = Inbox(teams_where(user, Permission.READ), tab, http.GET, user.name)
    first = next(iter(inbox.listed), None)
    context = {**_list(inbox), "console_url": console_url(http)}
    if first is None:
        return render(http, "queue/page.html", context)
    view = RequestView(whole_requests(user).get(id=first), user)
    return _with_pane(http, "queue/page.html", view, context)


@require_safe
@page
def request_page(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    request = get_object_or_404(whole_requests(user), id=request_id)
    view = RequestView(request, user)
    if is_fragment(http):
        return _with_pane(http, "queue/pane.html", view, {})
    inbox = Inbox(teams_where(user, Permission.READ), view.tab, http.GET, user.name)
    return _with_pane(http, "queue/page.html", view, {**_list(inbox), "is_chosen": True})


def _list(inbox: Inbox) -> dict[str, object]:
    return {"inbox": inbox, "rows": rendered_rows(inbox)}


def _with_pane(
    http: HttpRequest, template: str, view: RequestView, context: dict[str, object]
) -> HttpResponse:
    request = view.request
    with ExitStack() as turn:
        if length_of(request.revision.blocks) > LONG_CODE:
            # One whose turn is long in coming is shown all the same.
            with suppress(Busy):
                _LONG_PAGES.enter(request.team_id)
                turn.callback(_LONG_PAGES.leave, request.team_id)
        return render(http, template, {**context, "view": view, "group_key": group_key(request)})
