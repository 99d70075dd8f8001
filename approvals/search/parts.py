"""Finds requests by what the index keeps outside their own row: their files and long texts."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import connection
from django.db.models import F, Lookup, Max, Min, Q, QuerySet
from django.db.models.expressions import RawSQL

from approvals.models import DatasetVersion, SearchEntry, SearchText
from approvals.models.search import (
    IndexedFile,
    SearchDatasetFile,
    SearchFile,
    SearchOpenedFile,
    SearchPassage,
    SearchPin,
)
from approvals.search import text_index
from approvals.search.documents import FILE_COLUMNS, LONG_COLUMNS, TEXT_COLUMNS
from approvals.search.text_index import INDEXED_LENGTH, Wanted
from mayrun_verify.file_names import FilePattern, folded

# So many digits single a hash out. Each one more is another long list for the index to follow.
DIGITS_ASKED = 10
# The spans are gathered first, or each of a session's files would be joined with each request.
_HAD_THEM = """
    SELECT entry.number FROM ({}) span JOIN approvals_searchentry entry
    ON entry.session_id = span.session_id AND entry.turn >= span.earliest
    AND (span.until IS NULL OR entry.turn < span.until)
"""
_AS_LIKE = str.maketrans({"*": "%", "?": "_", "%": r"\%", "_": r"\_"})

# An index of text is followed through every number of a span. Past so many for each entry that
# matters, it is quicker to read those entries.
NUMBERS_A_READ = 100


@dataclass(frozen=True)
class Among:
    """The only entries that matter: a span, or some of it. It only spares work."""

    first: int
    last: int
    numbers: Sequence[int] = ()

    @classmethod
    def these(cls, numbers: Sequence[int]) -> "Among":
        return cls(min(numbers), max(numbers), numbers)

    @property
    def is_sparse(self) -> bool:
        return bool(self.numbers) and self.last - self.first > NUMBERS_A_READ * len(self.numbers)

    def has(self, column: str) -> Q:
        if not self.numbers:
            return Q((f"{column}__range", (self.first, self.last)))
        # As one value, since Django takes longer over a long list than the database does.
        if text_index.is_fts():
            listed = RawSQL("SELECT value FROM json_each(%s)", [json.dumps(self.numbers)])
        else:
            listed = RawSQL("SELECT unnest(%s::integer[])", [list(self.numbers)])
        return Q((f"{column}__in", listed))


# Gives a condition on a SearchEntry.
Condition = Callable[[Among], Q]


class _Like(Lookup):  # type: ignore[type-arg]
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        column, _ = self.process_lhs(compiler, connection)
        return f"{column} LIKE %s ESCAPE '\\'", [self.rhs]


@dataclass(frozen=True)
class Rows:
    """Some rows of a table: those that pass a test."""

    test: Q
    # What FTS5 can be asked, to have fewer to test.
    query: str = ""
    # If so, no index helps, and every row must be read.
    is_short: bool = False

    @classmethod
    def holding(cls, wanted: Wanted) -> "Rows":
        if _asks_fts(wanted):
            return cls(Q(), text_index.fts_query([wanted]))
        return cls(text_index.containing(wanted), is_short=text_index.is_short(wanted))

    @classmethod
    def matching(cls, pattern: FilePattern) -> "Rows":
        """The files that `pattern.matches`. Their names are stored folded, so LIKE can tell."""
        test = Q(_Like(F("name"), f"{pattern.glob.translate(_AS_LIKE)}\t"))
        runs = [run for run in re.split(r"[*?]", pattern.glob) if len(run) >= INDEXED_LENGTH]
        # The longest says the most, and `.csv` is in nearly every name.
        run = max(runs, key=lambda each: (not each.startswith("."), len(each)), default="")
        if pattern.digits:
            run = run[-DIGITS_ASKED:]
        asked: list[Wanted] = [([run], ["name"])] if run else []
        if asked and not text_index.is_fts():
            test &= text_index.containing(asked[0])
        if pattern.digits:
            test |= Q(sha256__icontains=f"\t{pattern.digits}")
            asked.append(([f"\t{pattern.digits[:DIGITS_ASKED]}"], ["sha256"]))
        queries = (text_index.fts_query([each]) for each in asked if text_index.is_fts())
        return cls(test, " OR ".join(queries), is_short=not asked)

    def of(self, rows: QuerySet[Any], *, are_few: bool = False) -> QuerySet[Any]:
        if not self.query:
            return rows.filter(self.test)
        sql, values = _hits_in(rows), [self.query]
        if are_few:
            # FTS5 can skip to a range of ids, and to nothing else.
            ids = rows.aggregate(first=Min("id", default=0), last=Max("id", default=0))
            sql, values = f"{sql} AND rowid BETWEEN %s AND %s", [*values, ids["first"], ids["last"]]
        return rows.filter(self.test, id__in=RawSQL(sql, values))

    def may_be_in(self, table: type[Any]) -> bool:
        if self.is_short:
            return True
        if not self.query:
            return bool(table.objects.filter(self.test).exists())
        with connection.cursor() as cursor:
            cursor.execute(f"{_hits_in(table.objects.all())} LIMIT 1", [self.query])
            return bool(cursor.fetchone())


def split(wanted: Sequence[Wanted]) -> tuple[list[Wanted], list[Condition]]:
    """Those that can be only in a request's own row, and those that are spread wider."""
    own, spread = [], []
    for each in wanted:
        if (whole := Holding(each)).is_spread or not whole.in_text:
            spread.append(whole)
        else:
            own.append(whole.in_text)
    return own, [*spread]


