"""What every page shares: who is looking, in which time zone, and where they may go."""

from collections.abc import Callable, Mapping
from datetime import UTC, tzinfo
from functools import cache, wraps
from typing import Any, Concatenate, ParamSpec
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.contrib.auth.views import redirect_to_login
from django.db import OperationalError
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.urls import reverse
from django.utils import timezone
from django_htmx.http import HttpResponseClientRedirect

from approvals.db import disk_full
from approvals.errors import Refusal, cannot_record
from approvals.models import Role, User
from approvals.queries.access import Permission
from console.http import refusals
from console.pages.errors import problem

ZONE_COOKIE = "mayrun_zone"

P = ParamSpec("P")


def page(
    view: Callable[Concatenate[HttpRequest, User, P], HttpResponseBase],
) -> Callable[Concatenate[HttpRequest, P], HttpResponseBase]:
    """Hands the view a signed-in user, and turns a refusal into a page that says why."""

    @wraps(view)
    def for_a_user(http: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponseBase:
        if not isinstance(http.user, User):
            if is_fragment(http):
                return HttpResponseClientRedirect(reverse("sign-in"))
            wanted = http.get_full_path() if http.method == "GET" else reverse("queue")
            return redirect_to_login(wanted)
        with timezone.override(zone_in(http.COOKIES)):
            try:
                return view(http, http.user, *args, **kwargs)
            except Refusal as refusal:
                return problem(http, refusals.status_of(refusal), "Not possible", str(refusal))
            except OperationalError as error:
                if not disk_full.current():
                    raise
                return problem(http, 507, "Not possible", cannot_record(error))

    return for_a_user


def is_fragment(http: HttpRequest) -> bool:
    return http.headers.get("HX-Request") == "true"


def zone_in(cookies: Mapping[str, str]) -> tzinfo:
    try:
        return ZoneInfo(cookies.get(ZONE_COOKIE, "UTC"))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return UTC


def navigation(http: HttpRequest) -> dict[str, Any]:
    user = getattr(http, "user", None)
    if not isinstance(user, User):
        return {}
    # A fragment has no navigation, so this is read only if a template asks.
    roles = cache(lambda: set(user.memberships.values_list("role", flat=True)))
    return {
        "user": user,
        "may_audit": lambda: not roles().isdisjoint(Permission.AUDIT.value),
        "only_audits": lambda: roles() == {Role.AUDITOR},
        "may_administer": lambda: not roles().isdisjoint(Permission.ADMINISTER.value),
    }
