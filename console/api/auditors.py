from typing import Annotated, Any

from ninja import Query, Router
from pydantic import BaseModel, Field

from approvals.audit.export import exported
from approvals.models import Event, Token
from console.api.auth import AuthenticatedRequest, TokenAuth

router = Router(auth=TokenAuth(Token.Role.AUDITOR), tags=["auditors"])


class Cursor(BaseModel):
    after: Annotated[int, Field(ge=0, lt=2**63)] = 0
    limit: Annotated[int, Field(ge=1, le=200)] = 100


class EventsOut(BaseModel):
    events: list[dict[str, Any]]
    after: int = Field(description="Send this back to get the next events, now or later.")


@router.get("/events", response=EventsOut)
def follow_events(request: AuthenticatedRequest, cursor: Query[Cursor]) -> EventsOut:
    """The team's events in order. Numbers commit in order, so a follower misses none."""
    visible = Event.of_teams([request.auth.team_id]).filter(number__gt=cursor.after)
    events = list(visible.prefetch_related("contents")[: cursor.limit])
    after = events[-1].number if events else cursor.after
    return EventsOut(events=[exported(event) for event in events], after=after)
