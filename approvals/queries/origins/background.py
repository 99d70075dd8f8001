"""Runs long searches on threads of their own, so that they hold up no page."""

import threading
import time
from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from approvals.models import Request
from approvals.queries.masks import Mask
from approvals.queries.origins.tracing import Search, Trace

# How long a caller waits before it is told to ask again.
WAIT_SECONDS = 0.2
# A search ends when no page has asked for it in this long, and its result is then forgotten.
IDLE_SECONDS = 5

_threads = ThreadPoolExecutor(2, "origins")
_lock = threading.Lock()


class _Abandoned(Exception):
    pass


class _Job:
    def __init__(self, search: Search) -> None:
        self.asked_at = time.monotonic()
        self.future: Future[Trace] = _threads.submit(search.run, self._tick)

    @property
    def is_idle(self) -> bool:
        return time.monotonic() - self.asked_at > IDLE_SECONDS

    def _tick(self) -> None:
        if self.is_idle:
            raise _Abandoned


_jobs: dict[Hashable, _Job] = {}


def trace(request: Request) -> Trace | None:
    """None while the search goes on. Call again for its result."""
    mask = Mask(request.session)
    # All that can change what may be shown.
    session = request.session
    rules = repr(mask.policy), frozenset(mask.contacts), session.is_confidential
    key = request.id, request.verdict_id, session.erasures.count(), rules
    with _lock:
        for idle in [each for each, job in _jobs.items() if job.is_idle]:
            _jobs.pop(idle).future.cancel()
        if job := _jobs.get(key):
            job.asked_at = time.monotonic()
    if not job:
        search = Search(request, mask)
        if search.is_quick:
            return search.run()
        with _lock:
            job = _jobs[key] = _jobs.get(key) or _Job(search)
    return job.future.result() if wait([job.future], WAIT_SECONDS).done else None
