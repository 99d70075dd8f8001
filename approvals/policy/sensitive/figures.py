"""Numbers that could as well be ordinary: a checksum and their neighbours decide.

One random number in ten passes a checksum. So a number that passes counts only if most of those in
its column or its list pass too, or if it stands alone.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import lru_cache

from approvals.policy.sensitive import checks
from approvals.policy.sensitive.context import Context
from approvals.policy.sensitive.kinds import Hit, Kind
from approvals.policy.sensitive.labels import Topic
from approvals.policy.sensitive.text import Shape, Text

_FIGURE = Shape(
    r"(?:^|[^0-9.]|[^0-9]\.)(?:[2-9][0-9]{11}|1[0-9]{14}(?:[0-9]{1,3})?\b"
    r"|[0-9]{4}[ .-][0-9]{4}[ .-][0-9]{4}|[0-9]{4}[ -][0-9]{6}[ -][0-9]{4}"
    r"|[0-9]{3} [0-9]{3} [0-9]{4}\b|[6-9][0-9]{4} [0-9]{5}(?:[^0-9.]|\.\D|\.?$))",
    r"""[0-9] (?<![A-Za-z0-9].) (?<!\d\..) (?:
        (?: (?<!1)\d{11,18}+ | \d{14,17}+ ) (?!\d) (?: (?=\.0+(?!\d)) | (?![A-Za-z0-9]|\.\d) )
      | (?<![0-9a-fA-F]{4}-.) \d{3} (?:
            ([.-]) (?: \d{4}\1\d{4} (?:\1\d{4}(?:\1\d{3})? | \1\d{1,3} | \d)? | \d{6}\1\d{4,5} )
          | ([ ]) \d{6}[ ]\d{4,5}
          | (?<![\s\[]\d{4}[ ].{4}) (?<!^\d{4}[ ].{4}) ([ ]) \d{4}[ ]\d{4}
            (?: [ ]\d{4}(?:[ ]\d{3})? | [ ]\d{1,3} | \d | | (?:[ ]\d{4}){2,3}? )
            (?![ ]\d{4}(?![\d/-]|\.\d))
        ) (?![A-Za-z0-9]|[.-]\d|-[0-9a-fA-F]{4})
      | (?<!\d[ -].) ( \d\d[ ]\d{3}[ ]\d{4} | \d{4}[ ]\d{5} ) (?![A-Za-z0-9]|[ .-]\d)
    )""",
)
# Read backwards from the number: its key, or the word that leads to it in a sentence.
_LEAD = re.compile(r"""[ "']{0,3}[:=]["']?([A-Za-z_]*)| (htiw|gnisu|no|ot|morf|rof|si|yb|aiv) """)
_YEARS = re.compile(r"(?:(?:19|20)\d\d\D?)+")
_IN_UUID = re.compile(r"-[0-9a-fA-F]{4}-")
# NumPy prints an array with spaces, in brackets, and in lines of up to 75 characters.
_ARRAY_ROW = re.compile(r"(?:.*\[[\d .-]*| [\d .-]*)@[\d .-]*\].*|.*\[[\d .-]*@[\d .-]*")
_WRAPPED_ROW = re.compile(r" [\d -]{64,74}")
# Five and six groups of four digits: a card beside a year, an amount or an index.
_FIVE_GROUPS, _SIX_GROUPS = 24, 29
_SAMPLE = 12
# In place of a column's number, for numbers that share a line.
_LIST = -1

# Numbers of one length and spacing, after the same words, at the same place in their lines.
_Column = tuple[int, bool, str, int]
_Line = list[tuple[_Column, re.Match[str]]]
_Groups = dict[_Column, list[re.Match[str]]]


class Figures:
    def __init__(self, text: Text, context: Context) -> None:
        self._text, self._context = text, context
        self._groups: dict[int, _Groups] = {}

    def values(self, block: int, known: Container[int]) -> Iterator[Hit]:
        """`known` has the starts of the values that a label has already pointed out."""
        for column, everyone in self._in_block(block).items():
            members = [match for match in everyone if match.start() not in known]
            if len(members) < _SAMPLE and not any(map(self._hit, members)):
                continue
            sample = self._sample(block, column)
            if not _mostly_valid(sample, column):
                members = _cards_that_alternate(everyone) if column[:2] == (13, True) else []
            for hit in filter(None, map(self._hit, members)):
                topic = self._context.topic_at(hit.start, hit.end)
                if topic is not Topic.ORDINARY and not (topic is Topic.ID and column[1]):
                    yield hit

    def _sample(self, block: int, column: _Column) -> list[str]:
        members = self._in_block(block)[column]
        if len(members) < _SAMPLE:
            # The column may go on in the next block, or have begun in the last.
            near = range(max(0, block - 1), min(self._text.blocks, block + 2))
            members = [match for other in near for match in self._in_block(other).get(column, [])]
        # A number that is repeated is one piece of evidence.
        distinct = list(dict.fromkeys(match[0] for match in members))
        return distinct[:: max(1, len(distinct) // _SAMPLE)]

    def _in_block(self, block: int) -> _Groups:
        if block not in self._groups:
            self._groups[block] = _grouped(self._lines(block))
        return self._groups[block]

    def _lines(self, block: int) -> list[_Line]:
        plain = self._text.plain
        done, end = self._text.span(block)
        lines: list[_Line] = []
        for match in _FIGURE.matches(self._text, done, end):
            start, after = match.span()
            if not lines or plain.find("\n", done, start) >= 0:
                lines.append([])
            done, before, bare = after, plain[start - 1 : start], match.lastindex is None
            if before in "\n":
                key = "alone" if plain[after : after + 1] in "\r\n" else ""
            elif before in ",\t":
                key = ""
            else:
                lead = _LEAD.match(plain[max(0, start - 24) : start][::-1])
                key = lead[lead.lastindex or 0] if lead else ""
            # Cards and 64-bit ids both vary in length.
            size, longest = after - start, 13 if bare else 15
            size = longest if longest < size < _FIVE_GROUPS else size
            lines[-1].append(((size, bare, key, 0), match))
        return lines

    def _hit(self, match: re.Match[str]) -> Hit | None:
        found = _read(match[0])
        if found is None:
            return None
        plain, start = self._text.plain, match.start()
        before = plain[max(0, start - 6) : start]
        is_negative = before[-1:] == "-" and not before[-2:-1].isalnum()
        if is_negative or before[-1:] == "+" or _IN_UUID.fullmatch(before):
            return None
        if " " in match[0] and self._is_in_array(*match.span()):
            return None
        return Hit(start + found.start, start + found.end, found.kind, found.value)

    def _is_in_array(self, start: int, end: int) -> bool:
        text = self._text
        before = text.plain[text.line_start(start, 80) : start]
        after = text.plain[end : text.line_end(end, 80)]
        if end - start < _FIVE_GROUPS:
            return before.rstrip()[-1:] == "[" and after[:1] == "]"
        row = before + text.plain[start:end] + after
        return bool(_ARRAY_ROW.fullmatch(f"{before}@{after}") or _WRAPPED_ROW.fullmatch(row))


def _grouped(lines: list[_Line]) -> _Groups:
    """Many numbers on one line are a list. A few on each of several lines are columns."""
    groups: _Groups = defaultdict(list)
    for line in lines:
        if len(line) == 1:
            groups[line[0][0]].append(line[0][1])
            continue
        alike: _Groups = {}
        for column, match in line:
            alike.setdefault(column, []).append(match)
        for column, matches in alike.items():
            if len(matches) == 1:
                groups[column] += matches
            elif len(matches) > 3 or len(lines) == 1:
                groups[(*column[:3], _LIST)] += matches
            else:
                for place, match in enumerate(matches):
                    groups[(*column[:3], place)].append(match)
    return groups


@lru_cache(maxsize=1024)
def _read(written: str) -> Hit | None:
    """Its places count from the start of what is written."""
    digits = checks.digits_of(written)
    if len(digits) == 10:
        return _ten_digits(written, digits)
    if len(written) >= _FIVE_GROUPS:
        return _card_among_groups(written)
    if digits != written and _YEARS.fullmatch(written):
        return None
    if len(digits) > 12 and checks.is_card(digits):
        return Hit(0, len(written), Kind.CARD, digits)
    # A short last group may be another number, such as the card's code or its expiry.
    if digits != written and len(digits) == 19 and checks.is_card(digits[:16]):
        return Hit(0, 19, Kind.CARD, digits[:16])
    if len(digits) == 12 or (12 < len(digits) < 16 and written[14:15] == " " == written[9]):
        if "." not in written and checks.is_aadhaar(digits[:12]):
            return Hit(0, min(14, len(written)), Kind.NATIONAL_ID, digits[:12])
        if len(digits) == 12 and checks.is_card(digits):
            return Hit(0, len(written), Kind.CARD, digits)
    return None


def _card_among_groups(written: str) -> Hit | None:
    """Where two readings pass, the hit covers both."""
    readings = {at: written[at : at + 19].replace(" ", "") for at in range(0, len(written) - 18, 5)}
    starts = [at for at, digits in readings.items() if checks.is_card(digits)]
    return Hit(starts[0], starts[-1] + 19, Kind.CARD, readings[starts[0]]) if starts else None


def _ten_digits(written: str, digits: str) -> Hit | None:
    if written[5] == " ":
        is_round = digits[:5] == digits[5:] or digits[3:5] == digits[8:] == "00"
        is_phone = digits[0] >= "6" and not is_round
    else:
        is_phone = "555" in (digits[:3], digits[3:6]) or checks.is_phone(digits, "1")
        if not is_phone and checks.is_nhs_number(digits):
            return Hit(0, len(written), Kind.NATIONAL_ID, digits)
    return Hit(0, len(written), Kind.PHONE, digits) if is_phone else None


def _cards_that_alternate(members: list[re.Match[str]]) -> list[re.Match[str]]:
    """Records that are printed one after another mix an order's number with a card's."""
    for start, step in ((0, 2), (1, 2), (0, 3), (1, 3), (2, 3)):
        some = members[start::step]
        if all(_read(match[0]) for match in some) and len({match[0] for match in some}) >= 3:
            return some
    return []


def _mostly_valid(sample: list[str], column: _Column) -> bool:
    size, bare, *_ = column
    if ((size == 12 and bare) or size == _SIX_GROUPS) and len(sample) < 3:
        return False  # These are too common to go by one checksum.
    if size <= 12 or size >= _FIVE_GROUPS:
        # Far more than one in ten random numbers passes, as a phone number or in one reading.
        allowed = len(sample) // 5
    else:
        allowed = max(1, len(sample) // 3) if bare and len(sample) > 1 else len(sample) // 2
    for written in sample:
        allowed -= _read(written) is None
        if allowed < 0:
            return False
    return True
