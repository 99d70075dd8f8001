"""Events with their content, as JSON Lines or CSV."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import QuerySet

from approvals.models import Event
from approvals.text import head_and_tail

BATCH = 200
COLUMNS = ("number", "at", "kind", "actor", "team", "session", "request", "status", "details")
# Spreadsheets refuse a longer cell.
CELL_LENGTH = 32_000
_FORMULA_STARTS = ("=", "+", "-", "@")


def exported(event: Event) -> dict[str, Any]:
    """The event and all that is needed to check its commitments."""
    salts = {row.name: bytes(row.salt).hex() for row in event.contents.all()}
    return {"event": event.fields, "content": event.content, "salts": salts}


def json_lines(events: QuerySet[Event]) -> Iterator[str]:
    for event in events.prefetch_related("contents").iterator(BATCH):
        yield json.dumps(exported(event)) + "\n"


def csv_lines(events: QuerySet[Event]) -> Iterator[str]:
    # The byte order mark makes spreadsheets read it as UTF-8.
    yield "\ufeff" + _csv_line(COLUMNS)
    for event in events.prefetch_related("contents").iterator(BATCH):
        content = dict(event.content)
        row = event.fields | {"actor": content.pop("actor", event.fields["actor"]["type"])}
        row["details"] = json.dumps(event.fields["data"] | content, ensure_ascii=False)
        yield _csv_line(row[column] for column in COLUMNS)


def _csv_line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(_cell("" if value is None else str(value)) for value in values)
    return line.getvalue()


def _cell(text: str) -> str:
    text = head_and_tail(text, CELL_LENGTH)
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text
