"""The shared sandbox, with what only a pod has: a deadline, and a cluster's reasons to end it."""

import time

from sandbox.backends.kubernetes.pods import Pod
from sandbox.backends.kubernetes.stream import PodStream
from sandbox.backends.kubernetes.walls import REUSE_SECONDS
from sandbox.container import Progress, Sandbox
from sandbox.profiles import Profile

# Under these, code cannot touch PID 1. Under any other runtime class, a pod serves one run.
_RUNTIMES_THAT_SHIELD_PID_1 = (None, "runc", "crun")


class PodSandbox(Sandbox):
    def __init__(self, pod: Pod, stream: PodStream, profile: Profile, *, preload: bool) -> None:
        self.pod, self._pod_stream = pod, stream
        self._retires_at = time.monotonic() + REUSE_SECONDS
        single_use = profile.runtime not in _RUNTIMES_THAT_SHIELD_PID_1
        super().__init__(stream, profile.limits, single_use=single_use, preload=preload)

    @property
    def usable(self) -> bool:
        return time.monotonic() < self._retires_at and super().usable

    @property
    def may_stall(self) -> bool:  # type: ignore[override]
        """Code whose node fell silent shortly before the timeout may well have finished."""
        return self._pod_stream.is_in_doubt

    def _add_cause(self, progress: Progress) -> None:
        if (end := self._pod_stream.end) and not end.out_of_memory:
            progress.notices.insert(1, end.cause)
