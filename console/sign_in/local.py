"""Signing in to a local account: the password, then a code if there is a second step."""

import textwrap
import time
from urllib.parse import quote

import qrcode
from django.conf import settings
from django.contrib import auth, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST
from qrcode.image.svg import SvgPathImage

from approvals import limits
from approvals.actions import sign_ins, totp
from approvals.actions.sign_ins import Failure, Means
from approvals.errors import Forbidden, Invalid
from approvals.models import User
from approvals.text import fold_name, storable
from console.sign_in import errors, throttle
from console.sign_in.backend import Backend, has_passwords, let_in, wanted_page

SECOND_STEP_SECONDS = 15 * 60
_HALFWAY = "halfway"
_OFFERED = "offered_totp_secret"

form_page = require_http_methods(["GET", "HEAD", "POST"])


@form_page
def sign_in(http: HttpRequest) -> HttpResponse:
    name = storable(http.POST.get("username", "").strip()[: limits.NAME_LENGTH + 1])
    wanted = wanted_page(http)
    with errors.caught() as error:
        if http.method == "POST":
            user = _owner_of_password(http, name)
            if user.has_totp or user.must_have_totp:
                _await_second_step(http, user, wanted)
                return redirect("second-step")
            sign_ins.note_success(user, Means.PASSWORD)
            return redirect(let_in(http, user, wanted))
    context = {
        "name": name,
        "error": error.message,
        "wanted": wanted,
        "oidc": settings.MAYRUN_OIDC,
        "has_users": User.objects.exists(),
    }
    return render(http, "sign_in/start.html", context, status=error.status)


@form_page
def second_step(http: HttpRequest) -> HttpResponse:
    if _HALFWAY in http.session:
        user_id, auth_hash, until, wanted = http.session[_HALFWAY]
        user = User.objects.get(id=user_id)
        is_current = time.time() < until and auth_hash == user.get_session_auth_hash()
        if is_current and Backend().user_can_authenticate(user):
            return (_ask_for_code if user.has_totp else _set_up)(http, user, wanted)
    if http.method == "POST":
        messages.error(http, "That sign-in has lapsed. Start again.")
    return redirect("sign-in")


@require_POST
def sign_out(http: HttpRequest) -> HttpResponse:
    auth.logout(http)
    return redirect("sign-in")


def _owner_of_password(http: HttpRequest, name: str) -> User:
    if not has_passwords():
        raise Forbidden("This console does not take passwords.")
    with throttle.guess_at_password(http, name):
        user = auth.authenticate(http, username=name, password=http.POST.get("password", ""))
        if not isinstance(user, User):
            named = User.objects.filter(name=fold_name(name)).first()
            sign_ins.note_failure(named, Failure.PASSWORD)
            raise Invalid("That name and password do not match.")
    return user


def _await_second_step(http: HttpRequest, user: User, wanted: str) -> None:
    auth.logout(http)
    until = time.time() + SECOND_STEP_SECONDS
    http.session[_HALFWAY] = [user.id, user.get_session_auth_hash(), until, wanted]


def _ask_for_code(http: HttpRequest, user: User, wanted: str) -> HttpResponse:
    with errors.caught() as error:
        if http.method == "POST":
            with throttle.guess_at_code(http, user):
                means = totp.sign_in(user, http.POST.get("code", ""))
            onward = let_in(http, user, wanted)
            if means is Means.RECOVERY_CODE:
                left = totp.recovery_codes_left(user)
                note = f"Recovery codes left: {left}. Your account page gives new ones."
                messages.success(http, note)
            return redirect(onward)
    return render(http, "sign_in/code.html", {"error": error.message}, status=error.status)


def _set_up(http: HttpRequest, user: User, wanted: str) -> HttpResponse:
    with errors.caught() as error:
        if http.method == "POST":
            codes = totp.set_up(user, offered_secret(http), http.POST.get("code", ""))
            sign_ins.note_success(user, Means.TOTP)
            return recovery_codes_page(http, codes, let_in(http, user, wanted))
    return set_up_page(http, user, error)


def offered_secret(http: HttpRequest) -> str:
    """The same one until it is taken up, so that a mistyped code needs no second scan."""
    return str(http.session.setdefault(_OFFERED, totp.new_secret()))


def set_up_page(http: HttpRequest, user: User, error: errors.SignInError) -> HttpResponse:
    key = totp.decrypt(offered_secret(http))
    url = f"otpauth://totp/{quote(user.name)}?secret={key}&issuer=Mayrun"
    context = {
        "key": " ".join(textwrap.wrap(key, 4)),
        "qr": qrcode.make(url, image_factory=SvgPathImage).to_string(encoding="unicode"),
        "error": error.message,
    }
    return render(http, "sign_in/set_up.html", context, status=error.status)


def recovery_codes_page(http: HttpRequest, codes: list[str], onward: str) -> HttpResponse:
    """Sent with no redirect, so that the codes are kept nowhere in clear."""
    http.session.pop(_OFFERED, None)
    context = {"codes": ["-".join(textwrap.wrap(code, 4)) for code in codes], "onward": onward}
    return render(http, "sign_in/recovery_codes.html", context)
