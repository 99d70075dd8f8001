from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any, Self

from autogen_agentchat.agents import CodeExecutorAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import (
    BaseAgentEvent,
    BaseChatMessage,
    CodeExecutionEvent,
    HandoffMessage,
    MultiModalMessage,
    TextMessage,
)
from autogen_agentchat.state import BaseState
from autogen_core import CancellationToken, Image
from autogen_core.code_executor import CodeBlock, CodeResult
from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import ChatCompletionClient, LLMMessage, UserMessage

from mayrun._adapters.autogen.executor import Executor, blocks_of
from mayrun._adapters.autogen.internals import (
    StockAgentConfig,
    cancelling_with_team,
    set_system_message,
    take_over,
)
from mayrun._adapters.autogen.messages import ASKING, RUNNER, SETTLED, turn_of
from mayrun._adapters.autogen.pictures import pictures_of
from mayrun._adapters.fences import CUT_OFF, RUNNABLE_TAGS, parse_message
from mayrun._adapters.quotations import AGAIN, USER, Said, Sent, fingerprint, just_done, meant
from mayrun._adapters.tool import with_instructions
from mayrun._errors import MayrunError
from mayrun._models import ASKED, Context
from mayrun._results import for_the_model

# How far back a quotation is recognised.
REQUESTS_REMEMBERED = 20
QUOTED = (
    "No code ran: the blocks only quote code that was sent before. To run it once more, "
    f"add the line `{AGAIN}`."
)
SKIPPED = "No code ran: code in reasoning or in a block quote is not run. Send it outside them."
REPLIED = (
    "The reviewer has your answer. No code has run yet: if the task still needs it, send it "
    "again, changed or not."
)
NOT_REPLIED = "Your answer did not reach the reviewer. {} Send it again, along with the code."

_Event = BaseAgentEvent | BaseChatMessage | Response


class SavedAgent(StockAgentConfig):
    max_retries_on_error: int = 0
    pictures: bool = True


class AgentState(BaseState):
    """Every field has a default, since AutoGen's own agent saves none of them."""

    type: str = "ReviewedAgentState"
    llm_context: Mapping[str, Any] = {"messages": []}
    task: str = ""
    sent: list[Sent] = []


