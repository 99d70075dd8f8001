"""The pages that show a TOTP secret and recovery codes, while they are being set up."""

import textwrap
from urllib.parse import quote

import qrcode
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from qrcode.image.svg import SvgPathImage

from approvals.actions import totp
from approvals.models import User
from console.sign_in.setbacks import Setback

_OFFERED = "offered_totp_secret"


def offered_secret(http: HttpRequest) -> str:
    """The same one until it is taken up, so that a mistyped code needs no second scan."""
    return str(http.session.setdefault(_OFFERED, totp.new_secret()))


def set_up_page(http: HttpRequest, user: User, setback: Setback) -> HttpResponse:
    key = totp.decrypt(offered_secret(http))
    url = f"otpauth://totp/{quote(user.name)}?secret={key}&issuer=Mayrun"
    context = {
        "key": " ".join(textwrap.wrap(key, 4)),
        "qr": qrcode.make(url, image_factory=SvgPathImage).to_string(encoding="unicode"),
        "error": setback.message,
    }
    return render(http, "sign_in/set_up.html", context, status=setback.status)


def recovery_codes_page(http: HttpRequest, codes: list[str], onward: str) -> HttpResponse:
    """Sent with no redirect, so that the codes are kept nowhere in clear."""
    http.session.pop(_OFFERED, None)
    context = {"codes": ["-".join(textwrap.wrap(code, 4)) for code in codes], "onward": onward}
    return render(http, "sign_in/recovery_codes.html", context)
