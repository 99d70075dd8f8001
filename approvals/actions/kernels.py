"""Moves a session's kernel on by a cell, or gives the session a new one."""

import uuid
from collections.abc import Callable, Iterator

from django.db.models import QuerySet

from approvals.actions import endings
from approvals.actions.writing import writing
from approvals.db.prepared import Prepared, a_uuid
from approvals.models import Execution, Runner, Session, Status, Verdict
from approvals.models.sessions import KernelLoss
from sandbox.jobs import Outcome

_START_OVER = "Variables, imports and functions are lost, and no cell is run again. Files are kept."


def with_state() -> QuerySet[Session]:
    """Those whose kernel should be waiting, frozen, in their runner's pool."""
    running = Execution.objects.filter(request__status=Status.RUNNING).values("request__session")
    return Session.objects.filter(ended_at=None, kernel_cells__gt=0).exclude(id__in=running)


_ANY = Prepared(lambda: with_state().filter(runner_id=a_uuid()).values_list("id")[:1])


def are_any_with(runner_id: uuid.UUID) -> bool:
    return bool(_ANY.all(runner_id))


def lose_those_of_dead_runners() -> None:
    stranded = with_state().exclude(runner_id__in=Runner.live().values("id"))
    lose_those(stranded, lambda session: KernelLoss.RUNNER)


def lose_those(
    sessions: QuerySet[Session], loss_of: Callable[[Session], KernelLoss | None]
) -> None:
    """Code that waits was judged for the state that is gone, so it is refused."""
    for session in sessions.all():
        if (loss := loss_of(session)) is None:
            continue
        with writing():
            # A cell may have begun, or ended, since the session was read.
            unchanged = {"kernel_id": session.kernel_id, "kernel_cells": session.kernel_cells}
            if not sessions.filter(id=session.id, **unchanged).exists():
                continue
            waiting = (Status.PENDING, Status.APPROVED, Status.QUEUED)
            request = session.requests.filter(status__in=waiting).first()
            endings.end_kernel(session, loss, is_told=request is not None)
            if request:
                endings.close(request, *waiting, to=Status.REFUSED, reason=refusal(loss))


def refusal(loss: KernelLoss) -> str:
    return (
        f"The kernel's state is gone, because {loss.label}. {_START_OVER} "
        "Send the code again, with all that it needs."
    )


def notices_for(session: Session, verdict: Verdict, outcome: Outcome) -> Iterator[str]:
    if session.kernel_loss:
        yield (
            "This ran in a new kernel. The earlier state is gone, because "
            f"{KernelLoss(session.kernel_loss).label}. {_START_OVER}"
        )
    if verdict.kernel and not (outcome.cell and outcome.cell.keeps_state):
        yield f"The kernel's state is gone. {_START_OVER}"


def note_run(session: Session, verdict: Verdict, outcome: Outcome) -> None:
    """Call it inside `writing()`."""
    if session.kernel_loss:
        Session.objects.filter(id=session.id).update(kernel_loss="")
    if verdict.kernel and outcome.cell and outcome.cell.keeps_state:
        Session.objects.filter(id=session.id).update(kernel_cells=verdict.kernel["cells"] + 1)
    elif verdict.kernel:
        endings.end_kernel(session, KernelLoss.RUN, is_told=True)
