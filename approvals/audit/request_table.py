"""A spreadsheet with one row for each request, built from the events alone."""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import Any
from uuid import UUID

from approvals.audit.export import csv_table
from approvals.audit.masked import Masks
from approvals.audit.stored import in_order
from approvals.models import Event, EventKind, Snapshot, Team
from approvals.policy.sensitive.kinds import in_words
from approvals.queries.bundles import in_batches
from approvals.queries.strikes import struck_in_words

MANIFESTS_REMEMBERED = 16
COLUMNS = (
    *("submitted", "team", "agent", "title", "verdict", "findings", "approved_by", "rejected_by"),
    *("edited_by", "reasons", "status", "exit_code", "files", "code", "erased", "digest"),
    *("output_sha256", "request", "session", "held_for", "released_by", "discarded_by"),
    *("told", "masked", "in_clear", "struck", "asked_by", "question", "reply"),
)
# The words of any other event go among the reasons.
_OWN_COLUMNS = {EventKind.REQUEST_ASKED: "question", EventKind.REQUEST_REPLIED: "reply"}


def csv_lines(batches: Iterable[list[UUID]]) -> Iterator[str]:
    return csv_table(COLUMNS, _rows(batches))


def _rows(batches: Iterable[list[UUID]]) -> Iterator[dict[str, Any]]:
    masks = Masks()
    teams = dict(Team.objects.values_list("id", "name"))
    # A session's requests come close together, and often have the same files.
    file_names = lru_cache(MANIFESTS_REMEMBERED)(partial(_file_names, masks))
    for batch in (few for many in batches for few in in_batches(many)):
        rows: dict[str, dict[str, Any]] = {str(request_id): {} for request_id in batch}
        for event in in_order(Event.objects.filter(request_id__in=batch)):
            _add(rows[event.fields["request"]], event.fields, masks.content_of(event))
        sessions = {row["session"] for row in rows.values()}
        kinds = Event.objects.filter(session_id__in=sessions).values_list("number", "kind")
        openings = [number for number, kind in kinds if kind == EventKind.SESSION_OPENED]
        about = in_order(Event.objects.filter(number__in=openings))
        titles = {
            e.fields["session"]: masks.content_of(e)["title"] for e in about if "title" in e.values
        }
        for row in rows.values():
            yield row | {
                "team": teams[row["team"]],
                "title": titles.get(row["session"]),
                "files": file_names(row["session"], row.get("manifest")),
            }


def _add(row: dict[str, Any], fields: dict[str, Any], content: dict[str, Any]) -> None:
    kind, actor = fields["kind"], content.get("actor")
    row |= {name: fields[name] for name in ("team", "session", "request", "status") if fields[name]}
    if "code" in content:
        row["code"] = "\n".join(block["code"] for block in content["code"])
    if kind in _OWN_COLUMNS:
        row[_OWN_COLUMNS[kind]] = content.get("reason")
    elif reason := content.get("reason"):
        _append(row, "reasons", f"{actor or 'The console'}: {reason}")
    if kind == EventKind.REQUEST_SUBMITTED:
        row |= {"submitted": fields["at"], "agent": actor}
    elif kind == EventKind.REQUEST_JUDGED:
        binding, findings = content.get("binding", {}), content.get("findings", ())
        # The verdict is on the agent's code. Approvals before an edit do not count for the edit.
        row.setdefault("verdict", fields["data"]["verdict"])
        row["approved_by"] = _approver(fields["data"]) if fields["status"] == "approved" else None
        row |= {"digest": binding.get("digest"), "manifest": binding.get("manifest")}
        row["findings"] = "\n".join(
            sorted(
                {finding["category"] for finding in findings}.union(row.get("findings", "").split())
            )
        )
    elif (column := f"{kind.partition('.')[2]}_by") in COLUMNS:
        _append(row, column, str(actor))
    elif kind == EventKind.CONTENT_ERASED:
        row["erased"] = fields["at"]
    else:
        row |= _of_the_result(kind, fields["data"], content)


def _approver(judged: dict[str, Any]) -> str | None:
    """Of a request that was approved as it was judged."""
    if "standing" in judged:
        return f"(standing approval {judged['standing']})"
    return "(the policy)" if judged["revision"] == 1 else None


def _of_the_result(kind: str, data: dict[str, Any], content: dict[str, Any]) -> dict[str, Any]:
    if kind == EventKind.EXECUTION_ENDED:
        output = content.get("result", {}).get("output")
        return {"exit_code": data["exit_code"], "output_sha256": output}
    if kind == EventKind.RESULT_HELD:
        return {"held_for": "\n".join(each["message"] for each in content.get("objections", ()))}
    if kind != EventKind.ANSWER_GIVEN:
        return {}
    answer = content.get("answer", {})
    return {
        "told": "\n".join(filter(None, [answer.get("message"), answer.get("output")])),
        "masked": in_words(data["masked"]),
        "in_clear": in_words(data["passed"]),
        "struck": struck_in_words(data["struck_lines"], data["struck_files"]),
    }


def _append(row: dict[str, Any], column: str, line: str) -> None:
    row[column] = "\n".join(filter(None, [row.get(column), line]))


def _file_names(masks: Masks, session_id: str, manifest: str | None) -> str | None:
    snapshot = Snapshot.objects.filter(sha256=manifest).first() if manifest else None
    paths = [entry.path for entry in snapshot.manifest.files] if snapshot else []
    return "\n".join(masks.of(session_id).names(paths))
