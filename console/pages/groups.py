"""Deciding a request together with those that its page showed beside it."""

from collections import defaultdict
from collections.abc import Collection
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST, require_safe

from approvals import limits
from approvals.actions import groups
from approvals.errors import Invalid
from approvals.models import Decision, Request, Status, User
from approvals.queries.access import readable_requests
from console.pages.frame import page
from console.pages.presence import Presence
from console.pages.request_view import RequestView, whole_requests
from console.pages.review import act

_UNREADABLE = "That is not a list of requests. Reload the page."


@require_safe
@page
def members(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    """The group as it now stands or, given some who have left it, what became of those."""
    request = get_object_or_404(whole_requests(user), id=request_id)
    if gone := http.GET.getlist("gone")[: limits.GROUP]:
        return HttpResponse(_fates(user, [_id(each) for each in gone]))
    return render(http, "request/group_redrawn.html", {"view": RequestView(request, user)})


@require_POST
@page
def decide_all(http: HttpRequest, user: User, request_id: UUID, approved: bool) -> HttpResponse:
    tallies: list[groups.Tally] = []

    def action(read: Request) -> None:
        pairs = (each.partition(":") for each in http.POST.getlist("member"))
        shown = {_id(member): digest for member, _, digest in pairs}
        digest, reason = http.POST.get("digest", ""), http.POST.get("reason", "")
        tallies.append(groups.decide_all(read, user, digest, shown, reason, approved=approved))

    response = act(http, user, request_id, action)
    for tally in tallies:
        response.write(_told(tally, approved=approved))
    return response


def _id(text: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise Invalid(_UNREADABLE) from None


def _told(tally: groups.Tally, *, approved: bool) -> str:
    by_cause = defaultdict(list)
    for request, cause in tally.passed_over:
        by_cause[cause].append(request)
    context = {
        "approved": approved,
        "decided": len(tally.decided),
        "short_of_quorum": sum(each.status == Status.PENDING for each in tally.decided),
        "later": sum(
            each.status == Status.APPROVED and Presence.of(each) is Presence.LATER
            for each in tally.decided
        ),
        "passed_over": len(tally.passed_over),
        "causes": list(by_cause.items()),
    }
    return render_to_string("request/group_tally.html", context)


def _fates(user: User, ids: Collection[UUID]) -> str:
    found = readable_requests(user).filter(id__in=ids).prefetch_related("decisions__reviewer")
    left = (each for each in found if each.status != Status.PENDING or each.revision.editor_id)
    fates = [(each, _last_decision(each)) for each in left]
    return render_to_string("request/group_fates.html", {"fates": fates})


def _last_decision(request: Request) -> Decision | None:
    """None if it ended in another way, or if its code was edited and it still waits."""
    if request.status in (Status.PENDING, Status.ASKED) or request.closed_at:
        return None
    return next(reversed(list(request.decisions.all())), None)
