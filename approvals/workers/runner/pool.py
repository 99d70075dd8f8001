"""Keeps each session's sandbox between runs, and a few unused ones, up to a cap on how many exist.

Under the lock nothing waits for the engine: `usable`, `assign` and `close` all return at once.
"""

import threading
import time
from collections import Counter, deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from approvals.digests import Binding
from approvals.models.sessions import KernelLoss
from approvals.workers.runner.copier import Copier
from sandbox.backends.base import AnySandbox, Backends, WarmSandbox
from sandbox.jobs import SandboxUnavailable
from sandbox.profiles import Profile


class Kind(NamedTuple):
    """Unused sandboxes of one kind are interchangeable."""

    profile: Profile
    image_id: str

    @staticmethod
    def of(holder: Binding | WarmSandbox) -> "Kind":
        return Kind(holder.profile, holder.image_id)


@dataclass(frozen=True)
class Idle:
    sandbox: AnySandbox
    kind: Kind
    since: float
    # The id of the kernel in it, and how many cells that has run.
    kernel: tuple[str, int] | None


class Pool:
    def __init__(self, backends: Backends, capacity: int, warm: int) -> None:
        self.capacity = capacity
        self._backends = backends
        self.copier = Copier(backends)
        self._idle: dict[UUID, Idle] = {}
        self._warm: list[WarmSandbox] = []
        self._losses: deque[tuple[str, KernelLoss]] = deque(maxlen=4 * capacity)
        # What the last few new sandboxes were is the guess at what the next few will be.
        self._expected: deque[Kind] = deque(maxlen=warm)
        self._in_use = self._warming = 0
        self._lock = threading.Condition()

    @property
    def size(self) -> int:
        return self._in_use + len(self._idle) + len(self._warm) + self._warming

    def take(self, binding: Binding) -> AnySandbox:
        """The caller has at most `capacity` out at once, and gives each back."""
        # A session's datasets never change, so a sandbox that was kept for it has them.
        datasets = {each.name: each.version for each in binding.datasets}
        with self._lock:
            # A run that is granted hosts always gets a sandbox of its own.
            if not binding.network:
                if sandbox := self._take_kept(binding):
                    self._in_use += 1
                    return sandbox
                if binding.kernel and binding.kernel.cells:
                    raise SandboxUnavailable("No runner has the kernel that it was approved for.")
                if not datasets:
                    self._expected.append(Kind.of(binding))
            self._lock.wait_for(lambda: self.size < self.capacity or not self._warming)
            sandbox = None if binding.network or datasets else self._take_warm(binding)
            self._in_use += 1
            if sandbox:
                return sandbox
            self._make_room()
        try:
            self._wait_for_room(binding.profile)
            backend = self._backends.of(binding.profile)
            what = (binding.profile, binding.image_id, str(binding.session))
            if binding.network:
                return backend.start_granted(*what, binding.network, datasets)
            if datasets:
                return backend.start_with_datasets(*what, datasets)
            return backend.start(*what)
        except BaseException:
            with self._lock:
                self._in_use -= 1
            raise

    def give_back(self, binding: Binding, sandbox: AnySandbox, *, keep: bool) -> None:
        with self._lock:
            self._in_use -= 1
            if keep and not binding.network and sandbox.usable:
                kernel = (binding.kernel.id, binding.kernel.cells + 1) if binding.kernel else None
                idle = Idle(sandbox, Kind.of(binding), time.monotonic(), kernel)
                self._idle[binding.session] = idle
            else:
                sandbox.close()

    def keep_warm(self, tested: Collection[Kind]) -> None:
        """Start one unused sandbox, if one is lacking and a place is free. For one thread only."""
        with self._lock:
            lacking = self._prune_warm(tested)
            if not lacking or self.size >= self.capacity:
                return
            self._warming = 1
        started = None
        try:
            self._wait_for_room(lacking[-1].profile)
            started = self._backends.of(lacking[-1].profile).start_warm(*lacking[-1])
        except SandboxUnavailable:
            pass  # the monitor reports the cause
        finally:
            with self._lock:
                self._warming = 0
                if started:
                    self._warm.append(started)
                else:
                    self._expect_one_less(lacking[-1])
                self._lock.notify_all()

    def idle(self) -> dict[UUID, Idle]:
        with self._lock:
            return dict(self._idle)

    def idle_sessions(self, for_seconds: float = 0, kernels_for_seconds: float = 0) -> list[UUID]:
        with self._lock:
            now = time.monotonic()
            return [
                session
                for session, idle in self._idle.items()
                if now - idle.since >= (kernels_for_seconds if idle.kernel else for_seconds)
            ]

    def kernel_profiles(self) -> dict[UUID, Profile]:
        """By session, the profile under which each waiting kernel was started."""
        with self._lock:
            return {key: idle.kind.profile for key, idle in self._idle.items() if idle.kernel}

    def loss_of(self, session: UUID, kernel_id: str) -> KernelLoss | None:
        """Why that kernel is not waiting here. None if it is."""
        with self._lock:
            idle = self._idle.get(session)
            if idle and idle.kernel and idle.kernel[0] == kernel_id and idle.sandbox.usable:
                return None
            return dict(self._losses).get(kernel_id, KernelLoss.SANDBOX)

    def drop(self, sessions: Collection[UUID], loss: KernelLoss = KernelLoss.SANDBOX) -> None:
        with self._lock:
            for session in sessions:
                if idle := self._idle.pop(session, None):
                    idle.sandbox.close()
                    if idle.kernel:
                        self._losses.append((idle.kernel[0], loss))

    def close(self) -> None:
        """Return once every sandbox that is not out is gone."""
        self.drop(self.idle_sessions())
        self.keep_warm(tested=())
        self.copier.close()
        self._backends.wait_for_removals()

    def _take_kept(self, binding: Binding) -> AnySandbox | None:
        if kept := self._idle.pop(binding.session, None):
            kernel = binding.kernel and (binding.kernel.id, binding.kernel.cells)
            if (kept.kind, kept.kernel) == (Kind.of(binding), kernel) and kept.sandbox.usable:
                return kept.sandbox
            kept.sandbox.close()
        return None

    def _take_warm(self, binding: Binding) -> AnySandbox | None:
        for warm in self._warm:
            if Kind.of(warm) == Kind.of(binding) and warm.usable:
                self._warm.remove(warm)
                return warm.assign(str(binding.session))
        return None

    def _make_room(self) -> None:
        if self.size > self.capacity:
            if self._warm:
                self._warm.pop().close()
            else:
                # Any other sandbox can be rebuilt, so a kernel goes last.
                in_turn = sorted(self._idle, key=lambda session: bool(self._idle[session].kernel))
                self.drop(in_turn[:1], KernelLoss.CROWDED_OUT)

    def _wait_for_room(self, profile: Profile) -> None:
        """A sandbox that is still being removed holds its place, on its own platform."""
        self._backends.wait_for_room(profile, leaving=max(0, self.capacity - self.size))

    def _prune_warm(self, tested: Collection[Kind]) -> list[Kind]:
        """Close those that are lost or no longer wanted, and say which are lacking."""
        for warm in self._warm:
            if not warm.usable:
                # Otherwise a kind that cannot stay up would be started for ever.
                self._expect_one_less(Kind.of(warm))
        lacking = Counter(kind for kind in self._expected if kind in tested)
        for warm in list(self._warm):
            if lacking[Kind.of(warm)] and warm.usable:
                lacking[Kind.of(warm)] -= 1
            else:
                self._warm.remove(warm)
                warm.close()
        return list(lacking.elements())

    def _expect_one_less(self, kind: Kind) -> None:
        if kind in self._expected:
            self._expected.remove(kind)
