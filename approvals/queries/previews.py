"""Whether a sandbox may read a file for a preview, and how far it has come."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from approvals.models import FilePreview, ProfileVersion, Request, Runner, Session
from approvals.models.previews import LIFETIME
from approvals.queries.readiness import Readiness, readiness
from sandbox.sheets import Reading

PATIENCE = timedelta(seconds=90)

NO_WALLS = (
    "Mayrun opens this kind of file only in a sandbox where every wall holds, "
    "and this session's profile has none like that."
)
RUNNER_LOST = "The runner stopped while it was reading the file."
OVERDUE = f"No runner read the file within {PATIENCE.seconds} seconds."


@dataclass(frozen=True)
class Progress:
    """With neither, a runner is still at it."""

    reading: Reading | None = None
    failure: str = ""


def readers_for(session: Session) -> Readiness:
    """The runners that may read its files. A waiver of a wall is for approved code alone."""
    version = ProfileVersion.objects.filter(name=session.profile_name, is_current=True).first()
    if version and version.profile.unkept:
        return Readiness(problem=NO_WALLS)
    # In the profile's present image, since an ended session's may be gone.
    ready = readiness(session.team_id, session.profile_name)
    walled = {
        runner_id: test
        for runner_id, test in ready.runners.items()
        if not (test.failed_walls or test.unkept)
    }
    if ready.self_test and not walled:
        return Readiness(problem=NO_WALLS)
    return Readiness(problem=ready.problem, runners=walled)


def progress_of(request: Request, sha256: str) -> Progress | None:
    """None if nobody has asked of late."""
    now = timezone.now()
    recent = FilePreview.objects.filter(asked_at__gt=now - LIFETIME)
    if (preview := recent.filter(request=request, sha256=sha256).first()) is None:
        return None
    if preview.reading:
        return Progress(Reading.model_validate_json(preview.reading))
    if preview.failure:
        return Progress(failure=preview.failure)
    if preview.asked_at < now - PATIENCE:
        return Progress(failure=OVERDUE)
    if preview.runner_id is None:
        return Progress(failure=readers_for(request.session).problem)
    is_alive = Runner.live().filter(id=preview.runner_id).exists()
    return Progress(failure="" if is_alive else RUNNER_LOST)


def awaited() -> list[FilePreview]:
    """Those that no runner has taken, oldest first."""
    waiting = FilePreview.objects.filter(runner_id=None, asked_at__gt=timezone.now() - PATIENCE)
    return list(waiting.select_related("request__session").order_by("asked_at"))
