"""A browser's trip to the identity provider. A cookie holds it, so a stranger's costs no row."""

import secrets
from dataclasses import asdict, dataclass, field
from typing import Self

from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.crypto import constant_time_compare

SECONDS = 15 * 60
_SALT = "mayrun.trip"


class ProviderFault(Exception):
    """Says what the provider did wrong, in words that are safe to show and to log."""


@dataclass(frozen=True)
class Trip:
    wanted: str
    verifier: str = field(default_factory=lambda: secrets.token_urlsafe(96))
    state: str = field(default_factory=secrets.token_urlsafe)
    nonce: str = field(default_factory=secrets.token_urlsafe)

    @classmethod
    def ending_in(cls, http: HttpRequest) -> Self | None:
        try:
            kept = http.COOKIES.get(_cookie_name(), "")
            trip = cls(**signing.loads(kept, salt=_SALT, max_age=SECONDS))
        except signing.BadSignature:
            return None
        return trip if constant_time_compare(trip.state, http.GET.get("state", "")) else None

    def keep_in(self, response: HttpResponse) -> None:
        response.set_cookie(
            _cookie_name(),
            signing.dumps(asdict(self), salt=_SALT),
            max_age=SECONDS,
            path=reverse("oidc-callback"),
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )

    def forget_in(self, response: HttpResponse) -> None:
        response.delete_cookie(_cookie_name(), path=reverse("oidc-callback"))


def _cookie_name() -> str:
    return f"{settings.SESSION_COOKIE_NAME}_trip"
