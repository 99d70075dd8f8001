from collections.abc import Sequence
from typing import Self

from autogen_agentchat.base import TerminatedException, TerminationCondition
from autogen_agentchat.messages import BaseAgentEvent, BaseChatMessage, StopMessage
from autogen_core import Component

from mayrun._session import Session
from mayrun.autogen._saving import SavedSession


class SessionEnded(TerminationCondition, Component[SavedSession]):
    """Ends a team once the Mayrun console has ended its session."""

    component_config_schema = SavedSession
    component_provider_override = "mayrun.autogen.SessionEnded"

    def __init__(self, session: Session) -> None:
        self._session = session
        self._terminated = False

    @property
    def terminated(self) -> bool:
        return self._terminated

    async def __call__(
        self, messages: Sequence[BaseAgentEvent | BaseChatMessage]
    ) -> StopMessage | None:
        if self._terminated:
            raise TerminatedException("The session has already ended.")
        if reason := self._session.end_reason:
            self._terminated = True
            return StopMessage(content=reason, source="Mayrun")
        return None

    async def reset(self) -> None:
        self._terminated = False

    def _to_config(self) -> SavedSession:
        return SavedSession.of(self._session)

    @classmethod
    def _from_config(cls, config: SavedSession) -> Self:
        return cls(config.session())
