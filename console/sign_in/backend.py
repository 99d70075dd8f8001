"""Lets people in, and decides who counts as signed in, for every page, file and socket."""

from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.backends import ModelBackend
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from approvals.models import User
from approvals.queries.access import Permission, teams_where

# It has to fit in a cookie.
WANTED_LENGTH = 1000


class Backend(ModelBackend):
    """Django stores this class's path with each sign-in, so moving it signs everyone out."""

    def user_can_authenticate(self, user: Any) -> bool:
        if not user.is_active:
            return False
        if user.is_local:
            return has_passwords()
        return bool(settings.MAYRUN_OIDC and settings.MAYRUN_OIDC.issuer == user.issuer)

    def get_user(self, user_id: Any) -> User | None:
        user = super().get_user(user_id)
        return None if user is None or (user.must_have_totp and not user.has_totp) else user


def has_passwords() -> bool:
    return not (settings.MAYRUN_OIDC and settings.MAYRUN_OIDC.only)


def wanted_page(http: HttpRequest) -> str:
    wanted, home = http.GET.get("next", ""), reverse("queue")
    is_ours = wanted.startswith(home) and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if is_ours and wanted != home and len(wanted) <= WANTED_LENGTH else ""


def let_in(http: HttpRequest, user: User, wanted: str) -> str:
    """Return where to go next."""
    auth.logout(http)
    auth.login(http, user)
    only_audits = (
        teams_where(user, Permission.AUDIT).exists()
        and not teams_where(user, Permission.REVIEW).exists()
    )
    return wanted or reverse("audit" if only_audits else "queue")
