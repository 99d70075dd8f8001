"""Tells each event as one plain sentence."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from uuid import UUID

from approvals.actions.kernels import CAUSES
from approvals.models import Event, Request, Status

_SENTENCES = {
    "session.opened": "{actor} opened the session",
    "session.inputs_stored": "{actor} sent the input files",
    "session.files_updated": "{actor} sent newer files",
    "session.undone": "{actor} undid {runs}",
    "session.kernel_lost": "The kernel's state was lost, because {loss}",
    "session.ended": "The session ended",
    "request.submitted": "{actor} asked to run code",
    "request.judged": "The policy {verdict}",
    "request.approved": "{actor} approved it",
    "request.rejected": "{actor} rejected it",
    "request.closed": "{status}, so the code did not run",
    "request.edited": "{actor} edited the code",
    "request.escalated": "Nobody had decided, so it was escalated",
    "rehearsal.requested": "{actor} rehearsed it in a throwaway sandbox",
    "rehearsal.ended": "The rehearsal ended{exit}",
    "spot_check.drawn": "It was drawn for a spot check",
    "spot_check.passed": "{actor} checked it and found it fine",
    "spot_check.flagged": "{actor} checked it, and says that it needed review",
    "saved_reason.added": "{actor} saved a reason",
    "saved_reason.removed": "{actor} removed a saved reason",
    "destination.added": "{actor} added the notification destination {name}",
    "destination.removed": "{actor} removed the notification destination {name}",
    "execution.queued": "{actor} used the approval",
    "execution.started": "The runner started the code",
    "execution.stop_requested": "{actor} asked to stop it",
    "execution.ended": "{status}{exit}",
    "result.held": "The policy held its changes to files",
    "result.escalated": "Nobody had decided on its changes, so it was escalated",
    "result.released": "{actor} released its changes",
    "result.discarded": "{actor} discarded its changes",
    "result.closed": "Its changes were discarded",
    "team.created": "{actor} created the team {name}",
    "team.adopted": "{actor} adopted the team",
    "team.paused": "{actor} paused the team",
    "team.resumed": "{actor} resumed the team",
    "user.created": "{actor} added the user {name}",
    "user.role_set": "{actor} set the role of {name} to {role}",
    "user.enabled": "{actor} enabled {name}",
    "user.disabled": "{actor} disabled {name}",
    "user.password_set": "{actor} set the password of {name}",
    "user.signed_in": "{name} signed in {means}",
    "user.sign_in_failed": "Signing in as {name} failed {times}",
    "user.code_refused": "The right password for {name} came with a wrong code {times}",
    "user.sign_in_refused": "Single sign-on as {name} was turned away {times}",
    "user.totp_set_up": "{name} set up two-step sign-in",
    "user.totp_removed": "{actor} removed the two-step sign-in of {name}",
    "user.recovery_codes_renewed": "{name} took new recovery codes",
    "team.totp_required": "{actor} required two-step sign-in",
    "team.totp_optional": "{actor} made two-step sign-in optional",
    "token.created": "{actor} created the {role} token {name}",
    "token.revoked": "{actor} revoked the token {name}",
    "token.expired": "The token {name} expired",
    "token.limited": "{actor} set the limits of the token {name}",
    "policy.adopted": "{actor} adopted the policy {name} as version {version}",
    "profile.defined": "{actor} defined the profile {name}",
    "profile.allowed": "{actor} allowed the profile {name}",
    "profile.disallowed": "{actor} disallowed the profile {name}",
    "profile.wall_waived": "{actor} waived the wall {wall} of the profile {name}",
    "profile.wall_required": "{actor} again required the wall {wall} of the profile {name}",
    "profile.self_tested": "The profile {name} {result} its self-test",
    "backup.made": "{actor} made a backup",
    "backup.restored": "{actor} restored the console from a backup",
    "key.adopted": "A new key began to sign the record",
    "receipt.issued": "{actor} took a receipt",
    "record.exported": "{actor} exported {rows} as {format}",
    "file.notebook_exported": "{actor} exported a session as a notebook",
    "file.downloaded": "{actor} downloaded {part}",
    "retention.set": "{actor} set the team to keep content {period}",
    "hold.placed": "{actor} placed a legal hold",
    "hold.lifted": "{actor} lifted the legal hold",
    "content.erased": "{actor} erased the content",
}
KINDS = sorted(_SENTENCES)
_PARTS = {"output": "a run's output", "workspace": "an input file", "changes": "a run's file"}
_MEANS = {
    "totp": "with a password and a code",
    "recovery_code": "with a password and a recovery code",
    "oidc": "by single sign-on",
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
    return [_told(event, sessions) for event in events]


def _told(event: Event, sessions: Mapping[str, UUID]) -> Told:
    data = event.fields["data"]
    request_id = event.request_id or data.get("request")
    session_id = event.session_id or data.get("session") or sessions.get(str(request_id))
    return Told(event, _sentence(event), event.content.get("reason", ""), request_id, session_id)


def _sentence(event: Event) -> str:
    fields, data = event.fields, event.fields["data"]
    name, kind = event.content.get("actor"), fields["actor"]["type"]
    holder = "token" if event.kind in ("receipt.issued", "record.exported") else "agent"
    is_edit = data.get("revision", 1) > 1
    words = {"name": "an unknown user"} | event.content | data
    words |= {
        "actor": {"user": name, "token": f"The {holder} {name}"}.get(kind, f"The {kind}"),
        "status": fields["status"] and Status(data.get("ending", fields["status"])).label,
        "runs": "a run" if (undone := len(data.get("undone", ()))) == 1 else f"{undone} runs",
        "verdict": "judged the edit" if is_edit else _VERDICTS.get(data.get("verdict")),
        "exit": "" if data.get("exit_code") is None else f" with exit status {data['exit_code']}",
        "role": data.get("role") or "none",
        "means": _MEANS.get(data.get("means"), "with a password"),
        "times": f"{data['attempts']:,} times" if data.get("attempts", 1) > 1 else "once",
        "loss": CAUSES.get(data.get("cause")),
        "part": _PARTS.get(data.get("part")),
        "period": f"for {data['days']} days" if data.get("days") else "for ever",
        "result": "passed" if data.get("holds") else "failed",
    }
    return _SENTENCES[event.kind].format_map(words)