class ReviewedAgent(CodeExecutorAgent):
    """Sends code to a Mayrun console, with what a reviewer needs to judge it."""

    component_config_schema = SavedAgent
    component_provider_override = "mayrun.autogen.ReviewedAgent"

    def __init__(
        self, name: str, executor: Executor, *, pictures: bool = True, **options: Any
    ) -> None:
        self._tags = [tag.lower() for tag in options.get("supported_languages") or RUNNABLE_TAGS]
        options["supported_languages"] = self._tags
        options.setdefault("system_message", self.DEFAULT_SYSTEM_MESSAGE)
        # AutoGen warns without one, and will not save with one. `execute_code_block` needs none.
        super().__init__(name, executor, approval_func=executor.approve, **options)
        take_over(self, lambda reply: self._choose([Said(name, parse_message(reply, self._tags))]))
        self._gateway = executor.gateway
        self._options = options
        self._model: ChatCompletionClient | None = options.get("model_client")
        self._shows_pictures = pictures
        self._task = ""
        self._sent: list[Sent] = []
        # Whose code a reviewer has asked about, if its last request ended that way.
        self._asked: str | None = None
        # These last for one turn.
        self._turn: list[Said] = []
        self._chosen: Said | None = None
        self._pictures: list[str | Image] = []

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        return (TextMessage, MultiModalMessage, HandoffMessage)

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[_Event, None]:
        if asked := [message for message in messages if message.source == USER]:
            self._task = "\n\n".join(message.to_text() for message in asked)
            # A person may have changed the files, or asked for another run.
            self._sent = [replace(each, is_done=False) for each in self._sent]
        self._pictures = []
        await self._instruct_model()
        async for event in self._rounds(messages, cancellation_token):
            if isinstance(event, CodeExecutionEvent) and self._pictures:
                # Its own model looks at them, and tells the team what it saw.
                await self.model_context.add_message(self._take_pictures())
            elif isinstance(event, Response):
                is_words_only = self._model is None and self._chosen is None
                receipt = await self._pass_on_answer() if is_words_only else ""
                event.chat_message = self._reply(event.chat_message, messages, receipt)
            yield event

    async def extract_code_blocks_from_messages(
        self, messages: Sequence[BaseChatMessage]
    ) -> list[CodeBlock]:
        sources = self._options.get("sources")
        # An event, such as a thought, is not addressed to anyone.
        heard = [each for each in messages if isinstance(each, BaseChatMessage)]
        heard = [each for each in heard if sources is None or each.source in sources]
        return self._choose(turn_of(heard, self._tags))

    async def execute_code_block(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> CodeResult:
        source = self._chosen.source if self._chosen else ""
        context = Context(source, self._task, self._chosen.message.prose if self._chosen else "")
        blocks = blocks_of(code_blocks)
        sent = Sent(source, "\n".join(block.code for block in blocks))
        self._sent = [*self._sent, sent][-REQUESTS_REMEMBERED:]
        with cancelling_with_team(lambda agent: agent is self, cancellation_token):
            if self._answer() != context.explanation:
                # It came in another message than the code.
                await self._pass_on_answer()
            result = await self._gateway.run(blocks, context, cancellation_token).result()
        self._sent[-1:] = [replace(sent, is_done=result.exit_code == 0)]
        self._asked = source if result.status == ASKED else None
        if self._may_show_pictures() and not cancellation_token.is_cancelled():
            self._pictures = await pictures_of(result)
        return CodeResult(result.exit_code, for_the_model(result))

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        await self.model_context.clear()
        self._task, self._sent, self._asked = "", [], None

    async def save_state(self) -> Mapping[str, Any]:
        llm_context = await self.model_context.save_state()
        return AgentState(llm_context=llm_context, task=self._task, sent=self._sent).model_dump()

    async def load_state(self, state: Mapping[str, Any]) -> None:
        loaded = AgentState.model_validate(state)
        await self.model_context.load_state(loaded.llm_context)
        self._task, self._sent = loaded.task, loaded.sent

    def _to_config(self) -> SavedAgent:
        # The instructions are this session's, and a loaded team may have another.
        stock = dict(super()._to_config()) | {"system_message": self._options["system_message"]}
        retries = self._options.get("max_retries_on_error", 0)
        return SavedAgent(**stock, max_retries_on_error=retries, pictures=self._shows_pictures)

    @classmethod
    def _from_config(cls, config: StockAgentConfig) -> Self:
        options = dict(config)
        executor = Executor.load_component(options.pop("code_executor"))
        if config.model_client:
            options["model_client"] = ChatCompletionClient.load_component(config.model_client)
        if config.model_context:
            options["model_context"] = ChatCompletionContext.load_component(config.model_context)
        return cls(executor=executor, **options)

    async def _rounds(
        self, messages: Sequence[BaseChatMessage], token: CancellationToken
    ) -> AsyncGenerator[_Event, None]:
        """AutoGen's turn, begun anew when its own model is asked, so that no retry is used up."""
        is_over = False
        while not is_over:
            is_over = True
            async with aclosing(super().on_messages_stream(messages, token)) as events:
                async for event in events:
                    if isinstance(event, Response) and await self._has_answered_in_words():
                        is_over = False
                        yield event.chat_message
                        break
                    yield event
                    if isinstance(event, CodeExecutionEvent) and self._asked is not None:
                        is_over = False
                        break
            messages = []

    async def _has_answered_in_words(self) -> bool:
        """If its own model has, the reviewer is told, and the model is asked for the code."""
        if self._model is None or self._chosen or not (receipt := await self._pass_on_answer()):
            return False
        self._asked = None
        await self.model_context.add_message(UserMessage(content=receipt, source=self.name))
        return True

    @property
    def _owes_a_reply(self) -> bool:
        return self._asked not in (None, USER) and self._gateway.owes_a_reply

    def _answer(self) -> str:
        """What the agent who was asked has said in this turn."""
        said = [each.message.prose for each in self._turn if each.source == self._asked]
        return "\n\n".join(filter(None, said)) if self._owes_a_reply else ""

    async def _pass_on_answer(self) -> str:
        """Return what to tell the model of it, or nothing if there is no answer."""
        if not (answer := self._answer()):
            return ""
        try:
            await self._gateway.reply(answer).result()
        except MayrunError as error:
            return NOT_REPLIED.format(error)
        return REPLIED

    async def _instruct_model(self) -> None:
        # `system_message=None` is for a model that takes none.
        if self._model and (own := self._options["system_message"]) is not None:
            await self._gateway.ensure_open().result()
            set_system_message(self, with_instructions(own, self._gateway))

    def _choose(self, turn: list[Said]) -> list[CodeBlock]:
        self._turn, self._chosen = turn, meant(turn, self._sent)
        # Running the blocks before one that was cut off would be running half of a plan.
        if self._chosen is None or self._chosen.message.is_cut_off:
            return []
        return [CodeBlock(block.code, block.language) for block in self._chosen.message.blocks]

    def _may_show_pictures(self) -> bool:
        can_see = self._model is None or self._model.model_info["vision"]
        # Nothing masks a picture, and a reviewer who strikes lines of output cannot strike in one.
        return self._shows_pictures and can_see and not self._gateway.is_confidential

    def _take_pictures(self) -> UserMessage:
        pictures, self._pictures = self._pictures, []
        return UserMessage(content=pictures, source=self.name)

    def _reply(
        self, stock: BaseChatMessage, heard: Sequence[BaseChatMessage], receipt: str
    ) -> BaseChatMessage:
        text = stock.to_text()
        if self._model is None and (self._chosen is None or self._chosen.message.is_cut_off):
            told = [receipt, self._why_no_code()]
            text = "\n".join(filter(None, told)) or self.NO_CODE_BLOCKS_FOUND_MESSAGE
            # A model needs the outline to begin. Other instructions would only bury the advice.
            if self._gateway.is_confidential and not self._sent:
                text = with_instructions(text, self._gateway)
        handoffs = [message for message in heard if isinstance(message, HandoffMessage)]
        common: dict[str, Any] = {
            "source": self.name,
            "models_usage": stock.models_usage,
            "metadata": RUNNER
            | {SETTLED: " ".join(self._settled())}
            | (ASKING if self._owes_a_reply else {}),
        }
        if handoffs and handoffs[-1].target == self.name:
            # A Swarm stays with one agent until that agent hands off.
            shown: list[LLMMessage] = [self._take_pictures()] if self._pictures else []
            return HandoffMessage(content=text, target=handoffs[-1].source, context=shown, **common)
        if self._pictures:
            return MultiModalMessage(content=[text, *self._pictures], **common)
        return TextMessage(content=text, **common)

    def _settled(self) -> list[str]:
        quoted = [] if self._chosen else [s.message.blocks for s in self._turn if s.message.blocks]
        refused = [fingerprint(block.code for block in blocks) for blocks in quoted]
        return just_done(self._sent) + refused[-REQUESTS_REMEMBERED:]

    def _why_no_code(self) -> str:
        if self._chosen:
            return CUT_OFF
        messages = [said.message for said in self._turn if said.source != USER]
        if tags := dict.fromkeys(tag for message in messages for tag in message.other_tags):
            found = ", ".join(repr(tag[:40]) for tag in list(tags)[:5] if tag)
            fault = f"are tagged {found}" if found else "name no language"
            return (
                f"No code ran: the blocks {fault}. Tag them with one of: {', '.join(self._tags)}."
            )
        if any(message.blocks for message in messages):
            return QUOTED
        return SKIPPED if any(message.has_skipped_code for message in messages) else ""
