"""What a reviewer does with a request."""

import re
from collections.abc import Callable
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_http_methods, require_POST

from approvals.actions import decisions, rehearsals, releases, spot_checks
from approvals.errors import Conflict, Refusal
from approvals.models import Request, Status, User
from approvals.queries.access import Permission, ensure, may, readable_requests
from approvals.queries.masks import Mask
from approvals.queries.strikes import Strikes
from console.http import refusals
from console.pages.frame import page
from console.pages.request_view import RequestView
from console.pages.result_view import ResultView
from console.visible import visible

VOTES = {
    "approve": decisions.approve,
    "reject": decisions.reject,
    "discard": releases.discard,
}


@require_POST
@page
def decide(
    http: HttpRequest, user: User, request_id: UUID, vote: Callable[[Request, User, str, str], None]
) -> HttpResponse:
    """Yes or no, at either gate. The route names the action."""
    digest, reason = http.POST.get("digest", ""), http.POST.get("reason", "")
    return act(http, user, request_id, lambda request: vote(request, user, digest, reason))


@require_POST
@page
def release(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    def action(request: Request) -> None:
        files = _positions(http, "strike_file")
        if (unlisted := _positions(http, "unlisted")) and hasattr(request, "held_result"):
            # Nobody has seen the files at the end of the list.
            rows = ResultView(request, user, Mask(request.session)).changes
            files += [row.index for row in rows[-unlisted[0] :]]
        struck = Strikes(_positions(http, "strike_line"), files)
        digest, note = http.POST.get("digest", ""), http.POST.get("reason", "")
        releases.release(request, user, digest, note, struck)

    return act(http, user, request_id, action)


def _positions(http: HttpRequest, name: str) -> list[int]:
    """One that is no number becomes one that the action refuses."""
    return [int(n) if re.fullmatch("[0-9]{1,9}", n) else -1 for n in http.POST.getlist(name)]


@require_POST
@page
def stop(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    return act(http, user, request_id, lambda request: decisions.stop(request, user))


@require_POST
@page
def rehearse(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    digest = http.POST.get("digest", "")
    return act(http, user, request_id, lambda r: rehearsals.rehearse(r, user, digest))


@require_http_methods(["GET", "POST"])
@page
def edit(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    if http.method == "POST":
        edited = http.POST.get("digest", ""), http.POST.getlist("code"), http.POST.get("reason", "")
        return act(http, user, request_id, lambda r: decisions.edit_and_approve(r, user, *edited))
    request = get_object_or_404(readable_requests(user), id=request_id)
    ensure(user, Permission.REVIEW, request.team_id)
    if request.status != Status.PENDING:
        raise Conflict("Only code that waits for a reviewer can be edited.")
    blocks = request.revision.blocks
    context = {
        "item": request,
        "blocks": blocks,
        "has_hidden": any(visible(block.code) != block.code for block in blocks),
    }
    return render(http, "request/editor.html", context)


@require_POST
@page
def check(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    reason, fine = http.POST.get("reason", ""), http.POST.get("answer") == "fine"
    return act(http, user, request_id, lambda r: spot_checks.answer(r, user, reason, is_fine=fine))


def act(
    http: HttpRequest, user: User, request_id: UUID, action: Callable[[Request], None]
) -> HttpResponse:
    request = Request.whole(request_id)
    if request is None or not may(user, Permission.READ, request.team_id):
        raise Http404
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
