import re
from collections.abc import Sequence
from typing import Self

from autogen_agentchat.base import TerminatedException, TerminationCondition
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.messages import BaseAgentEvent, BaseChatMessage, StopMessage, TextMessage
from autogen_core import Component
from pydantic import BaseModel

from mayrun._adapters.autogen.executor import SavedSession
from mayrun._adapters.autogen.messages import (
    ASKING,
    REPLY_BESIDE_CODE,
    SETTLED,
    is_from_a_runner,
    read,
)
from mayrun._adapters.quotations import USER, fingerprint, is_report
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
    """Ends a team when one of `sources` says `text`, unless it sends code to run too.

    AutoGen's own ends the team before that code has run, and loses `sources` when saved.
    """

    component_config_schema = SavedMention  # type: ignore[assignment]
    component_provider_override = "mayrun.autogen.TextMentionFrom"

    def __init__(self, text: str, sources: Sequence[str]) -> None:
        names = [sources] if isinstance(sources, str) else list(sources)
        self._saved = SavedMention(text=text, sources=names)
        self._settled: list[str] = []
        self._put_off: list[str] = []
        self._has_heard_a_runner = False
        self._is_reply_due = False
        super().__init__(text, names)

    async def __call__(
        self, messages: Sequence[BaseAgentEvent | BaseChatMessage]
    ) -> StopMessage | None:
        heard = [each for each in messages if isinstance(each, BaseChatMessage)]
        return await super().__call__(
            [TextMessage(content=self._last_words(each), source=each.source) for each in heard]
        )

    def _last_words(self, heard: BaseChatMessage) -> str:
        """Its words, unless they come with code that is yet to run, or are due to a reviewer."""
        message = read(heard)
        if is_from_a_runner(heard):
            self._settled = heard.metadata.get(SETTLED, "").split()
            self._has_heard_a_runner = True
            self._is_reply_due = ASKING.items() <= heard.metadata.items()
        elif heard.source == USER:
            self._settled, self._is_reply_due = [], False
        elif heard.source in self._saved.sources and self._is_reply_due:
            self._is_reply_due = False
            if re.search(r"\w", message.prose.replace(self._saved.text, "")):
                return ""
        elif heard.source not in self._saved.sources and REPLY_BESIDE_CODE in heard.to_text():
            # A reviewer asked about the code, so it is yet to run when it comes again.
            self._settled, self._put_off = [], []
        elif heard.source not in self._saved.sources and not self._has_heard_a_runner:
            # AutoGen's own runner cannot be told from any other agent, and would run a report
            # for ever. So the same code puts the stop off only once.
            self._settled = self._put_off
        if message.blocks and not is_report(message.blocks, self._settled):
            is_stopping = self._saved.text in message.prose
            self._settled = []
            self._put_off = [fingerprint(b.code for b in message.blocks)] if is_stopping else []
            return ""
        return "" if message.is_cut_off else message.prose

    async def reset(self) -> None:
        self._settled, self._put_off, self._has_heard_a_runner = [], [], False
        self._is_reply_due = False
        await super().reset()

    def _to_config(self) -> SavedMention:  # type: ignore[override]
        return self._saved

    @classmethod
    def _from_config(cls, config: SavedMention) -> Self:  # type: ignore[override]
        return cls(config.text, config.sources)
