"""Tells from the record's new events what may have changed, so that the rest is not read again."""

from uuid import UUID

from approvals.audit.proofs import record_size
from approvals.db.prepared import Prepared, an_id
from approvals.models import Event

# Past this many it is quicker to suppose that anything may have changed.
MOST_EVENTS_READ = 1000

_NEWER = Prepared(
    lambda: Event.objects.filter(number__gt=an_id()).values_list(
        "number", "session_id", "request_id"
    )[:MOST_EVENTS_READ]
)


class Follower:
    def __init__(self) -> None:
        self._seen = 0

    def changed_requests(self) -> set[UUID] | None:
        """Since the last call. None if a right may have changed, and with it anything.

        Every change of a right is an event, and one that belongs to no agent's session.
        """
        events = _NEWER.all(self._seen)
        if len(events) == MOST_EVENTS_READ:
            self._seen = record_size()
            return None
        self._seen = events[-1][0] if events else self._seen
        if any(session_id is None for _, session_id, _ in events):
            return None
        return {request_id for _, _, request_id in events if request_id}
