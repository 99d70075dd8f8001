"""How a session's workspace came to be as it is."""

from dataclasses import dataclass
from enum import StrEnum

from django.db.models import F, QuerySet

from approvals.models import Execution, Request, Session, WorkspaceUpdate
from approvals.models.status import WITHHELD
from approvals.prepared import Prepared, a_uuid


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
        .exclude(request__status__in=WITHHELD)
        .exclude(request__in=gone)
        .order_by("-request__submitted_at")
    )


def moved_since(session: Session, version: int) -> list[str]:
    """The ids of the requests whose runs were kept, or undone, after that version."""
    kept = standing_runs(session).filter(workspace__gt=version).values_list("request", flat=True)
    undos = session.updates.filter(workspace__gt=version).values_list("undone", flat=True)
    return sorted({*map(str, kept), *(request_id for undone in undos for request_id in undone)})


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
