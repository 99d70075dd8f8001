"""Tells each event as one plain sentence."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from approvals.audit.masked import Masks
from approvals.models import Event, EventKind, Request, Status
from approvals.models.sessions import KernelLoss
from approvals.models.standing import StandingEnd
from approvals.policy.sensitive.kinds import in_words
from approvals.queries.strikes import struck_in_words

_PARTS = {
    "output": "a run's output",
    "workspace": "an input file",
    "changes": "a run's file",
    "dataset": "a dataset's file",
}
_MEANS = {
    "totp": "with a password and a code",
    "recovery_code": "with a password and a recovery code",
    "oidc": "by single sign-on",
}
_OF_A_FILE_OPERATION: dict[str, str] = {
    EventKind.REQUEST_SUBMITTED: "{actor} asked for a file operation",
    EventKind.REQUEST_CLOSED: "{status}, so it was not carried out",
    EventKind.EXECUTION_STARTED: "The console carried it out. No code of the agent's ran",
}
_VERDICTS = {"allow": "approved it", "review": "sent it to review", "deny": "denied it"}


@dataclass(frozen=True)
class Told:
    event: Event
    sentence: str
    reason: str
    request_id: object
    session_id: object


def tell(events: Iterable[Event]) -> list[Told]:
    events = list(events)
    # A download's event has no session, and names its request only in its data.
    named = {event.fields["data"].get("request") for event in events} - {None}
    rows = Request.objects.filter(id__in=named).values_list("id", "session_id")
    sessions = {str(request_id): session_id for request_id, session_id in rows}
    masks = Masks()
    about = {event.request_id for event in events if event.kind in _OF_A_FILE_OPERATION}
    found = Request.objects.filter(id__in=about, is_file_operation=True)
    operations = set(found.values_list("id", flat=True))
    return [_told(each, sessions, masks, each.request_id in operations) for each in events]


def _told(event: Event, sessions: Mapping[str, UUID], masks: Masks, is_operation: bool) -> Told:
    data = event.fields["data"]
    request_id = event.request_id or data.get("request")
    session_id = event.session_id or data.get("session") or sessions.get(str(request_id))
    reason = event.content.get("reason", "")
    if reason and event.session_id:
        reason = masks.of(str(event.session_id)).words(reason)
    special = _OF_A_FILE_OPERATION.get(event.kind) if is_operation else None
    sentence = _sentence(event, special or EventKind(event.kind).label)
    return Told(event, sentence, reason, request_id, session_id)


def _sentence(event: Event, pattern: str) -> str:
    fields, data = event.fields, event.fields["data"]
    name, kind = event.content.get("actor"), fields["actor"]["type"]
    holder = (
        "token" if event.kind in (EventKind.RECEIPT_ISSUED, EventKind.RECORD_EXPORTED) else "agent"
    )
    is_edit = data.get("revision", 1) > 1
    words = {"name": "an unknown user", "colleague": "a colleague"} | event.content | data
    words |= {
        "actor": {"user": name, "token": f"The {holder} {name}"}.get(kind, f"The {kind}"),
        "status": fields["status"] and Status(data.get("ending", fields["status"])).label,
        "runs": "a run" if (undone := len(data.get("undone", ()))) == 1 else f"{undone} runs",
        "verdict": "judged the edit" if is_edit else _VERDICTS.get(data.get("verdict")),
        "exit": "" if data.get("exit_code") is None else f" with exit status {data['exit_code']}",
        "role": data.get("role") or "none",
        "means": _MEANS.get(data.get("means"), "with a password"),
        "times": f"{data['attempts']:,} times" if data.get("attempts", 1) > 1 else "once",
        "loss": dict(KernelLoss.choices).get(data.get("cause")),
        "part": _PARTS.get(data.get("part")),
        "period": f"for {data['days']} days" if data.get("days") else "for ever",
        "result": "passed" if data.get("holds") else "failed",
        "held": "result" if data.get("holds_output") else "changes",
    }
    return pattern.format_map(
        words | _about_values(event.kind, data) | _about_many(event.kind, data, words["actor"])
    )


def _about_many(kind: str, data: Mapping[str, Any], actor: str) -> dict[str, str]:
    """For decisions that cover more than one request."""
    if kind == EventKind.REQUEST_JUDGED and "standing" in data:
        return {"verdict": f"found it covered by standing approval {data['standing']}"}
    if kind == EventKind.GROUP_DECIDED:
        count = len(data["requests"])
        return {
            "decided": "approved" if data["approved"] else "rejected",
            "members": f"{count} request{'s' * (count > 1)}",
        }
    if kind == EventKind.STANDING_GRANTED:
        reach = "for a session" if data["for_session"] else "for an agent's exact code"
        return {"scope": f"{reach}, until {data['expires_at'][:16].replace('T', ' ')} UTC"}
    if kind == EventKind.STANDING_ENDED:
        end = StandingEnd(data["end"])
        return {"fate": end.label + f" by {actor}" * (end is StandingEnd.REVOKED)}
    if "standing" in data:
        return {"with_others": f", with standing approval {data['standing']}"}
    return {"with_others": ", as one of a group" * ("group" in data)}


def _about_values(kind: str, data: Mapping[str, Any]) -> dict[str, str]:
    if kind == EventKind.RESULT_RELEASED:
        struck = struck_in_words(
            *(len(data.get(key, ())) for key in ("struck_lines", "struck_files"))
        )
        return {"struck": struck and f", striking {struck}"}
    if kind == EventKind.ANSWER_GIVEN:
        counts = {"masked": in_words(data["masked"]), "in clear": in_words(data["passed"])}
        tally = " and ".join(f"{count} {how}" for how, count in counts.items() if count)
        return {"tally": tally and f", with {tally}"}
    if kind == EventKind.VALUES_REVEALED:
        part = (_PARTS | {"receipt": "a receipt", "export": "an export"}).get(data["part"])
        return {"revealed": data.get("placeholder", f"the masked values in {part}")}
    return {}
