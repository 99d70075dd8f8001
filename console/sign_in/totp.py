"""TOTP secrets: encrypted where they are stored, and shown only while they are being set up."""

import textwrap
from typing import Any

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.totp.internal.auth import generate_totp_secret
from cryptography.fernet import InvalidToken
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from approvals.db.encryption import cipher
from approvals.errors import Conflict
from approvals.models import User
from console.sign_in.setbacks import Setback

_PURPOSE = "mayrun.totp"
_OFFERED = "offered_totp_secret"


class Adapter(DefaultMFAAdapter):  # type: ignore[misc]
    def get_totp_issuer(self) -> str:
        return "Mayrun"

    def get_totp_label(self, user: User) -> str:
        return user.name

    def encrypt(self, text: str) -> str:
        return cipher(_PURPOSE).encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return cipher(_PURPOSE).decrypt(encrypted_text).decode()
        except InvalidToken:
            raise Conflict(
                "The console's secret key has changed, so it cannot check your codes. The operator "
                "can put the old key back, or run: mayrun user reset-totp NAME"
            ) from None


def offered_secret(http: HttpRequest) -> str:
    """The same one until it is taken up, so that a mistyped code needs no second scan."""
    if _OFFERED not in http.session:
        http.session[_OFFERED] = Adapter().encrypt(generate_totp_secret())
    return Adapter().decrypt(http.session[_OFFERED])


def set_up_page(http: HttpRequest, user: User, setback: Setback) -> HttpResponse:
    secret, adapter = offered_secret(http), Adapter()
    context: dict[str, Any] = {
        "key": " ".join(textwrap.wrap(secret, 4)),
        "qr": adapter.build_totp_svg(adapter.build_totp_url(user, secret)),
        "error": setback.message,
    }
    return render(http, "sign_in/set_up.html", context, status=setback.status)


def recovery_codes_page(http: HttpRequest, codes: list[str], onward: str) -> HttpResponse:
    """Sent with no redirect, so that the codes are kept nowhere in clear."""
    http.session.pop(_OFFERED, None)
    context = {"codes": ["-".join(textwrap.wrap(code, 4)) for code in codes], "onward": onward}
    return render(http, "sign_in/recovery_codes.html", context)
