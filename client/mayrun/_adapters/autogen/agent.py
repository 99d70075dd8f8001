from collections.abc import AsyncGenerator, Sequence
from typing import Any, Self

from autogen_agentchat.agents import CodeExecutorAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseAgentEvent, BaseChatMessage, TextMessage
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock, CodeResult
from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import ChatCompletionClient

from mayrun._adapters.autogen.executor import Executor, blocks_of
from mayrun._adapters.autogen.internals import StockAgentConfig, cancelling_with_team, take_over
from mayrun._adapters.fences import CUT_OFF, RUNNABLE_TAGS, Message, parse_message
from mayrun._models import Context
from mayrun._results import for_the_model


class SavedAgent(StockAgentConfig):
    max_retries_on_error: int = 0


class ReviewedAgent(CodeExecutorAgent):
    """Sends code to a Mayrun console, with what a reviewer needs to judge it."""

    component_config_schema = SavedAgent
    component_provider_override = "mayrun.autogen.ReviewedAgent"

    def __init__(self, name: str, executor: Executor, **options: Any) -> None:
        self._tags = [tag.lower() for tag in options.get("supported_languages") or RUNNABLE_TAGS]
        options["supported_languages"] = self._tags
        # AutoGen warns without one, and will not save with one. `execute_code_block` needs none.
        super().__init__(name, executor, approval_func=executor.approve, **options)
        take_over(self, lambda reply: self._extract([(name, reply)]))
        self._gateway = executor.gateway
        self._options = options
        self._task = ""
        self._read: list[tuple[str, Message]] = []

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[BaseAgentEvent | BaseChatMessage | Response, None]:
        if asked := [message for message in messages if message.source == "user"]:
            self._task = "\n\n".join(message.to_text() for message in asked)
        async for event in super().on_messages_stream(messages, cancellation_token):
            if isinstance(event, Response) and self._found_no_code(event):
                words = "\n".join(filter(None, [self._why_no_code(), self._gateway.instructions]))
                event.chat_message = TextMessage(content=words, source=self.name)
            yield event

    async def extract_code_blocks_from_messages(
        self, messages: Sequence[BaseChatMessage]
    ) -> list[CodeBlock]:
        texts = [(each.source, each.content) for each in messages if isinstance(each, TextMessage)]
        if (sources := self._options.get("sources")) is not None:
            return self._extract([text for text in texts if text[0] in sources])
        # Code in a task that an agent has answered is there to be read, as in "fix this".
        return self._extract([text for text in texts if text[0] != "user"] or texts)

    async def execute_code_block(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> CodeResult:
        with_code = [(source, message) for source, message in self._read if message.blocks]
        context = Context(
            requester=", ".join(dict.fromkeys(source for source, _ in with_code)),
            task=self._task,
            explanation="\n\n".join(message.prose for _, message in with_code),
        )
        with cancelling_with_team(lambda agent: agent is self, cancellation_token):
            running = self._gateway.run(blocks_of(code_blocks), context, cancellation_token)
            result = await running.result()
        return CodeResult(result.exit_code, for_the_model(result))

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        self._task, self._read = "", []

    def _to_config(self) -> SavedAgent:
        retries = self._options.get("max_retries_on_error", 0)
        return SavedAgent(**dict(super()._to_config()), max_retries_on_error=retries)

    @classmethod
    def _from_config(cls, config: StockAgentConfig) -> Self:
        options = dict(config)
        executor = Executor.load_component(options.pop("code_executor"))
        if config.model_client:
            options["model_client"] = ChatCompletionClient.load_component(config.model_client)
        if config.model_context:
            options["model_context"] = ChatCompletionContext.load_component(config.model_context)
        return cls(executor=executor, **options)

    def _extract(self, texts: list[tuple[str, str]]) -> list[CodeBlock]:
        self._read = [(who, parse_message(text, self._tags)) for who, text in texts]
        # Running the blocks before one that was cut off would be running half of a plan.
        if any(message.is_cut_off for _, message in self._read):
            return []
        return [CodeBlock(b.code, b.language) for _, message in self._read for b in message.blocks]

    def _found_no_code(self, response: Response) -> bool:
        return response.chat_message.to_text() == self.NO_CODE_BLOCKS_FOUND_MESSAGE

    def _why_no_code(self) -> str:
        if any(message.is_cut_off for _, message in self._read):
            return CUT_OFF
        tags = dict.fromkeys(tag for _, message in self._read for tag in message.other_tags)
        if not tags:
            return self.NO_CODE_BLOCKS_FOUND_MESSAGE
        found = ", ".join(repr(tag[:40]) for tag in list(tags)[:5] if tag)
        usable = ", ".join(self._tags)
        fault = f"are tagged {found}" if found else "name no language"
        return f"No code ran: the blocks {fault}. Tag them with one of: {usable}."
