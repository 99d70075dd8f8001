"""Finds the code in a model's message. Models are looser than Markdown, so this is too."""

import re
import textwrap
from collections.abc import Collection
from dataclasses import dataclass

from mayrun._models import Block

PYTHON_TAGS = ("python", "python3", "py")
RUNNABLE_TAGS = (*PYTHON_TAGS, "sh", "bash", "shell")
CUT_OFF = "No code ran: a code block has no closing fence. Send all the code again."

_OPENING = re.compile(
    r"(?<!`)(?P<fence>`{3,}+)"
    r"(?:[ \t]*+(?P<tag>[^\s`]*+)[^\n`]*+\n|[^\n`]++(?P=fence))"  # or a span within a line
)
# Skipped when looking for the closing fence: a fence inside one of these is part of the code.
_PYTHON_TEXT = (
    r'"""(?:\\.|[^\\])*?"""'
    r"|'''(?:\\.|[^\\])*?'''"
    r'|"(?:\\.|[^\\"\n])*+"'
    r"|'(?:\\.|[^\\'\n])*+'"
    r"|#(?:(?!`{3,}[ \t]*$)[^\n])*+"
)
_HERE_DOCUMENT = r"(?<!<)<<-?[ \t]*+['\"]?(?P<end>[A-Za-z_]\w*+)(?:.*?\n\t*+(?P=end)$|.*)"


@dataclass(frozen=True)
class Message:
    blocks: list[Block]
    prose: str
    # Tags of the fences that were passed over, and whether the last one was never closed.
    other_tags: list[str]
    is_cut_off: bool


def parse_message(text: str, tags: Collection[str] = RUNNABLE_TAGS) -> Message:
    text = text.replace("\r\n", "\n")
    blocks: list[Block] = []
    prose: list[str] = []
    other_tags: list[str] = []
    position = 0
    while opening := next(
        (m for m in _OPENING.finditer(text, position) if m["tag"] is not None), None
    ):
        tag = opening["tag"].lower()
        closing = _closing_fence(text, opening.end(), opening["fence"], tag)
        if closing is None:
            return Message(blocks, _joined([*prose, text[position:]]), other_tags, tag in tags)
        if tag in tags:
            margin = text[text.rfind("\n", 0, opening.start()) + 1 : opening.start()]
            code = text[opening.end() : closing.start()]
            blocks.append(Block(tag, textwrap.dedent(code) if margin.isspace() else code))
            prose.append(text[position : opening.start()])
        else:
            other_tags.append(tag)
            prose.append(text[position : closing.end()])
        position = closing.end()
    return Message(blocks, _joined([*prose, text[position:]]), other_tags, False)


def _closing_fence(text: str, start: int, fence: str, tag: str) -> re.Match[str] | None:
    # At the start of a line, or at the end of one.
    closing = rf"(?P<fence>^[ \t]*+{fence}`*+|(?<!`){fence}`*+(?=[ \t]*$))"
    plain = re.compile(closing, re.MULTILINE)
    if tag in RUNNABLE_TAGS:
        closing += "|" + (_PYTHON_TEXT if tag in PYTHON_TAGS else _HERE_DOCUMENT)
    found = re.compile(closing, re.MULTILINE | re.DOTALL).finditer(text, start)
    # A string or a here-document that never ends is the code's own mistake, and hides no fence.
    return next((match for match in found if match["fence"]), None) or plain.search(text, start)


def _joined(parts: list[str]) -> str:
    return "\n\n".join(part.strip() for part in parts if part.strip())
