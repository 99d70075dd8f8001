"""How a session's workspace came to be as it is."""

from django.db.models import F, QuerySet

from approvals.models import Execution, Session, WorkspaceUpdate
from approvals.models.status import WITHHELD


def undos(session: Session) -> dict[str, WorkspaceUpdate]:
    """By the id of each request whose run was taken back."""
    updates = session.updates.exclude(undone=[]).select_related("by")
    return {request_id: update for update in updates for request_id in update.undone}


def standing_runs(session: Session) -> QuerySet[Execution]:
    """Those that moved the workspace on and have not been undone, the latest first."""
    runs = Execution.objects.filter(request__session=session, workspace__isnull=False)
    return (
        runs.exclude(workspace=F("verdict__workspace"))
        .exclude(request__status__in=WITHHELD)
        .exclude(request__in=list(undos(session)))
        .order_by("-request__submitted_at")
    )
