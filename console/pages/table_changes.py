"""Which rows and columns two versions of a table share, in time that follows their size.

Rows are compared on the columns that both have. A row that cannot be paired counts as lost and
added, so a guess that fails overstates a change and never hides one.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from itertools import compress, islice
from operator import itemgetter, ne

from approvals.files.tables import JOINT, Table

_SAMPLE_ROWS = 1_000
_KEY_COLUMNS = 2
# How many cells may be read in all to pair rows that have no key.
_SEARCH_CELLS = 500_000
# A number with an exponent, or zeros after its last decimal. In 007 the zeros are part of a code.
_LONG_NUMBER = re.compile(
    r"\0(-?(?:0|[1-9]\d{0,29}+)(?:\.\d{1,30}+(?<=0)|(?:\.\d{1,30}+)?([eE])[+-]\d\d?))(?![^\0])",
    re.ASCII,
)

# Rows by their position in their table.
_Rows = dict[int, str]


@dataclass(frozen=True)
class Column:
    """Where a column is in each version, if it is there, and what each calls it."""

    old: int | None
    new: int | None
    old_name: str = ""
    new_name: str = ""

    @property
    def is_shared(self) -> bool:
        return self.old is not None and self.new is not None

    @property
    def name(self) -> str:
        return self.old_name or self.new_name


@dataclass
class TableChanges:
    columns: list[Column]
    old: list[str]
    new: list[str]
    lost: list[int] = field(default_factory=list)
    added: list[int] = field(default_factory=list)
    changed: list[tuple[int, int]] = field(default_factory=list)
    reformatted: list[tuple[int, int]] = field(default_factory=list)
    # In how many rows each changes, the rarest first, and one such row for each.
    changed_columns: dict[Column, int] = field(default_factory=dict)
    examples: list[tuple[int, int]] = field(default_factory=list)
    emptied_cells: int = 0
    # Known only if no row is lost, added or changed.
    is_reordered: bool = False


def compare(before: Table | None, after: Table | None) -> TableChanges:
    tables = [table for table in (before, after) if table]
    has_header = len({table.width for table in tables}) > 1 or not any(
        table.starts_with_data for table in tables
    )
    old, new = (table.rows[has_header:] if table else [] for table in (before, after))
    old_names, new_names = (
        [] if table is None else table.header if has_header else [""] * table.width
        for table in (before, after)
    )
    changes = TableChanges(_columns(old_names, new_names, old, new), old, new)
    if shared := [column for column in changes.columns if column.is_shared]:
        old = _only([column.old or 0 for column in shared], old, len(old_names))
        new = _only([column.new or 0 for column in shared], new, len(new_names))
        _match_rows(changes, shared, old, new)
    else:
        changes.lost, changes.added = list(range(len(old))), list(range(len(new)))
    return changes


def cell(row: str, position: int | None) -> str:
    cells = [] if position is None else row.split(JOINT, position + 1)[position:]
    return cells[0] if cells else ""


def plain(row: str) -> str:
    """With each number in its shortest form."""
    return _LONG_NUMBER.sub(_shortest, JOINT + row)[1:]


def _shortest(number: re.Match[str]) -> str:
    digits = f"{Decimal(number[1]):f}" if number[2] else number[1]
    return JOINT + (digits.rstrip("0").rstrip(".") if "." in digits else digits)


def _columns(
    old_names: list[str], new_names: list[str], old: list[str], new: list[str]
) -> list[Column]:
    """A column is known by its name, or else by the values that it starts with."""

    def start(rows: list[str], position: int) -> str:
        return JOINT.join(plain(cell(row, position)) for row in rows[:20]).strip(JOINT)

    lost, added = dict(enumerate(old_names)), dict(enumerate(new_names))
    places = dict(_pair(lost, added, lambda name: name))
    places |= _pair(lost, added, lambda name: name.strip().casefold())
    starts = {at: values for at in lost if (values := start(old, at))}
    places |= _pair(starts, {at: start(new, at) for at in added}, lambda values: values)
    taken = set(places.values())
    return [
        *(
            Column(at, places.get(at), name, new_names[places[at]] if at in places else "")
            for at, name in enumerate(old_names)
        ),
        *(Column(None, at, "", name) for at, name in enumerate(new_names) if at not in taken),
    ]


def _only(positions: list[int], rows: list[str], width: int) -> list[str]:
    """Each row with just these cells, and all of them."""
    padded = (row + JOINT * (width - 1 - row.count(JOINT)) for row in rows)
    if positions == list(range(width)):
        return list(padded)
    if len(positions) == 1:
        return [cell(row, positions[0]) for row in rows]
    pick = itemgetter(*positions)
    return [JOINT.join(pick(row.split(JOINT))) for row in padded]


def _match_rows(
    changes: TableChanges, shared: list[Column], old: list[str], new: list[str]
) -> None:
    lost, added = _unmatched(old, new), _unmatched(new, old)
    if lost and added:
        lost, added = ({at: plain(row) for at, row in rows.items()} for rows in (lost, added))
        changes.reformatted = _pair(lost, added, lambda row: row)
    pairs = _pair_changed(dict(lost), dict(added), old[:_SAMPLE_ROWS], len(shared))
    differing: Counter[int] = Counter()
    examples: dict[int, tuple[int, int]] = {}
    for old_at, new_at in sorted(pairs):
        was, now = lost.pop(old_at).split(JOINT), added.pop(new_at).split(JOINT)
        for position in compress(range(len(shared)), map(ne, was, now)):
            differing[position] += 1
            examples.setdefault(position, (old_at, new_at))
            changes.emptied_cells += not now[position]
    changes.lost, changes.added, changes.changed = list(lost), list(added), sorted(pairs)
    rarest = sorted(differing, key=lambda at: (differing[at], at))
    changes.changed_columns = {shared[at]: differing[at] for at in rarest}
    changes.examples = [examples[at] for at in rarest]
    changes.is_reordered = not (lost or added or pairs) and any(
        was != now and plain(was) != plain(now) for was, now in zip(old, new, strict=True)
    )


def _unmatched(rows: list[str], others: list[str]) -> _Rows:
    """Of rows that repeat, one that the other table has in the same place is matched first."""
    spare = Counter(other for other, row in zip(others, rows, strict=False) if other != row)
    spare.update(others[len(rows) :])
    unmatched = {}
    for at, row in enumerate(rows):
        if at < len(others) and others[at] == row:
            continue
        if spare.get(row):
            spare[row] -= 1
        else:
            unmatched[at] = row
    return unmatched


def _pair_changed(
    lost: _Rows, added: _Rows, sample: list[str], width: int
) -> list[tuple[int, int]]:
    pairs: list[tuple[int, int]] = []
    for position in islice(_key_columns(sample), _KEY_COLUMNS):
        # A first column names its row. Elsewhere, one equal value may be chance.
        fits = _are_alike if position else None
        pairs += _pair(lost, added, partial(cell, position=position), fits)
    passes = _SEARCH_CELLS // ((len(lost) + len(added)) * width or 1) if width > 1 else 0
    for position in range(width)[::-1][:passes]:
        pairs += _pair(lost, added, partial(_without, position))
    if len(lost) == len(added):
        in_order = zip(lost, added, strict=True)
        pairs += [(was, now) for was, now in in_order if _are_alike(lost[was], added[now])]
    return pairs


def _key_columns(sample: list[str]) -> Iterator[int]:
    columns = zip(*(row.split(JOINT) for row in sample), strict=True)
    return (at for at, values in enumerate(columns) if len(set(values)) == len(values))


def _without(position: int, row: str) -> str:
    cells = row.split(JOINT)
    del cells[position]
    return JOINT.join(cells)


def _are_alike(was: str, now: str) -> bool:
    cells = was.split(JOINT)
    return 2 * sum(map(ne, cells, now.split(JOINT))) <= len(cells)


def _pair(
    old: _Rows,
    new: _Rows,
    key: Callable[[str], str],
    fits: Callable[[str, str], bool] | None = None,
) -> list[tuple[int, int]]:
    """Take out of both, in order, those that have the same key."""
    if not old or not new:
        return []
    # Each key's first row, and each row's next with that key. A list for each key is far slower.
    first: dict[str, int | None] = {}
    following: dict[int, int | None] = {}
    for at in reversed(new):
        name = key(new[at])
        following[at], first[name] = first.get(name), at
    pairs = []
    for at, text in old.items():
        found = first.get(name := key(text))
        if found is not None and (not fits or fits(text, new[found])):
            first[name] = following[found]
            pairs.append((at, found))
    for at, found in pairs:
        del old[at], new[found]
    return pairs
