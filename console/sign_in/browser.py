"""How far a browser has come: past the password, or all the way in."""

import time
from dataclasses import dataclass

from django.contrib import auth
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from approvals.models import User
from approvals.queries.access import Permission, teams_where
from console.sign_in.backend import Backend

SECOND_STEP_SECONDS = 15 * 60
# It has to fit in a cookie.
WANTED_LENGTH = 1000
_HALFWAY = "halfway"


@dataclass(frozen=True)
class Halfway:
    user: User
    wanted: str


def wanted_page(http: HttpRequest) -> str:
    wanted, home = http.GET.get("next", ""), reverse("queue")
    is_ours = wanted.startswith(home) and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if is_ours and wanted != home and len(wanted) <= WANTED_LENGTH else ""


def await_second_step(http: HttpRequest, user: User, wanted: str) -> None:
    auth.logout(http)
    until = time.time() + SECOND_STEP_SECONDS
    http.session[_HALFWAY] = [user.id, user.get_session_auth_hash(), until, wanted]


def halfway(http: HttpRequest) -> Halfway | None:
    if _HALFWAY not in http.session:
        return None
    user_id, auth_hash, until, wanted = http.session[_HALFWAY]
    user = User.objects.get(id=user_id)
    is_current = time.time() < until and auth_hash == user.get_session_auth_hash()
    return Halfway(user, wanted) if is_current and Backend().user_can_authenticate(user) else None


def let_in(http: HttpRequest, user: User, wanted: str) -> str:
    """Return where to go next."""
    auth.logout(http)
    auth.login(http, user)
    only_audits = (
        teams_where(user, Permission.AUDIT).exists()
        and not teams_where(user, Permission.REVIEW).exists()
    )
    return wanted or reverse("audit" if only_audits else "queue")
