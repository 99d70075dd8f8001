"""The Integrity page: checkpoints, the public key, and verifications."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_GET, require_POST, require_safe

from approvals import limits
from approvals.actions import checkpoints, tasks, verifications
from approvals.audit.proofs import record_size
from approvals.errors import Refusal
from approvals.models import Checkpoint, Event, EventKind, Task, User
from approvals.queries.access import audits
from console.http import refusals
from console.http.downloads import download
from console.pages.audit import audit_page, audited_teams
from console.pages.frame import page
from console.pages.kept import kept_in
from console.pages.stamps import stamp_state

KEY_FILE = "mayrun.pub"


@require_safe
@page
def integrity(http: HttpRequest, user: User) -> HttpResponse:
    return _page(http, user)


def _page(http: HttpRequest, user: User, refusal: Refusal | None = None) -> HttpResponse:
    audited_teams(user)
    started = Task.objects.filter(kind=Task.Kind.VERIFICATION)
    own = started.filter(user=user).order_by("asked_at").last()
    latest = Checkpoint.objects.last()
    context = {
        "checkpoint": latest,
        "unsigned": record_size() - (latest.size if latest else 0),
        "keys": Event.objects.filter(kind=EventKind.KEY_ADOPTED).reverse(),
        "is_sent_out": settings.MAYRUN_CHECKPOINT_FOLDER or settings.MAYRUN_CHECKPOINT_WEBHOOK,
        "task": own if own and (own.is_open or audits(user, own.team_ids)) else None,
        "is_another_running": started.filter(state=Task.State.RUNNING).exclude(user=user).exists(),
        "refusal": refusal,
        "limits": limits,
        "most_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES,
        "stamps": stamp_state(),
    }
    return audit_page(http, "integrity", context, refusals.status_of(refusal) if refusal else 200)


@require_POST
@page
def checkpoint(http: HttpRequest, user: User) -> StreamingHttpResponse:
    audited_teams(user)
    signed = checkpoints.stamp(checkpoints.sign())
    return download(iter([signed.note.encode()]), f"mayrun-{signed.size}.checkpoint")


@require_GET
@page
def public_key(http: HttpRequest, user: User, number: int) -> StreamingHttpResponse:
    audited_teams(user)
    adopted = get_object_or_404(Event, kind=EventKind.KEY_ADOPTED, number=number)
    return download(iter([f"{adopted.fields['data']['key']}\n".encode()]), KEY_FILE)


@require_POST
@page
def verify(http: HttpRequest, user: User) -> HttpResponse:
    audited_teams(user)
    try:
        verifications.ask(user, kept_in(http))
    except Refusal as refusal:
        return _page(http, user, refusal)
    return redirect("integrity")


@require_POST
@page
def cancel(http: HttpRequest, user: User) -> HttpResponse:
    audited_teams(user)
    for task in Task.of(user).filter(kind=Task.Kind.VERIFICATION, state__in=Task.OPEN):
        tasks.cancel(task)
    return redirect("integrity")
