"""Feeds the record to the table of requests, which `mayrun_verify.table` works out."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import islice
from typing import Any
from uuid import UUID

from approvals.audit.masked import Masks
from approvals.audit.stored import Stored, in_order
from approvals.models import Answer, Event, EventKind, Execution, Snapshot, Verdict
from approvals.queries.bundles import in_batches
from mayrun_verify import receipt, table
from mayrun_verify.table_files import MOST_FILES
from sandbox.manifest import Kind

MANIFESTS_REMEMBERED = 16
EVENTS_REMEMBERED = 1024
_OF_A_SESSION = (EventKind.SESSION_OPENED, EventKind.SESSION_OUTLINED, *receipt.UPDATES)


def csv_lines(batches: Iterable[list[UUID]]) -> Iterator[str]:
    yield table.HEADER
    yield from map(table.line_of, rows(batches))


def rows(batches: Iterable[list[UUID]]) -> Iterator[table.Row]:
    masks, relied_on = Masks(), ReliedOn()
    for batch in (few for many in batches for few in in_batches(many)):
        own = _events_of(batch, masks)
        # After the requests' events, so that it has all that they name.
        relied_on.catch_up()
        # A session's requests come close together, and often have the same files.
        files_in = lru_cache(MANIFESTS_REMEMBERED)(partial(_files_in, masks, snapshots_of(batch)))
        for events in own:
            every = sorted([*events, *relied_on.of(events)], key=lambda event: event.number)
            yield table.row_of(every, partial(files_in, events[0].fields["session"]))


class ReliedOn:
    """Finds the team's events that a request's row needs. It holds little but their numbers."""

    def __init__(self) -> None:
        self._numbers: dict[table.Subject, int] = {}
        self._read = 0
        self._event = lru_cache(EVENTS_REMEMBERED)(_event)

    def catch_up(self) -> None:
        new = Event.objects.filter(kind__in=table.RELIED_ON, number__gt=self._read).order_by()
        for number, body in new.values_list("number", "body").iterator():
            subject = table.subject_of(json.loads(bytes(body)))
            self._numbers[subject] = min(number, self._numbers.get(subject, number))
            self._read = max(number, self._read)

    def of(self, events: Iterable[receipt.Event]) -> list[receipt.Event]:
        return table.relied_on(events, self._find)

    def _find(self, subject: table.Subject) -> receipt.Event | None:
        return self._event(self._numbers[subject]) if subject in self._numbers else None


def _event(number: int) -> receipt.Event:
    (stored,) = in_order(Event.objects.filter(number=number))
    return receipt.Event(stored.fields, stored.content)


def _events_of(batch: list[UUID], masks: Masks) -> list[list[receipt.Event]]:
    """For each request, its own events and then those of its session that bear on it."""

    def shown(stored: Stored) -> receipt.Event:
        return receipt.Event(stored.fields, masks.content_of(stored))

    requests: dict[str, list[receipt.Event]] = {str(request_id): [] for request_id in batch}
    sessions = defaultdict[str, set[str]](set)
    for event in map(shown, in_order(Event.objects.filter(request_id__in=batch))):
        requests[event.fields["request"]].append(event)
        sessions[event.fields["session"]].add(event.fields["request"])
    # A condition on the kind would have the database read every session's.
    kinds = Event.objects.filter(session_id__in=sessions).order_by().values_list("number", "kind")
    numbers = [number for number, kind in kinds.iterator() if kind in _OF_A_SESSION]
    for event in map(shown, in_order(Event.objects.filter(number__in=numbers))):
        about = sessions[event.fields["session"]]
        if event.kind in receipt.UPDATES:
            about = about & {*event.data.get("undone", ()), *event.data.get("refused", ())}
        for request_id in about:
            requests[request_id].append(event)
    return list(requests.values())


def snapshots_of(batch: list[UUID]) -> dict[str, Snapshot]:
    """By hash, which has no index."""
    users = (
        Verdict.objects.filter(revision__request__in=batch),
        Execution.objects.filter(request__in=batch),
        Answer.objects.filter(request__in=batch),
    )
    ids = {each for rows in users for each in rows.values_list("workspace", flat=True)}
    return {each.sha256: each for each in Snapshot.objects.filter(id__in=ids - {None})}


def _files_in(
    masks: Masks,
    snapshots: Mapping[str, Snapshot],
    session_id: str,
    manifest: str,
    besides: str | None,
) -> list[dict[str, Any]] | None:
    if manifest not in snapshots:  # It was erased a moment ago.
        return None
    whole = snapshots[manifest].manifest
    if besides:
        differences = whole.differences(snapshots[besides].manifest)
        files = [new for _, new in differences if new and new.kind is Kind.FILE]
    else:
        entries = (e for node in whole.root.walk() for e in node.entries.values())
        files = list(islice((each for each in entries if each.kind is Kind.FILE), MOST_FILES + 1))
    paths = [each.path for each in files]
    if besides:
        paths = masks.of(session_id).names_within(whole, paths)
    elif len(files) <= MOST_FILES:  # A longer list is only counted.
        paths = masks.of(session_id).names(paths)
    return [
        {"path": path, "sha256": each.sha256, "executable": each.executable}
        for path, each in zip(paths, files, strict=True)
    ]
