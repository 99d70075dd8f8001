"""The versions of a file that sessions had, and at which turns, as the search index has them."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from approvals.db.bulk import batched
from approvals.models import FileReference, SearchEntry, WithheldFile
from approvals.models.search import (
    IndexedFile,
    SearchDatasetFile,
    SearchFile,
    SearchOpenedFile,
    SearchPin,
)
from approvals.policy.sensitive.kinds import NAME, PLACEHOLDER
from approvals.search.dataset_files import pins_of_removed
from approvals.search.parts import DIGITS_ASKED, Rows
from mayrun_verify.file_names import FilePattern, folded

# Every empty file has this hash, so it links no file with another.
EMPTY = hashlib.sha256().hexdigest()
# A wide pattern, such as `*`, matches every file of every session.
MOST_SPANS = 20_000
# Each request is tested against all of its session's.
SPANS_A_SESSION = 1_000
_DATASETS = "datasets/"
# In the name of a dataset's file, a value leaves only its kind.
_IN_A_DATASET = re.compile(rf"\[{NAME}(?::\w+)?\]")


class Version(NamedTuple):
    # Its path, masked.
    name: str
    sha256: str

    @property
    def is_masked(self) -> bool:
        return "[" in self.name and len(self._around_masks) > 1

    @property
    def _around_masks(self) -> list[str]:
        return (_IN_A_DATASET if self.name.startswith(_DATASETS) else PLACEHOLDER).split(self.name)

    def is_named(self, name: str) -> bool:
        return name == self.name or folded(name) == folded(self.name)

    def is_at(self, path: str) -> bool:
        """A masked name may stand for any path that starts and ends as it does."""
        if not self.is_masked:
            return self.is_named(path)
        start, *_, end = map(folded, self._around_masks)
        return folded(path).startswith(start) and folded(path).endswith(end)


class Span(NamedTuple):
    version: Version
    # The first turn that had it, and the first that no longer did.
    since: int
    until: int | None


def among(versions: Iterable[Version], files: Collection[tuple[str, str]]) -> list[Version]:
    """Those that are one of these, each a real path and a hash."""
    paths = defaultdict(list)
    for path, sha256 in files:
        paths[sha256].append(path)
    return [each for each in versions if any(map(each.is_at, paths.get(each.sha256, ())))]


class Spans:
    def __init__(self, rows: Iterable[tuple[UUID, Span]]) -> None:
        self._of: dict[UUID, list[Span]] = {}
        self._with_hash: defaultdict[tuple[UUID, str], list[Version]] = defaultdict(list)
        self.is_cut = False
        for count, (session_id, span) in enumerate(islice(rows, MOST_SPANS + 1)):
            if count == MOST_SPANS or len(self._of.get(session_id, ())) == SPANS_A_SESSION:
                self.is_cut = True
            else:
                self._of.setdefault(session_id, []).append(span)
                self._with_hash[session_id, span.version.sha256].append(span.version)

    @property
    def session_ids(self) -> list[UUID]:
        return list(self._of)

    def of(self, session_id: UUID) -> set[Version]:
        return {each.version for each in self._of.get(session_id, ())}

    def at(self, session_id: UUID, turn: int) -> list[Version]:
        spans = self._of.get(session_id, ())
        there = (it for it, since, until in spans if since <= turn < (until or turn + 1))
        return list(dict.fromkeys(there))

    def starts_at(self, session_id: UUID, turn: int) -> bool:
        return any(each.since == turn for each in self._of.get(session_id, ()))

    def find(self, session_id: UUID, path: str, sha256: str) -> Version | None:
        """Takes a real path. What it gives has the name that a search would show."""
        alike = (each for each in self._with_hash.get((session_id, sha256), ()) if each.is_at(path))
        return max(alike, key=lambda each: each.is_named(path), default=None)


def matching(typed: str, entries: Sequence[SearchEntry]) -> Spans:
    """Of the files that these requests had."""
    turns = [each.turn for each in entries if each.turn]
    if not turns:
        return Spans(())
    wanted, sessions = Rows.matching(FilePattern(typed)), {e.number: e.session_id for e in entries}
    then = SearchFile.objects.filter(since__lte=max(turns)).exclude(until__lte=min(turns))
    listed = wanted.of(SearchDatasetFile.objects.all())
    pins = {
        (sessions[number], listing)
        for few in batched(sessions if wanted.may_be_in(SearchDatasetFile) else ())
        for number, listing in SearchPin.objects.filter(entry_number__in=few).values_list(
            "entry_number", "listing"
        )
    }
    own = (
        wanted.of(then.filter(session_id__in=few), are_few=True)
        for few in batched(dict.fromkeys(sessions.values()))
    )
    opened = _in_removed_datasets(wanted, entries)
    return Spans(chain(_in_workspaces(own), _in_datasets(listed, pins), opened))


def with_hashes(hashes: Collection[str], team_ids: Sequence[int]) -> Spans:
    """Of the files with these contents, in any session of the teams."""
    stored = [f"\t{each}" for each in hashes]
    sessions: set[UUID] = set()
    for model in (FileReference, WithheldFile):
        held = model.objects.filter(sha256__in=hashes, session__team__in=team_ids)
        sessions.update(held.values_list("session", flat=True)[: MOST_SPANS + 1])
    files = SearchFile.objects.filter(sha256__in=stored)
    own = (files.filter(session_id__in=few) for few in batched(sessions))
    starts = Rows.holding(([each[: DIGITS_ASKED + 1] for each in stored], ["sha256"]))
    copies = starts.of(SearchDatasetFile.objects.filter(sha256__in=stored))
    pins: set[tuple[UUID, UUID]] = set()
    for listing in set(copies.values_list("listing", flat=True)):
        numbers = SearchPin.objects.filter(listing=listing).values("entry_number")
        entries = SearchEntry.objects.filter(number__in=numbers, team_id__in=team_ids)
        pins.update((each, listing) for each in entries.values_list("session_id", flat=True))
    return Spans(chain(_in_workspaces(own), _in_datasets(copies, pins)))


def _in_workspaces(lots: Iterable[QuerySet[SearchFile]]) -> Iterator[tuple[UUID, Span]]:
    for files in lots:
        for each in files[: MOST_SPANS + 1]:
            yield each.session_id, Span(_version_of(each), each.since, each.until)


def _in_datasets(
    files: QuerySet[SearchDatasetFile], pins: Collection[tuple[UUID, UUID]]
) -> Iterator[tuple[UUID, Span]]:
    """Each pin is a session and a dataset's listing, which it has at every turn."""
    sessions = defaultdict(list)
    for session_id, listing in pins:
        sessions[listing].append(session_id)
    for few in batched(sessions):
        for each in files.filter(listing__in=few)[: MOST_SPANS + 1]:
            span = Span(_version_of(each), 0, None)
            yield from ((session_id, span) for session_id in sessions[each.listing])


def _in_removed_datasets(
    wanted: Rows, entries: Sequence[SearchEntry]
) -> Iterator[tuple[UUID, Span]]:
    """A file that one run opened was there for all of its session."""
    pins, sessions = pins_of_removed(), {each.number: each.session_id for each in entries}
    found = set()
    for few in batched(sessions if pins.exists() else ()):
        numbers = pins.filter(entry_number__in=few).values("entry_number")
        files = SearchOpenedFile.objects.filter(
            entry_number__in=numbers, name__startswith=f"/{_DATASETS}"
        )
        for each in wanted.of(files, are_few=True).iterator():
            if (
                row := (sessions[each.entry_number], Span(_version_of(each), 0, None))
            ) not in found:
                found.add(row)
                yield row


def _version_of(file: IndexedFile) -> Version:
    return Version(file.shown, file.sha256.removeprefix("\t"))
