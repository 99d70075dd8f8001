"""Work for a page that grows with an agent's code. A worker does it once, and the result is kept.

A result is found by a hash of all that it was made from. So only a caller that holds the same text
can get it: not one that has it masked, and nobody once it is erased.
"""

import hashlib
import pickle
import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import TypeVar, cast

from approvals import apart
from approvals.apart import threads

T = TypeVar("T")

KEPT_BYTES = 64 * 1024 * 1024
# What an entry costs beyond its result.
ENTRY_BYTES = 256
# Callers that wait for one result. Each has a thread.
WAITING = 32
# In characters. Scanning this much costs less than asking a worker to.
QUICK_LENGTH = 10_000
# No syntax tree is built, so a page need not wait in line with the largest analyses.
LARGEST_SIZE = 256 * 1024


@dataclass
class _Job:
    result: Future[bytes] = field(default_factory=Future)
    waiting: int = 0


class Renderings:
    def __init__(self, room: int = KEPT_BYTES) -> None:
        self._room = room
        # Pickled, so that its size is known and no caller can change it. The latest used is last.
        self._kept: OrderedDict[bytes, bytes] = OrderedDict()
        self._jobs: dict[bytes, _Job] = {}
        self._lock = threading.Lock()

    def of(
        self,
        team_id: int,
        function: Callable[..., T],
        *arguments: object,
        size: int,
        instead: Callable[..., T] | None = None,
    ) -> T:
        """The arguments' `repr` must hold all of them, as that of a dataclass does.

        If no worker gives a result, `instead` or else the function itself is called here.
        """
        named = (team_id, function.__module__, function.__qualname__, arguments)
        key = hashlib.sha256(repr(named).encode()).digest()
        with self._lock:
            if kept := self._kept.get(key):
                self._kept.move_to_end(key)
            else:
                is_first = key not in self._jobs
                job = self._jobs.setdefault(key, _Job())
                job.waiting += 1
                if job.waiting > WAITING:
                    raise apart.Busy("Too many pages are waiting for this code. Try again.")
        if kept:
            return cast(T, pickle.loads(kept))
        if is_first:
            try:
                made, is_final = _made(team_id, function, arguments, size, instead or function)
                if is_final:
                    self._keep(key, made)
                job.result.set_result(made)
            except BaseException as error:  # noqa: BLE001
                job.result.set_exception(error)
            finally:
                with self._lock:
                    del self._jobs[key]
        elif not wait([job.result], threads.PATIENCE).done:
            threads.step_aside()
        return cast(T, pickle.loads(job.result.result()))

    def unless_quick(
        self, team_id: int, function: Callable[..., T], *arguments: object, size: int
    ) -> T:
        if size <= QUICK_LENGTH:
            return function(*arguments)
        return self.of(team_id, function, *arguments, size=size)

    def _keep(self, key: bytes, made: bytes) -> None:
        with self._lock:
            self._kept[key] = made
            self._room -= len(made) + ENTRY_BYTES
            while self._room < 0:
                self._room += len(self._kept.popitem(last=False)[1]) + ENTRY_BYTES


def _made(
    team_id: int,
    function: Callable[..., object],
    arguments: tuple[object, ...],
    size: int,
    instead: Callable[..., object],
) -> tuple[bytes, bool]:
    """With whether another try would end in the same way."""
    try:
        result = apart.call(team_id, function, *arguments, size=min(size, LARGEST_SIZE))
    except (apart.Busy, apart.Failed) as refusal:
        return pickle.dumps(instead(*arguments)), isinstance(refusal, apart.Failed)
    return pickle.dumps(result), True


renderings = Renderings()
