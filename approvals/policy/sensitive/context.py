"""Labels, wherever they stand: before a value, above it, or after it."""

from collections.abc import Iterator

from approvals.policy.sensitive import inline
from approvals.policy.sensitive.kinds import Hit
from approvals.policy.sensitive.labels import HARMLESS, Topic
from approvals.policy.sensitive.sequences import Lists, Series, Transposed
from approvals.policy.sensitive.split_frames import SplitFrames
from approvals.policy.sensitive.tables import Tables
from approvals.policy.sensitive.text import Text


class Context:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._sources: list[Lists | SplitFrames | Tables | Series] = [Lists(text)]
        if "columns" in text.plain:
            self._sources.append(SplitFrames(text))
        self._transposed = Transposed(text) if "  " in text.plain else None
        self._tables = Tables(text) if "\n" in text.plain else None
        if self._tables:
            self._sources += [self._tables, Series(text)]

    def values(self, block: int) -> Iterator[Hit]:
        """The values that a label points out."""
        start, end = self._text.span(block)
        for hit in inline.numbers(self._text, start, end):
            # In a row such as "card 4000…", the word may be the cell before an order's number.
            column = self._tables and self._tables.label_at(hit.start)
            if not column or column.topic not in HARMLESS:
                yield hit
        yield from inline.secrets(self._text, start, end)
        for source in self._sources:
            yield from source.values(block)
        if self._transposed:
            yield from self._transposed.values(block)

    def topic_at(self, start: int, end: int) -> Topic | None:
        """What the label of a value that was found by its shape says, if it has one."""
        label = None
        for source in self._sources:
            label = label or source.label_at(start)
        label = label or inline.label_before(self._text, start, end)
        return label.topic if label else None
