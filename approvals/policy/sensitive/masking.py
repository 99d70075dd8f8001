"""Splits text into its sensitive values and the rest, so that no cut falls inside a value."""

import hashlib
import hmac
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from approvals.policy.sensitive.kinds import TAG_LENGTH, TAG_LETTERS, Kind
from approvals.policy.sensitive.known import known_hits
from approvals.policy.sensitive.scan import Scan

LOOSE_END_LENGTH = 200
STEP_LENGTH = 256 * 1024
_LOOSE_END = re.compile(
    r"""(?: [+(]?\d[\d ().-]{5,}        # a number in groups
          | \b[A-Z]{2}\ ?\d\d[A-Z\d ]*  # an IBAN, or a National Insurance number
          | (?=\S*[\d@])[^\s,;]{6,}     # a word with a digit, or an address
          | [^\s,;]{12,}                # a key
        )\Z""",
    re.VERBOSE,
)
_WIDE = re.compile(rb"(?:[\t\n\r -~]\0){8,}+[\t\n\r -~]?")
_NUMBERS = (Kind.CARD, Kind.BANK_ACCOUNT, Kind.NATIONAL_ID, Kind.PHONE)
_CUT = "\n[… {:,} characters cut …]\n"


class Value(NamedTuple):
    kind: str
    text: str
    placeholder: str

    @property
    def masked(self) -> str:
        """It keeps its line ends, so that every line keeps its number."""
        return self.placeholder + "\n" * self.text.count("\n")


Piece = str | Value


