"""How a session's workspace came to be as it is."""

from dataclasses import dataclass
from enum import StrEnum

from django.db.models import F, QuerySet

from approvals.db.prepared import Prepared, a_uuid
from approvals.models import Execution, Request, Session, WorkspaceUpdate
from approvals.models.status import WITHHELD
from sandbox.manifest import Change, ChangeKind, Kind, Manifest


class Fate(StrEnum):
    UNDONE = "undone"
    # The agent reports these two: the user's folder could not take the changes, or their undo.
    REFUSED = "refused"
    UNDO_REFUSED = "undo-refused"


@dataclass(frozen=True)
class Reversal:
    """The last thing that happened to a run's changes after they were kept."""

    fate: Fate
    update: WorkspaceUpdate


def reversals(session: Session) -> dict[str, Reversal]:
    """By the id of the run's request."""
    found: dict[str, Reversal] = {}
    for update in session.updates.exclude(undone=[], refused=[]).select_related("by"):
        found |= dict.fromkeys(update.undone, Reversal(Fate.UNDONE, update))
        for request_id in update.refused:
            was_undone = request_id in found and found[request_id].fate is Fate.UNDONE
            found[request_id] = Reversal(Fate.UNDO_REFUSED if was_undone else Fate.REFUSED, update)
    return found


def standing_runs(session: Session) -> QuerySet[Execution]:
    """Those that moved the workspace on and have not been taken back, the latest first."""
    runs = Execution.objects.filter(request__session=session, workspace__isnull=False)
    gone = [key for key, each in reversals(session).items() if each.fate is not Fate.UNDO_REFUSED]
    return (
        runs.exclude(workspace=F("verdict__workspace"))
        .exclude(request__answer__workspace=F("verdict__workspace"))
        .exclude(request__status__in=WITHHELD)
        .exclude(request__in=gone)
        .order_by("-request__submitted_at")
    )


def reversed_since(session: Session, version: int, now: Manifest) -> list[str]:
    """The ids of the requests whose runs, or undos, came after that version and are not in `now`.

    The agent's word is not enough, since a refused run has no Undo.
    """
    hashes = {entry.path: entry.sha256 for entry in now.files}

    def is_standing(change: Change) -> bool:
        if change.entry.kind is not Kind.FILE:
            return False
        left = None if change.kind is ChangeKind.DELETED else change.entry.sha256
        was = change.before.sha256 if change.before else None
        return hashes.get(change.entry.path) == left != was

    runs = standing_runs(session).filter(workspace__gt=version)
    gone = (str(run.request_id) for run in runs if not any(map(is_standing, run.kept_changes)))
    undos = session.updates.filter(workspace__gt=version).values_list("undone", flat=True)
    return sorted({*gone, *(request_id for undone in undos for request_id in undone)})


_REVIEWERS_UNDOS = Prepared(
    lambda: WorkspaceUpdate.objects.filter(session_id=a_uuid(), by__isnull=False)
)


def follows_a_reviewers_undo(request: Request) -> bool:
    """Whether its run is the first since one, so that its model still believes in the old files."""
    undos = _REVIEWERS_UNDOS.all(request.session_id)
    if not undos:
        return False
    since = Execution.objects.filter(request__session=request.session_id, ended_at__gt=undos[-1].at)
    fates = (reversals(request.session)[each].fate for each in undos[-1].undone)
    return Fate.UNDONE in fates and not since.exists()
