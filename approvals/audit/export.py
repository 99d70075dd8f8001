"""Events with their content, as JSON Lines or CSV."""

import json
from collections.abc import Container, Iterable, Iterator
from typing import Any

from approvals.audit.masked import Masks
from approvals.audit.stored import Stored
from mayrun_verify.spreadsheets import csv_table

COLUMNS = ("number", "at", "kind", "actor", "team", "session", "request", "status", "details")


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


def _row(event: Stored, content: dict[str, Any]) -> dict[str, Any]:
    details = event.fields["data"] | content | dict.fromkeys(event.erased, "(erased)")
    actor = details.pop("actor", event.fields["actor"]["type"])
    return event.fields | {"actor": actor, "details": json.dumps(details, ensure_ascii=False)}
