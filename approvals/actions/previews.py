"""Files that the console must not parse go to a runner, which has a sandbox read their start."""

from dataclasses import dataclass
from uuid import UUID

from django.utils import timezone

from approvals.actions.writing import writing
from approvals.db import wakeups
from approvals.models import Erasure, FilePreview, Request, SelfTest
from approvals.models.previews import LIFETIME
from approvals.queries import previews
from approvals.queries.previews import PATIENCE, Progress
from approvals.text import storable
from sandbox import sheets
from sandbox.manifest import Entry
from sandbox.profiles import MIB
from sandbox.sheets import Problem, Reading

# Of one team, so that it cannot keep the others waiting for long.
MOST_UNDER_WAY = 10

TOO_LARGE = f"A file over {sheets.FILE_BYTES // MIB} MiB has no preview."
CROWDED = f"{MOST_UNDER_WAY} of the team's files are waiting to be read already."
ERASED = "Its content was erased."
NO_ANSWER = "The sandbox gave no answer that could be used."


@dataclass(frozen=True)
class Started:
    preview: FilePreview
    self_test: SelfTest


@writing()
def ask(request: Request, entry: Entry) -> Progress:
    """The caller has checked that its user may read the file. What failed is tried again."""
    earlier = previews.progress_of(request, entry.sha256)
    if earlier and not earlier.failure:
        return earlier
    FilePreview.objects.filter(request=request, sha256=entry.sha256).delete()
    if failure := _obstacle(request, entry):
        return Progress(failure=failure)
    FilePreview.objects.create(request=request, sha256=entry.sha256, size=entry.size)
    wakeups.send_on_commit(wakeups.PREVIEWS)
    return Progress()


def _obstacle(request: Request, entry: Entry) -> str:
    if Erasure.objects.filter(request=request).exists():
        return ERASED
    if entry.size > sheets.FILE_BYTES:
        return TOO_LARGE
    recent = FilePreview.under_way().filter(asked_at__gt=timezone.now() - PATIENCE)
    if recent.filter(request__team_id=request.team_id).count() >= MOST_UNDER_WAY:
        return CROWDED
    return previews.readers_for(request.session).problem


def start_next(runner_id: UUID) -> Started | None:
    for preview in previews.awaited():
        if self_test := previews.readers_for(preview.request.session).runners.get(runner_id):
            with writing():
                untaken = FilePreview.objects.filter(id=preview.id, runner_id=None)
                if untaken.update(runner_id=runner_id):
                    return Started(preview, self_test)
    return None


@writing()
def finish(preview_id: UUID, reading: Reading) -> None:
    """It only updates, so nothing that was erased meanwhile comes back."""
    if reading.problem is Problem.NO_ANSWER:
        abandon(preview_id, NO_ANSWER)
    else:
        FilePreview.under_way().filter(id=preview_id).update(reading=reading.model_dump_json())


@writing()
def abandon(preview_id: UUID, failure: str) -> None:
    FilePreview.under_way().filter(id=preview_id).update(failure=storable(failure))


def delete_old() -> None:
    old = FilePreview.objects.filter(asked_at__lte=timezone.now() - LIFETIME)
    if old.exists():
        with writing():
            old.delete()