class Holding:
    """The condition that an entry holds this anywhere."""

    def __init__(self, wanted: Wanted, *, in_text_only: bool = False) -> None:
        spellings, self._columns = wanted
        in_text = [name for name in self._columns if name in TEXT_COLUMNS]
        self.in_text: Wanted | None = (spellings, in_text) if in_text else None
        self._passages = Rows.holding((spellings, ["text"]))
        is_long = not in_text_only and not set(in_text).isdisjoint(LONG_COLUMNS)
        self._is_in_passages = is_long and self._passages.may_be_in(SearchPassage)
        in_files = None if in_text_only else in_names(wanted)
        self._files = Having(Rows.holding(in_files)) if in_files else None
        self.is_spread = self._is_in_passages or bool(self._files and self._files.tables)

    def __call__(self, among: Among) -> Q:
        found = self._files.numbers(among) if self._files else []
        condition = None
        if self.in_text and text_index.is_short(self.in_text):
            condition = text_index.holding([self.in_text])
        elif self.in_text and among.is_sparse and text_index.is_fts():
            condition = text_index.as_read([self.in_text])
        elif self.in_text:
            span = {"position__range": (among.first, among.last)}
            found.append(
                SearchText.objects.filter(_in_text(self.in_text), **span).values("position")
            )
        if self._is_in_passages:
            passages = SearchPassage.objects.filter(among.has("entry_number"))
            passages = self._passages.of(passages, are_few=bool(among.numbers))
            if not set(LONG_COLUMNS) <= set(self._columns):
                passages = passages.filter(place__in=self._columns)
            found.append(passages.values("entry_number"))
        return condition | _in_any(found) if condition else _in_any(found)


