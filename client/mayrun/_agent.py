from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from typing import Any

from autogen_agentchat.agents import ApprovalRequest, ApprovalResponse, CodeExecutorAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseAgentEvent, BaseChatMessage, TextMessage
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeBlock, CodeExecutor, CodeResult

from mayrun._autogen import RunBlocks, blocks_of
from mayrun._cancelled_teams import cancelling_with_team
from mayrun._exchange import Context
from mayrun._fences import RUNNABLE_TAGS, Message, parse_message
from mayrun._reports import RAN
from mayrun._results import Result

FILES_NAMED = 10
FILES_LINE_LENGTH = 500


class ReviewedAgent(CodeExecutorAgent):
    """Sends blocks as they are, with what a reviewer needs to judge them."""

    def __init__(
        self,
        name: str,
        run_blocks: RunBlocks,
        executor: CodeExecutor,
        approve: Callable[[ApprovalRequest], Awaitable[ApprovalResponse]],
        **options: Any,
    ) -> None:
        tags = [tag.lower() for tag in options.pop("supported_languages", None) or RUNNABLE_TAGS]
        super().__init__(name, executor, approval_func=approve, supported_languages=tags, **options)
        self._run_blocks = run_blocks
        self._task = ""
        self._read: list[tuple[str, Message]] = []

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[BaseAgentEvent | BaseChatMessage | Response, None]:
        if asked := [message for message in messages if message.source == "user"]:
            self._task = "\n\n".join(message.to_text() for message in asked)
        async for event in super().on_messages_stream(messages, cancellation_token):
            if isinstance(event, Response) and self._found_no_code(event):
                event.chat_message = TextMessage(content=self._why_no_code(), source=self.name)
            yield event

    async def extract_code_blocks_from_messages(
        self, messages: Sequence[BaseChatMessage]
    ) -> list[CodeBlock]:
        texts = [(each.source, each.content) for each in messages if isinstance(each, TextMessage)]
        if self._sources is not None:
            return self._extract([text for text in texts if text[0] in self._sources])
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
            result = await self._run_blocks(blocks_of(code_blocks), context, cancellation_token)
        return CodeResult(result.exit_code, _for_the_model(result))

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        self._task, self._read = "", []

    def _extract_markdown_code_blocks(self, markdown_text: str) -> list[CodeBlock]:
        return self._extract([(self.name, markdown_text)])

    def _extract(self, texts: list[tuple[str, str]]) -> list[CodeBlock]:
        self._read = [(who, parse_message(text, self._supported_languages)) for who, text in texts]
        # Running the blocks before one that was cut off would be running half of a plan.
        if any(message.is_cut_off for _, message in self._read):
            return []
        return [CodeBlock(b.code, b.language) for _, message in self._read for b in message.blocks]

    def _found_no_code(self, response: Response) -> bool:
        return response.chat_message.to_text() == self.NO_CODE_BLOCKS_FOUND_MESSAGE

    def _why_no_code(self) -> str:
        if any(message.is_cut_off for _, message in self._read):
            return "No code ran: a code block has no closing fence. Send all the code again."
        tags = dict.fromkeys(tag for _, message in self._read for tag in message.other_tags)
        if not tags:
            return self.NO_CODE_BLOCKS_FOUND_MESSAGE
        found = ", ".join(repr(tag[:40]) for tag in list(tags)[:5] if tag)
        usable = ", ".join(self._supported_languages)
        fault = f"are tagged {found}" if found else "name no language"
        return f"No code ran: the blocks {fault}. Tag them with one of: {usable}."


def _for_the_model(result: Result) -> str:
    if result.status not in RAN:
        return result.output
    parts = [result.output.rstrip("\n") or "The code ran and printed nothing."]
    if result.status == "finished" and result.exit_code:
        parts.append(f"The code failed with exit status {result.exit_code}.")
    if names := list(result.files):
        more = f" and {len(names) - FILES_NAMED:,} more" if len(names) > FILES_NAMED else ""
        parts.append(f"Files written: {', '.join(names[:FILES_NAMED])[:FILES_LINE_LENGTH]}{more}")
    return "\n".join(parts)