@cache
def scanner_version() -> str:
    """It changes whenever the scan, or a library that it asks, may come to find other values."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    libraries = [version(name).encode() for name in ("phonenumberslite", "python-stdnum")]
    return hashlib.sha256(b"\0".join([*sources, *libraries])).hexdigest()


def joined(pieces: Iterable[Piece], hides: Callable[[Value], bool]) -> str:
    return "".join(
        piece if isinstance(piece, str) else piece.masked if hides(piece) else piece.text
        for piece in pieces
    )


def text_of(content: bytes) -> str:
    """A file in UTF-16 has a NUL after each digit, which would hide its values."""
    if b"\0" in content:
        content = _WIDE.sub(lambda match: match[0][::2], content)
    return content.decode(errors="replace")


def values_in(pieces: Iterable[Piece]) -> list[Value]:
    return [piece for piece in pieces if isinstance(piece, Value)]


def without_loose_end(pieces: Sequence[Piece]) -> list[Piece]:
    """For text that broke off. Half a value fails its checksum, and would pass for none."""
    if not pieces or not isinstance(last := pieces[-1], str):
        return list(pieces)
    loose = _LOOSE_END.search(last, max(0, len(last) - LOOSE_END_LENGTH))
    return [*pieces[:-1], f"{last[: loose.start()]}…" if loose else last]


@dataclass(frozen=True)
class Masker:
    # A session's own, so that a placeholder tells nothing to whoever can guess values.
    key: bytes
    patterns: Mapping[str, str]
    # Gives the placeholders of values that are masked even with no label. It is seldom called.
    known: Callable[[], Collection[str]] = tuple

    def pieces(self, text: str, start: int = 0) -> list[Piece]:
        """What comes before `start` is read only as context."""
        return self._split(Scan(text, self.patterns), text, (start, len(text)))[0] if text else []

    def values(self, text: str) -> Iterator[Value]:
        """A step at a time. One that lies across two steps comes twice."""
        scan = Scan(text, self.patterns)
        for start in range(0, len(text), STEP_LENGTH):
            (pieces,) = self._split(scan, text, (start, min(start + STEP_LENGTH, len(text))))
            yield from values_in(pieces)

    def excerpts(self, text: str) -> Callable[[int, int], list[Piece]]:
        """Gives the pieces of any range. A value that sticks out keeps its placeholder."""
        scan = Scan(text, self.patterns)

        def excerpt(start: int, end: int) -> list[Piece]:
            at = min([start, *(hit.start for hit in scan.hits(start, start + 1))])
            kept: list[Piece] = []
            for piece in self._split(scan, text, (at, end))[0]:
                whole = piece if isinstance(piece, str) else piece.text
                if part := whole[max(0, start - at) : max(0, end - at)]:
                    kept.append(part if isinstance(piece, str) else piece._replace(text=part))
                at += len(whole)
            return kept

        return excerpt

    def each(self, names: Sequence[str]) -> list[list[Piece]]:
        """For a list of names, which is read as one column."""
        found: list[list[Piece]] = [[]]
        # A name can hold a line end, and a value can span several. Neither can hold a NUL.
        for piece in self.pieces("\n".join(name.replace("\n", "\0") for name in names)):
            parts: list[Piece] = [*piece.split("\n")] if isinstance(piece, str) else []
            if isinstance(piece, Value):
                parts += [piece._replace(text=part) for part in piece.text.split("\n")]
            found[-1].append(parts[0])
            found.extend([part] for part in parts[1:])
        return found[: len(names)]

    def of_output(self, output: bytes, length: int, unread: int = 0) -> list[Piece]:
        """`unread` is how many bytes are missing from its middle."""
        size = len(output) + unread
        mark = f"\n[… the middle of {size:,} bytes is cut …]\n" if size > 4 * length else _CUT
        return self.ends(text_of(output), length, mark)

    def ends(self, text: str, length: int, mark: str = _CUT) -> list[Piece]:
        """The head and the tail. They fit in `length` whichever of their values are masked."""
        scan, size = Scan(text, self.patterns), len(text)
        if size <= length:
            (whole,) = self._split(scan, text, (0, size))
            if sum(map(_widest, whole)) <= length:
                return whole
        half = (length - len(mark.format(size))) // 2
        first, last = self._split(scan, text, (0, min(half, size)), (max(0, size - half), size))
        head = list(_fitting(first, half))
        tail = list(_fitting(reversed(last), half, from_the_end=True))[::-1]
        kept = len(joined([*head, *tail], hides=lambda _: False))
        return [*head, mark.format(size - kept), *tail]

    def _split(self, scan: Scan, text: str, *ranges: tuple[int, int]) -> list[list[Piece]]:
        """The pieces of each range."""
        found = sorted({hit for start, end in ranges for hit in scan.hits(start, end)})
        hits = sorted([*found, *known_hits(text, ranges, found, self._kind_of)])
        split = []
        for start, end in ranges:
            pieces: list[Piece] = []
            at = start
            for hit in (each for each in hits if each.start < end and each.end > start):
                placeholder = self._placeholder(hit.kind, hit.value)
                pieces += [
                    text[at : hit.start],
                    Value(str(hit.kind), text[hit.start : hit.end], placeholder),
                ]
                at = hit.end
            split.append([piece for piece in (*pieces, text[at:end]) if piece])
        return split

    def _kind_of(self, digits: str) -> str | None:
        for kind in _NUMBERS if self._known else ():
            if self._placeholder(kind, digits) in self._known:
                return kind
        return None

    @cached_property
    def _known(self) -> Collection[str]:
        return self.known()

    def _placeholder(self, kind: str, value: str) -> str:
        named = f"{kind}:{value}".encode(errors="replace")
        digest = hmac.digest(self.key, named, "sha256")[:TAG_LENGTH]
        return f"[{kind}:{digest.translate(_AS_LETTERS).decode()}]"


_AS_LETTERS = bytes(ord(TAG_LETTERS[byte % len(TAG_LETTERS)]) for byte in range(256))


def _widest(piece: Piece) -> int:
    return len(piece) if isinstance(piece, str) else max(len(piece.text), len(piece.masked))


def _fitting(pieces: Iterable[Piece], room: int, *, from_the_end: bool = False) -> Iterator[Piece]:
    for piece in pieces:
        if _widest(piece) > room:
            if isinstance(piece, str):
                yield piece[len(piece) - room :] if from_the_end else piece[:room]
            return
        room -= _widest(piece)
        yield piece
