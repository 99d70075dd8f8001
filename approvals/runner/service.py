"""Claims queued executions under a lease, and runs them on threads of its own."""

import uuid

from django.conf import settings
from django.db import OperationalError

from approvals import hints, outage
from approvals.actions import executions, runners
from approvals.background import Repeating
from approvals.errors import cannot_record
from approvals.models import Request, Session, Status
from approvals.runner.monitor import Monitor
from approvals.runner.pool import Pool
from approvals.runner.run import Run
from sandbox.backends.docker import DockerBackend


class RunnerService:
    def __init__(self, console_id: str) -> None:
        self._id = uuid.uuid4()
        backend = DockerBackend(console_id, str(self._id))
        self._pool = Pool(backend, settings.MAYRUN_MAX_SANDBOXES)
        self._monitor = Monitor(self._id, backend)
        self._runs: dict[uuid.UUID, Run] = {}
        self._lease = Repeating(self.renew_lease, seconds=5)
        self._work = [
            Repeating(self._dispatch, seconds=0.25, wake=hints.listen()),
            Repeating(self._show_progress, seconds=0.25),
            Repeating(self._drop_idle_sandboxes, seconds=1, wake=hints.listen()),
            Repeating(self._monitor.check_engine, seconds=2),
        ]

    def start(self) -> None:
        self.renew_lease()
        for thread in (self._lease, *self._work):
            thread.start()

    def stop(self) -> None:
        for thread in self._work:
            thread.stop()
        for run in self._runs.values():
            run.stop.set()
        for run in self._runs.values():
            run.join()
        self._pool.drop(self._pool.idle_sessions())
        self._lease.stop()
        runners.retire(self._id)

    def renew_lease(self) -> None:
        runners.renew_lease(self._id)

    def _dispatch(self) -> None:
        self._runs = {key: run for key, run in self._runs.items() if run.is_alive()}
        self._reconcile()
        queued = Request.objects.filter(status=Status.QUEUED, team__paused_by="")
        oldest = queued.order_by("execution__queued_at").values_list("id", "team_id")
        for request_id, team_id in oldest[: self._pool.capacity - len(self._runs)]:
            try:
                started = executions.start(request_id, self._id)
            except OperationalError as error:
                executions.refuse_start(request_id, Status.QUEUED, cannot_record(error))
                raise
            if started:
                run = Run(request_id, team_id, started, self._pool)
                run.start()
                self._runs[request_id] = run

    def _reconcile(self) -> None:
        """Make the threads agree with the database, which is the truth."""
        running = Request.objects.filter(status=Status.RUNNING, execution__runner_id=self._id)
        stopped_by = dict(running.values_list("id", "execution__stopped_by"))
        for request_id in stopped_by.keys() - self._runs.keys():
            error = outage.current()
            cause = f" ({getattr(error, 'strerror', None) or error})" if error else ""
            executions.give_up(request_id, f"the console could not record its result{cause}.")
        for request_id, run in self._runs.items():
            if request_id not in stopped_by or stopped_by[request_id]:
                run.stop.set()

    def _show_progress(self) -> None:
        for run in list(self._runs.values()):
            run.show_progress()

    def _drop_idle_sandboxes(self) -> None:
        self._pool.drop(self._pool.idle_sessions(settings.MAYRUN_IDLE_SECONDS))
        ended = Session.objects.filter(id__in=self._pool.idle_sessions()).exclude(ended_at=None)
        self._pool.drop(list(ended.values_list("id", flat=True)))
