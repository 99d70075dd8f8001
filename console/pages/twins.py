"""How a request's code differs from the one just read, if the two are nearly the same."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import groupby
from uuid import UUID

from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals import diffs
from approvals.models import Request, User
from approvals.policy.findings import Finding
from approvals.queries import reveals
from approvals.queries.access import readable_requests
from approvals.queries.masks import Mask
from console.pages.comparisons import Comparison, DrawnLine, changes_between
from console.pages.listing import CodeMask, length_of
from sandbox.blocks import Block

# Of the two codes' characters, the share that near twins have in common.
LEAST_SHARED = 0.6
# A longer diff is no quicker to read than the code.
MOST_CHANGED_LINES = 40
MOST_CHANGED_LENGTH = 8_000
FINDINGS_NAMED = 3

_WORDS = re.compile(r"\w+|\s+|.")


@dataclass(frozen=True)
class Twin:
    other: Request
    comparison: Comparison
    new_findings: list[Finding]

    @property
    def named_findings(self) -> list[Finding]:
        return self.new_findings[:FINDINGS_NAMED]

    @property
    def unnamed_findings(self) -> int:
        return len(self.new_findings[FINDINGS_NAMED:])

    @property
    def lines(self) -> list[DrawnLine]:
        """Where a line took another's place, the part that changed is marked."""
        changes = self.comparison.changes or []
        lines = self.comparison.lines
        for old, new in _replaced(changes):
            texts = changes[old].text, changes[new].text
            # Any other line needs the marks that it has already.
            if all(text.isascii() and text.isprintable() and text[-1:] != " " for text in texts):
                before, after = _with_changes_marked(*texts)
                lines[old] = lines[old]._replace(html=before)
                lines[new] = lines[new]._replace(html=after)
        return lines


def twin_of(request: Request, last_read: str, user: User, code_mask: CodeMask) -> Twin | None:
    """`last_read` is the browser's word, so it may name anything."""
    try:
        others = readable_requests(user).exclude(id=request.id).filter(id=UUID(last_read))
    except ValueError:
        return None
    other = others.select_related("verdict__revision").first()
    if other is None or other.verdict is None or request.verdict is None:
        return None
    old, new = other.revision.blocks, request.revision.blocks
    # Erased code has no blocks.
    if not (old and new) or abs(length_of(old) - length_of(new)) > 2 * MOST_CHANGED_LENGTH:
        return None
    changes = changes_between(request.team_id, old, new)
    if changes is None or not _is_small(changes, length_of([*old, *new])):
        return None
    if changes:
        masked = CodeMask(Mask(other.session), reveals.must_decide(user, other)).blocks(old)
        shown = code_mask.blocks(new)
        # Each session has its own placeholders, so a line that both have is shown in one way.
        shared = dict(zip(_lines(new), _lines(shown), strict=True))
        before = [_sharing(*pair, shared) for pair in zip(old, masked, strict=True)]
        changes = changes_between(request.team_id, before, shown)
    seen = set(map(_gist, other.verdict.findings))
    found = [each for each in request.verdict.findings if _gist(each) not in seen]
    return Twin(other, Comparison(changes, code_mask.mask), code_mask.findings(found))


def _lines(blocks: Sequence[Block]) -> list[str]:
    return [line for block in blocks for line in block.code.split("\n")]


def _sharing(block: Block, masked: Block, shared: Mapping[str, str]) -> Block:
    lines = zip(block.code.split("\n"), masked.code.split("\n"), strict=True)
    return replace(block, code="\n".join(shared.get(line, own) for line, own in lines))


def _gist(finding: Finding) -> object:
    """One that has only moved to another line is not new."""
    return finding.category, finding.message, finding.paths, finding.harm, finding.targets


def _is_small(changes: Sequence[diffs.Line], length: int) -> bool:
    removed, added = ([line.text for line in changes if line.mark == mark] for mark in "-+")
    old, new = "\n".join(removed), "\n".join(added)
    if len(removed + added) > MOST_CHANGED_LINES or len(old + new) > MOST_CHANGED_LENGTH:
        return False
    # Word by word, or a short program with another file's name would count as unrelated.
    words = _WORDS.findall(old)
    matches = SequenceMatcher(None, words, _WORDS.findall(new)).get_matching_blocks()
    kept = sum(len(word) for start, _, size in matches for word in words[start : start + size])
    return len(old + new) - 2 * kept <= (1 - LEAST_SHARED) * length


def _replaced(changes: Sequence[diffs.Line]) -> Iterator[tuple[int, int]]:
    """The positions of each removed line and of the one in its place."""
    removed: list[int] = []
    for mark, run in groupby(range(len(changes)), lambda at: changes[at].mark):
        places = list(run)
        if mark == "+":
            yield from zip(removed, places, strict=False)
        removed = places if mark == "-" else []


def _with_changes_marked(before: str, after: str) -> Iterator[SafeString]:
    old, new = _WORDS.findall(before), _WORDS.findall(after)
    start = diffs.common_start(old, new)
    end = diffs.common_start(old[start:][::-1], new[start:][::-1])
    for words in (old, new):
        parts = words[:start], words[start : len(words) - end], words[len(words) - end :]
        yield format_html('{}<span class="changed">{}</span>{}', *map("".join, parts))
