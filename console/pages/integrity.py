"""The Integrity page: checkpoints, the public key, and verifications."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.views.decorators.http import require_POST, require_safe

from approvals.actions import checkpoints
from approvals.audit.proofs import record_size
from approvals.models import Checkpoint, Event, EventKind, User
from console.http.downloads import download
from console.pages.audit import audit_page, audited_teams
from console.pages.frame import page


@require_safe
@page
def integrity(http: HttpRequest, user: User) -> HttpResponse:
    audited_teams(user)
    latest = Checkpoint.objects.last()
    context = {
        "checkpoint": latest,
        "unsigned": record_size() - (latest.size if latest else 0),
        "keys": Event.objects.filter(kind=EventKind.KEY_ADOPTED).reverse(),
        "is_sent_out": settings.MAYRUN_CHECKPOINT_FOLDER or settings.MAYRUN_CHECKPOINT_WEBHOOK,
    }
    return audit_page(http, "integrity", context)


@require_POST
@page
def checkpoint(http: HttpRequest, user: User) -> StreamingHttpResponse:
    audited_teams(user)
    signed = checkpoints.sign()
    return download(iter([signed.note.encode()]), f"mayrun-{signed.size}.checkpoint")
