"""The index's text table, which each database keeps in its own way."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_

from django.db import connection
from django.db.models import Q

from approvals.models import SearchText
from approvals.search.documents import TEXT_COLUMNS

# The index is of three-character pieces. Anything shorter is looked for by reading the text.
INDEXED_LENGTH = 3
PAGES_A_MERGE = 200

# Any of these spellings, in any of these columns.
Wanted = tuple[Sequence[str], Sequence[str]]


def holding(wanted: Sequence[Wanted]) -> Q:
    """The condition on a SearchEntry that its text holds them all."""
    condition, phrases = Q(), []
    for spellings, columns in wanted:
        if connection.vendor == "sqlite" and min(map(len, spellings)) >= INDEXED_LENGTH:
            phrases.append(f"{{{' '.join(columns)}}}: ({' OR '.join(map(_quoted, spellings))})")
        else:
            condition &= reduce(or_, (_containing(each, columns) for each in spellings))
    return condition & Q(text__query__match=" AND ".join(phrases)) if phrases else condition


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


def unchanged(texts: Mapping[int, Mapping[str, str]]) -> set[int]:
    """Those that the index has already. Reading text is far quicker than indexing it."""
    rows = SearchText.objects.filter(entry__in=texts).values_list("entry", *TEXT_COLUMNS)
    stored = {number: dict(zip(TEXT_COLUMNS, row, strict=True)) for number, *row in rows}
    return {number for number in texts if stored.get(number) == texts[number]}


def clear() -> None:
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM approvals_searchtext")


def compact_a_little(*, is_first: bool) -> bool:
    """FTS5 only marks text as deleted, until its segments are merged. True while there is more."""
    with connection.cursor() as cursor:
        before = connection.connection.total_changes
        # A negative size starts a merge of every segment, and a positive one carries it on.
        cursor.execute(
            "INSERT INTO approvals_searchtext (approvals_searchtext, rank) VALUES ('merge', %s)",
            [-PAGES_A_MERGE if is_first else PAGES_A_MERGE],
        )
        return bool(connection.connection.total_changes - before > 1)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _containing(term: str, columns: Sequence[str]) -> Q:
    # SQLite, and PostgreSQL in the C locale, fold the case of ASCII only.
    spellings = {term} if term.isascii() else {term, term.lower(), term.upper(), term.title()}
    return reduce(
        or_, (Q(**{f"text__{name}__icontains": each}) for name in columns for each in spellings)
    )
