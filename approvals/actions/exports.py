"""An export: noted on the record, then streamed."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum

from approvals.actions import disclosures, indexing
from approvals.audit import export, request_table
from approvals.audit.proofs import record_size
from approvals.audit.stored import Stored, in_order, merged
from approvals.errors import Invalid
from approvals.models import Event
from approvals.queries.access import Actor
from approvals.search.events import EventSearch
from approvals.search.lookup import Search

CHUNK_LENGTH = 64 * 1024


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


class Rows(StrEnum):
    EVENTS = "events"
    REQUESTS = "requests"


_EVENT_LINES = {Format.JSONL: export.json_lines, Format.CSV: export.csv_lines}


def of_record(team_ids: Sequence[int] | None, file_format: Format, by: Actor) -> Iterator[bytes]:
    """Every event so far that those teams may see or, with None, that there is."""
    return of_events(EventSearch(team_ids=team_ids), file_format, by)


def of_events(search: EventSearch, file_format: Format, by: Actor) -> Iterator[bytes]:
    so_far = merged(search.parts(), 0, record_size())
    noted: Sequence[int | None] = (None,) if search.team_ids is None else search.team_ids
    disclosures.note_export(noted, by, file_format.value, Rows.EVENTS.value, search.filters)
    return _chunks(_EVENT_LINES[file_format](so_far))


def of_search(search: Search, file_format: Format, rows: Rows, by: Actor) -> Iterator[bytes]:
    if (file_format, rows) == (Format.JSONL, Rows.REQUESTS):
        raise Invalid("JSON Lines has a line for each event. Choose CSV to get one a request.")
    indexing.catch_up()
    disclosures.note_export(search.team_ids, by, file_format.value, rows.value, search.filters)
    if rows is Rows.REQUESTS:
        return _chunks(request_table.csv_lines(search.batches()))
    return _chunks(_EVENT_LINES[file_format](_events_of(search)))


def _events_of(search: Search) -> Iterator[Stored]:
    for batch in search.batches():
        yield from in_order(Event.objects.filter(request_id__in=batch))


def _chunks(lines: Iterable[str]) -> Iterator[bytes]:
    chunk = bytearray()
    for line in lines:
        chunk += line.encode()
        if len(chunk) >= CHUNK_LENGTH:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