class Having:
    """The condition that an entry had one of these files or, with `opened`, that it opened one."""

    def __init__(self, files: Rows, *, opened: bool = False) -> None:
        self._files = files
        tables: list[type[IndexedFile]] = [] if opened else [SearchFile, SearchDatasetFile]
        # Of a dataset that is gone, only the files that were opened are still known.
        if opened or DatasetVersion.objects.filter(is_removed=True).exists():
            tables.append(SearchOpenedFile)
        self.tables = [table for table in tables if files.may_be_in(table)]

    def __call__(self, among: Among) -> Q:
        return _in_any(self.numbers(among))

    def numbers(self, among: Among) -> list[QuerySet[Any, Any]]:
        return [_entries_with(self._rows(table, among), among) for table in self.tables]

    def one_of_each(self, among: Among) -> Iterator[tuple[int, IndexedFile]]:
        """For those of the entries that had any. One may come with several."""
        for table in self.tables:
            rows = self._rows(table, among)
            keys = {SearchFile: ("session_id", "since", "until"), SearchDatasetFile: ("listing",)}
            firsts = rows.values(*keys.get(table, ("entry_number",))).annotate(one=Min("id"))
            files = table._meta.base_manager.filter(id__in=firsts.values("one")).order_by("name")
            yield from _with_their_entries(list(files), among)

    def _rows(self, table: type[IndexedFile], among: Among) -> QuerySet[Any]:
        rows = table._meta.base_manager.all()
        if among.numbers:
            rows = _of_entries(rows, among)
        # A dataset's files are many, however few the entries.
        return self._files.of(rows, are_few=bool(among.numbers) and table is not SearchDatasetFile)


def in_names(wanted: Wanted) -> Wanted | None:
    """The same, for the tables of files."""
    columns = [name for name in wanted[1] if name in FILE_COLUMNS]
    return ([folded(each) for each in wanted[0]], columns) if columns else None


def _of_entries(files: QuerySet[Any], among: Among) -> QuerySet[Any]:
    """Those that these entries, or others of their sessions, had."""
    if files.model is SearchOpenedFile:
        return files.filter(among.has("entry_number"))
    if files.model is SearchFile:
        entries = SearchEntry.objects.filter(among.has("number"))
        return files.filter(session_id__in=entries.values("session_id"))
    pins = SearchPin.objects.filter(among.has("entry_number"))
    return files.filter(listing__in=pins.values("listing"))


def _entries_with(files: QuerySet[Any], among: Among) -> QuerySet[Any, Any]:
    """The numbers of those that had any of the files."""
    if files.model is SearchOpenedFile:
        return files.values("entry_number")
    if files.model is SearchDatasetFile:
        pins = SearchPin.objects.filter(among.has("entry_number"))
        return pins.filter(listing__in=files.values("listing")).values("entry_number")
    spans = files.values("session_id", "until").annotate(earliest=Min("since"))
    sql, values = spans.query.sql_with_params()
    had_them = SearchEntry.objects.filter(number__in=RawSQL(_HAD_THEM.format(sql), values))
    return had_them.values("number")


def _with_their_entries(files: list[Any], among: Among) -> Iterator[tuple[int, IndexedFile]]:
    if not files or isinstance(files[0], SearchOpenedFile):
        yield from ((file.entry_number, file) for file in files)
    elif isinstance(files[0], SearchDatasetFile):
        by_listing = {file.listing: file for file in files}
        for pin in SearchPin.objects.filter(among.has("entry_number"), listing__in=by_listing):
            yield pin.entry_number, by_listing[pin.listing]
    else:
        entries = SearchEntry.objects.filter(among.has("number")).exclude(turn=None)
        for number, session_id, turn in entries.values_list("number", "session_id", "turn"):
            had = (f for f in files if f.session_id == session_id and f.is_there_at(turn))
            if first := next(had, None):
                yield number, first


def _in_any(found: Sequence[QuerySet[Any, Any]]) -> Q:
    return Q(number__in=found[0].union(*found[1:], all=True) if found else ())


def _in_text(wanted: Wanted) -> Q:
    if _asks_fts(wanted):
        return Q(query__match=text_index.fts_query([wanted]))
    return text_index.containing(wanted)


def _asks_fts(wanted: Wanted) -> bool:
    return text_index.is_fts() and not text_index.is_short(wanted)


def _hits_in(rows: QuerySet[Any]) -> str:
    table = f"{rows.model._meta.db_table}_fts"
    return f"SELECT rowid FROM {table} WHERE {table} MATCH %s"
