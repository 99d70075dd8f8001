"""Code as a reviewer reads it: every line, coloured, with its findings and nothing hidden."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from pygments.lexers import BashLexer, PythonLexer
from pygments.token import Token, _TokenType

from approvals.digests import KernelState
from approvals.models import Request, Session
from approvals.policy.findings import Finding
from approvals.policy.hidden_text import suspicious_characters
from approvals.queries import kernels
from console.templatetags.mayrun import category_label, sentence
from console.visible import symbol_for
from sandbox.blocks import Block, Language
from sandbox.magics import Kind, translate
from sandbox.network.asks import asks_in

# Past these it is shown whole, but plain: a lexer's time can grow with the square of its input.
COLOURED_LENGTH = {Language.PYTHON: 200_000, Language.SHELL: 20_000}
COLOURED_LINE_LENGTH = 2_000
# Of a kernel's earlier cells, newest first. One that does not fit has only its link.
CELLS_LENGTH = 60_000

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
_IMPORT = re.compile(r"\s*(import|from)\s[^;]*")

# Masks the values in some code, unless its reader has to decide on it.
Hide = Callable[[str], str]
Piece = tuple[str, str]  # style, text


@dataclass(frozen=True)
class Listing:
    block: Block
    line_count: int
    html: SafeString


def marked_up(text: str) -> SafeString:
    """One line, uncoloured, with its hidden characters shown."""
    return mark_safe("".join(_spans([("", text)])))


def listings(blocks: Sequence[Block], findings: Iterable[Finding], anchor: str) -> list[Listing]:
    by_line: dict[tuple[int, int], list[Finding]] = defaultdict(list)
    escapes = [_escapes(block) for block in blocks]
    lines = list(map(_lines, blocks, escapes))
    asks = {(ask.block, ask.line) for ask in asks_in(blocks)}
    for finding in findings:
        by_line[finding.block, min(finding.line, len(lines[finding.block]))].append(finding)
    return [
        Listing(
            block,
            len(lines[index]),
            # Not a template: a loop of 100,000 lines would take seconds there.
            mark_safe(
                "".join(
                    _line(
                        f"{anchor}{index}-{number}",
                        number,
                        html,
                        by_line.get((index, number)),
                        escapes[index].get(number),
                        is_ask=(index, number) in asks,
                    )
                    for number, html in enumerate(lines[index], 1)
                )
            ),
        )
        for index, block in enumerate(blocks)
    ]


def masked_blocks(blocks: Sequence[Block], hide: Hide) -> list[Block]:
    return [replace(block, code=hide(block.code)) for block in blocks]


def masked_findings(findings: Iterable[Finding], hide: Hide) -> list[Finding]:
    return [replace(finding, message=hide(finding.message)) for finding in findings]


def main_findings(blocks: Sequence[Block], findings: Iterable[Finding]) -> list[Finding]:
    """One of each category: the first, but a use of a library before the import of it."""
    imports = {
        (index, number)
        for index, block in enumerate(blocks)
        for number, line in enumerate(block.code.split("\n"), 1)
        if _IMPORT.fullmatch(line)
    }
    ranked = sorted(findings, key=lambda each: ((each.block, each.line) in imports, each))
    return sorted({finding.category: finding for finding in reversed(ranked)}.values())


def _line(
    anchor: str,
    number: int,
    html: str,
    findings: list[Finding] | None,
    kind: Kind | None,
    *,
    is_ask: bool,
) -> str:
    classes, body = "line", f"<code>{html}</code>"
    if kind in _LABELS:
        classes += f" escape {kind.name.lower()}"
        body += f'<span class="tag">{_LABELS[kind]}</span>'
    if not findings:
        return f'<div class="{classes}" data-n="{number}">{body}</div>'
    notes = "".join(
        format_html(
            '<p class="finding"><strong>{}</strong> <span>{}</span></p>',
            category_label(finding.category),
            sentence(finding.message),
        )
        for finding in findings
    )
    opening = f'<div class="{classes} flagged{" grant" * is_ask}" id="{anchor}" data-n="{number}">'
    # Filled once the page has loaded, if the line can be traced to an input or an output.
    origins = f'<div class="origins" data-origins="{anchor}"></div>'
    return f"{opening}{body}</div>{notes}{origins}"


def _escapes(block: Block) -> dict[int, Kind]:
    """The lines that are not Python. A lone carriage return would put the count out."""
    if block.language is not Language.PYTHON or re.search(r"\r(?!\n)", block.code):
        return {}
    found = (each for each in translate(block.code).escapes if each.kind in _LABELS)
    return {number: each.kind for each in found for number in each.lines}


def _lines(block: Block, escapes: dict[int, Kind]) -> list[str]:
    # A command's quotes and brackets must not colour the Python after it.
    texts = block.code.split("\n")
    python = "\n".join("" if number in escapes else text for number, text in enumerate(texts, 1))
    lines: list[list[Piece]] = [[]]
    for style, text in _pieces(replace(block, code=python)):
        first, *rest = text.split("\n")
        lines[-1].append((style, first))
        lines.extend([(style, part)] for part in rest)
    for number in escapes:
        lines[number - 1] = [("", texts[number - 1])]
    if block.code.endswith("\n"):
        lines.pop()
    return ["".join(_spans(line)) for line in lines]


def _pieces(block: Block) -> list[Piece]:
    code = block.code
    longest = max(map(len, code.split("\n")))
    if (
        block.is_code
        and len(code) <= COLOURED_LENGTH[block.language]
        and longest <= COLOURED_LINE_LENGTH
    ):
        tokens = _LEXERS[block.language].get_tokens_unprocessed(code)
        pieces = [(_style(kind), text) for _, kind, text in tokens]
        # What is read must be what runs, whatever a lexer makes of it.
        if "".join(text for _, text in pieces) == code:
            return pieces
    return [("", code)]


def _style(kind: _TokenType) -> str:
    return next((_STYLES[each] for each in reversed(kind.split()) if each in _STYLES), "")


def _spans(line: list[Piece]) -> Iterator[str]:
    suspicious = set(suspicious_characters("".join(text for _, text in line)))
    offset = 0
    for style, text in line:
        if suspicious:
            html = "".join(
                _marked(character) if at in suspicious else escape(character)
                for at, character in enumerate(text, offset)
            )
        else:
            html = escape(text)
        offset += len(text)
        # A span isolates right-to-left text, so that it cannot reorder the code around it.
        yield f'<span class="{style}">{html}</span>' if style or not text.isascii() else html


def _marked(character: str) -> str:
    name = unicodedata.name(character, "control character").lower()
    return format_html('<mark title="{}">{}</mark>', name, symbol_for(character))


@dataclass(frozen=True)
class ShownCell:
    number: int
    request: Request
    listings: list[Listing]


def shown_cells(session: Session, kernel: KernelState, hide: Hide) -> list[ShownCell]:
    cells, room = [], CELLS_LENGTH
    for number, run in reversed(list(enumerate(kernels.cells_before(session, kernel), 1))):
        blocks, code = run.verdict.revision.blocks, []
        if (size := sum(len(block.code) for block in blocks)) <= room:
            room -= size
            findings = masked_findings(run.verdict.findings, hide)
            code = listings(masked_blocks(blocks, hide), findings, f"cell-{number}-")
        cells.append(ShownCell(number, run.request, code))
    return cells[::-1]
