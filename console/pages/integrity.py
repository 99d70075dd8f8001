"""The Integrity page: checkpoints, the public key, and verifications."""

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_GET, require_POST, require_safe

from approvals import limits
from approvals.actions import checkpoints, tasks, verifications
from approvals.audit.proofs import record_size
from approvals.errors import Invalid, Refusal
from approvals.models import Checkpoint, Event, EventKind, Task, User
from approvals.queries.access import audits
from console.http import refusals
from console.http.downloads import download
from console.pages.audit import audit_page, audited_teams
from console.pages.frame import page
from console.pages.stamps import stamp_state
from console.visible import visible
from mayrun_verify import NotProven
from mayrun_verify.notes import PublicKey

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
        notes = _notes(http.FILES.getlist("checkpoints"))
        verifications.ask(user, notes, _keys(http.POST.get("trusted", "")))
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


def _notes(files: list[UploadedFile]) -> dict[str, str]:
    notes: dict[str, str] = {}
    for place, file in enumerate(files, 1):
        name = f"The checkpoint {visible(str(file.name))[:100]}"
        content = file.read(limits.CHECKPOINT_BYTES + 1)
        if len(content) > limits.CHECKPOINT_BYTES or b"\0" in content:
            raise Invalid(f"{name} is not one. A checkpoint is a text file of a few lines.")
        # Files from two folders can have one name.
        notes[f"{name} (file {place})" if name in notes else name] = content.decode(
            errors="replace"
        )
    return notes


def _keys(typed: str) -> list[PublicKey]:
    """Unlike the command, it never takes a word for the path of a file."""
    if len(words := typed.split()) > limits.GIVEN_KEYS:
        raise Invalid(f"Give {limits.GIVEN_KEYS} keys at most.")
    try:
        return [PublicKey.parse(word) for word in words]
    except NotProven:
        raise Invalid("That is not a public key. Paste the whole line that you saved.") from None
