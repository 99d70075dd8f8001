"""The life of a background task, whether it makes a pack or verifies the record."""

from typing import Any
from uuid import UUID

from django.db.models import Max, QuerySet
from django.utils import timezone

from approvals import limits
from approvals.actions.writing import writing
from approvals.db import wakeups
from approvals.files.packs import packs_in_store
from approvals.models import Task, WebProcess
from approvals.text import storable

State = Task.State

CUT_OFF = (
    f"It was cut off {limits.TASK_ATTEMPTS} times, as by a restart or a lack of memory. "
    "Try again, and tell the operator if that fails too."
)
ERASED = "Some of the team's content was erased, and the pack may have held it. Make a new one."


class Unwanted(Exception):
    """The task was cancelled, or is now another process's."""


@writing()
def add(**fields: Any) -> Task:
    wakeups.send_on_commit(wakeups.TASKS)
    return Task.objects.create(**fields)


def waiting_kinds() -> set[str]:
    return set(Task.objects.filter(state=State.WAITING).values_list("kind", flat=True))


@writing()
def start_next(kind: str, process_id: UUID) -> Task | None:
    """Owners take turns. Of verifications, the whole console runs one at a time."""
    tasks = Task.objects.filter(kind=kind)
    if kind == Task.Kind.VERIFICATION and tasks.exclude(process_id=None).exists():
        return None
    starts = tasks.exclude(started_at=None).values("user", "token").annotate(at=Max("started_at"))
    served = {(each["user"], each["token"]): each["at"].timestamp() for each in starts}
    # What an earlier attempt stored is deleted first.
    waiting = tasks.filter(state=State.WAITING, parts=0).order_by("asked_at")
    task = min(waiting, key=lambda each: served.get((each.user_id, each.token_id), 0), default=None)
    if task:
        task.state, task.process_id, task.started_at = State.RUNNING, process_id, timezone.now()
        task.attempt += 1
        task.save(update_fields=["state", "process_id", "started_at", "attempt"])
    return task


def is_wanted(task: Task) -> bool:
    return _while_running(task).exists()


@writing()
def note(task: Task, **fields: Any) -> None:
    if not _while_running(task).update(**fields):
        raise Unwanted


def finish(task: Task, result: dict[str, Any]) -> None:
    """Its process stores no more, so an erasure need not wait for that to end."""
    note(task, state=State.DONE, result=result, ended_at=timezone.now(), process_id=None)


@writing()
def fail(task: Task, problem: str) -> None:
    _end(_while_running(task), State.FAILED, problem)


@writing()
def cancel(task: Task) -> None:
    _end(Task.objects.filter(id=task.id, state__in=Task.OPEN), State.CANCELLED)


@writing()
def delete_pack(task: Task, why: str) -> None:
    _end(Task.objects.filter(id=task.id, state=State.DONE), State.DELETED, why)


def delete_packs_of(team_id: int) -> None:
    """Call it in an erasure's transaction. What was searched for may be that content too."""
    packs = Task.objects.filter(kind__in=Task.PACKS).exclude(asked={})
    ids = [key for key, team_ids in packs.values_list("id", "team_ids") if team_id in team_ids]
    if ids:
        theirs = Task.objects.filter(id__in=ids)
        _end(theirs.filter(state__in=Task.KEPT), State.DELETED, ERASED)
        theirs.update(asked={})


def release(task: Task) -> None:
    """Call it once nothing works on the task. If it has not ended, it starts again."""
    _release(Task.objects.filter(id=task.id, attempt=task.attempt))


def release_those_of_dead_processes() -> None:
    held = Task.objects.exclude(process_id=None)
    if (stranded := held.exclude(process_id__in=WebProcess.objects.values("id"))).exists():
        _release(stranded)


def expire() -> None:
    old = Task.objects.filter(ended_at__lte=timezone.now() - limits.TASK_LIFETIME)
    if old.exists():
        with writing():
            old.update(state=State.DELETED)
            # The row names the pack's parts, so it stays until they are gone.
            old.filter(parts=0).delete()


def delete_unwanted_files() -> None:
    """A process that is still storing a pack is waited for."""
    for task in with_unwanted_files().filter(process_id=None):
        task.file.delete()
        with writing():
            Task.objects.filter(id=task.id, attempt=task.attempt).update(parts=0)


def delete_stray_files() -> None:
    """No erasure would find a pack whose row is gone, as after restoring the database."""
    # Listed first: a row names its parts before any is stored.
    if found := packs_in_store():
        named = {task.file.name for task in Task.objects.filter(parts__gt=0)}
        for file in found:
            if file.name not in named:
                file.delete()


def with_unwanted_files() -> QuerySet[Task]:
    return Task.objects.filter(parts__gt=0).exclude(state__in=[State.RUNNING, State.DONE])


@writing()
def _release(tasks: QuerySet[Task]) -> None:
    cut_off = tasks.filter(state=State.RUNNING)
    _end(cut_off.filter(attempt__gte=limits.TASK_ATTEMPTS), State.FAILED, CUT_OFF)
    cut_off.update(state=State.WAITING, subject="", done=0, total=0)
    tasks.update(process_id=None)
    wakeups.send_on_commit(wakeups.TASKS)


def _while_running(task: Task) -> QuerySet[Task]:
    return Task.objects.filter(id=task.id, attempt=task.attempt, state=State.RUNNING)


def _end(tasks: QuerySet[Task], state: str, problem: str = "") -> None:
    if tasks.update(state=state, problem=storable(problem), ended_at=timezone.now()):
        wakeups.send_on_commit(wakeups.TASKS)
