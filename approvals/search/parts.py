"""Finds requests by what the index keeps outside their own row: their files and long texts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from django.db import connection
from django.db.models import Max, Min, Q, QuerySet
from django.db.models.expressions import RawSQL

from approvals.models import SearchEntry, SearchText
from approvals.models.search import SearchFile, SearchPassage
from approvals.search import text_index
from approvals.search.documents import FILE_COLUMNS, LONG_COLUMNS, TEXT_COLUMNS
from approvals.search.text_index import Wanted

# The spans are gathered first, or each of a session's files would be joined with each request.
_HAD_THEM = """
    SELECT entry.number FROM ({}) span JOIN approvals_searchentry entry
    ON entry.session_id = span.session_id AND entry.turn >= span.earliest
    AND (span.until IS NULL OR entry.turn < span.until)
"""


def split(wanted: Sequence[Wanted]) -> tuple[list[Wanted], list[Wanted]]:
    """Those that can be only in a request's own row, and those that are spread wider."""
    own, spread = [], []
    for each in wanted:
        in_text, in_passages, in_files = _by_table(each)
        if (
            not in_text
            or (in_files and _is_in_any(SearchFile.objects.all(), in_files))
            or (in_passages and _is_in_any(SearchPassage.objects.all(), in_passages))
        ):
            spread.append(each)
        else:
            own.append(in_text)
    return own, spread


def holding(wanted: Wanted, among: Sequence[SearchEntry] = ()) -> Q:
    """The condition on a SearchEntry that it holds this anywhere. `among` only spares work."""
    in_text, in_passages, in_files = _by_table(wanted)
    numbers, sessions = [each.number for each in among], {each.session_id for each in among}
    found: list[QuerySet[Any, Any]] = []
    condition = Q()
    if in_text and text_index.is_short(in_text):
        condition = text_index.holding([in_text])
    elif in_text:
        span = {"position__range": (min(numbers), max(numbers))} if among else {}
        found.append(SearchText.objects.filter(_in_text(in_text), **span).values("position"))
    if in_passages:
        passages = SearchPassage.objects.filter(Q(entry_number__in=numbers) if among else Q())
        passages = _matching(passages, in_passages, are_few=bool(among))
        found.append(passages.filter(place__in=wanted[1]).values("entry_number"))
    if in_files:
        files = SearchFile.objects.filter(Q(session_id__in=sessions) if among else Q())
        spans = _matching(files, in_files, are_few=bool(among)).values("session_id", "until")
        sql, values = spans.annotate(earliest=Min("since")).query.sql_with_params()
        had_them = SearchEntry.objects.filter(number__in=RawSQL(_HAD_THEM.format(sql), values))
        found.append(had_them.values("number"))
    return condition | Q(number__in=found[0].union(*found[1:], all=True)) if found else condition


def a_file_of_each(numbers: Sequence[int], wanted: Wanted) -> Iterator[tuple[int, SearchFile]]:
    """For each of these entries that had a file which holds it."""
    entries = SearchEntry.objects.filter(number__in=numbers).exclude(turn=None)
    found = SearchFile.objects.filter(session_id__in=entries.values("session_id"))
    spans = found.filter(text_index.containing(wanted)).values("session_id", "since", "until")
    files = defaultdict(list)
    for file in SearchFile.objects.filter(id__in=spans.annotate(one=Min("id")).values("one")):
        files[file.session_id].append(file)
    for number, session_id, turn in entries.values_list("number", "session_id", "turn"):
        had = (each for each in files[session_id] if turn and each.is_there_at(turn))
        if first := min(had, key=lambda each: each.name, default=None):
            yield number, first


def _by_table(wanted: Wanted) -> tuple[Wanted | None, Wanted | None, Wanted | None]:
    spellings, columns = wanted
    in_text = [name for name in columns if name in TEXT_COLUMNS]
    in_files = [name for name in columns if name in FILE_COLUMNS]
    return (
        (spellings, in_text) if in_text else None,
        (spellings, ["text"]) if set(columns) & set(LONG_COLUMNS) else None,
        (spellings, in_files) if in_files else None,
    )


def _in_text(wanted: Wanted) -> Q:
    if _asks_fts(wanted):
        return Q(query__match=text_index.fts_query([wanted]))
    return text_index.containing(wanted)


def _is_in_any(rows: QuerySet[Any], wanted: Wanted) -> bool:
    if not _asks_fts(wanted):
        return rows.filter(text_index.containing(wanted)).exists()
    with connection.cursor() as cursor:
        cursor.execute(f"{_hits_in(rows)} LIMIT 1", [text_index.fts_query([wanted])])
        return bool(cursor.fetchone())


def _matching(rows: QuerySet[Any], wanted: Wanted, *, are_few: bool) -> QuerySet[Any]:
    if not _asks_fts(wanted):
        return rows.filter(text_index.containing(wanted))
    sql, values = _hits_in(rows), [text_index.fts_query([wanted])]
    if are_few:
        # FTS5 can skip to a range of ids, and to nothing else.
        ids = rows.aggregate(first=Min("id", default=0), last=Max("id", default=0))
        sql, values = f"{sql} AND rowid BETWEEN %s AND %s", [*values, ids["first"], ids["last"]]
    return rows.filter(id__in=RawSQL(sql, values))


def _asks_fts(wanted: Wanted) -> bool:
    return text_index.is_fts() and not text_index.is_short(wanted)


def _hits_in(rows: QuerySet[Any]) -> str:
    table = f"{rows.model._meta.db_table}_fts"
    return f"SELECT rowid FROM {table} WHERE {table} MATCH %s"
