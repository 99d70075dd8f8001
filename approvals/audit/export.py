"""Events with their content, as JSON Lines or CSV."""

import csv
import io
import json
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

from approvals.audit.masked import Masks
from approvals.audit.stored import Stored
from approvals.text import head_and_tail

COLUMNS = ("number", "at", "kind", "actor", "team", "session", "request", "status", "details")
# Excel takes 32,767 UTF-16 units in a cell, and a character can be two of them.
CELL_LENGTH = 16_000
# Where a comma is the decimal sign, Excel starts cells at semicolons and line ends, even in quotes.
# Some spreadsheets skip blanks first, or take the full-width signs for the plain ones.
_SIGN = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"
_BEFORE_A_FORMULA = re.compile(rf'^(?=[\s\0-\x1f\ufeff]*+{_SIGN})|(?<=[;\r\n])(?="?{_SIGN})')


def exported(event: Stored, masks: Masks) -> dict[str, Any]:
    """The event, and all that is needed to check its commitments but those to masked content."""
    masked = masks.masked_in(event)
    whole = proven(event, without=masked)
    return whole | ({"content": event.content | masked, "masked": sorted(masked)} if masked else {})


def proven(event: Stored, without: Container[str]) -> dict[str, Any]:
    salts = {name: salt.hex() for name, (salt, _) in event.values.items() if name not in without}
    return {"event": event.fields, "content": {n: event.content[n] for n in salts}, "salts": salts}


def json_lines(events: Iterable[Stored], masks: Masks) -> Iterator[str]:
    for event in events:
        yield json.dumps(exported(event, masks)) + "\n"


def csv_lines(events: Iterable[Stored], masks: Masks) -> Iterator[str]:
    return csv_table(COLUMNS, (_row(event, masks.content_of(event)) for event in events))


def csv_table(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    # The byte order mark makes spreadsheets read it as UTF-8.
    yield "\ufeff" + ",".join(columns) + "\r\n"
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(_cell(row.get(name)) for name in columns)
        yield line.getvalue()


def _row(event: Stored, content: dict[str, Any]) -> dict[str, Any]:
    details = event.fields["data"] | content | dict.fromkeys(event.erased, "(erased)")
    actor = details.pop("actor", event.fields["actor"]["type"])
    return event.fields | {"actor": actor, "details": json.dumps(details, ensure_ascii=False)}


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    return _BEFORE_A_FORMULA.sub("'", head_and_tail(value, CELL_LENGTH))
