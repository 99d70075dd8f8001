"""Evidence packs: asking for one, watching it being made, and downloading it."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from approvals.errors import Conflict
from approvals.models import User
from console.pages.audit import audited_teams
from console.pages.frame import page


@require_POST
@page
def make(http: HttpRequest, user: User) -> HttpResponse:
    audited_teams(user)
    raise Conflict("This console cannot make a pack yet.")
