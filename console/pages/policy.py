"""An admin drafts a policy, sees what it would have done, and only then adopts it.

The draft is always TOML. The form carries it along, and each post writes the form's changes in.
"""

from dataclasses import dataclass
from urllib.parse import quote, unquote

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from approvals.actions import policies
from approvals.diffs import Line, TextDiff
from approvals.errors import Conflict, Invalid, Refusal
from approvals.models import PolicyVersion, Team, User
from approvals.policy.rules import PRESETS
from approvals.queries.access import Permission, teams_where
from approvals.queries.replay import Replay, checked_policy, replay
from approvals.text import storable
from console.http import refusals
from console.pages.frame import page
from console.pages.policy_form import PolicyForm
from console.pages.policy_text import merged, plain, restored
from console.visible import visible

VERSIONS_LISTED = 50


@dataclass
class Draft:
    text: str
    # The version that was in force when the admin began.
    base: PolicyVersion
    in_force: PolicyVersion
    is_toml: bool
    # As it was posted, if it could not be written into the text.
    refused_form: PolicyForm | None = None

    @property
    def is_stale(self) -> bool:
        return self.base != self.in_force

    @property
    def carried(self) -> str:
        """In a form that neither a browser nor a page's guard on unseen characters will alter."""
        return quote(self.text)

    @property
    def changes(self) -> list[Line]:
        return _diff(self.in_force.text, self.text)

    @property
    def changes_meanwhile(self) -> list[Line]:
        return _diff(self.base.text, self.in_force.text)


@require_http_methods(["GET", "HEAD", "POST"])
@page
def editor(http: HttpRequest, user: User, name: str) -> HttpResponse:
    team = get_object_or_404(teams_where(user, Permission.ADMINISTER), name=name)
    in_force = PolicyVersion.in_force(team.id)
    if http.method != "POST":
        text = PRESETS.get(http.GET.get("preset", "")) or in_force.text
        return _render(http, team, Draft(text, in_force, in_force, http.GET.get("view") == "toml"))
    posted = http.POST
    draft = _posted_draft(posted, team, in_force)
    try:
        _take_edits(draft, posted)
        if "view" in posted:
            if posted["view"] != "toml":
                checked_policy(draft.text)
            draft.is_toml = posted["view"] == "toml"
            return _render(http, team, draft)
        policy = checked_policy(draft.text)
        if draft.is_stale:
            raise Conflict(
                "The policy changed while you were editing, so your draft is not adopted."
            )
        # A draft that was changed after its replay is replayed again.
        if "adopt" in posted and visible(draft.text) == visible(plain(posted.get("replayed", ""))):
            version = policies.adopt(team, draft.text, user, replacing=draft.base.number)
            messages.success(http, f"{version.name} is in force, as version {version.number}.")
            return redirect("team", team.name)
        return _render(http, team, draft, result=replay(team, policy))
    except Refusal as refusal:
        return _render(http, team, draft, refusal)


def _posted_draft(posted: QueryDict, team: Team, in_force: PolicyVersion) -> Draft:
    is_toml, text = "draft" in posted, unquote(posted.get("carried", ""))
    if is_toml:
        text = restored(plain(posted.get("draft", "")), text)
    number = posted.get("base", "")
    is_number = number.isdecimal() and len(number) < 10
    base = team.policies.filter(number=int(number)).first() if is_number else None
    return Draft(plain(storable(text)), base or in_force, in_force, is_toml)


def _take_edits(draft: Draft, posted: QueryDict) -> None:
    if not draft.is_toml:
        draft.refused_form = form = PolicyForm(draft.text, posted)
        if not form.is_valid():
            raise Invalid("Some settings need another look. The policy in force is unchanged.")
        draft.text, draft.refused_form = form.edited(), None
    # Each of these names the version that the admin was shown, in case there is yet another.
    seen = str(draft.in_force.number)
    if posted.get("merge") == seen:
        for text in (draft.base.text, draft.text):
            checked_policy(text)
        draft.text = merged(draft.base.text, draft.text, draft.in_force.text)
    if seen in (posted.get("merge"), posted.get("replace")):
        draft.base = draft.in_force


def _render(
    http: HttpRequest,
    team: Team,
    draft: Draft,
    refusal: Refusal | None = None,
    result: Replay | None = None,
) -> HttpResponse:
    form, error = draft.refused_form, str(refusal or "")
    if not (form or draft.is_toml):
        try:
            form = PolicyForm(draft.text)
        except Invalid as unfit:
            # Only the TOML can mend it.
            error = str(unfit)
    versions = team.policies.select_related("adopted_by").order_by("-number")
    context = {
        "team": team,
        "draft": draft,
        "form": form,
        "presets": list(PRESETS),
        "result": result,
        "error": error,
        "versions": versions[:VERSIONS_LISTED],
    }
    status = refusals.status_of(refusal) if refusal else 200
    return render(http, "admin/policy_editor.html", context, status=status)


def _diff(before: str, after: str) -> list[Line]:
    return list(TextDiff(before.splitlines(), after.splitlines()).lines())
