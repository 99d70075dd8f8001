"""One page for each team that a user administers."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from approvals.errors import Forbidden, Refusal
from approvals.models import AllowedProfile, PolicyVersion, ProfileVersion, Role, Team, Token, User
from approvals.queries.access import Permission, may_allow_profile, teams_where
from approvals.queries.datasets import newest_versions
from approvals.queries.readiness import Readiness, awaits_demand, runner_readiness
from approvals.queries.wanted import DAYS, Wanted, wanted_from
from console.http import refusals
from console.http.public_path import console_url
from console.pages import admin_forms
from console.pages.frame import page


@dataclass(frozen=True)
class ProfileRow:
    version: ProfileVersion
    allowed: AllowedProfile | None
    readiness: Readiness
    may_allow: bool
    # Only in the first of the rows that share an image.
    wanted: Wanted | None

    @property
    def awaits_demand(self) -> bool:
        return awaits_demand(self.version)

    @property
    def walls_in_question(self) -> list[str]:
        test, waived = self.readiness.self_test, self.allowed.waived_walls if self.allowed else []
        return sorted({*waived, *(test.failed_walls if test else ())})


@require_safe
@page
def home(http: HttpRequest, user: User) -> HttpResponse:
    team = teams_where(user, Permission.ADMINISTER).first()
    if team is None:
        raise Forbidden("This page is for admins.")
    return redirect("team", team.name)


@require_http_methods(["GET", "HEAD", "POST"])
@page
def team_page(http: HttpRequest, user: User, name: str) -> HttpResponse:
    team = get_object_or_404(teams_where(user, Permission.ADMINISTER), name=name)
    if http.method != "POST":
        return _render(http, user, team)
    try:
        done = admin_forms.carry_out(http.POST, team, user)
    except Refusal as refusal:
        messages.error(http, str(refusal))
        return _render(http, user, team, status=refusals.status_of(refusal))
    if done.secret:
        # No redirect: the secret must not be kept anywhere, even in the browser's session.
        return _render(http, user, team, secret=done.secret)
    messages.success(http, done.message)
    return redirect("team", (done.team or team).name)


def _render(
    http: HttpRequest, user: User, team: Team, status: int = 200, secret: str = ""
) -> HttpResponse:
    members = team.memberships.select_related("user").order_by("user__name")
    context = {
        "team": team,
        "teams": teams_where(user, Permission.ADMINISTER),
        "members": members.prefetch_related("user__authenticator_set"),
        "oidc": settings.MAYRUN_OIDC,
        "roles": Role.values,
        "tokens": team.tokens.select_related("owner").order_by("revoked_at", "name"),
        "token_roles": Token.Role.values,
        "secret": secret,
        "console_url": console_url(http),
        "policy": PolicyVersion.in_force(team.id),
        "profiles": list(_profile_rows(user, team)),
        "datasets": newest_versions().filter(dataset__teams=team),
        "wanted_days": DAYS,
        # What was typed into a form that was refused, so that it is not lost.
        "typed": {http.POST.get("action", ""): http.POST} if status != 200 else {},
    }
    return render(http, "admin/team.html", context, status=status)


def _profile_rows(user: User, team: Team) -> Iterator[ProfileRow]:
    """Other teams' profiles are left out, since they name those teams' hosts."""
    by_name = {allowed.name: allowed for allowed in team.allowed_profiles.all()}
    images = set()
    for version in ProfileVersion.objects.filter(is_current=True):
        allowed, may_allow = (
            by_name.get(version.name),
            may_allow_profile(user, team, version.name),
        )
        if allowed or may_allow:
            ready, wanted = runner_readiness(version.name), None
            if (
                ready.self_test
                and ready.self_test.inventory_id
                and version.profile.image not in images
            ):
                images.add(version.profile.image)
                wanted = wanted_from(team, ready.self_test)
            yield ProfileRow(version, allowed, ready, may_allow, wanted)
