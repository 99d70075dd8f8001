"""A user's own password and two-step sign-in."""

from django.contrib import auth, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from approvals.actions import people, sign_ins, totp
from approvals.actions.sign_ins import Failure
from approvals.errors import Forbidden, Invalid
from approvals.models import User
from console.pages.frame import page
from console.sign_in import errors, throttle
from console.sign_in.local import form_page, offered_secret, recovery_codes_page, set_up_page


@form_page
@page
def account(http: HttpRequest, user: User) -> HttpResponse:
    with errors.caught() as error:
        if http.method == "POST":
            _check_password(http, user)
            people.set_password(user, http.POST.get("new", ""), by=user)
            auth.update_session_auth_hash(http, user)
            messages.success(http, "Password changed. Your other browsers are signed out.")
            return redirect("account")
    context = {"memberships": user.memberships.select_related("team"), "error": error.message}
    return render(http, "account.html", context, status=error.status)


@form_page
@page
def two_step(http: HttpRequest, user: User) -> HttpResponse:
    if not user.is_local:
        raise Forbidden("Your identity provider decides how you sign in.")
    return (_manage if user.has_totp else _set_up)(http, user)


def _set_up(http: HttpRequest, user: User) -> HttpResponse:
    with errors.caught() as error:
        if http.method == "POST":
            _check_password(http, user)
            codes = totp.set_up(user, offered_secret(http), http.POST.get("code", ""))
            auth.update_session_auth_hash(http, user)
            return recovery_codes_page(http, codes, reverse("account"))
    return set_up_page(http, user, error)


def _manage(http: HttpRequest, user: User) -> HttpResponse:
    action, code = http.POST.get("action"), http.POST.get("code", "")
    with errors.caught() as error:
        if action in ("renew", "remove"):
            _check_password(http, user)
            with throttle.guess_at_code(http, user):
                if action == "renew":
                    codes = totp.renew_recovery_codes(user, code)
                    return recovery_codes_page(http, codes, reverse("account"))
                totp.remove_own(user, code)
            auth.update_session_auth_hash(http, user)
            messages.success(http, "Your app and recovery codes no longer work.")
            return redirect("account")
    context = {"left": totp.recovery_codes_left(user), "error": error.message}
    return render(http, "sign_in/two_step.html", context, status=error.status)


def _check_password(http: HttpRequest, user: User) -> None:
    with throttle.guess_at_password(http, user.name):
        if not user.check_password(http.POST.get("current", "")):
            sign_ins.note_failure(user, Failure.PASSWORD)
            raise Invalid("That is not your current password.")
