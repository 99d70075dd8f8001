"""What an operation tells the agent: a line of JSON, then a row for each line, match or name."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from approvals import limits
from approvals.file_api.masked_text import width_of
from approvals.policy.sensitive.masking import Piece
from sandbox.jobs import Outcome

VERSION = 1


@dataclass(frozen=True)
class Replied(Outcome):
    """Its values were found in whole files. A scan of the output alone would miss some."""

    pieces: Sequence[Piece] = ()


class Reply:
    def __init__(self) -> None:
        self.facts: dict[str, object] = {}
        self._rows: list[Piece] = []
        self._room = limits.FILE_REPLY_LENGTH

    @property
    def pieces(self) -> list[Piece]:
        return [json.dumps({"version": VERSION} | self.facts), "\n", *self._rows]

    def add(self, *row: Piece) -> bool:
        """False if there is no room for it."""
        if (width := width_of(row) + 1) > self._room:
            return False
        self._rows += [*row, "\n"]
        self._room -= width
        return True


def quoted(name: Sequence[Piece]) -> Iterator[Piece]:
    """As a JSON string, since a file's name can hold anything."""

    def escaped(text: str) -> str:
        return json.dumps(text.replace("\0", "\n"), ensure_ascii=False)[1:-1]

    yield '"'
    for piece in name:
        yield escaped(piece) if isinstance(piece, str) else piece._replace(text=escaped(piece.text))
    yield '"'


def start_of(line: Sequence[Piece], room: int) -> Iterator[Piece]:
    """No cut falls inside a value."""
    for piece in line:
        if (width := width_of([piece])) > room:
            yield piece[:room] + "…" if isinstance(piece, str) else "…"
            return
        room -= width
        yield piece
