"""The table of requests, worked out from events alone. docs/reference/table.md defines it.

The console writes it, and the verifier works it out again from the events that it has proven.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from mayrun_verify.receipt import Event
from mayrun_verify.spreadsheets import csv_header, csv_line
from mayrun_verify.table_files import NOT_KNOWN, WITHHELD, FilesIn, Workspaces, opened_cell
from mayrun_verify.words import in_words, struck_in_words

# Programs count on the order, so a new column goes at the end.
COLUMNS = (
    *("submitted", "team", "agent", "title", "verdict", "findings", "approved_by", "rejected_by"),
    *("edited_by", "reasons", "status", "exit_code", "files", "code", "erased", "digest"),
    *("output_sha256", "request", "session", "held_for", "released_by", "discarded_by"),
    *("told", "masked", "in_clear", "struck", "asked_by", "question", "reply"),
    *("type", "token_owner", "on_behalf_of", "task", "allowed_by", "allowed_at", "judged_at"),
    *("approved_at", "rejected_at", "edited_at", "asked_at", "closed_at", "started_at"),
    *("ended_at", "released_at", "discarded_at", "answered_at", "policy", "policy_version"),
    *("profile", "backend", "image", "not_guaranteed", "failed_walls", "network", "confidential"),
    *("workspace", "inputs", "datasets", "files_opened", "files_changed", "changes"),
    *("files_given", "released", "standing", "standing_by", "standing_at", "standing_for"),
    *("standing_until", "standing_ended", "group", "group_size", "group_read"),
)
HEADER = csv_header(COLUMNS)

POLICY, STANDING, REVIEWER = "policy", "standing approval", "reviewer"
# Each has a column for who took it, and one for when.
_DECISIONS = (
    *("request.approved", "request.rejected", "request.edited", "request.asked"),
    *("result.released", "result.discarded"),
)
_TIMES = {
    "submitted": "request.submitted",
    "judged_at": "request.judged",
    "closed_at": "request.closed",
    "started_at": "execution.started",
    "ended_at": "execution.ended",
    "answered_at": "answer.given",
    "erased": "content.erased",
}
# The words of any other event go among the reasons.
_OWN_COLUMNS = {"request.asked": "question", "request.replied": "reply"}

# The kinds of event that a row relies on besides its session's, and the data that names each.
RELIED_ON = {
    "team.created": None,
    "token.created": "token",
    # A token's event has only its owner's id.
    "user.created": "user",
    "user.role_set": "user",
    "policy.adopted": "policy",
    "profile.self_tested": "self_test",
    "group.decided": None,
    "standing.granted": "standing",
    "standing.ended": "standing",
}
_NAMED_BY = {
    "policy": ["policy.adopted"],
    "self_test": ["profile.self_tested"],
    "group": ["group.decided"],
    "standing": ["standing.granted", "standing.ended"],
}

Row = dict[str, str]
# A kind of event and an id. Of the events with one subject, the first counts.
Subject = tuple[str, object]


def row_of(events: Sequence[Event], files_in: FilesIn) -> Row:
    """Takes one request's events, its session's own, and those of `RELIED_ON` that it needs.

    They are in order, with their content masked. Others of those kinds do no harm.
    """
    story = _Story(events)
    row = dict.fromkeys(COLUMNS, "")
    for part in (_origin, _steps, _leave, _rules, _standing, _groups, _result):
        row |= part(story)
    return row | _files(story, Workspaces(files_in))


def line_of(row: Mapping[str, str]) -> str:
    # As text, a negative number would be taken for a formula.
    exit_code = int(row["exit_code"]) if row["exit_code"] else None
    return csv_line(exit_code if name == "exit_code" else row[name] for name in COLUMNS)


def subject_of(fields: Mapping[str, Any]) -> Subject:
    """Takes an event of `RELIED_ON`."""
    kind = fields["kind"]
    if kind.startswith("user."):
        return "user", (fields["team"], fields["data"]["user"])
    if key := RELIED_ON[kind]:
        return kind, fields["data"][key]
    return kind, fields["team" if kind == "team.created" else "number"]


def relied_on(events: Iterable[Event], find: Callable[[Subject], Event | None]) -> list[Event]:
    """What `row_of` needs besides a request's events and its session's."""
    found = list(filter(None, map(find, set(_named_in(events)))))
    tokens = (each.fields for each in found if each.kind == "token.created")
    owners = [find(("user", (each["team"], each["data"]["owner"]))) for each in tokens]
    return [*found, *filter(None, owners)]


def _named_in(events: Iterable[Event]) -> Iterator[Subject]:
    for fields in (event.fields for event in events):
        if fields["kind"] == "request.submitted":
            yield from (("team.created", fields["team"]), ("token.created", fields["actor"]["id"]))
        for key, value in fields["data"].items():
            yield from ((kind, value) for kind in _NAMED_BY.get(key, ()))


class _Story:
    def __init__(self, events: Sequence[Event]) -> None:
        self.own: list[Event] = []
        self._by_kind: defaultdict[str, list[Event]] = defaultdict(list)
        for event in events:
            if event.fields["request"]:
                self.own.append(event)
            # The erasure of a session's title is not that of this request.
            if event.fields["request"] or event.kind != "content.erased":
                self._by_kind[event.kind].append(event)
        self.ids = self.own[0].fields
        self.status = next((s for e in reversed(self.own) if (s := e.fields["status"])), "")
        self.binding = self.content("request.judged", "binding", {})
        self.is_confidential = bool(self.all("session.outlined")) or any(
            "confidential" in each.fields["commitments"] for each in self.all("session.opened")
        )

    def all(self, *kinds: str) -> list[Event]:
        return [event for kind in kinds for event in self._by_kind.get(kind, ())]

    def last(self, kind: str) -> Event | None:
        return found[-1] if (found := self._by_kind.get(kind)) else None

    def data(self, kind: str) -> Mapping[str, Any]:
        return event.fields["data"] if (event := self.last(kind)) else {}

    def content(self, kind: str, name: str, otherwise: Any = "") -> Any:
        event = self.last(kind)
        return (event and event.content.get(name)) or otherwise

    def named(self, value: object, *kinds: str) -> Event | None:
        """The first of these events that is about the token, user or rule with that id."""
        found = (e for e in self.all(*kinds) if e.fields["data"][RELIED_ON[e.kind]] == value)
        return min(found, key=lambda event: event.number, default=None)


def _origin(story: _Story) -> Row:
    ids, teams = story.ids, story.all("team.created")
    team = next((e.content["name"] for e in teams if e.fields["team"] == ids["team"]), "")
    is_operation = story.data("request.submitted").get("file_operation")
    return {
        "request": ids["request"],
        "session": ids["session"],
        "team": team,
        "status": story.status,
        "type": "file operation" if is_operation else "code",
        "agent": story.content("request.submitted", "actor"),
        "token_owner": _owner(story),
        "title": story.content("session.opened", "title"),
        "on_behalf_of": story.content("session.opened", "on_behalf_of"),
        "task": story.content("request.submitted", "context", {}).get("task", ""),
        "confidential": "yes" if story.is_confidential else "",
    }


def _owner(story: _Story) -> str:
    token = story.named(story.ids["actor"]["id"], "token.created")
    if token is None or (owner := token.fields["data"]["owner"]) is None:
        return ""
    user = story.named(owner, "user.created", "user.role_set")
    return str(user.content["name"]) if user else f"(user {owner})"


def _steps(story: _Story) -> Row:
    row = {
        name: found[0].fields["at"] for name, kind in _TIMES.items() if (found := story.all(kind))
    }
    for kind in _DECISIONS:
        row |= _who_and_when(kind.partition(".")[2], story.all(kind))
    reasons = []
    for event in story.own:
        if "code" in event.fields["commitments"]:
            blocks = event.content.get("code", ())
            row["code"] = "\n".join(each["code"] for each in blocks)
        if reason := event.content.get("reason"):
            if event.kind in _OWN_COLUMNS:
                row[_OWN_COLUMNS[event.kind]] = reason
            else:
                reasons.append(f"{event.content.get('actor') or 'The console'}: {reason}")
    return row | {"reasons": "\n".join(reasons)}


def _who_and_when(step: str, events: Sequence[Event]) -> Row:
    return {
        f"{step}_by": "\n".join(event.content["actor"] for event in events),
        f"{step}_at": "\n".join(event.fields["at"] for event in events),
    }


def _leave(story: _Story) -> Row:
    """Who let it run. The verdict is on the agent's code, and an edit voids earlier approvals."""
    if not (verdicts := story.all("request.judged")):
        return {}
    judged, data = verdicts[-1], story.data("request.judged")
    approvals = [each for each in story.all("request.approved") if each.number > judged.number]
    findings = {f["category"] for each in verdicts for f in each.content.get("findings", ())}
    row = _who_and_when("approved", approvals) | {
        "verdict": verdicts[0].fields["data"]["verdict"],
        "findings": "\n".join(sorted(findings)),
    }
    allowed = next((e for e in (judged, *approvals) if e.fields["status"] == "approved"), None)
    if allowed is None:
        return row
    row |= {"allowed_by": REVIEWER, "allowed_at": allowed.fields["at"]}
    if allowed is not judged or data["revision"] > 1:
        return row
    name = f"(standing approval {data['standing']})" if "standing" in data else "(the policy)"
    by = STANDING if "standing" in data else POLICY
    return row | {"allowed_by": by, "approved_by": name, "approved_at": judged.fields["at"]}


