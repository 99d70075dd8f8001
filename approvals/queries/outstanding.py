"""What a token has left open, for an agent that comes back."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef, Q

from approvals import limits
from approvals.models import Request, Session, Token
from approvals.models.requests import UNCOLLECTED
from approvals.models.status import OPEN


def open_sessions(token: Token, after: UUID | None) -> list[Session]:
    """One page, in the order of their ids. One that was stopped stays until its agent knows."""
    unread = Request.objects.filter(UNCOLLECTED, session=OuterRef("id"))
    stopped = Q(Exists(unread), is_halted=True, is_keyed=True, key__isnull=False)
    sessions = token.sessions.filter(Q(ended_at=None) | stopped)
    later = sessions.filter(id__gt=after) if after else sessions
    return list(later.order_by("id")[: limits.SESSIONS_LISTED])


def requests_of(sessions: Sequence[Session]) -> dict[UUID, list[Request]]:
    """By session, those that are open or whose result is still to be collected."""
    found: dict[UUID, list[Request]] = {session.id: [] for session in sessions}
    rows = Request.objects.filter(Q(status__in=OPEN) | UNCOLLECTED, session__in=found)
    for request in rows.only("session", "key", "status", "is_durable").order_by("submitted_at"):
        found[request.session_id].append(request)
    return found


def is_overtaken(request: Request) -> bool:
    """Whether its agent left its result uncollected, sent other code, and has had that one's."""
    if not request.awaits_collection:
        return False
    later = request.session.requests.filter(submitted_at__gt=request.submitted_at)
    return later.filter(execution__started_at__isnull=False).exclude(UNCOLLECTED).exists()
