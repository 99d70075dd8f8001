"""A table's changes as a reviewer reads them: a few words, and a few rows of each kind."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

from django.utils.safestring import SafeString
from django.utils.text import get_text_list

from approvals.diffs import common_start
from approvals.policy.hidden_text import suspicious_characters
from console.pages.comparisons import with_blanks_drawn
from console.pages.listing import marked_up
from console.pages.table_changes import Column, TableChanges, cell, plain
from console.templatetags.mayrun import counted
from console.visible import symbol_for

SAMPLE_ROWS = 3
SAMPLE_COLUMNS = 12
CELL_LENGTH = 60
NAMED_COLUMNS = 3


@dataclass(frozen=True)
class Cell:
    text: SafeString
    kind: str = ""  # "lost", "added" or "changed"
    was: SafeString | None = None


@dataclass(frozen=True)
class Row:
    number: int
    cells: list[Cell]


@dataclass(frozen=True)
class Group:
    kind: str
    label: str
    count: int
    rows: list[Row]


@dataclass(frozen=True)
class Sample:
    head: list[Cell]
    groups: list[Group]
    other_columns: int


def losses(changes: TableChanges) -> list[str]:
    return _rows(len(changes.lost), len(changes.old)) + lost_columns(changes)


def lost_columns(changes: TableChanges) -> list[str]:
    return _named([column for column in changes.columns if column.new is None])


def clauses(changes: TableChanges) -> list[str]:
    """The worst comes first."""
    renamed = [c for c in changes.columns if c.is_shared and c.old_name != c.new_name]
    said = {
        "loses": losses(changes),
        "changes": _changed(changes),
        "empties": [counted(changes.emptied_cells, "cell")] * bool(changes.emptied_cells),
        "renames": [f"{_name(c)} to {_quoted(c.new_name)}" for c in renamed]
        if len(renamed) == 1
        else _named(renamed),
        "adds": additions(changes),
    }
    return [f"{verb} {' and '.join(things)}" for verb, things in said.items() if things]


def _changed(changes: TableChanges) -> list[str]:
    def rows(count: int) -> str:
        # With lost rows, the total has been said.
        return counted(count, "row") if changes.lost else _rows(count, len(changes.old))[0]

    if len(changes.changed_columns) > NAMED_COLUMNS:
        return [rows(len(changes.changed))]
    by_count = groupby(changes.changed_columns, changes.changed_columns.__getitem__)
    return [
        f"{get_text_list(list(map(_name, columns)), 'and')} in {rows(count)}"
        for count, columns in by_count
    ]


def additions(changes: TableChanges) -> list[str]:
    rows = [counted(len(changes.added), "row")] * bool(changes.added)
    return rows + _named([column for column in changes.columns if column.old is None])


def rearrangements(changes: TableChanges) -> list[str]:
    places = [column.new or 0 for column in changes.columns if column.is_shared]
    found = {
        "the order of rows": changes.is_reordered,
        "the order of columns": places != sorted(places),
        f"number formatting in {counted(len(changes.reformatted), 'row')}": changes.reformatted,
    }
    return [name for name, differs in found.items() if differs]


def sample_of(changes: TableChanges, rows: int = SAMPLE_ROWS) -> Sample | None:
    columns = _columns_to_show(changes)
    # Beside a real change, a number that is only written differently is not marked.
    read = plain if changes.changed else str

    def whole(kind: str, label: str, positions: list[int] | range) -> Group:
        table = changes.old if kind == "lost" else changes.new
        shown = [
            Row(at + 1, [_whole_cell(table[at], column, kind) for column in columns])
            for at in positions[:rows]
        ]
        return Group(kind, label, len(positions), shown)

    def paired(label: str, pairs: list[tuple[int, int]]) -> Group:
        shown = [
            Row(
                was + 1,
                [_paired_cell(changes.old[was], changes.new[now], c, read) for c in columns],
            )
            for was, now in pairs[:rows]
        ]
        return Group("changed", label, len(pairs), shown)

    groups = [
        whole("lost", "Lost", changes.lost),
        paired("Changed", list(dict.fromkeys(changes.examples + changes.changed))),
        whole("added", "Added", changes.added),
    ]
    if not any(group.rows for group in groups):
        groups = [paired("Reformatted", changes.reformatted)]
    if not any(group.rows for group in groups) and any(map(_kind, columns)):
        if changes.is_reordered:
            groups = [whole("kept", "As it will be", range(len(changes.new)))]
        else:
            groups = [paired("Kept", [(at, at) for at in range(len(changes.old))])]
    if not (groups := [group for group in groups if group.rows]):
        return None
    head = [_heading(column) for column in columns]
    return Sample(head, groups, len(changes.columns) - len(columns))


def _columns_to_show(changes: TableChanges) -> list[Column]:
    """One that names the row, then those that differ, since the rest may be out of sight."""
    key = next((column for column in changes.columns if column.is_shared), changes.columns[0])
    reshaped = [column for column in changes.columns if _kind(column)]
    ranked = [key, *reshaped[: SAMPLE_COLUMNS // 2], *changes.changed_columns, *reshaped]
    return list(dict.fromkeys(ranked + changes.columns))[:SAMPLE_COLUMNS]


def _kind(column: Column) -> str:
    if column.is_shared:
        return "changed" * (column.old_name != column.new_name)
    return "lost" if column.new is None else "added"


def _heading(column: Column) -> Cell:
    if column.is_shared and column.old_name != column.new_name:
        return _changed_cell(column.old_name, column.new_name)
    return Cell(marked_up(_cut(column.name or _name(column))), _kind(column))


def _whole_cell(row: str, column: Column, kind: str) -> Cell:
    return Cell(marked_up(_cut(cell(row, column.old if kind == "lost" else column.new))))


def _paired_cell(old: str, new: str, column: Column, read: Callable[[str], str]) -> Cell:
    was, now = cell(old, column.old), cell(new, column.new)
    if not column.is_shared:
        return Cell(marked_up(_cut(was or now)), _kind(column))
    return Cell(marked_up(_cut(now))) if read(was) == read(now) else _changed_cell(was, now)


def _changed_cell(was: str, now: str) -> Cell:
    """Long values are shown from near where they part."""
    is_long = max(len(was), len(now)) > CELL_LENGTH
    start = max(0, common_start(was, now) - CELL_LENGTH // 3) * is_long
    was, now = ("…" * bool(start) + _cut(text[start:]) for text in (was, now))
    return Cell(with_blanks_drawn(now), "changed", with_blanks_drawn(was))


def _cut(text: str) -> str:
    return text[:CELL_LENGTH].replace("\n", "↵") + "…" * (len(text) > CELL_LENGTH)


def _rows(count: int, total: int) -> list[str]:
    if count == total:
        return [f"all {count:,} rows" if count > 1 else "the only row"] * bool(count)
    return [f"{count:,} of {total:,} rows"] * bool(count)


def _named(columns: list[Column]) -> list[str]:
    if len(columns) > NAMED_COLUMNS or not all(column.name for column in columns):
        has_names = any(column.name for column in columns)
        return [counted(len(columns), "column" if has_names else "unnamed column")]
    names = get_text_list(list(map(_name, columns)), "and")
    return [f"the column{'s' * (len(columns) > 1)} {names}"] * bool(columns)


def _name(column: Column) -> str:
    position = column.new if column.old is None else column.old
    return _quoted(column.name) if column.name else f"column {(position or 0) + 1}"


def _quoted(name: str) -> str:
    """A backtick would end the quotation, and let a name pass for the page's own words."""
    name = _cut(name)
    hidden = set(suspicious_characters(name))
    shown = (symbol_for(c) if at in hidden or c == "`" else c for at, c in enumerate(name))
    return f"`{''.join(shown)}`"
