"""Claims queued executions under a lease, and runs them on threads of its own."""

import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.conf import settings
from django.db import DatabaseError
from django.utils import timezone

from approvals.actions import kernels, processes
from approvals.actions.executions import Place, Started
from approvals.db import wakeups
from approvals.models import ProfileVersion, Request, Session
from approvals.models.sessions import KernelLoss
from approvals.workers.runner.fairness import Holder, Places, Turn, Waiting
from approvals.workers.runner.monitor import Monitor
from approvals.workers.runner.pool import Pool
from approvals.workers.runner.previewer import Previewer
from approvals.workers.runner.tasks import ExecutionTask, RehearsalTask, Task
from sandbox.backends.base import Backends, Owner
from sandbox.backends.registry import BACKENDS

_KINDS = (ExecutionTask, RehearsalTask)


class RunnerService:
    def __init__(self, console_id: str, store_id: str, *, allows_local: bool = False) -> None:
        self._store_id = store_id
        self._is_draining = self._has_backlog = False
        self.id = uuid.uuid4()
        owner = Owner(
            console_id, str(self.id), allows_local=allows_local, data_folder=settings.MAYRUN_DATA
        )
        backends = Backends(owner)
        self._pool = Pool(backends, settings.MAYRUN_MAX_SANDBOXES, settings.MAYRUN_WARM_SANDBOXES)
        self.monitors = [Monitor(self.id, name, backends) for name in BACKENDS]
        self.previewer = Previewer(self.id, backends)
        self._runs: dict[uuid.UUID, Task] = {}
        # Held from before a run is committed as running until it is in `_runs`.
        self._starting = threading.Lock()
        self._seen: set[uuid.UUID] = set()
        # What the last round had no place for.
        self._left_waiting: list[Waiting] = []
        # By session, its token and when it got its sandbox.
        self._tenures: dict[uuid.UUID, tuple[int, float]] = {}
        # Kept from run to run, and with them their connections to the database.
        self._threads = ThreadPoolExecutor(self._pool.capacity, "run")

    def drain(self, seconds: float, cut_short: threading.Event) -> None:
        """Start nothing more, and give what is running time to end."""
        with self._starting:
            self._is_draining = True
        with suppress(DatabaseError):
            self.renew_lease()
        deadline = time.monotonic() + seconds
        while not all(run.is_over for run in list(self._runs.values())):
            if time.monotonic() >= deadline or cut_short.wait(0.1):
                return

    def end_runs(self) -> None:
        with self._starting:
            self._is_draining = True
        for run in self._runs.values():
            run.stop.set()
        self._threads.shutdown()
        self._pool.close()

    def retire(self) -> None:
        with suppress(DatabaseError):
            processes.retire_runner(self.id)

    def renew_lease(self) -> None:
        processes.renew_runner_lease(
            self.id,
            store_id=self._store_id,
            is_draining=self._is_draining,
            sandboxes=self._pool.size,
            capacity=self._pool.capacity,
        )

    def dispatch(self) -> None:
        with self._starting:
            queued = {each: kind for kind in _KINDS for each in kind.queued()}
            held_up = self._pool.copier.held_up([each.session_id for each in queued])
            for each in [each for each in queued if each.session_id in held_up]:
                del queued[each]
            # Before the runs are counted, so that one that ends from here on wakes the next round.
            self._has_backlog = bool(queued)
            places = self._places()
            self._reconcile()
            for turn in () if self._is_draining else places.in_turn(list(queued)):
                kind = queued.pop(turn.waiting)
                if started := kind.claim(turn.waiting.run_id, self.id):
                    places.take(turn)
                    self._begin(kind, turn, started)
            self._left_waiting, self._has_backlog = list(queued), bool(queued)

    @contextmanager
    def place_for(self, request: Request) -> Iterator[Place | None]:
        """For a request that is about to be stored, if it would get a place without waiting."""
        ids = (request.id, request.team_id, request.session.token_id, request.session_id)
        wanted = Turn(Waiting(*ids, needs_a_sandbox=not request.is_file_operation))
        is_held_up = self._pool.copier.is_copying(request.session.pinned)
        with self._starting:
            places, place = self._places(), None
            for turn in places.in_turn([*self._left_waiting, wanted.waiting]):
                if turn == wanted and not (self._is_draining or is_held_up):
                    place = Place(self.id)
                places.take(turn)
            yield place
            if place and place.started:
                self._begin(ExecutionTask, wanted, place.started)

    def _places(self) -> Places:
        self._runs = {key: run for key, run in self._runs.items() if not run.is_over}
        running, idle = [run.waiting for run in self._runs.values()], self._pool.idle()
        present, now = {*idle, *(each.session_id for each in running)}, time.monotonic()
        self._tenures = {key: each for key, each in self._tenures.items() if key in present}
        holders = [
            Holder(key, token_id, now - since, now - idle[key].since, bool(idle[key].kernel))
            for key, (token_id, since) in self._tenures.items()
            if key in idle
        ]
        return Places(self._pool.capacity, running, holders)

    def _begin(self, kind: type[Task], turn: Turn, started: Started) -> None:
        waiting = turn.waiting
        if turn.evicts:
            self._pool.drop([turn.evicts], KernelLoss.CROWDED_OUT)
        self._tenures.setdefault(waiting.session_id, (waiting.token_id, time.monotonic()))
        run = kind(waiting, started, self._pool, self._note_ending)
        # First, since it is queued even if no new thread can be started.
        self._runs[waiting.run_id] = run
        self._threads.submit(run.run)

    def _note_ending(self) -> None:
        if self._has_backlog:
            wakeups.wake_threads([wakeups.RUNS])

    def _reconcile(self) -> None:
        """Make the tasks agree with the database, which is the truth."""
        wanted = set()
        for kind in _KINDS:
            for run_id, may_go_on in kind.running(self.id).items():
                if run_id not in self._runs:
                    kind.give_up(run_id)
                elif may_go_on:
                    wanted.add(run_id)
        for run_id in self._runs.keys() - wanted:
            self._runs[run_id].stop.set()

    def show_progress(self) -> None:
        """From a run's second round on, so that a quick one costs no commit for it."""
        runs, seen = list(self._runs.values()), self._seen
        self._seen = {run.run_id for run in runs}
        for run in runs:
            if run.run_id in seen and not run.is_over:
                run.show_progress()

    def keep_warm(self) -> None:
        tested = {kind for monitor in self.monitors for kind in monitor.tested}
        self._pool.keep_warm(() if self._is_draining else tested)

    def copy_datasets(self) -> None:
        if not self._is_draining:
            self._pool.copier.keep_up(kind for each in self.monitors for kind in each.tested)

    def drop_idle_sandboxes(self) -> None:
        limits = (settings.MAYRUN_IDLE_SECONDS, settings.MAYRUN_KERNEL_IDLE_SECONDS)
        unused = set(self._pool.idle_sessions(*limits))
        if with_kernels := unused & self._pool.kernel_profiles().keys():
            # Losing a kernel would refuse the request that waits, long before it expires.
            quiet = Session.idle_since(timezone.now() - timedelta(seconds=limits[1]))
            unused -= with_kernels
            unused.update(quiet.filter(id__in=with_kernels).values_list("id", flat=True))
        self._pool.drop(unused, KernelLoss.IDLE)
        self._give_up_lost_kernels()
        if idle := self._pool.idle_sessions():
            ended = Session.objects.filter(id__in=idle).exclude(ended_at=None)
            self._pool.drop(list(ended.values_list("id", flat=True)))

    def _give_up_lost_kernels(self) -> None:
        if held := self._pool.kernel_profiles():
            # No cell could run in these, so nobody should be asked to approve one.
            current = {each.profile for each in ProfileVersion.objects.filter(is_current=True)}
            outdated = [session for session, profile in held.items() if profile not in current]
            self._pool.drop(outdated, KernelLoss.PROFILE)
        if kernels.are_any_with(self.id):
            kernels.lose_those(
                kernels.with_state().filter(runner_id=self.id),
                lambda session: self._pool.loss_of(session.id, str(session.kernel_id)),
            )
