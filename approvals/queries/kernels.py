"""A session's kernel, as the record knows it: which one, and the cells that ran in it."""

from collections.abc import Iterator
from functools import lru_cache

from django.db import Error as DatabaseFault

from approvals.digests import KernelState
from approvals.errors import Unavailable
from approvals.models import Event, EventKind, Execution, Session, Snapshot
from approvals.policy.findings import EarlierCell, Workspace
from approvals.queries import owners
from sandbox.profiles import Profile


def state_of(session: Session, profile: Profile) -> KernelState | None:
    """Where the session's next cell would run. None on a backend that has no kernel."""
    if not profile.keeps_state:
        return None
    if not session.kernel_cells:
        return KernelState(str(session.kernel_id))
    runs = Execution.objects.filter(request__session=session).exclude(ended_at=None)
    last = runs.filter(
        verdict__kernel__id=str(session.kernel_id), verdict__kernel__cells=session.kernel_cells - 1
    )
    judged = Event.objects.filter(
        request_id__in=last.values("request"), kind=EventKind.REQUEST_JUDGED
    )
    # The commitment is salted, so it tells nothing of that cell once the cell is erased.
    event = judged.order_by("number").last()
    previous = event.fields["commitments"]["binding"] if event else None
    return KernelState(str(session.kernel_id), session.kernel_cells, previous)


def is_unchanged(session: Session, profile: Profile) -> bool:
    """Whether its kernel is still as it was when the session was read."""
    if not profile.keeps_state:
        return True
    state = {"kernel_id": session.kernel_id, "kernel_cells": session.kernel_cells}
    return Session.objects.filter(id=session.id, **state).exists()


def cells_before(session: Session, kernel: KernelState) -> list[Execution]:
    """Oldest first."""
    if not kernel.cells:
        return []
    runs = Execution.objects.filter(
        request__session=session,
        verdict__kernel__id=kernel.id,
        verdict__kernel__cells__lt=kernel.cells,
    )
    found = runs.exclude(ended_at=None).select_related("request", "verdict__revision")
    return sorted(found, key=lambda run: (run.verdict.kernel or {})["cells"])


def earlier_cells(session: Session, kernel: KernelState | None) -> Iterator[EarlierCell] | None:
    """As the policy reads them. Each workspace is loaded only if the policy gets that far."""
    if kernel is None:
        return None
    runs = cells_before(session, kernel)
    if len(runs) != kernel.cells:
        raise LookupError(f"Cells of the kernel {kernel.id} are missing.")

    @lru_cache(maxsize=1)
    def workspace(snapshot_id: int) -> Workspace:
        try:
            return owners.workspace_at(session, Snapshot.objects.get(id=snapshot_id))
        except DatabaseFault as error:
            # It is met inside analysis, which would take any other error for unreadable code.
            raise Unavailable("The database did not answer just now. Try again.") from error

    return (
        EarlierCell(
            run.verdict.revision.blocks,
            workspace(run.verdict.workspace_id),
            is_complete=bool(run.cell and run.cell["is_complete"]),
        )
        for run in runs
    )
