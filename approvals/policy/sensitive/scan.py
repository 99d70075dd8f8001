"""Finds the sensitive values in a text, or in one range of it."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from approvals.policy.sensitive import contacts, credentials, identifiers, own_patterns
from approvals.policy.sensitive.context import Context
from approvals.policy.sensitive.figures import Figures
from approvals.policy.sensitive.kinds import Hit, Kind
from approvals.policy.sensitive.text import LONGEST, Text

# Where values overlap, the earliest kind here names the hit. A team's own comes before all.
_PRIORITY = (Kind.SECRET, Kind.CARD, Kind.NATIONAL_ID, Kind.BANK_ACCOUNT)
_RANKS: dict[str, int] = {
    kind: rank for rank, kind in enumerate((*_PRIORITY, Kind.EMAIL, Kind.UPI, Kind.PHONE), 1)
}
# Most titles are only a few short words, which cannot be a value.
_FEW_WORDS = re.compile(r"(?:[A-Za-z]{1,15}[.,?!]?(?: |\Z)){0,30}")


class Scan:
    def __init__(self, text: str, patterns: Mapping[str, str] | None = None) -> None:
        """`patterns` are a team's own, by name. Each must have passed `check_pattern`."""
        self._length = len(text)
        self._text = Text(text)
        self._patterns = dict(patterns or {})
        self._found: dict[int, list[Hit]] = {}

    def hits(self, start: int = 0, end: int | None = None) -> list[Hit]:
        """The hits that overlap the range: whole, in order, and as a scan of all would give."""
        start, end = max(0, start), self._length if end is None else min(end, self._length)
        if start >= end:
            return []
        text = self._text
        # One wider, since the range may lie inside a colour code that lies inside a value.
        near = self._near(max(0, text.from_source(start) - 1), text.from_source(end) + 1)
        if text.size != self._length:
            near = [Hit(*text.to_source(hit.start, hit.end), hit.kind, hit.value) for hit in near]
        return [hit for hit in near if hit.start < end and hit.end > start]

    def _near(self, start: int, end: int) -> list[Hit]:
        text = self._text
        first, last = self._blocks_for(start, end)
        while True:
            found = [hit for block in range(first, last + 1) for hit in self._in_block(block)]
            hits = [hit for hit in self._merged(found) if hit.start < end and hit.end > start]
            if not hits:
                return hits
            low, high = self._blocks_for(hits[0].start, hits[-1].end)
            if first <= low and high <= last:
                return hits
            # A hit sticks out, and may merge with more. Doubling keeps a long chain linear.
            width = last - first
            first = max(0, low - width) if low < first else first
            last = min(text.blocks - 1, high + width) if high > last else last

    def _blocks_for(self, start: int, end: int) -> tuple[int, int]:
        """The first and last block in which a value that overlaps the range can start."""
        text = self._text
        if text.blocks == 1:
            return 0, 0
        limit = max(0, start - 2 * LONGEST)
        line_start = text.written.rfind("\n", limit, start) + 1 or limit
        return text.block_at(line_start), text.block_at(end)

    def _in_block(self, block: int) -> list[Hit]:
        if block not in self._found:
            self._found[block] = list(self._find(block))
        return self._found[block]

    def _find(self, block: int) -> Iterator[Hit]:
        text = self._text
        start, end = text.span(block)
        for name, pattern in self._patterns.items():
            yield from own_patterns.find(text, start, end, name, pattern)
        if _FEW_WORDS.fullmatch(text.plain):
            return
        context, figures, private_keys = self._detectors
        labelled = list(context.values(block))
        yield from labelled
        yield from figures.values(block, {hit.start for hit in labelled if hit.kind == Kind.CARD})
        yield from private_keys.overlapping(block)
        yield from credentials.find(text, start, end)
        yield from identifiers.find(text, context, start, end)
        yield from contacts.find(text, context, start, end)

    @cached_property
    def _detectors(self) -> tuple[Context, Figures, credentials.PrivateKeys]:
        context = Context(self._text)
        return context, Figures(self._text, context), credentials.PrivateKeys(self._text)

    def _merged(self, found: list[Hit]) -> Iterator[Hit]:
        group: list[Hit] = []
        end = 0
        for hit in sorted(found):
            if group and hit.start >= end:
                yield self._as_one(group, end)
                group = []
            group.append(hit)
            end = max(end, hit.end)
        if group:
            yield self._as_one(group, end)

    def _as_one(self, group: list[Hit], end: int) -> Hit:
        if len(group) == 1:
            return group[0]
        start = group[0].start
        best = min(group, key=lambda hit: (_RANKS.get(hit.kind, 0), hit.start - hit.end))
        if (best.start, best.end) == (start, end):
            return best
        return Hit(start, end, best.kind, self._text.written[start:end])
