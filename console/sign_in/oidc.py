"""Single sign-on: the way to the identity provider, and the way back."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from datetime import timedelta
from functools import wraps

from django.conf import settings
from django.core import signing
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_GET

from approvals.actions import identities
from approvals.errors import Forbidden
from approvals.models import Role
from console.http.public_path import page_path
from console.settings.oidc import Oidc
from console.sign_in import errors, throttle
from console.sign_in.backend import let_in, wanted_page
from console.sign_in.provider import PendingSignIn, Provider, ProviderFault

logger = logging.getLogger(__name__)

PENDING_SECONDS = 15 * 60
_COOKIE = f"{settings.SESSION_COOKIE_NAME}_oidc"
_SALT = "mayrun.oidc"


def _step(view: Callable[[HttpRequest, Oidc], HttpResponse]) -> Callable[..., HttpResponse]:
    @require_GET
    @wraps(view)
    def explaining(http: HttpRequest) -> HttpResponse:
        if settings.MAYRUN_OIDC is None:
            raise Http404
        with errors.caught() as error:
            throttle.count_provider_call(http)
            try:
                return view(http, settings.MAYRUN_OIDC)
            except ProviderFault as fault:
                logger.warning("Single sign-on failed at the identity provider. %s", fault)
                message = f"There is a problem with the identity provider. {fault}"
                return _stopped(http, 502, "Single sign-on failed", message)
        return _stopped(http, error.status, "Single sign-on failed", error.message)

    return explaining


@_step
def start(http: HttpRequest, oidc: Oidc) -> HttpResponse:
    """Reached by a link. After a form, the CSP's form-action would block the redirect."""
    pending = PendingSignIn(wanted_page(http))
    response = redirect(_provider(http, oidc).authorization_url(pending))
    # In a cookie, so that a stranger's sign-in costs no row.
    response.set_cookie(
        _COOKIE,
        signing.dumps(asdict(pending), salt=_SALT),
        max_age=PENDING_SECONDS,
        path=reverse("oidc-callback"),
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


@_step
def callback(http: HttpRequest, oidc: Oidc) -> HttpResponse:
    if http.GET.get("error") == "access_denied":
        message = "You cancelled, or your identity provider does not let you use this console."
        return _stopped(http, 403, "You were not signed in", message)
    pending = _pending(http)
    if pending is None or not constant_time_compare(pending.state, http.GET.get("state", "")):
        message = "It took too long, was already used, or began in another browser or tab."
        return _stopped(http, 400, "That sign-in has lapsed", message)
    if "code" not in http.GET:
        raise ProviderFault(f"It answered {http.GET.get('error', 'with no code')[:64]!r}.")
    identity, groups = _provider(http, oidc).identify(http.GET["code"], pending)
    roles = {team: Role(role) for team, role in oidc.roles_of(groups).items()}
    try:
        user = identities.sign_in(identity, roles)
    except Forbidden as refusal:
        response = _stopped(http, 403, "You have no access here", str(refusal))
    else:
        response = redirect(let_in(http, user, pending.wanted))
        # Groups are read only at sign-in, so this is how long a lost one can linger.
        http.session.set_expiry(timedelta(hours=oidc.session_hours))
    response.delete_cookie(_COOKIE, path=reverse("oidc-callback"))
    return response


def _pending(http: HttpRequest) -> PendingSignIn | None:
    kept = http.COOKIES.get(_COOKIE, "")
    try:
        return PendingSignIn(**signing.loads(kept, salt=_SALT, max_age=PENDING_SECONDS))
    except signing.BadSignature:
        return None


def _provider(http: HttpRequest, oidc: Oidc) -> Provider:
    site = settings.MAYRUN_PUBLIC_URL or f"{http.scheme}://{http.get_host()}"
    return Provider(oidc, site + page_path("oidc-callback"))


def _stopped(http: HttpRequest, status: int, title: str, message: str) -> HttpResponse:
    return render(http, "sign_in/stopped.html", {"title": title, "message": message}, status=status)
