"""Which versions of a file each request had, and whether its run opened them."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from django.db.models import TextField
from django.db.models.functions import Cast

from approvals.code import blocks_from_json
from approvals.db.bulk import batched
from approvals.digests import KernelState
from approvals.file_api.operations import Verb, operation_in
from approvals.models import Execution, Request, SearchEntry, Session, Status
from approvals.policy.sensitive.kinds import PLACEHOLDER
from approvals.search.lineage.versions import Spans, Version, among

# One look reads this many characters of lists: the files that runs opened, and those they had.
LISTS_LENGTH = 32_000_000
_VERSION_LENGTH = 100
_READING = (Verb.READ, Verb.DOWNLOAD, Verb.EDIT)


class Use(StrEnum):
    OPENED = "opened"
    NOT_OPENED = "not-opened"
    NOT_RUN = "not-run"
    # It was not there until the run wrote it.
    MADE = "made"
    # The rest are the reasons why it is not known.
    RUNNING = "running"
    UNRECORDED = "unrecorded"
    INCOMPLETE = "incomplete"
    CONFIDENTIAL = "confidential"
    # Its session's datasets are still known.
    ERASED = "erased"


UNKNOWN = (Use.RUNNING, Use.UNRECORDED, Use.INCOMPLETE, Use.CONFIDENTIAL, Use.ERASED)


@dataclass
class Sighting:
    entry: SearchEntry
    versions: list[Version]
    use: Use = Use.NOT_RUN
    opened: list[Version] = field(default_factory=list)
    started_at: datetime | None = None
    kernel: KernelState | None = None
    # The ids of the snapshots before and after its run, if those differ.
    workspaces: tuple[int, int] | None = None

    @property
    def request_id(self) -> UUID:
        return self.entry.request_id

    @property
    def may_have_read(self) -> bool:
        return self.use is Use.OPENED or self.use in UNKNOWN


def sightings_of(entries: Sequence[SearchEntry], spans: Spans) -> tuple[list[Sighting], bool]:
    """In the same order, and whether it stopped before the last."""
    confidential = {each.id for each in confidential_among({e.session_id for e in entries})}
    had = (Sighting(each, spans.at(each.session_id, each.turn or 0)) for each in entries)
    found: list[Sighting] = []
    length = 0
    for few in batched((each for each in had if each.versions), 250):
        if length > LISTS_LENGTH:
            return found, True
        length += _add_runs({each.entry.number: each for each in few}, confidential)
        length += _VERSION_LENGTH * sum(len(each.versions) for each in few)
        found += few
    return found, False


def confidential_among(session_ids: Collection[UUID]) -> Iterator[Session]:
    for few in batched(session_ids):
        yield from Session.objects.filter(id__in=few).exclude(confidential=[], outlines={})


def later_cells(readers: Iterable[Sighting], most: int) -> dict[UUID, UUID]:
    """A kernel keeps what a cell read. Gives each cell after one of these, with the first such."""
    first: dict[str, tuple[int, Sighting]] = {}
    for each in readers:
        if (now := each.kernel) and (now.id not in first or now.cells < first[now.id][0]):
            first[now.id] = now.cells, each
    found: dict[UUID, UUID] = {}
    for few in batched({each.entry.session_id for _, each in first.values()}):
        cells = Execution.objects.filter(request__session__in=few, started_at__isnull=False)
        cells = cells.filter(request__is_file_operation=False)
        cells = cells.exclude(request__status=Status.REFUSED)
        rows = cells.order_by("-started_at").values_list("request", "verdict__kernel")
        for request_id, kernel in rows.iterator():
            if kernel and kernel["id"] in first and kernel["cells"] > first[kernel["id"]][0]:
                found[request_id] = first[kernel["id"]][1].request_id
            if len(found) == most:
                return found
    return found


def _add_runs(sightings: dict[int, Sighting], confidential: Collection[UUID]) -> int:
    """Takes them by their entries' numbers. Returns the length of the lists that it read."""
    runs = Execution.objects.filter(request__search_entry__in=sightings, started_at__isnull=False)
    rows = runs.exclude(request__status=Status.REFUSED).values_list(
        *("request__search_entry", "request__status", "request__is_file_operation", "started_at"),
        *("verdict__kernel", "verdict__workspace", "workspace", Cast("opened", TextField())),
    )
    length, operations = 0, []
    for number, status, is_operation, started_at, kernel, before, after, text in rows.iterator(20):
        seen, length = sightings[number], length + len(text or "")
        seen.started_at = started_at
        seen.kernel = KernelState(**kernel) if kernel and not is_operation else None
        seen.workspaces = (before, after) if after and after != before else None
        if status == Status.RUNNING:
            seen.use = Use.RUNNING
            continue
        if seen.entry.is_erased:
            seen.use = Use.ERASED
        elif seen.entry.session_id in confidential:
            # As in `Mask.opened`: which files the code chose is output that nobody released.
            seen.use = Use.CONFIDENTIAL
        else:
            _read_list(seen, text and json.loads(text))
        if is_operation and seen.use in UNKNOWN:
            operations.append(number)
    asked = Request.objects.filter(search_entry__in=operations, erasure=None)
    columns = ("search_entry", "verdict__revision__stored", "execution__exit_code")
    for number, blocks, exit_code in asked.values_list(*columns).iterator(20):
        _read_operation(sightings[number], blocks, exit_code)
    return length


def _read_list(seen: Sighting, opened: dict[str, Any] | None) -> None:
    if not opened:
        seen.use = Use.UNRECORDED
        return
    hashes = {each.sha256 for each in seen.versions}
    files = [(each["path"], each["sha256"]) for each in opened["files"] if each["sha256"] in hashes]
    seen.opened = among(seen.versions, files)
    if seen.opened:
        seen.use = Use.OPENED
    else:
        seen.use = Use.NOT_OPENED if opened["complete"] else Use.INCOMPLETE


def _read_operation(seen: Sighting, blocks: Any, exit_code: int | None) -> None:
    """Where no list can be used, an operation that names one path still tells what it read."""
    asked = operation_in(blocks_from_json(blocks))
    is_masked = PLACEHOLDER.search(asked.path) or any(each.is_masked for each in seen.versions)
    if asked.operation in (Verb.LIST, Verb.GLOB, Verb.DELETE):
        seen.use = Use.NOT_OPENED
    elif asked.operation is not Verb.GREP and not is_masked:
        named = [each for each in seen.versions if each.is_at(asked.path)]
        if not named:
            seen.use = Use.NOT_OPENED
        elif asked.operation in _READING and exit_code == 0:
            seen.use, seen.opened = Use.OPENED, named
