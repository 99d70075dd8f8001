"""Says what a search may have missed, and how to ask for it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from approvals.models import DatasetVersion, SearchEntry
from approvals.models.search import SearchDatasetFile, SearchFile, SearchPin
from approvals.policy.rules import Treatment
from approvals.policy.sensitive.masking import Masker, values_in
from approvals.queries import datasets
from approvals.queries.masks import policy_in_force
from approvals.search.documents import ENDS_LENGTH, OUTPUT_BYTES, searchable
from approvals.search.parts import Rows
from approvals.search.query import FIELDS, Field, Term, Text
from approvals.text import storable
from mayrun_verify.file_names import FilePattern

# For a search that found nothing.
NOT_SEARCHED = (
    "The contents of files and the output of rehearsals are not searched, "
    "and a phrase is found only within one line."
)
COUNTED = 1000
NAMES_SHOWN = 3
_NEAR_OPERATORS = {"or": "OR", "|": "OR", "||": "OR", "and": "AND", "&&": "AND", "not": "NOT"}
_NEAR_FIELD = re.compile(r"([a-z]{3,12}):(?![/\\:=])\S+", re.IGNORECASE)
_LONG_NUMBER = re.compile(r"\+?\d(?:[ -]?\d){7,18}")


def about_words(terms: Sequence[Term]) -> Iterator[str]:
    """Those that were taken as they stand, although another search box would not."""
    for term in terms:
        if isinstance(term, Field):
            if term.name in ("file", "opened") and re.search(r"\[[^:]*\]|\{.*,.*\}", term.value):
                yield "In a file's name, only * and ? stand for other characters. Brackets do not."
            elif term.name == "file" and re.search(r" OR |, ", term.value):
                yield "File takes one name. For several, search for file:a.csv OR file:b.csv."
        elif not term.is_quoted and (hint := _about_a_word(term, is_alone=len(terms) == 1)):
            yield hint


def _about_a_word(term: Text, *, is_alone: bool) -> str:
    word = term.text
    if term.is_glob:
        return (
            f'{word} was looked for as a pattern of files\' names, and as the text "{term.wanted}".'
        )
    if not is_alone and (operator := _NEAR_OPERATORS.get(word.lower())):
        return f'"{word}" was looked for as text. For the operator, write {operator} in capitals.'
    if not is_alone and re.fullmatch(r"-(?:[^\W\d]{3}|\").*", word):
        return f'"{word}" was looked for as text. To leave something out, put NOT before it.'
    if word[0] in "\"'`" or word.count('"') % 2:
        return (
            f"The quote marks in {word} were looked for too. "
            "A phrase needs double quotes, with a space or nothing outside them."
        )
    if (near := _NEAR_FIELD.fullmatch(word)) and "[" not in word:
        known = ", ".join(f"{name}:" for name in FIELDS)
        return f'"{near[1]}:" is no filter, so it was looked for as text. The filters are {known}.'
    return ""


def about_masking(
    typed: Sequence[str], terms: Sequence[Term], team_ids: Sequence[int]
) -> Iterator[str]:
    """It goes by the shape of what was typed, so it tells nothing of what the record holds."""
    words = [each.text if isinstance(each, Text) else each.value for each in terms]
    if not words or not any(typed):
        return
    text, kinds = "\n".join(map(searchable, [*typed, *words])), set()
    for policy in map(policy_in_force, team_ids):
        found = values_in(Masker(b"", policy.patterns).pieces(text))
        kinds |= {each.kind for each in found if policy.treatment_of(each.kind) != Treatment.PASS}
    advice = "Search for its placeholder, which a request's page shows."
    if kinds:
        yield (
            f"That looks like a value of a kind that is masked ({', '.join(sorted(kinds))}). "
            f"It is not found where it was masked. {advice}"
        )
    elif any(map(_LONG_NUMBER.fullmatch, words)) and not re.search(r"\d{4}-\d\d-\d\d", text):
        yield (
            "A long number is not found where it was masked, as an account's is, or in text that "
            f"a terminal redrew. {advice}"
        )


def about_gaps(terms: Sequence[Term], entries: QuerySet[SearchEntry]) -> Iterator[str]:
    """`entries` are those that pass the filters which erasure leaves alone."""
    asked = {each.name if isinstance(each, Field) else "text" for each in terms}
    if asked & {"text", "file", "opened", "session", "finding"} and (
        count := _count(entries.filter(is_erased=True))
    ):
        yield (
            f"The content of {_counted(count, 'request')} was erased, so it could not be searched. "
            "Dates, agents, reviewers and outcomes still find erased requests."
        )
    if "text" in asked and (count := _count(entries.filter(is_output_cut=True))):
        yield (
            f"Of {_counted(count, 'output')} over {OUTPUT_BYTES // 2**20} MB, only the first and "
            f"last {ENDS_LENGTH // 2048} KB were searched."
        )
    if asked & {"text", "file"} and (count := _with_a_removed_dataset(entries)):
        yield (
            f"{_counted(count, 'request').capitalize()} could read a version of a dataset that has "
            "been removed. Of its files, only those that a run is known to have opened were "
            "searched."
        )
    for each in terms:
        if isinstance(each, Field) and each.name in ("file", "opened"):
            yield from _about_near_names(FilePattern(storable(each.value)), entries)


def about_opening(pattern: FilePattern, count: int) -> list[str]:
    """`count` runs could reach the file, and have no complete list of what they opened."""
    hint = (
        f"For {_counted(count, 'run')} that could reach {pattern.text}, the record does not say in "
        "full which files were opened. Search for it as a file alone to list them too."
    )
    return [hint] if count else []


def _about_near_names(pattern: FilePattern, entries: QuerySet[SearchEntry]) -> Iterator[str]:
    """A whole name leaves out the files that only have it in theirs."""
    wider = FilePattern(f"*{pattern.text.strip('/*')}*")
    if pattern.glob == f"*{pattern.text}*" or pattern.text.startswith("*"):
        return
    pins = SearchPin.objects.filter(listing=OuterRef("listing"))
    visible: dict[Any, QuerySet[Any]] = {
        SearchFile: entries.filter(session_id=OuterRef("session_id")),
        SearchDatasetFile: pins.filter(Exists(entries.filter(number=OuterRef("entry_number")))),
    }
    names: set[str] = set()
    for table, had_it in visible.items():
        near = Rows.matching(wider).of(table.objects.exclude(Rows.matching(pattern).test))
        names.update(file.shown for file in near.filter(Exists(had_it))[: 10 * NAMES_SHOWN])
    if names:
        yield (
            f"Other files have {wider.text.strip('*')} in their path, such as "
            f"{', '.join(sorted(names)[:NAMES_SHOWN])}. To include them, ask for {wider.text}"
        )


def _with_a_removed_dataset(entries: QuerySet[SearchEntry]) -> int:
    versions = DatasetVersion.objects.filter(is_removed=True)
    gone = versions.exclude(sha256__in=datasets.stored().values("sha256")).values("sha256")
    pins = SearchPin.objects.filter(version__in=gone)
    return _count(entries.filter(number__in=pins.values("entry_number")))


def _count(entries: QuerySet[SearchEntry]) -> int:
    return entries[: COUNTED + 1].count()


def _counted(count: int, noun: str) -> str:
    amount = f"more than {COUNTED:,}" if count > COUNTED else f"{count:,}"
    return f"{amount} {noun}{'s' * (count != 1)}"
