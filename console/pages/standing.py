"""Standing approvals: giving one, the list of them, and revoking one."""

from dataclasses import dataclass
from uuid import UUID

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from approvals.actions import standing
from approvals.audit.masked import Masks
from approvals.errors import Invalid
from approvals.models import Request, StandingApproval, User
from approvals.policy.findings import Finding
from approvals.queries.access import Permission, ensure, teams_where
from approvals.queries.masks import Mask
from approvals.queries.standing import in_force
from console.pages.frame import page
from console.pages.review import act

IN_FORCE_LISTED = 1_000
ENDED_LISTED = 20


@dataclass(frozen=True)
class Row:
    standing: StandingApproval
    mask: Mask
    may_revoke: bool

    @property
    def findings(self) -> list[Finding]:
        """Without repeats, and without the imports that only lead up to a use."""
        found = self.standing.decision.verdict.findings
        uses = [each for each in found if not each.message.startswith("Imports ")] or found
        return list({(each.message, each.targets): each for each in uses}.values())


@require_POST
@page
def grant(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    def action(request: Request) -> None:
        ensure(user, Permission.REVIEW, request.team_id)
        digest, note = http.POST.get("digest", ""), http.POST.get("reason", "")
        days = None if http.POST.get("scope") == "session" else _days(http.POST.get("days", ""))
        standing.grant(request, user, digest, note, days=days)

    return act(http, user, request_id, action)


def _days(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise Invalid("Choose for how many days the approval should stand.") from None


@require_safe
@page
def listing(http: HttpRequest, user: User) -> HttpResponse:
    teams = teams_where(user, Permission.READ)
    reviewed = set(teams_where(user, Permission.REVIEW).values_list("id", flat=True))
    parts = ("reviewer", "verdict", "request__session")
    every = (
        StandingApproval.objects.filter(team__in=teams)
        .select_related("token", "session", "ended_by", *(f"decision__{each}" for each in parts))
        .order_by("-id")
    )
    live, masks = in_force().values("id"), Masks()

    def rows(ids: list[int]) -> list[Row]:
        return [
            Row(each, masks.of(str(each.decision.request.session_id)), each.team_id in reviewed)
            for each in every.filter(id__in=ids).annotate(uses=Count("verdicts"))
        ]

    ids = every.values_list("id", flat=True)
    total = every.filter(id__in=live).count()
    context = {
        "in_force": rows(list(ids.filter(id__in=live)[:IN_FORCE_LISTED])),
        "unlisted": max(0, total - IN_FORCE_LISTED),
        "ended": rows(list(ids.exclude(id__in=live)[:ENDED_LISTED])),
    }
    return render(http, "standing/page.html", context)


@require_POST
@page
def revoke(http: HttpRequest, user: User, standing_id: int) -> HttpResponse:
    readable = StandingApproval.objects.filter(team__in=teams_where(user, Permission.READ))
    standing.revoke(get_object_or_404(readable, id=standing_id), user)
    messages.success(http, f"Standing approval {standing_id} is revoked. A person decides again.")
    return redirect("standing")
