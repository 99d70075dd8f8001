"""Every background job, how often it runs and what wakes it sooner. Each has a thread."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from django.db import connection

from approvals.actions import (
    datasets,
    deadlines,
    notifications,
    previews,
    scrubbing,
    tallies,
    verifications,
)
from approvals.apart import threads
from approvals.db import wakeups
from approvals.models.processes import renewal_seconds
from approvals.workers.notifier import Notifier
from approvals.workers.runner.service import RunnerService
from approvals.workers.tasks import TaskRunner
from approvals.workers.upkeep import Upkeep, sending_seconds

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    step: Callable[[], object]
    seconds: float | Callable[[], float]
    woken_by: str = ""
    # Called once its thread has ended.
    at_stop: Callable[[], object] | None = None


@dataclass(frozen=True)
class Web:
    """What a process that serves pages brings to its jobs."""

    upkeep: Upkeep
    tasks: TaskRunner
    notifier: Notifier
    renew_lease: Callable[[], object]
    sweep_sockets: Callable[[], object]


def jobs_of(web: Web | None, runner: RunnerService | None) -> Iterator[Job]:
    """They start in this order and stop in reverse, so the last checkpoint covers every run."""
    lease = renewal_seconds()
    # In every process, since a runner's data folder may be one that no server sees.
    yield Job(scrubbing.delete_leftovers, 600)
    yield Job(datasets.delete_leftovers, 600)
    yield Job(previews.delete_old, 30)
    if web:
        yield Job(web.renew_lease, lease)
        yield Job(web.sweep_sockets, 3)
        yield Job(web.upkeep.sign_and_send, sending_seconds(), at_stop=web.upkeep.sign_last)
        yield Job(tallies.tally_daily, 60)
        yield Job(web.upkeep.index, 3)
        yield Job(web.upkeep.erase, 1)
        yield Job(verifications.ask_if_due, 60)
        yield Job(web.tasks.tend_tasks, web.tasks.pause, wakeups.TASKS, at_stop=web.tasks.close)
    if runner:
        yield Job(runner.renew_lease, lease, at_stop=runner.retire)
        yield Job(runner.dispatch, 1, wakeups.RUNS, at_stop=runner.end_runs)
        yield Job(runner.previewer.start_next, 1, wakeups.PREVIEWS, at_stop=runner.previewer.close)
        yield Job(runner.show_progress, 0.25)
        yield Job(runner.drop_idle_sandboxes, 1, wakeups.ENDED_SESSIONS)
        yield Job(runner.keep_warm, 0.25)
        yield Job(runner.copy_datasets, 1)
        # One for each backend, so that one that hangs holds up no other.
        yield from (Job(monitor.check_engine, 2) for monitor in runner.monitors)
    if web:
        yield Job(deadlines.clear_up, lease)
        yield Job(deadlines.move_requests_on, 1, wakeups.TURNS)
        yield Job(notifications.announce_ready, 1)
        yield Job(web.notifier.deliver_due, 1, wakeups.OUTBOX)


def start(web: Web | None, runner: RunnerService | None) -> ExitStack:
    """Closing what this returns stops the jobs."""
    # Leases first, and then deadlines, so that nothing overdue is run.
    if web:
        web.renew_lease()
    if runner:
        runner.renew_lease()
    if web:
        deadlines.enforce()
    jobs = ExitStack()
    for job in jobs_of(web, runner):
        jobs.callback(_Repeating(job).stop)
    return jobs


class _Repeating:
    """Goes on whatever a single step meets."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._wake = wakeups.listen(job.woken_by) if job.woken_by else threading.Event()
        self._stopping = False
        self._starting = threading.Lock()
        self._start_thread()

    def _start_thread(self) -> None:
        with self._starting:
            name = self._job.step.__name__
            self._thread = threading.Thread(target=self._repeat, name=name, daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        # One that steps aside meanwhile is no longer waited for.
        while (thread := self._latest_thread()).is_alive():
            thread.join(threads.PATIENCE)
        if self._job.at_stop:
            self._job.at_stop()

    def _latest_thread(self) -> threading.Thread:
        with self._starting:
            return self._thread

    def _repeat(self) -> None:
        while not self._stopping:
            try:
                # While a step waits for an analysis or a time stamp, a new thread has the job.
                with threads.replaceable(self._start_thread):
                    self._job.step()
            except Exception:
                logger.exception("%s failed, and will be tried again", self._thread.name)
                connection.close()
            if self._thread is not threading.current_thread():
                break
            seconds = self._job.seconds
            self._wake.wait(seconds() if callable(seconds) else seconds)
            self._wake.clear()
        connection.close()
