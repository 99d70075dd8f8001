"""Signing in and out, and changing one's password."""

import hashlib

from django.contrib import auth, messages
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods, require_POST

from approvals.access import Permission, teams_where
from approvals.actions import people
from approvals.errors import Refusal
from approvals.models import User
from approvals.text import fold_name, storable
from console.pages.frame import page

ATTEMPTS_FOR_A_NAME = 10
ATTEMPTS_FROM_AN_ADDRESS = 100
LOCKOUT_MINUTES = 5


@require_http_methods(["GET", "HEAD", "POST"])
def sign_in(http: HttpRequest) -> HttpResponse:
    name = storable(http.POST.get("username", ""))
    error, status = "", 200
    if http.method == "POST":
        counters = _attempt_counters(http, name)
        # Counted before the slow check of the password, or guesses made at once would all pass.
        if any(_count(key, 1) > limit for key, limit in counters.items()):
            error, status = f"Too many attempts. Try again in {LOCKOUT_MINUTES} minutes.", 429
        elif isinstance(user := _authenticate(http, name), User):
            for key in counters:
                _count(key, -1)
            people.note_sign_in(user)
            auth.login(http, user)
            return redirect(_destination(http, user))
        else:
            people.note_failed_sign_in(name)
            error = "That name and password do not match."
    context = {"name": name, "error": error, "has_users": User.objects.exists()}
    return render(http, "sign_in.html", context, status=status)


@require_POST
def sign_out(http: HttpRequest) -> HttpResponse:
    auth.logout(http)
    return redirect("sign-in")


@page
def account(http: HttpRequest, user: User) -> HttpResponse:
    if http.method == "POST":
        if not user.check_password(http.POST.get("current", "")):
            messages.error(http, "That is not your current password.")
            return redirect("account")
        try:
            people.set_password(user, http.POST.get("new", ""), by=user)
        except Refusal as refusal:
            messages.error(http, str(refusal))
        else:
            auth.update_session_auth_hash(http, user)
            messages.success(http, "Password changed. Your other browsers are signed out.")
        return redirect("account")
    return render(http, "account.html", {"memberships": user.memberships.select_related("team")})


def _authenticate(http: HttpRequest, name: str) -> object:
    return auth.authenticate(http, username=name, password=http.POST.get("password", ""))


def _count(key: str, step: int) -> int:
    cache.add(key, 0, LOCKOUT_MINUTES * 60)
    return cache.incr(key, step)


def _attempt_counters(http: HttpRequest, name: str) -> dict[str, int]:
    address = http.META.get("REMOTE_ADDR", "")
    who = hashlib.sha256(fold_name(name).encode()).hexdigest()
    return {
        f"sign-in:{address}:{who}": ATTEMPTS_FOR_A_NAME,
        f"sign-in:{address}": ATTEMPTS_FROM_AN_ADDRESS,
    }


def _destination(http: HttpRequest, user: User) -> str:
    wanted = http.GET.get("next", "")
    if wanted.startswith("/") and wanted != "/" and url_has_allowed_host_and_scheme(wanted, None):
        return wanted
    only_audits = (
        teams_where(user, Permission.AUDIT).exists()
        and not teams_where(user, Permission.REVIEW).exists()
    )
    return "audit" if only_audits else "queue"
