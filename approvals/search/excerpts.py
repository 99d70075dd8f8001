"""Shows why a request was found."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from approvals.models import SearchText
from approvals.search.documents import TEXT_COLUMNS, searchable
from approvals.search.lookup import Search

CONTEXT_LENGTH = 50
PLACES_SHOWN = 2
_HASH_AFTER_A_NAME = re.compile(r"\t[0-9a-f]*$")


@dataclass(frozen=True)
class Excerpt:
    place: str
    before: str
    match: str
    after: str


def excerpts(search: Search, numbers: Sequence[int]) -> dict[int, list[Excerpt]]:
    words = [*search.terms, searchable(search.file).removeprefix("sha256:")]
    if not (pattern := "|".join(re.escape(word) for word in words if word)):
        return {}
    columns = TEXT_COLUMNS if search.terms else ("files",)
    wanted = re.compile(pattern, re.IGNORECASE)
    rows = SearchText.objects.filter(entry__in=numbers).values("entry", *columns).iterator(4)
    return {row["entry"]: list(_found(wanted, row, columns))[:PLACES_SHOWN] for row in rows}


def _found(
    wanted: re.Pattern[str], row: dict[str, str], columns: Sequence[str]
) -> Iterator[Excerpt]:
    for place in columns:
        if place == "title" or not (match := wanted.search(text := row[place])):
            continue
        before = text[max(0, match.start() - CONTEXT_LENGTH) : match.start()].rpartition("\n")[2]
        after = text[match.end() : match.end() + CONTEXT_LENGTH].partition("\n")[0]
        if place == "files":
            before, after = before.removeprefix("/"), _HASH_AFTER_A_NAME.sub("", after)
        yield Excerpt(place, before.lstrip(), match[0], after)
