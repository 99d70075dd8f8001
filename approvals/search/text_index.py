"""The index's tables of text, which each database keeps in its own way."""

import re
from collections.abc import Collection, Mapping, Sequence

from django.db import connection
from django.db.models import Q

from approvals.models import SearchText
from approvals.search.documents import TEXT_COLUMNS

# The index is of three-character pieces. Anything shorter is looked for by reading the text.
INDEXED_LENGTH = 3
PAGES_A_MERGE = 200
# Python takes the Turkish dotted and dotless letters for an `i`, and FTS5 does not.
_DOTS_KEPT = {ord(c): f"(?-i:[{same}])" for same in ("iI", "\u0130", "\u0131") for c in same}

_FTS_TABLES = (
    "approvals_searchtext",
    *(f"approvals_search{name}_fts" for name in ("passage", "file", "openedfile", "datasetfile")),
)

# Any of these spellings, in any of these columns.
Wanted = tuple[Sequence[str], Sequence[str]]


def is_fts() -> bool:
    """If not, it is PostgreSQL's, which chooses for itself when to use the index."""
    return connection.vendor == "sqlite"


def is_short(wanted: Wanted) -> bool:
    return min(map(len, wanted[0])) < INDEXED_LENGTH


def split(wanted: Sequence[Wanted]) -> tuple[list[Wanted], list[Wanted]]:
    """Those to ask FTS5 for, and the rest."""
    indexed = [each for each in wanted if is_fts() and not is_short(each)]
    return indexed, [each for each in wanted if each not in indexed]


def holding(wanted: Sequence[Wanted]) -> Q:
    """The condition on a SearchEntry that its text holds them all."""
    indexed, rest = split(wanted)
    condition = Q(text__query__match=fts_query(indexed)) if indexed else Q()
    for each in rest:
        condition &= containing(each, "text__")
    return condition


def containing(wanted: Wanted, prefix: str = "") -> Q:
    """Without FTS5."""
    spellings, columns = wanted
    return _in_any([prefix + name for name in columns], "icontains", _cases(spellings))


def newest_hits(indexed: Sequence[Wanted], after: int, before: int, count: int) -> list[int]:
    """With nothing to ask for, every request is a hit."""
    span = SearchText.objects.filter(position__gt=after, position__lt=before).order_by("-position")
    hits = span.filter(query__match=fts_query(indexed)) if indexed else span
    return list(hits.values_list("position", flat=True)[:count])


def as_read(indexed: Sequence[Wanted]) -> Q:
    """What FTS5 would find, without asking it.

    LIKE folds the case of ASCII only. This folds all that FTS5 does, and letters newer than that.
    """
    condition = Q()
    for spellings, columns in indexed:
        pattern = "|".join(map(re.escape, spellings)).translate(_DOTS_KEPT)
        condition &= _in_any([f"text__{name}" for name in columns], "iregex", [pattern])
    return condition


def replace(texts: Mapping[int, Mapping[str, str]]) -> None:
    columns, places = ", ".join(TEXT_COLUMNS), ", %s" * len(TEXT_COLUMNS)
    with connection.cursor() as cursor:
        cursor.executemany(
            "DELETE FROM approvals_searchtext WHERE rowid = %s", [(number,) for number in texts]
        )
        cursor.executemany(
            f"INSERT INTO approvals_searchtext (rowid, {columns}) VALUES (%s{places})",
            [(number, *texts[number].values()) for number in sorted(texts)],
        )


def delete_some(count: int) -> bool:
    """False if there were none."""
    with connection.cursor() as cursor:
        some = "SELECT rowid FROM approvals_searchtext LIMIT %s"
        cursor.execute(f"DELETE FROM approvals_searchtext WHERE rowid IN ({some})", [count])
        return bool(cursor.rowcount)


def compact_a_little(*, is_first: bool) -> bool:
    """FTS5 only marks text as deleted, until its segments are merged. True while there is more."""
    with connection.cursor() as cursor:
        before = connection.connection.total_changes
        for table in _FTS_TABLES:
            # A negative size starts a merge of every segment, and a positive one carries it on.
            cursor.execute(
                f"INSERT INTO {table} ({table}, rank) VALUES ('merge', %s)",
                [-PAGES_A_MERGE if is_first else PAGES_A_MERGE],
            )
        return bool(connection.connection.total_changes - before > len(_FTS_TABLES))


def fts_query(indexed: Sequence[Wanted]) -> str:
    return " AND ".join(
        f"{{{' '.join(columns)}}}: ({' OR '.join(map(_quoted, spellings))})"
        for spellings, columns in indexed
    )


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _cases(spellings: Sequence[str]) -> set[str]:
    # SQLite, and PostgreSQL in the C locale, fold the case of ASCII only.
    others = [each for each in spellings if not each.isascii()]
    return {*spellings, *(case(s) for s in others for case in (str.lower, str.upper, str.title))}


def _in_any(columns: Sequence[str], lookup: str, values: Collection[str]) -> Q:
    pairs = ((f"{name}__{lookup}", value) for name in columns for value in values)
    return Q(*pairs, _connector=Q.OR)
