"""Code as a reviewer reads it: masked for this reader, with each finding at its line."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from approvals.digests import KernelState
from approvals.models import Request
from approvals.policy.findings import Finding
from approvals.policy.sensitive.masking import Piece, joined
from approvals.queries import kernels
from approvals.queries.masks import Mask
from console.pages import markup, scans
from console.pages.renderings import renderings
from console.templatetags.mayrun import category_label, sentence
from sandbox.blocks import Block

# Of a kernel's earlier cells, newest first. One that does not fit has only its link.
CELLS_LENGTH = 60_000

_IMPORT = re.compile(r"\s*(import|from)\s[^;]*")


@dataclass(frozen=True)
class Listing:
    block: Block
    line_count: int
    html: SafeString


@dataclass(frozen=True)
class CodeMask:
    """Masks the values in a session's code, unless its reader has to decide on it."""

    mask: Mask
    must_decide: bool

    @property
    def team_id(self) -> int:
        return self.mask.session.team_id

    def blocks(self, blocks: Sequence[Block]) -> list[Block]:
        codes = self._texts([block.code for block in blocks])
        return [replace(block, code=code) for block, code in zip(blocks, codes, strict=True)]

    def findings(self, findings: Sequence[Finding]) -> list[Finding]:
        messages = self._texts([finding.message for finding in findings])
        return [replace(each, message=text) for each, text in zip(findings, messages, strict=True)]

    def _texts(self, texts: list[str]) -> list[str]:
        if self.must_decide or not texts:
            return texts
        return [joined(each, self.mask.hides_in_words) for each in pieces_of(texts, self.mask)]


def pieces_of(texts: list[str], mask: Mask) -> list[list[Piece]]:
    masker, size = mask.masker, sum(map(len, texts))
    return renderings.unless_quick(
        mask.session.team_id, scans.pieces, masker.key, masker.patterns, texts, size=size
    )


def length_of(blocks: Iterable[Block]) -> int:
    return sum(len(block.code) for block in blocks)


def marked_up(text: str) -> SafeString:
    """One line, uncoloured, with its hidden characters shown."""
    return mark_safe(markup.one_line(text))


def listings(
    team_id: int, blocks: Sequence[Block], findings: Iterable[Finding], anchor: str
) -> list[Listing]:
    if not blocks:  # Erased code has none.
        return []
    counts = list(map(markup.line_count, blocks))
    notes: dict[tuple[int, int], str] = defaultdict(str)
    for finding in findings:
        label, message = escape(category_label(finding.category)), sentence(finding.message)
        # Not a SafeString, which a worker could not unpickle.
        note = f'<p class="finding"><strong>{label}</strong> <span>{message}</span></p>'
        notes[finding.block, min(finding.line, counts[finding.block])] += note
    arguments = list(blocks), dict(notes), anchor
    written = renderings.of(
        team_id, markup.coloured, *arguments, size=length_of(blocks), instead=markup.plain
    )
    return list(map(Listing, blocks, counts, map(mark_safe, written)))


def main_findings(blocks: Sequence[Block], findings: Iterable[Finding]) -> list[Finding]:
    """One of each category: the first, but a use of a library before the import of it."""
    lines_of = cache(lambda index: blocks[index].code.split("\n") if index < len(blocks) else [])

    def is_import(finding: Finding) -> bool:
        return any(map(_IMPORT.fullmatch, lines_of(finding.block)[finding.line - 1 : finding.line]))

    ranked = sorted(findings, key=lambda each: (is_import(each), each))
    return sorted({finding.category: finding for finding in reversed(ranked)}.values())


@dataclass(frozen=True)
class ShownCell:
    number: int
    request: Request
    listings: list[Listing]


def shown_cells(kernel: KernelState, code_mask: CodeMask) -> list[ShownCell]:
    cells, room = [], CELLS_LENGTH
    runs = kernels.cells_before(code_mask.mask.session, kernel)
    for number, run in reversed(list(enumerate(runs, 1))):
        blocks, code = run.verdict.revision.blocks, []
        if (size := length_of(blocks)) <= room:
            room -= size
            masked = code_mask.blocks(blocks), code_mask.findings(run.verdict.findings)
            code = listings(code_mask.team_id, *masked, f"cell-{number}-")
        cells.append(ShownCell(number, run.request, code))
    return cells[::-1]
