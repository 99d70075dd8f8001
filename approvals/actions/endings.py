"""The steps by which requests and sessions end. Actions call them inside their transaction."""

import uuid

from django.conf import settings
from django.utils import timezone

from approvals import limits
from approvals.actions import answering
from approvals.actions.writing import publish
from approvals.audit import entries
from approvals.audit.log import Entry, record
from approvals.db import wakeups
from approvals.db.prepared import Prepared, a_uuid
from approvals.db.writes import save
from approvals.models import EventKind, Execution, HeldResult, Request, Session, Status
from approvals.models.sessions import KernelLoss
from approvals.models.status import NOT_STARTED, OPEN
from approvals.queries import answers
from approvals.queries.access import Actor, System, name_of
from approvals.queries.readiness import IMAGE_LOST

_ROUNDS = Prepared(
    lambda: Session.objects.filter(id=a_uuid()).values_list("failures_in_a_row", "runs")
)
_FILE_OPERATIONS = Prepared(
    lambda: Session.objects.filter(id=a_uuid()).values_list("file_operations", flat=True)
)


def close(request: Request, *origins: Status, to: Status, reason: str) -> bool:
    """End a request that has not run, with no reviewer's decision."""
    if not request.move(*origins, to=to, closed_at=timezone.now(), close_reason=reason):
        return False
    publish(request, entries.closed(request))
    if to in (Status.REJECTED, Status.DENIED, Status.EXPIRED, Status.REFUSED):
        count(request, failed=True)
    else:
        Session.objects.filter(id=request.session_id).update(active_at=request.closed_at)
    return True


def discard(request: Request, reason: str) -> bool:
    """Drop a held result, with no reviewer's decision. The workspace stays as it was."""
    if not request.move(Status.AWAITING_RELEASE, to=Status.DISCARDED):
        return False
    request.held_result = held = HeldResult.objects.get(request=request)
    held.closed_at, held.close_reason = timezone.now(), reason
    held.save(update_fields=["closed_at", "close_reason"])
    publish(request, entries.result_closed(request, held))
    after_discard(request)
    return True


def after_discard(request: Request) -> None:
    session = Session.objects.get(id=request.session_id)
    request.session, is_withheld = session, request.held_result.holds_output
    answering.give(request, None if is_withheld else answers.held_draft(request))
    if session.is_confidential and session.kernel_cells and not request.is_file_operation:
        end_kernel(session, KernelLoss.DISCARDED, is_told=True)
    count(request, failed=True, ran=True)


def refuse_unready(request: Request, origin: Status, problem: str) -> bool:
    if not close(request, origin, to=Status.REFUSED, reason=problem):
        return False
    if problem == IMAGE_LOST:
        end_session(request.session, System.CONSOLE, problem)
    return True


def call_off(request: Request, by: Actor, reason: str) -> None:
    """Withdraw a request, stop it if it is running, or discard its result if that is held."""
    is_withdrawn = close(request, *NOT_STARTED, to=Status.WITHDRAWN, reason=reason)
    if not (is_withdrawn or discard(request, reason)):
        ask_to_stop(request, by)


def ask_to_stop(request: Request, by: Actor) -> None:
    running = Execution.objects.filter(request=request, request__status=Status.RUNNING)
    if running.filter(stopped_by="").update(stopped_by=name_of(by)):
        request.status = Status.RUNNING
        publish(request, entries.stop_requested(request, by, timezone.now()))
        wakeups.send_on_commit(wakeups.RUNS)


def count(request: Request, *, failed: bool, ran: bool = False) -> None:
    """A file operation is no run. Only one that was held is a round, which fails if discarded."""
    session = request.session
    if not request.is_file_operation:
        count_round(session, failed=failed, ran=ran)
        return
    if hasattr(request, "held_result"):
        count_round(session, failed=request.status == Status.DISCARDED)
    session.file_operations = _FILE_OPERATIONS.all(session.id)[0] + 1
    session.active_at = timezone.now()
    save(session, "file_operations", "active_at")
    if session.file_operations >= limits.FILE_OPERATIONS:
        cause = f"The session reached its limit of {session.file_operations:,} file operations."
        end_session(session, System.CONSOLE, cause, halts=True)


def count_round(session: Session, *, failed: bool, ran: bool = False) -> None:
    """End a session whose team has run away."""
    failures, runs = _ROUNDS.all(session.id)[0]
    session.failures_in_a_row, session.runs = failures + 1 if failed else 0, runs + int(ran)
    session.active_at = timezone.now()
    save(session, "failures_in_a_row", "runs", "active_at")
    if session.failures_in_a_row >= settings.MAYRUN_MAX_FAILURES:
        cause = f"{session.failures_in_a_row} failed or rejected rounds in a row"
    elif session.runs >= settings.MAYRUN_MAX_RUNS:
        cause = f"{session.runs} runs"
    else:
        return
    end_session(session, System.CONSOLE, f"The session reached its limit of {cause}.", halts=True)


def end_session(session: Session, by: Actor, reason: str, *, halts: bool = False) -> None:
    now = timezone.now()
    if not Session.objects.filter(id=session.id, ended_at=None).update(
        ended_at=now, end_reason=reason, is_halted=halts
    ):
        return
    session.ended_at, session.end_reason, session.is_halted = now, reason, halts
    record(
        Entry(
            kind=EventKind.SESSION_ENDED,
            by=by,
            at=now,
            team=session.team_id,
            session=session.id,
            content={"reason": reason},
        )
    )
    for request in session.requests.filter(status__in=OPEN):
        call_off(request, by, reason)
    wakeups.send_on_commit(wakeups.ENDED_SESSIONS)


def end_kernel(session: Session, loss: KernelLoss, *, is_told: bool) -> None:
    """The session's new id voids every digest that names the old one."""
    untold = {} if is_told else {"kernel_loss": loss.value}
    Session.objects.filter(id=session.id).update(kernel_id=uuid.uuid4(), kernel_cells=0, **untold)
    data = {"kernel": str(session.kernel_id), "cause": loss.value}
    record(
        Entry(
            kind=EventKind.SESSION_KERNEL_LOST, team=session.team_id, session=session.id, data=data
        )
    )
