"""Masks output that has several forms, such as the printed and the readable one.

Cleaning can part a value from its label, or bring the two together. So a value that is found in
any form is looked for, letter by letter, in all of them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from approvals.policy.sensitive.kinds import Hit, Kind
from approvals.policy.sensitive.known import known_hits
from approvals.policy.sensitive.masking import Masker, Piece
from approvals.policy.sensitive.readable import REPEATED
from approvals.policy.sensitive.scan import Scan
from approvals.policy.sensitive.terminal import drawn
from approvals.policy.sensitive.text import BLOCK, SHORTEST, Text

# A shorter value is masked only as a whole word. A longer one is looked up by this much of it.
_START = 8
# After this many comparisons in one block, the rest of the block is masked.
_COMPARISONS = 16 * BLOCK
_NOTE = REPEATED.partition(b"%")[0].decode()


def across(masker: Masker, printed: str, *cleaned: str, ends: int | None = None) -> Masker:
    """A masker for these texts. With `ends`, only that much of each end of one will be shown."""
    forms = dict.fromkeys([printed, *cleaned])
    if len(forms) == 1:
        return masker
    both = _Across(masker.key, masker.patterns, masker.known)
    # What cleaning took out may all have stood before the text that is shown.
    kept = min(len(form) - form.count(_NOTE) * 2 * len(REPEATED) for form in forms)
    both.read({form: len(form) if ends is None else ends + len(form) - kept for form in forms})
    return both


class _Spellings:
    """Finds any of a great many values in time that does not grow with their number."""

    def __init__(self) -> None:
        self._hits: dict[str, Hit] = {}
        self._lengths: dict[str, set[int]] = defaultdict(set)

    def add(self, written: str, hit: Hit) -> None:
        for line in [written] if written.isprintable() else map(drawn, written.splitlines()):
            if len(spelling := line.strip()) >= SHORTEST:
                self._hits.setdefault(spelling, hit)
                self._lengths[_key(spelling)].add(len(spelling))

    def find(self, text: Text, start: int, end: int) -> Iterator[Hit]:
        if not self._hits:
            return
        written, plain, comparisons = text.written, text.plain, 0
        for candidate in self._starts.finditer(written, start, end + SHORTEST - 1):
            at = candidate.start()
            lengths = [*self._lengths.get(written[at : at + _START], ())]
            if not plain[at - 1 : at].isalnum():
                short = self._lengths.get(written[at : at + SHORTEST], ())
                lengths += [n for n in short if not plain[at + n : at + n + 1].isalnum()]
            for length in lengths:
                comparisons += 1 + length // 64
                if hit := self._hits.get(spelling := written[at : at + length]):
                    yield Hit(at, at + len(spelling), hit.kind, hit.value)
            if comparisons > _COMPARISONS:
                stop = text.line_end(max(at, end - 1))
                yield Hit(at, stop, Kind.SECRET, written[at:stop])
                return

    @cached_property
    def _starts(self) -> re.Pattern[str]:
        letters = ("".join({key[n] for key in self._lengths}) for n in range(SHORTEST))
        return re.compile("(?={})".format("".join(f"[{re.escape(each)}]" for each in letters)))


def _key(spelling: str) -> str:
    return spelling[: _START if len(spelling) >= _START else SHORTEST]


class _ToldScan(Scan):
    told: _Spellings | None = None

    def _in_block(self, block: int) -> list[Hit]:
        told = self.told.find(self._text, *self._text.span(block)) if self.told else ()
        return [*super()._in_block(block), *told]


@dataclass(frozen=True)
class _Across(Masker):
    # By text. They are kept, so that no form is scanned twice.
    scans: dict[str, _ToldScan] = field(default_factory=dict)

    def read(self, reaches: Mapping[str, int]) -> None:
        """Takes the values from this much of each end of each text."""
        spellings = _Spellings()
        for text, reach in reaches.items():
            scan = self.scans[text] = _ToldScan(text, self.patterns)
            size = len(text)
            ranges = [(0, reach), (size - reach, size)] if 2 * reach < size else [(0, size)]
            found = sorted({hit for each in ranges for hit in scan.hits(*each)})
            for hit in [*found, *known_hits(text, ranges, found, self._kind_of)]:
                spellings.add(text[hit.start : hit.end], hit)
        for scan in self.scans.values():
            scan.told = spellings

    def _split(self, scan: Scan, text: str, *ranges: tuple[int, int]) -> list[list[Piece]]:
        return super()._split(self.scans[text], text, *ranges)
