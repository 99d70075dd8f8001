"""A spreadsheet with one row for each request, built from the events alone."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any
from uuid import UUID

from approvals.audit.export import csv_table
from approvals.audit.stored import Stored, in_order
from approvals.models import Event, EventKind, Snapshot, Team
from approvals.queries.bundles import in_batches

MANIFESTS_REMEMBERED = 16
COLUMNS = (
    *("submitted", "team", "agent", "title", "verdict", "findings", "approved_by", "rejected_by"),
    *("edited_by", "reasons", "status", "exit_code", "files", "code", "erased", "digest"),
    *("output_sha256", "request", "session", "held_for", "released_by", "discarded_by"),
)


def csv_lines(batches: Iterable[list[UUID]]) -> Iterator[str]:
    return csv_table(COLUMNS, _rows(batches))


def _rows(batches: Iterable[list[UUID]]) -> Iterator[dict[str, Any]]:
    teams = dict(Team.objects.values_list("id", "name"))
    # A session's requests come close together, and often have the same files.
    file_names = lru_cache(MANIFESTS_REMEMBERED)(_file_names)
    for batch in (few for many in batches for few in in_batches(many)):
        rows: dict[str, dict[str, Any]] = {str(request_id): {} for request_id in batch}
        for event in in_order(Event.objects.filter(request_id__in=batch)):
            _add(rows[event.fields["request"]], event)
        sessions = {row["session"] for row in rows.values()}
        kinds = Event.objects.filter(session_id__in=sessions).values_list("number", "kind")
        openings = [number for number, kind in kinds if kind == EventKind.SESSION_OPENED]
        about = in_order(Event.objects.filter(number__in=openings))
        titles = {e.fields["session"]: e.content["title"] for e in about if "title" in e.values}
        for row in rows.values():
            yield row | {
                "team": teams[row["team"]],
                "title": titles.get(row["session"]),
                "files": file_names(row.get("manifest")),
            }


def _add(row: dict[str, Any], event: Stored) -> None:
    fields, content = event.fields, event.content
    kind, actor = fields["kind"], content.get("actor")
    row |= {name: fields[name] for name in ("team", "session", "request", "status") if fields[name]}
    if "code" in content:
        row["code"] = "\n".join(block["code"] for block in content["code"])
    if reason := content.get("reason"):
        _append(row, "reasons", f"{actor or 'The console'}: {reason}")
    if kind == EventKind.REQUEST_SUBMITTED:
        row |= {"submitted": fields["at"], "agent": actor}
    elif kind == EventKind.REQUEST_JUDGED:
        binding, findings = content.get("binding", {}), content.get("findings", ())
        # The verdict is on the agent's code. Approvals before an edit do not count for the edit.
        row.setdefault("verdict", fields["data"]["verdict"])
        row["approved_by"] = (
            "(the policy)"
            if fields["status"] == "approved" and fields["data"]["revision"] == 1
            else None
        )
        row |= {"digest": binding.get("digest"), "manifest": binding.get("manifest")}
        row["findings"] = "\n".join(
            sorted(
                {finding["category"] for finding in findings}.union(row.get("findings", "").split())
            )
        )
    elif (column := f"{kind.partition('.')[2]}_by") in COLUMNS:
        _append(row, column, str(actor))
    elif kind == EventKind.RESULT_HELD:
        row["held_for"] = "\n".join(each["message"] for each in content.get("objections", ()))
    elif kind == EventKind.EXECUTION_ENDED:
        row["exit_code"] = fields["data"]["exit_code"]
        row["output_sha256"] = content.get("result", {}).get("output")
    elif kind == EventKind.CONTENT_ERASED:
        row["erased"] = fields["at"]


def _append(row: dict[str, Any], column: str, line: str) -> None:
    row[column] = "\n".join(filter(None, [row.get(column), line]))


def _file_names(manifest: str | None) -> str | None:
    snapshot = Snapshot.objects.filter(sha256=manifest).first() if manifest else None
    return "\n".join(entry.path for entry in snapshot.manifest.files) if snapshot else None
