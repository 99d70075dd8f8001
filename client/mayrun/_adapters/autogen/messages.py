"""Where each kind of AutoGen's messages keeps its words and its code."""

import re
from collections.abc import Collection, Iterator, Sequence

from autogen_agentchat.messages import (
    BaseChatMessage,
    HandoffMessage,
    MultiModalMessage,
    StructuredMessage,
    ToolCallSummaryMessage,
)
from autogen_core.models import AssistantMessage

from mayrun._adapters.fences import RUNNABLE_TAGS, Message, parse_message, unwrapped
from mayrun._models import Block

# In the metadata of each reply of `session.agent`.
RUNNER = {"mayrun": "runner"}
# `session.tool` and PythonCodeExecutionTool. A fence in what code printed is not there to be run.
_CODE_TOOLS = ("run_code", "CodeExecutor")
_REASONING_FIELD = re.compile(r"thoughts?|thinking|reasoning", re.IGNORECASE)
_CODE_FIELD = re.compile(r"((?P<tag>python|sh|bash|shell)_?)?(code|script)", re.IGNORECASE)


def is_from_a_runner(message: BaseChatMessage) -> bool:
    return RUNNER.items() <= message.metadata.items()


def read(message: BaseChatMessage, tags: Collection[str] = RUNNABLE_TAGS) -> Message:
    if isinstance(message, HandoffMessage):
        # What a model writes beside its call of a handoff arrives only in the context.
        texts = [
            each.content
            for each in message.context
            if isinstance(each, AssistantMessage) and isinstance(each.content, str)
        ]
        parts = [parse_message(text, tags) for text in (*texts, message.content)]
        latest = next((part for part in parts[::-1] if part.blocks or part.is_cut_off), None)
        return _joined([part for part in parts if part is latest or not _has_code(part)])
    if isinstance(message, MultiModalMessage):
        return parse_message("\n".join(p for p in message.content if isinstance(p, str)), tags)
    if isinstance(message, StructuredMessage):
        if message.format_string and _has_code(shown := parse_message(message.to_text(), tags)):
            return shown
        return _joined(list(_fields(message.content.model_dump(), tags)))
    if isinstance(message, ToolCallSummaryMessage) and any(
        call.name in _CODE_TOOLS for call in message.tool_calls
    ):
        return Message([], message.content)
    return parse_message(message.to_text(), tags)


def _fields(value: object, tags: Collection[str]) -> Iterator[Message]:
    if isinstance(value, str):
        yield parse_message(value, tags)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _fields(item, tags)
    elif isinstance(value, dict):
        for name, item in value.items():
            field = _CODE_FIELD.fullmatch(str(name))
            if field and isinstance(item, str):
                yield _code_field(item, field["tag"] or value.get("language"), tags)
            elif not _REASONING_FIELD.fullmatch(str(name)):
                yield from _fields(item, tags)


def _code_field(text: str, language: object, tags: Collection[str]) -> Message:
    # A country or an error has a "code" too.
    if not (text.strip() and (language or re.search(r"[(=\n]", text))):
        return Message([], text)
    tag = str(getattr(language, "value", language) or "python").lower()
    return Message(unwrapped([Block(tag, text)]), "") if tag in tags else Message([], text, [tag])


def _has_code(message: Message) -> bool:
    return bool(message.blocks) or message.is_cut_off


def _joined(parts: Sequence[Message]) -> Message:
    return Message(
        blocks=[block for part in parts for block in part.blocks],
        prose="\n\n".join(part.prose for part in parts if part.prose),
        other_tags=[tag for part in parts for tag in part.other_tags],
        is_cut_off=any(part.is_cut_off for part in parts),
        has_skipped_code=any(part.has_skipped_code for part in parts),
    )
