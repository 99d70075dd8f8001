"""People who downloaded, previewed or revealed a file. Events name it only by its position."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from approvals.models import Event, EventKind, Request
from approvals.queries import datasets
from approvals.search.lineage.sightings import Sighting
from approvals.search.lineage.versions import Spans, Version
from sandbox.manifest import Entry

EVENTS_READ = 20_000
# Of those about a file of these requests. Each needs its request's list of files.
EVENTS_RESOLVED = 200
_KINDS = (EventKind.FILE_DOWNLOADED, EventKind.VALUES_REVEALED)
_PARTS = ("workspace", "changes", "dataset")


@dataclass(frozen=True)
class Look:
    event: Event
    request: Request
    version: Version

    @property
    def is_a_reveal(self) -> bool:
        return self.event.kind == EventKind.VALUES_REVEALED


def looks_at(sightings: Sequence[Sighting], spans: Spans) -> tuple[list[Look], bool]:
    """Newest first, and whether there may be earlier ones."""
    if not sightings:
        return [], False
    ids = {str(each.request_id) for each in sightings}
    first, is_cut = min(each.entry.number for each in sightings), False
    found: dict[int, dict[str, Any]] = {}
    for team_id in {each.entry.team_id for each in sightings}:
        for kind in _KINDS:
            events = Event.objects.filter(team_id=team_id, kind=kind, number__gt=first).reverse()
            rows = events.values_list("number", "body")[:EVENTS_READ]
            is_cut |= len(rows) == EVENTS_READ
            for number, body in rows:
                data = json.loads(bytes(body))["data"]
                if data["part"] in _PARTS and data["request"] in ids:
                    found[number] = data
    numbers = sorted(found, reverse=True)[:EVENTS_RESOLVED]
    rows_of = Request.objects.select_related("session", "verdict__workspace")
    requests = rows_of.in_bulk({found[number]["request"] for number in numbers})
    named = {}
    for number in numbers:
        request = requests[UUID(found[number]["request"])]
        files = _files_named(request, found[number])
        own = (spans.find(request.session_id, each.path, each.sha256) for each in files)
        if version := next(filter(None, own), None):
            named[number] = request, version
    events = Event.objects.filter(number__in=named).reverse().prefetch_related("contents")
    looks = [Look(each, *named[each.number]) for each in events]
    return looks, is_cut or len(found) > EVENTS_RESOLVED


def _files_named(request: Request, data: Mapping[str, Any]) -> Iterator[Entry]:
    """As `console/pages/files.py` counts them. A comparison shows both sides of a change."""
    assert request.verdict
    index = data["index"]
    if data["part"] == "workspace":
        yield from request.verdict.workspace.manifest.files[index : index + 1]
    elif data["part"] == "dataset":
        programs = datasets.programs_under(request.verdict, request.session)
        yield from filter(None, [programs.get(index)])
    else:
        trial = data["rehearsal"]
        run = request.rehearsals.get(id=trial) if trial else getattr(request, "execution", None)
        for change in run.file_changes[index : index + 1] if run else ():
            yield from filter(None, [change.entry, change.before])
