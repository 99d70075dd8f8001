"""A reviewer asks the agent about a request, in place of deciding it."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from approvals.actions import questions
from approvals.models import User
from console.pages.frame import page
from console.pages.review import act


@require_POST
@page
def ask(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    digest, text = http.POST.get("digest", ""), http.POST.get("reason", "")
    return act(http, user, request_id, lambda request: questions.ask(request, user, digest, text))
