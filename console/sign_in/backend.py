"""Decides who counts as signed in. Every page, file and socket gets its user from here."""

from typing import Any

from django.conf import settings
from django.contrib.auth.backends import ModelBackend

from approvals.models import User


class Backend(ModelBackend):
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
