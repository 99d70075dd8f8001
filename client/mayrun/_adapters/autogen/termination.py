from collections.abc import Sequence
from typing import Self

from autogen_agentchat.base import TerminatedException, TerminationCondition
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.messages import BaseAgentEvent, BaseChatMessage, StopMessage
from autogen_core import Component
from pydantic import BaseModel

from mayrun._adapters.autogen.executor import SavedSession
from mayrun._gateway import Gateway


class SessionEnded(TerminationCondition, Component[SavedSession]):
    """Ends a team once the Mayrun console has ended its session."""

    component_config_schema = SavedSession
    component_provider_override = "mayrun.autogen.SessionEnded"

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._terminated = False

    @property
    def terminated(self) -> bool:
        return self._terminated

    async def __call__(
        self, messages: Sequence[BaseAgentEvent | BaseChatMessage]
    ) -> StopMessage | None:
        if self._terminated:
            raise TerminatedException("The session has already ended.")
        if reason := self._gateway.end_reason:
            self._terminated = True
            return StopMessage(content=reason, source="Mayrun")
        return None

    async def reset(self) -> None:
        self._terminated = False

    def _to_config(self) -> SavedSession:
        return SavedSession.of(self._gateway)

    @classmethod
    def _from_config(cls, config: SavedSession) -> Self:
        return cls(config.gateway())


class SavedMention(BaseModel):
    text: str
    sources: list[str]


class TextMentionFrom(TextMentionTermination):
    """Ends a team when one of `sources` says `text`. AutoGen's own loses `sources` when saved."""

    component_config_schema = SavedMention  # type: ignore[assignment]
    component_provider_override = "mayrun.autogen.TextMentionFrom"

    def __init__(self, text: str, sources: Sequence[str]) -> None:
        names = [sources] if isinstance(sources, str) else list(sources)
        self._saved = SavedMention(text=text, sources=names)
        super().__init__(text, names)

    def _to_config(self) -> SavedMention:  # type: ignore[override]
        return self._saved

    @classmethod
    def _from_config(cls, config: SavedMention) -> Self:  # type: ignore[override]
        return cls(config.text, config.sources)
