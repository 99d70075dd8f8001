"""Shows where in a request a search found what it asked for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from approvals.models import SearchText
from approvals.models.search import IndexedFile, SearchPassage
from approvals.search import parts
from approvals.search.documents import LONG_COLUMNS
from approvals.search.lookup import Search, pattern_of, wanted_by
from approvals.search.parts import Among, Having, Rows
from approvals.search.query import Text
from approvals.search.text_index import Wanted

CONTEXT_LENGTH = 50
PLACES_SHOWN = 2
_COLUMNS = (*LONG_COLUMNS, "digests")
_PLACES = (*LONG_COLUMNS, "files", "digests")


@dataclass(frozen=True)
class Excerpt:
    place: str
    before: str
    match: str
    after: str


def excerpts(search: Search, numbers: Sequence[int]) -> dict[int, list[Excerpt]]:
    if not numbers:
        return {}
    found: dict[int, dict[str, Excerpt]] = {number: {} for number in numbers}
    words = [wanted_by(each) for each in search.sought if isinstance(each, Text)]
    for number, excerpt in (*_in_texts(words, numbers), *_in_files(search, numbers)):
        found[number].setdefault(excerpt.place, excerpt)
    return {
        number: [own[place] for place in _PLACES if place in own][:PLACES_SHOWN]
        for number, own in found.items()
    }


def _in_texts(words: Sequence[Wanted], numbers: Sequence[int]) -> Iterator[tuple[int, Excerpt]]:
    patterns = {
        column: re.compile("|".join(map(re.escape, asked)), re.IGNORECASE)
        for column in _COLUMNS
        if (asked := [text for texts, columns in words if column in columns for text in texts])
    }
    if not patterns:
        return
    quoted = set()
    rows = SearchText.objects.filter(entry__in=numbers).values_list("entry", *patterns)
    for number, *texts in rows.iterator(4):
        for column, text in zip(patterns, texts, strict=True):
            if match := patterns[column].search(text):
                quoted.add((number, column))
                yield number, _around(match, column)
    own = SearchPassage.objects.filter(entry_number__in=numbers)
    # An output can have hundreds of passages, so only one of each is read.
    for texts, _ in words if own.exists() else ():
        hits = Rows.holding((texts, ["text"])).of(own, are_few=True).order_by("start")
        for key, number, place in hits.values_list("id", "entry_number", "place"):
            if (number, place) not in quoted:
                text = own.filter(id=key).values_list("text", flat=True).first()
                if match := patterns[place].search(text or ""):
                    quoted.add((number, place))
                    yield number, _around(match, place)


def _in_files(search: Search, numbers: Sequence[int]) -> Iterator[tuple[int, Excerpt]]:
    asked: list[tuple[Having, str]] = []
    for term in search.sought:
        if (pattern := pattern_of(term)) and (having := search.having(term)):
            asked.append((having, pattern.digits or pattern.text.strip("/*")))
        elif isinstance(term, Text) and (wanted := parts.in_names(wanted_by(term))):
            asked.append((Having(Rows.holding(wanted)), wanted[0][0]))
    for having, text in asked:
        for number, file in having.one_of_each(Among.these(numbers)):
            yield number, _in_a_file(file, text)


def _in_a_file(file: IndexedFile, text: str) -> Excerpt:
    """A name that does not hold the text as it was typed is marked whole."""
    path, sha256 = file.shown, file.sha256.lstrip()
    if match := re.search(re.escape(text), path, re.IGNORECASE):
        return _around(match, "files")
    before, digits, after = sha256.partition(text) if text else ("", "", "")
    if digits:
        return Excerpt("files", f"{path} {before}", digits, after)
    return Excerpt("files", "", path, "")


def _around(match: re.Match[str], place: str) -> Excerpt:
    start, end = match.span()
    before = match.string[max(0, start - CONTEXT_LENGTH) : start].rpartition("\n")[2]
    after = match.string[end : end + CONTEXT_LENGTH].partition("\n")[0]
    return Excerpt(place, before.lstrip(), match[0], after)
