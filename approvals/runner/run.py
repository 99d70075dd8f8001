"""One execution, on a thread of its own."""

import logging
import threading
from uuid import UUID

from django.db import connection

from approvals import outage
from approvals.actions import executions
from approvals.models import Status
from approvals.runner.pool import Pool
from approvals.store import TeamFiles
from sandbox.jobs import SandboxUnavailable

logger = logging.getLogger(__name__)

LIVE_OUTPUT_BYTES = 32 * 1024


class Run(threading.Thread):
    def __init__(
        self, request_id: UUID, team_id: int, started: executions.Started, pool: Pool
    ) -> None:
        super().__init__(name=f"run-{request_id}", daemon=True)
        self.stop = threading.Event()
        self._request_id = request_id
        self._files = TeamFiles(team_id)
        self._started_run = started
        self._pool = pool
        self._latest_output = self._shown_output = b""

    def run(self) -> None:
        try:
            with outage.noted():
                self._execute()
        except Exception:
            # The dispatcher finds the request still running, and records that nobody knows.
            logger.exception("The execution of request %s failed", self._request_id)
        finally:
            connection.close()

    def show_progress(self) -> None:
        if (output := self._latest_output) != self._shown_output:
            self._shown_output = output
            executions.show_progress(self._request_id, output.decode(errors="replace"))

    def _execute(self) -> None:
        binding, job = self._started_run.binding, self._started_run.job
        try:
            sandbox = self._pool.take(binding)
        except SandboxUnavailable as error:
            executions.refuse_start(self._request_id, Status.RUNNING, str(error))
            return
        try:
            outcome = sandbox.run(job, self._files, on_output=self._keep_output, stop=self.stop)
        finally:
            self._pool.give_back(binding, sandbox)
        executions.finish(self._request_id, outcome)

    def _keep_output(self, chunk: bytes) -> None:
        self._latest_output = (self._latest_output + chunk)[-LIVE_OUTPUT_BYTES:]
