"""Turns code into HTML: every line, coloured, with nothing hidden.

Workers run this, so it imports no Django.
"""

import re
import time
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from html import escape
from itertools import accumulate

from pygments.lexers import BashLexer, PythonLexer
from pygments.token import Token, _TokenType

from approvals.policy.hidden_text import suspicious_characters
from console.visible import symbol_for
from sandbox.blocks import Block, Language
from sandbox.magics import Kind, translate
from sandbox.network.asks import asks_in

# For all the blocks of one language together. Past these they are shown whole, but plain: a lexer's
# time can grow with the square of its input.
COLOURED_LENGTH = {Language.PYTHON: 200_000, Language.SHELL: 20_000}
COLOURED_LINE_LENGTH = 2_000
# Of CPU time, for all the blocks.
COLOURING_SECONDS = 2.0
# Further hidden characters are spelled out with no highlight, which would be an element each.
MARKS = 10_000
# A browser lays out only those parts of longer code that are near the screen.
ROWS_IN_ONE_PIECE = 3_000
LINES_IN_A_PART = 200
# It also looks at each part for every frame, unless that lies in a part that is far off.
PARTS_IN_A_PART = 25
# For a guess at how many rows the lines wrap to.
ROW_LENGTH = 80

_LEXERS = {Language.PYTHON: PythonLexer(), Language.SHELL: BashLexer()}
_STYLES = {
    Token.Comment: "comment",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.String: "string",
    Token.Number: "number",
    Token.Name.Builtin: "builtin",
    Token.Name.Function: "builtin",
    Token.Name.Class: "builtin",
    Token.Name.Variable: "builtin",
}
_LABELS = {
    Kind.SHELL: "Shell command",
    Kind.NOTHING: "Does nothing",
    Kind.IPYTHON: "Does nothing outside Jupyter",
    Kind.IPYTHON_CELL: "Fails outside Jupyter",
}
_BLANK = '<span class="blank">{}</span>'

Piece = tuple[str, str]  # style, text
# The HTML of the findings at each block and line.
Notes = Mapping[tuple[int, int], str]


def coloured(blocks: Sequence[Block], notes: Notes, anchor: str) -> list[str]:
    """The HTML of each block."""
    languages = {each for each in _LEXERS if _fits(each, blocks)}
    return _blocks(blocks, notes, anchor, _Writer(languages))


def plain(blocks: Sequence[Block], notes: Notes, anchor: str) -> list[str]:
    return _blocks(blocks, notes, anchor, _Writer())


def one_line(text: str) -> str:
    return _Writer().line([("", text)])


def diff_lines(lines: Iterable[tuple[str, bool]]) -> list[str]:
    """Each comes with whether it changed. Then blanks could be the whole of the change."""
    writer = _Writer()
    return [
        writer.with_blanks(text) if has_changed else writer.line([("", text)])
        for text, has_changed in lines
    ]


def line_count(block: Block) -> int:
    return block.code.count("\n") + (not block.code.endswith("\n"))


def _fits(language: Language, blocks: Sequence[Block]) -> bool:
    code = "\n".join(block.code for block in blocks if block.language is language)
    return (
        len(code) <= COLOURED_LENGTH[language]
        and max(map(len, code.split("\n"))) <= COLOURED_LINE_LENGTH
    )


