"""Lists a request's masked values, and shows one to someone who may see it."""

from itertools import islice
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_http_methods

from approvals.actions import disclosures
from approvals.errors import Refusal
from approvals.models import User
from approvals.queries import reveals
from approvals.queries.access import readable_requests
from approvals.queries.masks import Mask
from console.http import refusals
from console.pages.frame import page

VALUES_LISTED = 100


@require_http_methods(["GET", "HEAD", "POST"])
@page
def reveal(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    request = get_object_or_404(readable_requests(user), id=request_id)
    if http.method == "POST":
        value, error, status = "", "", 200
        try:
            value = disclosures.reveal_value(request, user, http.POST.get("placeholder", ""))
        except Refusal as refusal:
            error, status = str(refusal), refusals.status_of(refusal)
        shown = {"value": value, "error": error}
        response = render(http, "request/revealed.html", shown, status=status)
        response["Mayrun-Answer"] = "yes"
        return response
    found = reveals.masked_values(request, Mask(request.session))
    context = {
        "item": request,
        "places": [(tag, place) for tag, (place, _) in islice(found.items(), VALUES_LISTED)],
        "unlisted": max(0, len(found) - VALUES_LISTED),
        "may_reveal": reveals.may_reveal_in(user, request),
        "may_take_receipt": reveals.may_reveal(user, request.team_id),
    }
    return render(http, "request/reveal.html", context)
