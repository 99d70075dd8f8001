"""Finds the code in a model's message, outside its reasoning and its block quotes.

markdown-it reads the lists and quotes. Models are looser with fences than Markdown is, so one
rule of ours reads the lines within them.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

from mayrun._models import Block

PYTHON_TAGS = ("python", "python3", "py")
RUNNABLE_TAGS = (*PYTHON_TAGS, "sh", "bash", "shell")
CUT_OFF = (
    "No code ran: a code block has no closing fence, so your reply may have been cut off. "
    "Send a shorter reply, with one whole program and no explanation."
)

_REASONING = r"(?i:think|thinking|thought|reasoning)>"
_MARK = re.compile(
    rf"<(?P<slash>/?){_REASONING}"
    r"|(?<!`)(?P<fence>`{3,}+)[ \t]*+(?P<tag>[^\s`]*+)(?P<words>[^\n`]*+)\n"
    r"|(?<!`)(?P<span>`++)[^\n`]++(?P=span)"
)
_INDENT = re.compile(r"[ \t]{0,80}+")
# With no tag, a long row of tildes is a ruler.
_TILDES = re.compile(r"(?P<fence>~{3,6}+|~{7,}+(?=[ \t]*+\w))[ \t]*+(?P<tag>\w\S*+|(?=\n)).*+\n")
# What follows the tag when a sentence only speaks of a fence: "in a ```python block."
_MENTION = re.compile(r"[ \t]++[A-Za-z][^=]*+")
# Skipped when looking for the closing fence: a fence inside one of these is part of the code.
_PYTHON_TEXT = (
    r'"""(?:\\.|[^\\])*?(?:"""|\Z)'
    r"|'''(?:\\.|[^\\])*?(?:'''|\Z)"
    r'|"(?:\\.|[^\\"\n])*+"'
    r"|'(?:\\.|[^\\'\n])*+'"
    r"|\\[\\'\"]"
    r"|#(?:(?!(?<!`)`{3,}+[ \t]*+$)[^\n])*+"
)
_HERE_DOCUMENT = r"(?<!<)<<-?[ \t]*+['\"]?(?P<end>[A-Za-z_]\w*+)(?:.*?\n\t*+(?P=end)$|.*)"
# Each string that never ends costs a search of the rest of the message.
_ENDLESS_STRINGS = 8

# No program begins with a fence, or with a sentence and then a fence.
_WRAPPED = re.compile(r"\s*+(?:[A-Z][\w',]*+(?: [\w',]++)++[:.]\s++)?(?:```|~~~)")
_WRAPPED_IN_A_LINE = re.compile(
    rf"(?P<fence>`++)(?:(?P<tag>{'|'.join(RUNNABLE_TAGS)}) ++)?(?P<code>[^`\n]++)(?P=fence)"
)
_STRAY_FENCE = re.compile(r"\n```\s*+\Z")


@dataclass(frozen=True)
class Message:
    blocks: list[Block]
    prose: str
    # Tags of the fences that were passed over, and whether the last one was never closed.
    other_tags: list[str] = field(default_factory=list)
    is_cut_off: bool = False
    # Whether its reasoning or a block quote has code.
    has_skipped_code: bool = False


def parse_message(text: str, tags: Collection[str] = RUNNABLE_TAGS) -> Message:
    reader = _Reader(text.replace("\r\n", "\n") + "\n", tags)
    _MARKDOWN.parse(reader.text, {"reader": reader})
    return reader.message()


def unwrapped(blocks: Iterable[Block]) -> list[Block]:
    """Models fence their code even where only code is asked for, as in a tool's argument."""
    return [inner for block in blocks for inner in _unwrapped(block)]


def _unwrapped(block: Block) -> list[Block]:
    # What is not text is left for the console to refuse.
    if not (isinstance(block.code, str) and isinstance(block.language, str)):
        return [block]
    is_python = block.language.lower() in PYTHON_TAGS
    line = _WRAPPED_IN_A_LINE.fullmatch(block.code.strip())
    # In a shell, single backticks are code.
    if line and (is_python or len(line["fence"]) >= 3):
        return [Block(line["tag"] or block.language, line["code"].strip())]
    if _WRAPPED.match(block.code):
        message = parse_message(block.code, (*RUNNABLE_TAGS, ""))
        if message.blocks and not message.is_cut_off:
            return [Block(each.language or block.language, each.code) for each in message.blocks]
    elif block.code.count("```") == 1:
        return [Block(block.language, _STRAY_FENCE.sub("\n", block.code))]
    return [block]


class _Reader:
    def __init__(self, text: str, tags: Collection[str]) -> None:
        self.text = text
        self._tags = tags
        self._blocks: list[Block] = []
        self._other_tags: list[str] = []
        self._prose: list[str] = []
        self._prose_start = 0
        self._is_reasoning = self._has_reasoned = False
        self._is_cut_off = self._has_skipped_code = False
        self._endless_strings = 0
        self._tag_line = -1

    def message(self) -> Message:
        self._leave_out(len(self.text), len(self.text))
        prose = "\n\n".join(filter(None, map(str.strip, self._prose)))
        return Message(
            self._blocks, prose, self._other_tags, self._is_cut_off, self._has_skipped_code
        )

    def read(self, state: StateBlock, line: int) -> int:
        """Read a line, with any fence that it opens. Return the last line that was read."""
        position = state.bMarks[line] + state.tShift[line]
        # A block quote moves the start of its lines past the ">".
        is_quoted = self.text[state.bMarks[line] - 1] != "\n"
        while mark := self._next_mark(state, line, position):
            position = mark.end()
            if mark["fence"] and is_quoted:
                self._has_skipped_code |= mark["tag"].lower() in self._tags
            elif mark["fence"]:
                position = self._read_fence(state, line, mark)
                while state.eMarks[line] < position - 1:
                    line += 1
            elif mark["slash"] is not None and self._is_a_tag(state, line, mark):
                self._read_reasoning_tag(mark)
                self._tag_line = line
        return line

    def _is_a_tag(self, state: StateBlock, line: int, mark: re.Match[str]) -> bool:
        """In the middle of a sentence, it is only spoken of."""
        if _INDENT.fullmatch(self.text, state.bMarks[line], mark.start()):
            return True
        if _INDENT.fullmatch(self.text, mark.end(), state.eMarks[line]):
            return True
        # "<think>Hm.</think>Here is the code."
        is_attached = line == self._tag_line or self.text[mark.start() - 1] != " "
        return self._is_reasoning and bool(mark["slash"]) and is_attached

    def _next_mark(self, state: StateBlock, line: int, position: int) -> re.Match[str] | None:
        start, end = state.bMarks[line] + state.tShift[line], state.eMarks[line] + 1
        if position == start and (tildes := _TILDES.match(self.text, start, end)):
            return tildes
        for mark in _MARK.finditer(self.text, position, end):
            if not (mark["fence"] and mark.start() > start and _MENTION.fullmatch(mark["words"])):
                return mark
        return None

    def _read_reasoning_tag(self, mark: re.Match[str]) -> None:
        if mark["slash"] and not (self._is_reasoning or self._has_reasoned):
            # Some chat templates write the opening tag themselves, so all so far was reasoning.
            self._has_skipped_code |= bool(self._blocks)
            self._blocks, self._other_tags, self._prose = [], [], []
            self._prose_start = mark.start()
        self._leave_out(mark.start(), mark.end())
        self._is_reasoning, self._has_reasoned = not mark["slash"], True

    def _read_fence(self, state: StateBlock, line: int, opening: re.Match[str]) -> int:
        """Return where reading goes on."""
        tag, start = opening["tag"].lower(), opening.end()
        closing = self._closing(start, opening["fence"], tag)
        if closing is None and opening["fence"][0] == "~" and not tag:
            return start
        if self._is_reasoning or (closing and closing["reasoned"] is not None):
            self._has_skipped_code |= tag in self._tags
        elif closing is None:
            self._is_cut_off = tag in self._tags
        elif tag in self._tags:
            self._blocks.append(Block(tag, _code(state, line, opening.start(), closing.start())))
            self._leave_out(opening.start(), closing.end())
        else:
            self._other_tags.append(tag)
        return closing.end() if closing else len(self.text)

    def _closing(self, start: int, fence: str, tag: str) -> re.Match[str] | None:
        # At the start of a line, or at the end of one.
        mark = fence[0]
        ends = rf"^[ \t]*+{fence}{mark}*+" + rf"|(?<!`){fence}`*+(?=[ \t]*+$)" * (mark == "`")
        # A draft may be dropped half written, and its fence with it.
        if self._is_reasoning:
            reasoned = rf"^(?=[ \t]*+</{_REASONING})|(?=</{_REASONING}[ \t]*+$)"
        else:
            reasoned = rf"^(?=</{_REASONING}$)" if tag in PYTHON_TAGS else "(?!)"
        closing = f"(?P<closing>{ends}|(?P<reasoned>{reasoned}))"
        if tag in RUNNABLE_TAGS and self._endless_strings < _ENDLESS_STRINGS:
            texts = _PYTHON_TEXT if tag in PYTHON_TAGS else _HERE_DOCUMENT
            for match in re.compile(f"{closing}|{texts}", re.M | re.S).finditer(self.text, start):
                if match["closing"] is not None:
                    return match
            self._endless_strings += 1
        # A string or here-document that never ends is the code's own mistake, and hides no fence.
        return re.compile(closing, re.M).search(self.text, start)

    def _leave_out(self, start: int, end: int) -> None:
        if not self._is_reasoning:
            self._prose.append(self.text[self._prose_start : start])
        self._prose_start = end


def _code(state: StateBlock, line: int, opening: int, closing: int) -> str:
    """The text between two fences, less the margin that an indented fence gives it."""
    first = last = line + 1
    while state.eMarks[last] < closing:
        last += 1
    tail = state.src[state.bMarks[last] : closing]
    lines = range(first, last + bool(tail.strip()))
    indents = [state.sCount[each] for each in lines if not state.isEmpty(each)]
    is_after_prose = opening > state.bMarks[line] + state.tShift[line]
    fence_indent = state.blkIndent if is_after_prose else state.sCount[line]
    # A long string may have lines to the left of the fence.
    margin = max(min(indents), min(indents[0], fence_indent)) if indents and fence_indent else 0
    code = state.getLines(first, lines.stop, margin, keepLastLF=True)
    return code[: closing - state.eMarks[last] - 1] if tail.strip() else code


def _line_rule(state: StateBlock, line: int, _end: int, is_only_asked: bool) -> bool:
    if not is_only_asked:
        state.line = state.env["reader"].read(state, line) + 1
    return True


_MARKDOWN = MarkdownIt("zero", {"maxNesting": 50}).enable(["blockquote", "list", "hr"])
# Code must arrive as it was written.
_MARKDOWN.disable("normalize")
# Any line with no ">" ends a quote. Markdown's "lazy" lines would take quadratic time.
_MARKDOWN.block.ruler.at("paragraph", _line_rule, {"alt": ["blockquote"]})
