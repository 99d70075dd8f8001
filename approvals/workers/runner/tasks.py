"""An execution or a rehearsal, as one of a runner's threads carries it out."""

import hashlib
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar
from uuid import UUID

from django.conf import settings
from django.db import DatabaseError, OperationalError, close_old_connections, connection
from django.db.models import Q
from django.utils import timezone

from approvals import limits
from approvals.actions import executions, file_operations, rehearsals, scrubbing
from approvals.actions.executions import Started
from approvals.actions.writing import in_turn
from approvals.apart import Failed
from approvals.apart.translating import translated
from approvals.db import disk_full
from approvals.db.prepared import Prepared, a_time, a_uuid
from approvals.digests import Binding
from approvals.errors import cannot_record
from approvals.files.store import ArrivingFiles
from approvals.models import Rehearsal, Request, Status
from approvals.workers.runner.fairness import Waiting
from approvals.workers.runner.pool import Pool
from sandbox.backends.base import AnySandbox
from sandbox.blocks import is_file_operation
from sandbox.datasets import CopyMissing, in_the_way
from sandbox.jobs import Ending, Outcome, SandboxUnavailable
from sandbox.notices import NOTHING_RAN

logger = logging.getLogger(__name__)

LIVE_OUTPUT_BYTES = 32 * 1024
# Kept of the output's start, and of what comes just before the part shown, for masking to read.
CONTEXT_BYTES = 16 * 1024
RETRY_SECONDS = 0.5

_QUEUED = Prepared(
    lambda: (
        Request.objects.filter(
            Request.has_a_waiting_agent(a_time()) | Q(is_durable=True),
            status=Status.QUEUED,
            team__paused_by="",
        )
        .order_by("execution__queued_at")
        .values_list(
            "id", "team", "session__token", "session", "is_file_operation", "execution__queued_at"
        )
    )
)
_RUNNING = Prepared(
    lambda: Request.objects.filter(
        status=Status.RUNNING, execution__runner_id=a_uuid()
    ).values_list("id", "execution__stopped_by")
)
_QUEUED_REHEARSALS = Prepared(
    lambda: Rehearsal.objects.filter(status=Status.QUEUED).values_list(
        "id", "request__team", "request__session__token", "queued_at"
    )
)
_RUNNING_REHEARSALS = Prepared(
    lambda: Rehearsal.objects.filter(status=Status.RUNNING, runner_id=a_uuid())
)


class Task(ABC):
    keeps_sandbox: ClassVar[bool]

    def __init__(
        self, waiting: Waiting, started: Started, pool: Pool, on_end: Callable[[], None]
    ) -> None:
        self.stop = threading.Event()
        self.waiting, self.run_id = waiting, waiting.run_id
        self._files = ArrivingFiles(waiting.team_id)
        self._claimed = started
        self._pool, self._on_end = pool, on_end
        self.is_over = False
        self._latest_output = self._shown_output = b""

    @staticmethod
    @abstractmethod
    def queued() -> list[Waiting]:
        """Oldest first."""

    @staticmethod
    @abstractmethod
    def claim(run_id: UUID, runner_id: UUID) -> Started | None: ...

    @staticmethod
    @abstractmethod
    def running(runner_id: UUID) -> dict[UUID, bool]:
        """For each that the database has as running here, whether it may go on."""

    @staticmethod
    @abstractmethod
    def give_up(run_id: UUID) -> None: ...

    @abstractmethod
    def refuse(self, reason: str) -> None: ...

    @abstractmethod
    def show(self, earlier: str, latest: str) -> None: ...

    @abstractmethod
    def finish(self, outcome: Outcome) -> None: ...

    def run(self) -> None:
        try:
            close_old_connections()
            with disk_full.noted():
                self._carry_out()
        except Exception:
            # The dispatcher finds it still running, and records that nobody knows.
            logger.exception("The run %s failed", self.run_id)
            with suppress(DatabaseError):
                scrubbing.settle(self._files, unrecorded=self._files.hashes)
        finally:
            self.is_over = True
            self._on_end()

    def show_progress(self) -> None:
        if (output := self._latest_output) != self._shown_output:
            self._shown_output = output
            parts = output[:-LIVE_OUTPUT_BYTES], output[-LIVE_OUTPUT_BYTES:]
            self.show(*(part.decode(errors="replace") for part in parts))

    def _carry_out(self) -> None:
        if is_file_operation(self._claimed.binding.blocks):
            self._keep(file_operations.carry_out(self.run_id, self._claimed.binding, self._files))
        else:
            self._use_a_sandbox()

    def _use_a_sandbox(self) -> None:
        binding = self._claimed.binding
        try:
            job = translated(self.waiting.team_id, self._claimed.job, self.stop)
            sandbox = self._take(binding) if job else None
        except (SandboxUnavailable, Failed) as error:
            self.refuse(str(error))
            return
        if job is None or sandbox is None:
            self._keep(Outcome(Ending.STOPPED, None, b"", None, (NOTHING_RAN,)))
            return
        try:
            outcome = sandbox.run(job, self._files, on_output=self._keep_output, stop=self.stop)
        finally:
            self._pool.give_back(binding, sandbox, keep=self.keeps_sandbox)
        self._keep(outcome)

    def _take(self, binding: Binding) -> AnySandbox | None:
        """None if it was stopped while its datasets were being copied."""
        if path := in_the_way(binding.manifest, (each.name for each in binding.datasets)):
            raise SandboxUnavailable(
                f"The workspace has {path!r} where a dataset belongs. Open a new session."
            )
        with suppress(CopyMissing):
            return self._pool.take(binding)
        self._pool.copier.wait_for(binding, self.stop)
        return None if self.stop.is_set() else self._pool.take(binding)

    def _keep(self, outcome: Outcome) -> None:
        unrecorded = set(self._files.hashes) if outcome.manifest is None else set()
        if outcome.output:
            self._files.expect(hashlib.sha256(outcome.output).hexdigest())
        self._record(outcome)
        scrubbing.settle(self._files, unrecorded)

    def _record(self, outcome: Outcome) -> None:
        """A result outlasts a restart of the database, for as long as the lease does."""
        deadline = time.monotonic() + settings.MAYRUN_LEASE_SECONDS
        while True:
            try:
                return self.finish(outcome)
            except OperationalError:
                if disk_full.current() or time.monotonic() > deadline:
                    raise
                connection.close()
                time.sleep(RETRY_SECONDS)

    def _keep_output(self, chunk: bytes) -> None:
        output, tail = self._latest_output + chunk, CONTEXT_BYTES + LIVE_OUTPUT_BYTES
        is_long = len(output) > CONTEXT_BYTES + tail
        self._latest_output = output[:CONTEXT_BYTES] + b"\n" + output[-tail:] if is_long else output


