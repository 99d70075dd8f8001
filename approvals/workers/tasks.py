"""Carries out a web process's background tasks, one of each kind at a time."""

import logging
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db import DatabaseError, connection

from approvals.actions import stored_packs, tasks, verifications
from approvals.audit.checks import Damage, Progress
from approvals.db import wakeups
from approvals.errors import Refusal
from approvals.models import Task

logger = logging.getLogger(__name__)

STOP_SECONDS = 3
REPORT_SECONDS = 0.2
BUSY_SECONDS = 1
# A new task wakes every process, so this only makes up for a wake-up that was lost.
IDLE_SECONDS = 30
_DAMAGED = "The record is damaged. Press Verify now on the Integrity page to see where."
_UNEXPECTED = "The console met an error. Try again, or ask the operator, whose log has it."


def carry_out(task: Task, progress: Progress) -> None:
    work = stored_packs.make if task.kind in Task.PACKS else verifications.carry_out
    try:
        work(task, progress)
    except tasks.Unwanted:
        return
    except Refusal as refusal:
        tasks.fail(task, str(refusal))
    except Damage as damage:
        logger.error("No pack was made, since the record is damaged. %s", damage)
        tasks.fail(task, _DAMAGED)
    except OSError as error:
        logger.error("The task %s could not use the store: %s", task.id, error)
        tasks.fail(
            task, f"A file could not be read or stored: {error.strerror}. Tell the operator."
        )
    except Exception:
        logger.exception("The task %s failed", task.id)
        connection.close()
        tasks.fail(task, _UNEXPECTED)


def carry_out_for_parent(task_id: str, attempt: int) -> None:
    """In a process that `_Apart` started. Progress goes to it, since this one reads a snapshot."""
    due = 0.0

    def tell(subject: str, done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due or done == total:
            due = time.monotonic() + REPORT_SECONDS
            try:
                print(done, total, subject, flush=True)
            except BrokenPipeError:
                raise tasks.Unwanted from None

    if task := Task.objects.filter(id=task_id, attempt=attempt, state=Task.State.RUNNING).first():
        carry_out(task, tell)


class _Work:
    """A task on a thread."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.reached: dict[str, Any] = {}
        self.noted: dict[str, Any] = {}
        self.has_ended = False
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name=task.kind, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._is_stopping = True

    def wait(self) -> None:
        self._thread.join(STOP_SECONDS)

    def _run(self) -> None:
        try:
            self._work()
        finally:
            connection.close()
            self.has_ended = True
            wakeups.wake_threads([wakeups.TASKS])

    def _work(self) -> None:
        carry_out(self.task, self._reach)

    def _reach(self, subject: str, done: int, total: int) -> None:
        if self._is_stopping:
            raise tasks.Unwanted
        self.reached = {"subject": subject, "done": done, "total": total}


class _Apart(_Work):
    """A task in a process of its own: on a thread, minutes of hashing would slow every page."""

    def __init__(self, task: Task, command: Sequence[str]) -> None:
        self._process = subprocess.Popen(
            [*command, str(task.id), str(task.attempt)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        super().__init__(task)

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()

    def _work(self) -> None:
        with self._process:
            for line in self._process.stdout or ():
                with suppress(ValueError):
                    done, total, subject = line.strip().split(" ", 2)
                    self._reach(subject, int(done), int(total))


class TaskRunner:
    def __init__(self, process_id: UUID, command: Sequence[str]) -> None:
        """`command` takes a task's id and attempt, and calls `carry_out_for_parent`."""
        self._process_id, self._command = process_id, command
        self._running: dict[str, _Work] = {}
        self._is_idle = False

    def pause(self) -> float:
        return IDLE_SECONDS if self._is_idle else BUSY_SECONDS

    def tend_tasks(self) -> None:
        self._is_idle = False
        for work in list(self._running.values()):
            self._tend(work)
        waiting = tasks.waiting_kinds()
        self._is_idle = not (waiting or self._running)
        for kind in waiting - self._running.keys():
            if task := tasks.start_next(kind, self._process_id):
                self._start(task)

    def close(self) -> None:
        """Another process starts them again, or this one when it is back."""
        for work in self._running.values():
            work.stop()
        for work in self._running.values():
            work.wait()
            with suppress(DatabaseError):
                tasks.release(work.task)

    def _start(self, task: Task) -> None:
        try:
            is_short = task.kind == Task.Kind.SHORT_PACK
            self._running[task.kind] = _Work(task) if is_short else _Apart(task, self._command)
        except (OSError, RuntimeError):
            tasks.release(task)
            raise

    def _tend(self, work: _Work) -> None:
        if work.has_ended:
            tasks.release(work.task)
            del self._running[work.task.kind]
        elif not tasks.is_wanted(work.task):
            work.stop()
        elif (reached := work.reached) != work.noted:
            with suppress(tasks.Unwanted):
                tasks.note(work.task, **reached)
            work.noted = reached
