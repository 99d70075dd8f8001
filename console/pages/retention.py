"""Retention periods, legal holds, and the page that comes before an erasure."""

from itertools import islice
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from approvals.actions import erasure, retention
from approvals.errors import Invalid, Refusal
from approvals.models import Request, Retention, Session, Team, User
from approvals.queries import erasable, obstacles
from approvals.queries.access import Permission, may, teams_where
from approvals.queries.masks import Mask
from console.http import refusals
from console.pages.audit import audit_page, audited_teams
from console.pages.frame import page

FILES_LISTED = 100


class Period(forms.Form):
    days = forms.IntegerField(required=False, min_value=1, max_value=retention.MAX_DAYS)

    def chosen(self) -> int | None:
        # An empty field keeps everything. A missing one must not.
        if "days" not in self.data or not self.is_valid():
            raise Invalid(f"Give 1 to {retention.MAX_DAYS:,} days, or nothing to keep everything.")
        return self.cleaned_data["days"] or None


@require_safe
@page
def overview(http: HttpRequest, user: User) -> HttpResponse:
    return _overview(http, user)


@require_POST
@page
def change(http: HttpRequest, user: User, name: str) -> HttpResponse:
    team = get_object_or_404(teams_where(user, Permission.ADMINISTER), name=name)
    action = http.POST.get("action", "")
    try:
        if action in ("hold", "lift"):
            retention.set_hold(team, http.POST.get("reason", ""), user, held=action == "hold")
        elif (days := Period(http.POST).chosen()) and action != "confirm":
            return _overview(http, user, _proposal(team, days))
        else:
            retention.set_period(team, days, user)
    except Refusal as refusal:
        messages.error(http, str(refusal))
        return _overview(http, user, status=refusals.status_of(refusal))
    messages.success(http, "The change is in force, and on the record.")
    return redirect("retention")


@require_http_methods(["GET", "HEAD", "POST"])
@page
def erase_request(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    teams = teams_where(user, Permission.ADMINISTER)
    request = get_object_or_404(Request, id=request_id, team__in=teams)
    return _erase(http, user, request.session, request)


@require_http_methods(["GET", "HEAD", "POST"])
@page
def erase_session(http: HttpRequest, user: User, session_id: UUID) -> HttpResponse:
    teams = teams_where(user, Permission.ADMINISTER)
    return _erase(http, user, get_object_or_404(Session, id=session_id, team__in=teams), None)


def _overview(
    http: HttpRequest, user: User, proposal: dict[str, object] | None = None, status: int = 200
) -> HttpResponse:
    context = {
        "rules": [
            (Retention.of(team), may(user, Permission.ADMINISTER, team.id))
            for team in audited_teams(user)
        ],
        "proposal": proposal,
        "six_months": retention.SIX_MONTHS,
        "max_days": retention.MAX_DAYS,
        "short_period": retention.SHORT_PERIOD,
    }
    return audit_page(http, "retention", context, status)


def _proposal(team: Team, days: int) -> dict[str, object]:
    return {"team": team, "days": days, "sessions": erasable.past_period(team, days).count()}


def _erase(
    http: HttpRequest, user: User, session: Session, request: Request | None
) -> HttpResponse:
    status = 200
    if http.method == "POST":
        try:
            erasure.erase(session, request, http.POST.get("reason", ""), user)
        except Refusal as refusal:
            messages.error(http, str(refusal))
            status = refusals.status_of(refusal)
        else:
            messages.success(http, "The content is erased.")
            return redirect("record", request.id) if request else redirect("session", session.id)
    shared = list(islice(erasable.shared_files(session, request), FILES_LISTED + 1))
    kept = session.requests.filter(erasure=None).count()
    context = {
        "session": session,
        "mask": Mask(session),
        "item": request,
        "kept": kept,
        "obstacle": obstacles.to_erasure(session, request),
        "shared": shared[:FILES_LISTED],
        "shares_more": len(shared) > FILES_LISTED,
        "repeats": erasable.repeats_of(request) if request else (),
    }
    return render(http, "audit/erase.html", context, status=status)
