"""Where a request's agent is, as a reviewer is told."""

from enum import IntEnum

from approvals.models import Request


class Presence(IntEnum):
    """In the order in which a decision is wanted."""

    WAITS = 0
    # It is not connected and need not be, since the request is durable.
    LATER = 1
    AWAY = 2

    @classmethod
    def given(cls, *, agent_waits: bool, is_durable: bool) -> "Presence":
        return cls.WAITS if agent_waits else cls.LATER if is_durable else cls.AWAY

    @classmethod
    def of(cls, request: Request) -> "Presence":
        return cls.given(agent_waits=request.agent_waits, is_durable=request.is_durable)
