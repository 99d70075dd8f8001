import asyncio
import uuid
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
    CodeGenerationEvent,
    HandoffMessage,
    MultiModalMessage,
    TextMessage,
)
from autogen_core import CancellationToken, Image
from autogen_core.code_executor import CodeBlock, CodeResult
from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import ChatCompletionClient, LLMMessage, UserMessage

from mayrun._adapters.autogen.advice import EARLIER, NOT_REPLIED, REPLIED, SENDING, why_no_code
from mayrun._adapters.autogen.executor import Executor, blocks_of
from mayrun._adapters.autogen.internals import (
    StockAgentConfig,
    cancelling_with_team,
    set_system_message,
    take_over,
)
from mayrun._adapters.autogen.keys import key_in_turn
from mayrun._adapters.autogen.messages import ASKING, RUNNER, SETTLED, turn_of
from mayrun._adapters.autogen.pictures import pictures_of
from mayrun._adapters.autogen.state import AgentState, Waiting
from mayrun._adapters.fences import CUT_OFF, RUNNABLE_TAGS, Message, parse_message
from mayrun._adapters.quotations import USER, Said, Sent, fingerprint, is_report, just_done, meant
from mayrun._adapters.tool import with_instructions
from mayrun._errors import MayrunError
from mayrun._models import ASKED, BLOCKING, PENDING, Call, Context
from mayrun._results import for_the_model

# How far back a quotation is recognised.
REQUESTS_REMEMBERED = 20

_Event = BaseAgentEvent | BaseChatMessage | Response


class SavedAgent(StockAgentConfig):
    max_retries_on_error: int = 0
    pictures: bool = True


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
        self._answered = 0
        self._waiting: Waiting | None = None
        # The ids of its unfinished turn's messages. A loaded team gives it those again.
        self._heard: list[str] = []
        # These last for one turn.
        self._turn_id = ""
        self._is_reflecting = False
        self._turn: list[Said] = []
        self._chosen: Said | None = None
        self._pictures: list[str | Image] = []

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        return (TextMessage, MultiModalMessage, HandoffMessage)

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[_Event, None]:
        new = [message for message in messages if message.id not in self._heard]
        self._turn_id = messages[0].id if messages else str(uuid.uuid4())
        if asked := [message for message in new if message.source == USER]:
            self._task = "\n\n".join(message.to_text() for message in asked)
            # A person may have changed the files, or asked for another run.
            self._sent = [replace(each, is_done=False) for each in self._sent]
            # Or may want something else. If not, the same code will join the request.
            self._waiting = None
        self._pictures, self._is_reflecting = [], False
        await self._instruct_model()
        if self._waiting:
            events = self._resumed(self._waiting, new, cancellation_token)
        else:
            # Its own model's conversation has the others already.
            events = self._rounds(new if self._model else messages, cancellation_token)
        async for event in events:
            if isinstance(event, CodeExecutionEvent) and self._pictures:
                # Its own model looks at them, and tells the team what it saw.
                await self.model_context.add_message(self._take_pictures())
            elif isinstance(event, Response):
                is_words_only = self._model is None and self._chosen is None
                receipt = await self._pass_on_answer() if is_words_only else ""
                event.chat_message = self._reply(event.chat_message, messages, receipt)
                self._heard = []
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
        call = Call(self._waiting.key, joins=True) if self._waiting else BLOCKING
        with cancelling_with_team(lambda agent: agent is self, cancellation_token):
            if self._answer() != context.explanation:
                # It came in another message than the code.
                await self._pass_on_answer()
            running = self._gateway.run(blocks, context, cancellation_token, call=call)
            result = await running.result()
        if result.status == PENDING:
            # It has let go of a request that still waits. The turn must stay open, to be saved.
            raise asyncio.CancelledError
        if self._may_show_pictures() and not cancellation_token.is_cancelled():
            self._pictures = await pictures_of(result)
        # Nothing is awaited from here on, so no saved state has these without the result.
        sent = Sent(source, "\n".join(block.code for block in blocks), result.exit_code == 0)
        self._sent = [*self._sent, sent][-REQUESTS_REMEMBERED:]
        self._waiting, self._answered = None, self._answered + 1
        self._asked = source if result.status == ASKED else None
        return CodeResult(result.exit_code, for_the_model(result))

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        await self.model_context.clear()
        self._task, self._sent, self._asked = "", [], None
        self._waiting, self._heard = None, []

    async def save_state(self) -> Mapping[str, Any]:
        return AgentState(
            llm_context=await self.model_context.save_state(),
            task=self._task,
            sent=self._sent,
            answered=self._answered,
            waiting=self._waiting,
            heard=self._heard,
        ).model_dump()

    async def load_state(self, state: Mapping[str, Any]) -> None:
        loaded = AgentState.model_validate(state)
        await self.model_context.load_state(loaded.llm_context)
        self._task, self._sent = loaded.task, loaded.sent
        self._answered, self._heard = loaded.answered, loaded.heard
        # A session with no key is a new one, and has no such request.
        self._waiting = loaded.waiting if self._gateway.is_keyed else None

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
        self._heard = list(dict.fromkeys([*self._heard, *(each.id for each in messages)]))
        # It is the cue to save the team. With a model, AutoGen gives this event itself.
        needs_a_cue = self._model is None and self._gateway.is_keyed
        if needs_a_cue and (blocks := await self.extract_code_blocks_from_messages(messages)):
            yield CodeGenerationEvent(
                retry_attempt=0, content=SENDING, code_blocks=blocks, source=self.name
            )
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

    async def _resumed(
        self, waiting: Waiting, new: Sequence[BaseChatMessage], token: CancellationToken
    ) -> AsyncGenerator[_Event, None]:
        """Collect the request that it had sent. A model that is asked again writes other code."""
        since = [] if self._model else await self.extract_code_blocks_from_messages(new)
        self._waiting = waiting
        self._chosen = Said(waiting.source, Message(waiting.blocks, waiting.explanation))
        blocks = [CodeBlock(block.code, block.language) for block in waiting.blocks]
        result = await self.execute_code_block(blocks, token)
        if self._model is None:
            is_other = since and _fingerprint_of(since) != _fingerprint_of(blocks)
            text = f"{result.output}\n{EARLIER}" if is_other else result.output
            yield Response(chat_message=TextMessage(content=text, source=self.name))
            return
        await self.model_context.add_message(UserMessage(content=result.output, source=self.name))
        yield CodeExecutionEvent(retry_attempt=0, result=result, source=self.name)
        self._is_reflecting = True
        async for event in self._rounds(new, token):
            yield event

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
        was_reflecting, self._is_reflecting = self._is_reflecting, False
        if was_reflecting and is_report(turn[0].message.blocks, just_done(self._sent)):
            self._chosen = None
        # Running the blocks before one that was cut off would be running half of a plan.
        if self._chosen is None or self._chosen.message.is_cut_off:
            return []
        source, message = self._chosen.source, self._chosen.message
        if self._gateway.is_keyed:
            key = key_in_turn(self._turn_id, self.name, self._answered, message.blocks)
            self._waiting = Waiting(key, message.blocks, source, message.prose)
        return [CodeBlock(block.code, block.language) for block in message.blocks]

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
            told = [receipt, CUT_OFF if self._chosen else why_no_code(self._turn, self._tags)]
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


def _fingerprint_of(blocks: Sequence[CodeBlock]) -> str:
    return fingerprint(block.code for block in blocks)