def _rules(story: _Story) -> Row:
    judged, binding = story.data("request.judged"), story.binding
    datasets = binding.get("datasets") or story.content("session.opened", "datasets", ())
    row = {
        "digest": binding.get("digest", ""),
        "profile": story.content("session.opened", "profile"),
        "network": "\n".join(binding.get("network") or ()),
        "datasets": "\n".join(f"{each['version']}  {each['name']}" for each in datasets),
    }
    if policy := story.named(judged.get("policy"), "policy.adopted"):
        row |= {"policy": policy.content["name"], "policy_version": str(policy.data["version"])}
    if story.data("request.submitted").get("file_operation"):
        return row
    row["backend"] = binding.get("profile", {}).get("backend", "")
    # The engine that ran the code can be another than the one that it was judged for.
    tested = story.data("execution.started").get("self_test") or judged.get("self_test")
    if test := story.named(tested, "profile.self_tested"):
        failed = (probe["wall"] for probe in test.content["probes"] if not probe["holds"])
        row |= {"profile": test.content["name"], "image": test.content["image"]}
        row["not_guaranteed"] = "\n".join(sorted(test.content.get("unkept", ())))
        row["failed_walls"] = "\n".join(sorted(failed))
    return row


def _standing(story: _Story) -> Row:
    """The one that covered it, or that was given together with its approval."""
    steps = story.all("request.judged", "request.approved")
    if not (numbers := [e.data["standing"] for e in steps if "standing" in e.fields["data"]]):
        return {}
    row = {"standing": str(numbers[-1])}
    if granted := story.named(numbers[-1], "standing.granted"):
        row |= {
            "standing_by": granted.content["actor"],
            "standing_at": granted.fields["at"],
            "standing_for": "this session" if granted.data["for_session"] else "this code",
            "standing_until": granted.data["expires_at"],
        }
    if ended := story.named(numbers[-1], "standing.ended"):
        row["standing_ended"] = f"{ended.fields['at']} {ended.data['end']}"
    return row


