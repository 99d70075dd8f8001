"""An admin drafts a policy, sees what it would have done, and only then adopts it."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from approvals.actions import policies
from approvals.errors import Refusal
from approvals.models import PolicyVersion, User
from approvals.policy.rules import PRESETS
from approvals.queries.access import Permission, teams_where
from approvals.queries.replay import checked_policy, replay
from approvals.text import storable
from console.http import refusals
from console.pages.frame import page

VERSIONS_LISTED = 50


@require_http_methods(["GET", "HEAD", "POST"])
@page
def editor(http: HttpRequest, user: User, name: str) -> HttpResponse:
    team = get_object_or_404(teams_where(user, Permission.ADMINISTER), name=name)
    draft = PRESETS.get(http.GET.get("preset", "")) or PolicyVersion.in_force(team.id).text
    result, error, status = None, "", 200
    if http.method == "POST":
        draft = storable(http.POST.get("draft", ""))
        try:
            # A draft that was changed after its replay is replayed again.
            if "adopt" in http.POST and draft == http.POST.get("replayed"):
                version = policies.adopt(team, draft, user)
                messages.success(http, f"{version.name} is in force, as version {version.number}.")
                return redirect("team", team.name)
            result = replay(team, checked_policy(draft))
        except Refusal as refusal:
            error, status = str(refusal), refusals.status_of(refusal)
    context = {
        "team": team,
        "draft": draft,
        "presets": list(PRESETS),
        "result": result,
        "error": error,
        "versions": team.policies.select_related("adopted_by").order_by("-number")[
            :VERSIONS_LISTED
        ],
    }
    return render(http, "admin/policy_editor.html", context, status=status)