def _blocks(blocks: Sequence[Block], notes: Notes, anchor: str, writer: "_Writer") -> list[str]:
    asks = {(ask.block, ask.line) for ask in asks_in(blocks)}
    rows = sum(line_count(block) + len(block.code) // ROW_LENGTH for block in blocks)
    written = []
    for index, block in enumerate(blocks):
        texts, escapes = block.code.removesuffix("\n").split("\n"), _escapes(block)
        lines = []
        for number, html in enumerate(writer.lines(block, texts, escapes), 1):
            classes, body = "line", f"<code>{html}</code>"
            if kind := escapes.get(number):
                classes += f" escape {kind.name.lower()}"
                body += f'<span class="tag">{_LABELS[kind]}</span>'
            if (note := notes.get((index, number))) is None:
                lines.append(f'<div class="{classes}" data-n="{number}">{body}</div>')
                continue
            classes += " flagged" + " grant" * ((index, number) in asks)
            name = f"{anchor}{index}-{number}"
            # Filled once the page has loaded, if the line can be traced to an input or an output.
            origins = f'<div class="origins" data-origins="{name}"></div>'
            opening = f'<div class="{classes}" id="{name}" data-n="{number}">'
            lines.append(f"{opening}{body}</div>{note}{origins}")
        written.append("".join(_in_parts(lines, texts) if rows > ROWS_IN_ONE_PIECE else lines))
    return written


def _in_parts(lines: list[str], texts: list[str]) -> list[str]:
    rows = [1 + len(text) // ROW_LENGTH for text in texts]
    parts, rows = _gathered(lines, rows, LINES_IN_A_PART)
    return _gathered(parts, rows, PARTS_IN_A_PART)[0] if len(parts) > PARTS_IN_A_PART else parts


def _gathered(items: list[str], rows: list[int], count: int) -> tuple[list[str], list[int]]:
    """Parts of `count` items, and the rows of each."""
    places = [slice(start, start + count) for start in range(0, len(items), count)]
    sums = [sum(rows[place]) for place in places]
    return [
        f'<div class="part" data-rows="{total}">{"".join(items[place])}</div>'
        for place, total in zip(places, sums, strict=True)
    ], sums


def _escapes(block: Block) -> dict[int, Kind]:
    """The lines that are not Python. A lone carriage return would put the count out."""
    if block.language is not Language.PYTHON or re.search(r"\r(?!\n)", block.code):
        return {}
    found = (each for each in translate(block.code).escapes if each.kind in _LABELS)
    return {number: each.kind for each in found for number in each.lines}


class _Writer:
    """It holds what is left of the bounds, which all the code of a request shares."""

    def __init__(self, coloured: Iterable[Language] = ()) -> None:
        self._coloured = set(coloured)
        self._deadline = time.thread_time() + COLOURING_SECONDS
        self._marks_left = MARKS

    def lines(self, block: Block, texts: list[str], escapes: Mapping[int, Kind]) -> Iterable[str]:
        if block.language in self._coloured:
            # A command's quotes and brackets must not colour the Python after it.
            kept = ("" if number in escapes else text for number, text in enumerate(texts, 1))
            if lines := self._lexed(block.language, "\n".join(kept) + "\n"):
                return (
                    self.line([("", text)] if number in escapes else pieces)
                    for number, (text, pieces) in enumerate(zip(texts, lines, strict=True), 1)
                )
        return (
            escape(text) if text.isascii() and text.isprintable() else self.line([("", text)])
            for text in texts
        )

    def line(self, pieces: list[Piece]) -> str:
        hidden = list(suspicious_characters("".join(text for _, text in pieces)))[::-1]
        html = []
        ends = accumulate(len(text) for _, text in pieces)
        for (style, text), end in zip(pieces, ends, strict=True):
            start, done, parts = end - len(text), 0, []
            while hidden and hidden[-1] < end:
                at = hidden.pop() - start
                parts += [escape(text[done:at]), self._marked(text[at])]
                done = at + 1
            body = "".join(parts) + escape(text[done:])
            # A span isolates right-to-left text, so that it cannot reorder the code around it.
            is_span = style or not text.isascii()
            html.append(f'<span class="{style}">{body}</span>' if is_span else body)
        return "".join(html)

    def with_blanks(self, text: str) -> str:
        words = text.rstrip(" \t")
        blanks = text[len(words) :].replace(" ", "·")
        html = self.line([("", words)]) + (_BLANK.format(blanks) if blanks else "")
        marked = html.replace("\t", _BLANK.format("→"), self._marks_left)
        self._marks_left = max(0, self._marks_left - text.count("\t"))
        return marked.replace("\t", "→")

    def _lexed(self, language: Language, code: str) -> list[list[Piece]] | None:
        pieces: list[Piece] = []
        for _, kind, text in _LEXERS[language].get_tokens_unprocessed(code):
            # The clock costs more than a token does.
            if len(pieces) % 64 == 0 and time.thread_time() >= self._deadline:
                return None
            pieces.append((_style(kind), text))
        # What is read must be what runs, whatever a lexer makes of it.
        if "".join(text for _, text in pieces) != code:
            return None
        lines: list[list[Piece]] = [[]]
        for style, text in pieces:
            first, *rest = text.split("\n")
            lines[-1].append((style, first))
            lines.extend([(style, part)] for part in rest)
        return lines[:-1]

    def _marked(self, character: str) -> str:
        if not self._marks_left:
            return symbol_for(character)
        self._marks_left -= 1
        name = unicodedata.name(character, "control character").lower()
        return f'<mark title="{name}">{symbol_for(character)}</mark>'


@cache
def _style(kind: _TokenType) -> str:
    return next((_STYLES[each] for each in reversed(kind.split()) if each in _STYLES), "")
