"""Signing in to a local account: the password, then a code if there is a second step."""

from django.conf import settings
from django.contrib import auth, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from approvals import limits
from approvals.actions import sign_ins, totp
from approvals.actions.sign_ins import Failure, Means
from approvals.errors import Forbidden, Invalid
from approvals.models import User
from approvals.text import fold_name, storable
from console.sign_in import browser, setbacks, throttle
from console.sign_in.backend import has_passwords
from console.sign_in.totp import offered_secret, recovery_codes_page, set_up_page

form_page = require_http_methods(["GET", "HEAD", "POST"])


@form_page
def sign_in(http: HttpRequest) -> HttpResponse:
    name = storable(http.POST.get("username", "").strip()[: limits.NAME_LENGTH + 1])
    wanted = browser.wanted_page(http)
    with setbacks.caught() as setback:
        if http.method == "POST":
            user = _owner_of_password(http, name)
            if user.has_totp or user.must_have_totp:
                browser.await_second_step(http, user, wanted)
                return redirect("second-step")
            sign_ins.note_success(user, Means.PASSWORD)
            return redirect(browser.let_in(http, user, wanted))
    context = {
        "name": name,
        "error": setback.message,
        "wanted": wanted,
        "oidc": settings.MAYRUN_OIDC,
        "has_users": User.objects.exists(),
    }
    return render(http, "sign_in/start.html", context, status=setback.status)


@form_page
def second_step(http: HttpRequest) -> HttpResponse:
    halfway = browser.halfway(http)
    if halfway is None:
        if http.method == "POST":
            messages.error(http, "That sign-in has lapsed. Start again.")
        return redirect("sign-in")
    step = _ask_for_code if halfway.user.has_totp else _set_up
    return step(http, halfway.user, halfway.wanted)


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


def _ask_for_code(http: HttpRequest, user: User, wanted: str) -> HttpResponse:
    with setbacks.caught() as setback:
        if http.method == "POST":
            with throttle.guess_at_code(http, user):
                means = totp.sign_in(user, http.POST.get("code", ""))
            onward = browser.let_in(http, user, wanted)
            if means is Means.RECOVERY_CODE:
                left = totp.recovery_codes_left(user)
                note = f"Recovery codes left: {left}. Your account page gives new ones."
                messages.success(http, note)
            return redirect(onward)
    return render(http, "sign_in/code.html", {"error": setback.message}, status=setback.status)


def _set_up(http: HttpRequest, user: User, wanted: str) -> HttpResponse:
    with setbacks.caught() as setback:
        if http.method == "POST":
            codes = totp.set_up(user, offered_secret(http), http.POST.get("code", ""))
            sign_ins.note_success(user, Means.TOTP)
            return recovery_codes_page(http, codes, browser.let_in(http, user, wanted))
    return set_up_page(http, user, setback)
