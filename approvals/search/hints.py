"""Says what a search may have missed, and how to ask for it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from approvals.models import PolicyVersion, SearchEntry
from approvals.models.search import SearchDatasetFile, SearchFile, SearchPin
from approvals.policy.rules import InvalidPolicy, Policy, Treatment, parse_policy
from approvals.policy.sensitive.kinds import PLACEHOLDER
from approvals.policy.sensitive.masking import Masker, values_in
from approvals.queries.masks import STANDARD
from approvals.search.dataset_files import pins_of_removed
from approvals.search.documents import ENDS_LENGTH, OUTPUT_BYTES, searchable
from approvals.search.parts import Rows
from approvals.search.query import FIELDS, Field, Term, Text
from approvals.text import storable
from mayrun_verify.file_names import FilePattern
from sandbox.bootstrap import WORKSPACE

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
            if term.name in ("file", "opened") and (hint := _about_a_name(term.value)):
                yield hint
        elif not term.is_quoted and (hint := _about_a_word(term, is_alone=len(terms) == 1)):
            yield hint


def _about_a_name(name: str) -> str:
    if re.search(r"\[[^:]*\]|\{.*,.*\}", name):
        return "In a file's name, only * and ? stand for other characters. Brackets do not."
    if re.search(r" OR |, |\.\w+[,;|]", name):
        return "File takes one name. For several, search for file:a.csv OR file:b.csv."
    if name.startswith(f"{WORKSPACE}/"):
        return f"A file's path starts inside the workspace, so leave out {WORKSPACE}."
    return ""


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
    for alike in _policies_by_patterns(team_ids):
        found = {each.kind for each in values_in(Masker(b"", alike[0].patterns).pieces(text))}
        kinds |= {k for k in found for policy in alike if policy.treatment_of(k) != Treatment.PASS}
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


def _policies_by_patterns(team_ids: Sequence[int]) -> Iterable[list[Policy]]:
    """Earlier ones too, since the index follows the policy that judged each request."""
    versions, found = PolicyVersion.objects.filter(team__in=team_ids), defaultdict(list)
    for policy in map(_policy_in, versions.values_list("text", flat=True).distinct()):
        found[frozenset(policy.patterns.items())].append(policy)
    return found.values()


@lru_cache(maxsize=1024)
def _policy_in(text: str) -> Policy:
    try:
        return parse_policy(text)
    except InvalidPolicy:
        return STANDARD


def about_gaps(terms: Sequence[Term], entries: QuerySet[SearchEntry]) -> Iterator[str]:
    """`entries` are those that pass the filters which erasure leaves alone."""
    asked = _kinds_of(terms)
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


def about_files(terms: Sequence[Term], entries: QuerySet[SearchEntry]) -> Iterator[str]:
    """`entries` are as for `about_gaps`."""
    removed = entries.filter(number__in=pins_of_removed().values("entry_number"))
    if _kinds_of(terms) & {"text", "file"} and (count := _count(removed)):
        yield (
            f"{_counted(count, 'request').capitalize()} could read a version of a dataset that has "
            "been removed. Of its files, only those that a run is known to have opened were "
            "searched."
        )
    for each in terms:
        if isinstance(each, Field) and each.name in ("file", "opened"):
            yield from _about_near_names(FilePattern(storable(each.value)), entries)
            pinned = entries.filter(number__in=SearchPin.objects.values("entry_number"))
            if (tagged := PLACEHOLDER.search(each.value)) and pinned.exists():
                yield f"In a dataset, a file's name has [{tagged[1]}] in place of {tagged[0]}."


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


def _kinds_of(terms: Sequence[Term]) -> set[str]:
    return {each.name if isinstance(each, Field) else "text" for each in terms}


def _count(entries: QuerySet[SearchEntry]) -> int:
    return entries[: COUNTED + 1].count()


def _counted(count: int, noun: str) -> str:
    amount = f"more than {COUNTED:,}" if count > COUNTED else f"{count:,}"
    return f"{amount} {noun}{'s' * (count != 1)}"
