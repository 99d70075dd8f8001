"""Lengthens a history by repeating it, with new ids, dates, digests and hashes.

Building each request from its models would take several times as long.
"""

import hashlib
import json
from datetime import date, timedelta
from functools import cache
from typing import Any

import rfc8785
from django.db import connection
from django.db.models import Max, Min

from approvals import models
from approvals.actions.writing import writing
from approvals.audit import log, proofs
from approvals.audit.stored import in_order
from approvals.digests import BINDING_VERSION
from approvals.models.search import SearchFile, SearchOpenedFile, SearchPassage
from approvals.search.documents import TEXT_COLUMNS
from benchmarks.audit.history import insert_events

TABLES = (
    *(models.Snapshot, models.Session, models.FileReference, models.Request, models.Revision),
    *(models.Verdict, models.Decision, models.Execution, models.SearchEntry, SearchFile),
    *(SearchOpenedFile, SearchPassage),
)
IDS_A_COPY = 10**8
_EVENT_NUMBERS = {
    (models.SearchEntry, "number"),
    (models.SearchEntry, "turn"),
    (SearchFile, "since"),
    (SearchOpenedFile, "entry_number"),
    (SearchPassage, "entry_number"),
}


def repeat_to(size: int) -> None:
    originals = models.Event.objects.exclude(session_id=None)
    span = originals.aggregate(first=Min("at"), last=Max("at"))
    days = (span["last"] - span["first"]).days + 1
    events = [(event.number, event.body.decode(), event.values) for event in in_order(originals)]
    bindings = _bindings(events)
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA cache_size = -1000000")
        for table in (model._meta.db_table for model in TABLES):
            cursor.execute(f"CREATE TEMP TABLE original_{table} AS SELECT * FROM {table}")
    serial = 0
    while proofs.record_size() < size:
        serial += 1
        with writing():
            copy = Copy(serial, serial * days, bindings)
            copy.write_events(events)
            copy.write_rows()
    connection.close()


class Copy:
    def __init__(self, serial: int, days: int, bindings: dict[str, tuple[str, bytes]]) -> None:
        self._serial, self._days = serial, days
        self._id_end = f"c0b1{serial:04x}"
        self._numbers: dict[int, int] = {}
        self._digests = {
            request: (hashlib.sha256(covered).hexdigest(), self._digest(session, covered))
            for request, (session, covered) in bindings.items()
        }

    def write_events(self, originals: list[tuple[int, str, Any]]) -> None:
        tree, events, contents = proofs.tree_at(proofs.record_size()), [], []
        for original, text, values in originals:
            fields = json.loads(text)
            number = self._numbers[original] = tree.size + 1
            old, new = map(str.encode, self._digests.get(fields["request"], ("none", "none")))
            for name, (salt, value) in values.items():
                if old in value:
                    value = value.replace(old, new)
                    fields["commitments"][name] = log.commitment(salt, value)
                contents.append((number, name, salt, value))
            ids = [self._id(fields["session"]), self._id(fields["request"])]
            at = _later(fields["at"][:10], self._days) + fields["at"][10:]
            fields |= {"number": number, "at": at, "session": ids[0], "request": ids[1]}
            # For ASCII and whole numbers, this is the canonical form.
            body = json.dumps(fields, separators=(",", ":")).encode()
            stored_at = at[:-1].replace("T", " ").removesuffix(".000000")
            filed = (
                fields["kind"],
                stored_at,
                fields["team"],
                *(i and i.replace("-", "") for i in ids),
            )
            events.append((number, body, tree.append(body), *filed))
        insert_events(events, contents)
        models.SearchProgress.objects.update(indexed=tree.size)

    def write_rows(self) -> None:
        connection.connection.create_function("new_digest", 1, dict(self._digests.values()).get)
        connection.connection.create_function("new_number", 1, self._numbers.get)
        texts = ", ".join(name for name in TEXT_COLUMNS if name != "digests")
        with connection.cursor() as cursor:
            for model in TABLES:
                table, fields = model._meta.db_table, model._meta.fields
                names = ", ".join(f'"{field.column}"' for field in fields)
                values = ", ".join(map(self._value, fields))
                cursor.execute(
                    f"INSERT INTO {table} ({names}) SELECT {values} FROM original_{table}"
                )
            cursor.execute(
                f"INSERT INTO approvals_searchtext (rowid, {texts}, digests) SELECT"
                f" new_number(rowid), {texts},"
                " new_digest(substr(digests, 1, 64)) || substr(digests, 65)"
                f" FROM approvals_searchtext WHERE rowid <= {max(self._numbers)}"
            )

    def _value(self, field: Any) -> str:
        name, target = f'"{field.column}"', field.target_field if field.is_relation else field
        if field.column == "digest":
            return "new_digest(digest)"
        if (field.model, field.column) in _EVENT_NUMBERS:
            return f"new_number({name})"
        if field.column == "key" and field.model is not SearchFile:
            return f"{name} || '.{self._serial}'"
        if target.get_internal_type() == "UUIDField":
            return f"substr({name}, 1, 24) || '{self._id_end}'"
        if target.get_internal_type() == "DateTimeField":
            return f"date(substr({name}, 1, 10), '+{self._days} days') || substr({name}, 11)"
        if target.primary_key and target.model in TABLES:
            return f"{name} + {self._serial * IDS_A_COPY}"
        return name

    def _id(self, original: str | None) -> Any:
        return original and original[:-8] + self._id_end

    def _digest(self, session: str, covered: bytes) -> str:
        moved = covered.replace(session.encode(), self._id(session).encode())
        return hashlib.sha256(moved).hexdigest()


def _bindings(events: list[tuple[int, str, Any]]) -> dict[str, tuple[str, bytes]]:
    """For each request, its session and the bytes that its digest is the hash of."""
    bindings, code = {}, None
    for _, text, values in events:
        if "code" in values:
            code = json.loads(values["code"][1])
        elif "binding" in values:
            fields, binding = json.loads(text), json.loads(values["binding"][1])
            covered = {name: binding[name] for name in ("image", "profile", "manifest")}
            covered |= {"version": BINDING_VERSION, "session": fields["session"], "timeout": 60}
            bindings[fields["request"]] = (
                fields["session"],
                rfc8785.dumps(covered | {"blocks": code}),
            )
    return bindings


@cache
def _later(day: str, days: int) -> str:
    return str(date.fromisoformat(day) + timedelta(days=days))