def _groups(story: _Story) -> Row:
    numbers = {each.data.get("group") for each in story.all("request.approved", "request.rejected")}
    groups = [each for each in story.all("group.decided") if each.number in numbers]
    return {
        "group": "\n".join(str(each.number) for each in groups),
        "group_size": "\n".join(str(len(each.data["requests"])) for each in groups),
        "group_read": "\n".join(each.data["request"] for each in groups),
    }


def _result(story: _Story) -> Row:
    exit_code = story.data("execution.ended").get("exit_code")
    objections = story.content("result.held", "objections", ())
    row = {
        "exit_code": "" if exit_code is None else str(exit_code),
        "output_sha256": story.content("execution.ended", "result", {}).get("output") or "",
        "held_for": "\n".join(each["message"] for each in objections),
    }
    if _was_released(story):
        has_output = story.data("result.held").get("holds_output")
        row["released"] = "output and changes" if has_output else "changes"
    if closed := story.last("result.closed"):
        row["closed_at"] = closed.fields["at"]
    if not (data := story.data("answer.given")):
        return row
    answer = story.content("answer.given", "answer", {})
    return row | {
        "told": "\n".join(filter(None, [answer.get("message"), answer.get("output")])),
        "masked": in_words(data["masked"]),
        "in_clear": in_words(data["passed"]),
        "struck": struck_in_words(data["struck_lines"], data["struck_files"]),
    }


def _was_released(story: _Story) -> bool:
    return bool(story.last("result.held")) and story.status not in ("awaiting_release", "discarded")


def _files(story: _Story, workspaces: Workspaces) -> Row:
    if not (found := story.binding.get("manifest")):
        return {"files_opened": NOT_KNOWN} if story.last("execution.started") else {}
    row = {"workspace": found, "files": workspaces.names(found), "inputs": workspaces.hashes(found)}
    if story.last("execution.started"):
        opened = story.content("execution.ended", "opened")
        row["files_opened"] = opened_cell(opened) if opened else NOT_KNOWN
        if opened and story.is_confidential:
            row["files_opened"] = WITHHELD
    if given := story.content("answer.given", "manifest"):
        row["files_given"] = workspaces.changes(found, given)
    if not story.last("execution.ended"):
        return row
    left = story.content("execution.ended", "result", {}).get("manifest")
    if (left and left == given) or not story.is_confidential:
        row["files_changed"] = workspaces.changes(found, left) if left else NOT_KNOWN
    else:
        # The names and hashes of files that nobody released are confidential output too.
        row["files_changed"] = WITHHELD
    if row["files_changed"]:
        row["changes"] = _fate(story, were_collected=bool(left or given))
    return row


def _fate(story: _Story, *, were_collected: bool) -> str:
    if story.status in ("awaiting_release", "discarded"):
        return "held" if story.status == "awaiting_release" else "discarded"
    request = story.ids["request"]
    if _lists(story.all("session.undone"), "undone", request):
        return "undone"
    if _lists(story.all("session.files_updated"), "refused", request):
        return "refused"
    if not were_collected:
        return "not kept"
    return "released" if _was_released(story) else "kept"


def _lists(events: Iterable[Event], name: str, request: str) -> bool:
    return any(request in event.fields["data"].get(name, ()) for event in events)
