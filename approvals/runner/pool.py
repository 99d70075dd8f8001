"""Keeps each session's sandbox between runs, up to a cap on how many exist."""

import threading
import time
from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from approvals.digests import Binding
from sandbox.backends.docker import DockerBackend
from sandbox.container import Sandbox
from sandbox.profiles import Profile


@dataclass(frozen=True)
class _Idle:
    sandbox: Sandbox
    profile: Profile
    image_id: str
    since: float


class Pool:
    def __init__(self, backend: DockerBackend, capacity: int) -> None:
        self.capacity = capacity
        self._backend = backend
        self._idle: dict[UUID, _Idle] = {}
        self._in_use = 0
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        return self._in_use + len(self._idle)

    def take(self, binding: Binding) -> Sandbox:
        """The caller has at most `capacity` out at once, and gives each back."""
        with self._lock:
            self._in_use += 1
            kept = self._idle.pop(binding.session, None)
            if (
                kept
                and kept.sandbox.usable
                and (kept.profile, kept.image_id) == (binding.profile, binding.image_id)
            ):
                return kept.sandbox
            if kept is None and self._idle and self._in_use + len(self._idle) > self.capacity:
                kept = self._idle.pop(next(iter(self._idle)))
            # Under the lock, so that its place is not taken while it still exists.
            if kept:
                kept.sandbox.close()
        try:
            return self._backend.start(binding.profile, binding.image_id, str(binding.session))
        except BaseException:
            with self._lock:
                self._in_use -= 1
            raise

    def give_back(self, binding: Binding, sandbox: Sandbox, *, keep: bool) -> None:
        idle = _Idle(sandbox, binding.profile, binding.image_id, time.monotonic())
        if not (usable := keep and sandbox.usable):
            sandbox.close()
        with self._lock:
            self._in_use -= 1
            if usable:
                self._idle[binding.session] = idle

    def idle_sessions(self, for_seconds: float = 0) -> list[UUID]:
        cutoff = time.monotonic() - for_seconds
        with self._lock:
            return [session for session, idle in self._idle.items() if idle.since <= cutoff]

    def drop(self, sessions: Collection[UUID]) -> None:
        for session in sessions:
            with self._lock:
                if idle := self._idle.pop(session, None):
                    idle.sandbox.close()
