"""Shows why a request was found."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from approvals.models import SearchText
from approvals.search.documents import TEXT_COLUMNS, columns_for, searchable
from approvals.search.lookup import Search

CONTEXT_LENGTH = 50
PLACES_SHOWN = 2


@dataclass(frozen=True)
class Excerpt:
    place: str
    before: str
    match: str
    after: str


def excerpts(search: Search, numbers: Sequence[int]) -> dict[int, list[Excerpt]]:
    words = list(filter(None, [*search.terms, searchable(search.file).removeprefix("sha256:")]))
    wanted = {
        place: re.compile(pattern, re.IGNORECASE)
        for place in (TEXT_COLUMNS if search.terms else ("files", "digests"))
        if (pattern := "|".join(re.escape(word) for word in words if place in columns_for(word)))
    }
    if not wanted:
        return {}
    rows = SearchText.objects.filter(entry__in=numbers).values("entry", *wanted).iterator(4)
    return {row["entry"]: list(_found(wanted, row))[:PLACES_SHOWN] for row in rows}


def _found(wanted: Mapping[str, re.Pattern[str]], row: dict[str, str]) -> Iterator[Excerpt]:
    for place, pattern in wanted.items():
        if place == "title" or not (match := pattern.search(text := row[place])):
            continue
        before = text[max(0, match.start() - CONTEXT_LENGTH) : match.start()].rpartition("\n")[2]
        after = text[match.end() : match.end() + CONTEXT_LENGTH].partition("\n")[0]
        if place == "digests" and "\t" in text[: match.start()]:
            name = row["files"].split("\n")[text.count("\t", 0, match.start()) - 1]
            place, before = "files", f"{name.rstrip()} {before.lstrip()}"
        if place == "files":
            before, after = before.removeprefix("/"), after.rstrip()
        yield Excerpt(place, before.lstrip(), match[0], after)
