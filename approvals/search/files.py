"""Which files the index holds for a request: how they differ from those of the turn before.

A request has the files of its workspace, and those that its run wrote.
"""

import hmac
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

from approvals.db.prepared import Prepared, PreparedForIds, a_uuid, an_id
from approvals.models import Answer, Event, EventKind, Execution, Request, SearchEntry
from approvals.models.search import SearchFile
from approvals.queries.bundles import Bundle
from approvals.queries.masks import is_a_label, is_a_labelling_file
from approvals.search.documents import as_indexed, mask_of
from sandbox.manifest import Entry, Manifest

_EVENTS: PreparedForIds[Any] = PreparedForIds(
    lambda ids: Event.objects.filter(request_id__in=ids).values_list("request_id", "number", "kind")
)
_INDEXED_BEFORE: Prepared[Any] = Prepared(
    lambda: (
        SearchEntry.objects.filter(session_id=a_uuid(0), turn__lt=an_id(1))
        .order_by("-turn")
        .values_list("turn", "request_id")[:1]
    )
)
_WITH_WORKSPACES = Prepared(
    lambda: Request.objects.filter(id=a_uuid(), verdict__isnull=False).select_related(
        "session", "verdict__workspace", "verdict__policy", "execution__workspace", "answer"
    )
)


class File(NamedTuple):
    path: str
    sha256: str


@dataclass
class Difference:
    # By key: the name, the hash and the path, as the index has them.
    new: dict[int, tuple[str, str, str | None]] = field(default_factory=dict)
    gone: set[int] = field(default_factory=set)


class Listing:
    """The files of a request that has had its turn."""

    def __init__(
        self, request: Request, execution: Execution | None, answer: Answer | None
    ) -> None:
        assert request.verdict
        self.mask = mask_of(request, answer)
        self._key = request.session.mask_key.encode()
        self.policy_id = request.verdict.policy_id
        self.workspace = request.verdict.workspace.manifest
        self.changed = [change.entry for change in execution.file_changes] if execution else []
        self.written = set(_files(execution.written if execution else ()))

    def has(self, file: File) -> bool:
        entry = self.workspace.get(file.path)
        return file in self.written or bool(entry and entry.sha256 == file.sha256)

    @cached_property
    def names(self) -> dict[File, str]:
        """All of them, read as one column."""
        return self.masked([*_files(self.workspace.files), *_files(self.changed)])

    def masked(self, files: list[File]) -> dict[File, str]:
        names = self.mask.names([file.path for file in files])
        # Backwards, so that a file which comes twice keeps its first name.
        return dict(zip(reversed(files), reversed(names), strict=True))

    def key_of(self, file: File) -> int:
        named = f"{file.sha256}{file.path}".encode()
        return int.from_bytes(hmac.digest(self._key, named, "sha256")[:8], signed=True)


def differences(judged: Mapping[int, Bundle]) -> Iterator[tuple[int, Difference]]:
    """Takes requests by turn. The index must have the entries of any others that come between."""
    latest: dict[UUID, tuple[int, Listing | None]] = {}
    for turn, rows in sorted(judged.items()):
        session_id = rows.request.session_id
        its_turn, before = latest.get(session_id, (0, None))
        if (indexed := _INDEXED_BEFORE.first(session_id, turn)) and indexed[0] > its_turn:
            before = _listing_of(indexed[1])
        listing = Listing(rows.request, rows.execution, rows.answer)
        latest[session_id] = turn, listing
        yield turn, difference(before, listing)


def stored(turns: Collection[int]) -> defaultdict[int, Difference]:
    found: defaultdict[int, Difference] = defaultdict(Difference)
    came = SearchFile.objects.filter(since__in=turns)
    for turn, key, name, sha256, path in came.values_list("since", "key", "name", "sha256", "path"):
        found[turn].new[key] = name, sha256, path
    for until, key in SearchFile.objects.filter(until__in=turns).values_list("until", "key"):
        found[until or 0].gone.add(key)
    return found


def turns_of(request_ids: Collection[UUID]) -> dict[UUID, tuple[int, int | None]]:
    """The number of each request's first event, and its turn if it has had that."""
    numbers: dict[UUID, tuple[int, int | None]] = {}
    for request_id, number, kind in _EVENTS.all(request_ids):
        first, turn = numbers.get(request_id, (number, None))
        numbers[request_id] = first, turn or (number if kind == EventKind.REQUEST_JUDGED else None)
    return numbers


def difference(before: Listing | None, now: Listing) -> Difference:
    pairs = now.workspace.differences(before.workspace if before else Manifest())
    touched = {*_files(entry for pair in pairs for entry in pair if entry and entry.sha256)}
    touched.update(_files([*now.changed, *(before.changed if before else ())]))
    new = {file for file in touched if now.has(file) and not (before and before.has(file))}
    gone = {file for file in touched if before and before.has(file) and not now.has(file)}
    if before is None:
        names = now.names
    elif _are_masked_alike(before, now) and not (touched and _has_a_label(before, now)):
        names = now.masked(sorted(new))
    else:
        names = now.names
        renamed = {file for file, was in before.names.items() if names.get(file, was) != was}
        new, gone = new | renamed, gone | renamed
    return Difference(
        {now.key_of(file): as_indexed(names[file], file.sha256) for file in sorted(new)},
        set(map(now.key_of, gone)),
    )


def _are_masked_alike(one: Listing, other: Listing) -> bool:
    return one.policy_id == other.policy_id and one.mask.contacts == other.mask.contacts


def _has_a_label(*listings: Listing) -> bool:
    """With none, no name has a bearing on how another is masked."""
    return any(
        each.workspace.first(is_a_labelling_file, 1)
        or any(is_a_label(file.path) for file in each.written)
        for each in listings
    )


def _files(entries: Iterable[Entry]) -> Iterator[File]:
    return (File(entry.path, entry.sha256) for entry in entries)


def _listing_of(request_id: UUID) -> Listing | None:
    if (request := _WITH_WORKSPACES.first(request_id)) is None:
        return None
    if execution := getattr(request, "execution", None):
        execution.verdict = request.verdict
    return Listing(request, execution, getattr(request, "answer", None))