class ExecutionTask(Task):
    """Known by its request's id."""

    keeps_sandbox = True

    @staticmethod
    def queued() -> list[Waiting]:
        now = timezone.now()
        rows = _QUEUED.all(now - limits.AGENT_GRACE)
        return [
            Waiting(key, team_id, token_id, session_id, not is_file, (now - since).total_seconds())
            for key, team_id, token_id, session_id, is_file, since in rows
        ]

    @staticmethod
    def claim(run_id: UUID, runner_id: UUID) -> Started | None:
        if settings.MAYRUN_HAS_REDIS and executions.stays_elsewhere(run_id, runner_id):
            return None
        try:
            return executions.start(run_id, runner_id)
        except OperationalError as error:
            if disk_full.current():
                executions.refuse_start(run_id, Status.QUEUED, cannot_record(error))
            raise

    @staticmethod
    def running(runner_id: UUID) -> dict[UUID, bool]:
        return {key: not stopped_by for key, stopped_by in _RUNNING.all(runner_id)}

    @staticmethod
    def give_up(run_id: UUID) -> None:
        cause = f" ({error})" if (error := disk_full.current()) else ""
        executions.give_up(run_id, f"the console could not record its result{cause}.")

    def refuse(self, reason: str) -> None:
        executions.refuse_start(self.run_id, Status.RUNNING, reason)

    def show(self, earlier: str, latest: str) -> None:
        executions.show_progress(self.run_id, earlier, latest)

    def finish(self, outcome: Outcome) -> None:
        with in_turn(self.waiting.token_id):
            executions.finish(self.run_id, outcome)


class RehearsalTask(Task):
    keeps_sandbox = False

    @staticmethod
    def queued() -> list[Waiting]:
        now = timezone.now()
        # Its sandbox goes by its own id, and not by its session's.
        return [
            Waiting(key, team_id, token_id, key, seconds_waited=(now - since).total_seconds())
            for key, team_id, token_id, since in _QUEUED_REHEARSALS.all()
        ]

    @staticmethod
    def claim(run_id: UUID, runner_id: UUID) -> Started | None:
        return rehearsals.start(run_id, runner_id)

    @staticmethod
    def running(runner_id: UUID) -> dict[UUID, bool]:
        return {each.id: rehearsals.is_wanted(each) for each in _RUNNING_REHEARSALS.all(runner_id)}

    @staticmethod
    def give_up(run_id: UUID) -> None:
        rehearsals.abandon(run_id, "The console could not record the rehearsal's result.")

    def refuse(self, reason: str) -> None:
        rehearsals.abandon(self.run_id, reason)

    def show(self, earlier: str, latest: str) -> None:
        rehearsals.show_progress(self.run_id, earlier, latest)

    def finish(self, outcome: Outcome) -> None:
        rehearsals.finish(self.run_id, outcome)
