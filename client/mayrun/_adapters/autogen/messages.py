"""Where each kind of AutoGen's messages keeps its words and its code."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from autogen_agentchat.messages import (
    BaseChatMessage,
    HandoffMessage,
    MultiModalMessage,
    StructuredMessage,
    ToolCallSummaryMessage,
)
from autogen_core.models import AssistantMessage

from mayrun._adapters.fences import RUNNABLE_TAGS, Message, parse_message, unwrapped
from mayrun._adapters.quotations import USER, Said
from mayrun._models import Block

# In the metadata of each reply of `session.agent`.
RUNNER = {"mayrun": "runner"}
# There too: the fingerprints of the code that it would not run if it were sent next.
SETTLED = "mayrun_settled"
# And this, while a reviewer's question waits for a reply.
ASKING = {"mayrun_asking": "yes"}
# What the executor adds to a question. AutoGen's own agent passes it on, with no metadata.
REPLY_BESIDE_CODE = "Put your answer and the code in one message. The reviewer sees no other."
# `session.tool` and PythonCodeExecutionTool. A fence in what code printed is not there to be run.
_CODE_TOOLS = ("run_code", "CodeExecutor")
_REASONING_FIELD = re.compile(r"thoughts?|thinking|reasoning", re.IGNORECASE)
_CODE_FIELD = re.compile(r"((?P<tag>python|sh|bash|shell)_?)?(code|script)", re.IGNORECASE)


def is_from_a_runner(message: BaseChatMessage) -> bool:
    return RUNNER.items() <= message.metadata.items()


def turn_of(messages: Sequence[BaseChatMessage], tags: Collection[str]) -> list[Said]:
    """What was said, less the code that no agent wrote, such as a fence in a README."""
    turn = [(each, read(each, tags)) for each in messages]
    has_own_code = any(
        _has_code(message) and each.source != USER and not isinstance(each, ToolCallSummaryMessage)
        for each, message in turn
    )
    return [
        Said(each.source, message)
        for each, message in turn
        if not (has_own_code and isinstance(each, ToolCallSummaryMessage))
    ]


def read(message: BaseChatMessage, tags: Collection[str] = RUNNABLE_TAGS) -> Message:
    if is_from_a_runner(message):
        return _without_code(parse_message(message.to_text(), tags))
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
        shown = parse_message(message.to_text() if message.format_string else "", tags)
        return _structured(list(_fields(message.content.model_dump(), tags)), shown)
    if isinstance(message, ToolCallSummaryMessage) and any(
        call.name in _CODE_TOOLS for call in message.tool_calls
    ):
        return Message([], message.content)
    return parse_message(message.to_text(), tags)


def _structured(fields: list[tuple[Message, bool]], shown: Message) -> Message:
    if not any(is_code and field.blocks for field, is_code in fields):
        return shown if _has_code(shown) else _joined([field for field, _ in fields])
    # An explanation often shows the code too. A format string may give its language.
    message = _joined([field if is_code else _without_code(field) for field, is_code in fields])
    as_shown = {block.code.strip(): block for block in shown.blocks}
    return replace(message, blocks=[as_shown.get(b.code.strip(), b) for b in message.blocks])


def _fields(value: object, tags: Collection[str]) -> Iterator[tuple[Message, bool]]:
    """Each text, and whether its field is one for code."""
    if isinstance(value, str):
        yield parse_message(value, tags), False
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _fields(item, tags)
    elif isinstance(value, dict):
        for name, item in value.items():
            field = _CODE_FIELD.fullmatch(str(name))
            if field and isinstance(item, str):
                yield _code_field(item, field["tag"] or value.get("language"), tags), True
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


def _without_code(message: Message) -> Message:
    return Message([], message.prose)


def _joined(parts: Sequence[Message]) -> Message:
    return Message(
        blocks=[block for part in parts for block in part.blocks],
        prose="\n\n".join(part.prose for part in parts if part.prose),
        other_tags=[tag for part in parts for tag in part.other_tags],
        is_cut_off=any(part.is_cut_off for part in parts),
        has_skipped_code=any(part.has_skipped_code for part in parts),
    )
