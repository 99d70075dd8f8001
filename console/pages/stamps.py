"""What the Integrity page says of time stamps, and their downloads."""

from django.conf import settings
from django.http import HttpRequest, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from approvals.actions import checkpoints
from approvals.audit.proofs import record_size
from approvals.models import Checkpoint, User
from console.http.downloads import download
from console.pages.audit import audited_teams
from console.pages.frame import page


def stamp_state() -> dict[str, object]:
    """For templates/audit/stamp.html."""
    stamped = Checkpoint.objects.exclude(stamped_at=None).last()
    # A checkpoint that has only just been signed has not been tried yet.
    since = Checkpoint.objects.filter(id__gt=stamped.id if stamped else 0)
    failed = since.exclude(stamp_problem="").last() if settings.MAYRUN_STAMP_URL else None
    return {
        "latest": stamped,
        "unstamped": record_size() - stamped.size if stamped else 0,
        "problem": failed and failed.stamp_problem,
        "is_asked_for": bool(settings.MAYRUN_STAMP_URL),
        "is_checked": bool(settings.MAYRUN_STAMP_ROOT),
    }


@require_safe
@page
def stamp(http: HttpRequest, user: User, checkpoint_id: int) -> StreamingHttpResponse:
    found = _stamped(user, checkpoint_id)
    name = checkpoints.file_name(found) + checkpoints.STAMP_SUFFIX
    return download(iter([bytes(found.stamp or b"")]), name)


@require_safe
@page
def stamped_checkpoint(http: HttpRequest, user: User, checkpoint_id: int) -> StreamingHttpResponse:
    found = _stamped(user, checkpoint_id)
    return download(iter([found.note.encode()]), checkpoints.file_name(found))


def _stamped(user: User, checkpoint_id: int) -> Checkpoint:
    audited_teams(user)
    return get_object_or_404(Checkpoint.objects.exclude(stamp=None), id=checkpoint_id)
