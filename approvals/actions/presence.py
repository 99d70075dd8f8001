"""Who has a request open. A row lasts as long as its socket, or as the lease of its process."""

from uuid import UUID

from approvals.actions.writing import writing
from approvals.db import wakeups
from approvals.models import User, Viewer


@writing()
def arrive(request_id: UUID, user: User, socket: str) -> None:
    Viewer.objects.create(socket=socket, request_id=request_id, user=user)
    _tell_its_pages(request_id)


@writing()
def leave(request_id: UUID, socket: str) -> None:
    Viewer.objects.filter(socket=socket).delete()
    _tell_its_pages(request_id)


def _tell_its_pages(request_id: UUID) -> None:
    """There is no event, and no list is woken."""
    wakeups.send_on_commit(wakeups.DELAYED + wakeups.request_group(request_id))
