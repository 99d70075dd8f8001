"""What a verified receipt says, in a few lines for each request or file."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from mayrun_verify.answers import about_answer
from mayrun_verify.receipt import Event, Receipt, by_request, of_kind
from mayrun_verify.releases import about_release, fate_of
from mayrun_verify.runs import is_file_operation, rule
from mayrun_verify.shared_decisions import about_decision
from mayrun_verify.stamps import in_utc

Files = dict[str, dict[str, Any]]

FILES_NAMED = HOSTS_NAMED = 20
_LEFT_OUT = "(the list is left out)"
# A kind or a status that a later console adds is printed as it is stored.
_SENTENCES = {
    "request.submitted": "{actor} asked to run code",
    "request.judged": "The policy {verdict}",
    "request.approved": "{actor} approved it",
    "request.rejected": "{actor} rejected it",
    "request.edited": "{actor} edited the code",
    "request.asked": "{actor} asked the agent a question, and nothing ran",
    "request.replied": "{actor} replied",
    "request.commented": "{actor} left a comment",
    "request.handed_over": "{actor} handed it over to {colleague}",
    "request.escalated": "Nobody had decided, so it was escalated",
    "request.closed": "The code did not run: {ending}",
    "rehearsal.requested": "{actor} rehearsed it in a throwaway sandbox",
    "rehearsal.ended": "The rehearsal ended",
    "execution.queued": "{actor} used the approval",
    "execution.started": "The runner started the code",
    "execution.stop_requested": "{actor} asked to stop it",
    "execution.ended": "The run {ending}",
    "result.held": "The policy held its result",
    "result.escalated": "Nobody had decided on the result, so it was escalated",
    "result.released": "{actor} released the result",
    "result.discarded": "{actor} discarded the result",
    "result.closed": "The result was discarded",
    "answer.given": "The agent was given its answer",
    "spot_check.drawn": "It was drawn for a spot check",
    "spot_check.passed": "{actor} checked it and found it fine",
    "spot_check.flagged": "{actor} checked it, and says that it needed review",
    "content.erased": "{actor} erased the content",
}
_OF_A_FILE_OPERATION = {
    "request.submitted": "{actor} asked for a file operation",
    "request.closed": "The operation was not carried out: {ending}",
    "execution.started": "The console carried it out itself. No code of the agent's ran",
    "execution.ended": "The operation {ending}",
}
_OF_A_DURABLE_REQUEST = {"answer.given": "Its answer was stored, for the agent to collect"}
_SAID = {"request.asked": "question", "request.replied": "reply", "request.commented": "comment"}
_REVERSALS = {
    "undone": "{actor} undid its changes",
    "refused": "{actor} reported that its folder refused the run's changes",
    "undo-refused": "{actor} reported that its folder refused the undo",
}
_LATER = {
    "undone": "then undone",
    "refused": "then refused by the agent's folder",
    "undo-refused": "but the agent's folder refused the undo",
}
_VERDICTS = {"allow": "approved it", "review": "sent it to review", "deny": "denied it"}
_ENDINGS = {
    "rejected": "a person had rejected the same code",
    "denied": "the policy denied it",
    "refused": "the console refused it",
    "expired": "it expired",
    "withdrawn": "it was withdrawn",
    "lapsed": "its approval lapsed",
    "timed_out": "timed out",
    "out_of_memory": "ran out of memory",
    "stopped": "was stopped",
    "unknown": "was lost, so its outcome is unknown",
}


def summary(receipt: Receipt) -> Iterator[str]:
    head, issue = receipt.head, receipt.issue
    yield f"VERIFIED. {len(receipt.events):,} events, in a signed record of {head.size:,}."
    yield f"Issued by {head.origin} at {_time(issue)}."
    yield from _about_stamp(receipt)
    if count := receipt.left_out.count:
        yield (
            f"PARTS LEFT OUT: {count:,}. They hold masked values or confidential output, and were "
            "not checked. Someone who may reveal them can take a whole receipt."
        )
    for opened in of_kind(receipt.events, "session.opened"):
        title = opened.content.get(
            "title", "(left out)" if "title" in opened.left_out else "(erased)"
        )
        yield f"Session {opened.fields['session']}: {title}"
        for dataset in opened.content.get("datasets", ()):
            yield f"Dataset {dataset['name']}, version {dataset['version']}"
    for outlined in of_kind(receipt.events, "session.outlined"):
        for name, outline in outlined.content.get("outlines", {}).items():
            yield f"CONFIDENTIAL from {_time(outlined)}: {name}. Its agent was told: {outline}"
    for request_id, events in by_request(receipt).items():
        yield ""
        yield f"Request {request_id}"
        sentences = _SENTENCES | (_OF_A_FILE_OPERATION if is_file_operation(events) else {})
        if any(event.data.get("durable") for event in of_kind(events, "request.submitted")):
            sentences |= _OF_A_DURABLE_REQUEST
        told = [(event, sentences.get(event.kind, "{actor}: {kind}")) for event in events]
        told += [(event, _REVERSALS[how]) for event, how in _reversals(receipt, request_id)]
        for event, words in sorted(told, key=lambda pair: pair[0].number):
            yield f"  {_time(event)}  {_sentence(event, words)}"
            yield from (f"      {detail}" for detail in _details(receipt, events, event))


def _about_stamp(receipt: Receipt) -> Iterator[str]:
    if (stamp := receipt.stamp) and stamp.is_checked:
        yield f"Your authority stamped it at {in_utc(stamp.time)}, so its events existed by then."
    elif stamp:
        yield "It has a time stamp, which was not checked. To check it, add --authority FILE."


def places_of(receipt: Receipt, sha256: str) -> Iterator[str]:
    """One line for each name and part that these bytes had."""
    places: dict[str, list[str]] = {}
    for files, part, request_id in _versions(receipt):
        for path in (path for path, entry in files.items() if entry["sha256"] == sha256):
            places.setdefault(f"as {path}, {part}", []).extend(filter(None, [request_id]))
    for place, ids in places.items():
        first, *others = dict.fromkeys(ids or [""])
        more = f" and {len(others):,} more" if others else ""
        yield f"{place} (request {first}{more})" if first else place


def _sentence(event: Event, words: str) -> str:
    name, kind = event.content.get("actor"), event.fields["actor"]["type"]
    status = event.data.get("ending", event.fields["status"])
    is_edit = event.data.get("revision", 1) > 1
    verdict = "left it to a standing approval" if "standing" in event.data else None
    verdict = verdict or _VERDICTS.get(event.data.get("verdict", ""))
    return words.format(
        actor={"user": name, "token": f"The agent {name}"}.get(kind, f"The {kind}"),
        kind=event.kind,
        verdict="judged the edit" if is_edit else verdict,
        colleague=event.content.get("colleague", "a colleague"),
        ending=_ENDINGS.get(status, status),
    )


def _details(receipt: Receipt, events: list[Event], event: Event) -> Iterator[str]:
    content = event.content
    yield from about_decision(receipt, event)
    if event.is_erased:
        yield "its content was erased"
        return
    if reason := content.get("reason"):
        yield f"{_SAID.get(event.kind, 'reason')}: {reason}"
    lacking = ["opened files" if name == "opened" else name for name in sorted(event.left_out)]
    lacking += ["output"] * (event.number in receipt.left_out.outputs)
    if lacking:
        yield f"left out: its {', '.join(lacking)}"
    yield from about_release(events, event)
    if event.kind == "request.submitted" and is_file_operation(events) and "code" in content:
        operation = json.loads(content["code"][0]["code"])
        yield f"operation: {operation['operation']} {operation.get('path') or 'the workspace'}"
    if event.kind == "request.judged":
        yield from _about_verdict(receipt, event, has_a_sandbox=not is_file_operation(events))
    if event.kind == "execution.ended":
        yield from _about_run(receipt, events, event)
    if event.kind == "answer.given":
        yield from about_answer(event)
        yield f"files given: {_files_given(receipt, events, event)}"


def _about_run(receipt: Receipt, events: Sequence[Event], ended: Event) -> Iterator[str]:
    result = ended.content.get("result", {})
    if "traffic" in result:
        yield from _about_traffic(result["traffic"])
    if (exit_code := ended.data["exit_code"]) is not None:
        yield f"exit status: {exit_code}"
    if opened := ended.content.get("opened"):
        yield f"files it opened: {_named([each['path'] for each in opened['files']])}"
        if not opened["complete"]:
            yield "IT MAY HAVE OPENED OTHERS: that list is not complete"
    elif "opened" not in ended.left_out:
        yield "files it opened: not known"
    if result and not result["manifest"]:
        yield "its changes to files were not kept"
    elif result and receipt.has_lists(_before(events, ended), result["manifest"]):
        yield from _about_changes(receipt, events, ended)
        yield f"files afterwards: {_named(receipt.files_in(result['manifest']))}"


def _files_given(receipt: Receipt, events: Sequence[Event], given: Event) -> str:
    lists = _before(events, given), _after(given)
    if "manifest" not in given.content or lists[0] == lists[1]:
        return "none"
    return _named(_written_by(receipt, events, given)) if receipt.has_lists(*lists) else _LEFT_OUT


def _about_verdict(receipt: Receipt, judged: Event, *, has_a_sandbox: bool) -> Iterator[str]:
    binding = judged.content["binding"]
    if hosts := binding.get("network"):
        yield f"APPROVAL GRANTS NETWORK ACCESS TO: {', '.join(hosts)}"
    policy = rule(receipt, "policy.adopted", "policy", judged)
    yield f"policy: {policy.content['name']}, version {policy.data['version']}"
    yield f"digest: {binding['digest']}"
    if has_a_sandbox:
        yield from _about_sandbox(receipt, judged)
    files = binding["manifest"]
    named = _named(receipt.files_in(files)) if receipt.has_lists(files) else _LEFT_OUT
    yield f"files it could reach: {named}"
    for dataset in binding.get("datasets", ()):
        yield f"dataset it could read: {dataset['name']}, version {dataset['version']}"


def _about_sandbox(receipt: Receipt, judged: Event) -> Iterator[str]:
    binding = judged.content["binding"]
    test = rule(receipt, "profile.self_tested", "self_test", judged)
    broken = [probe["wall"] for probe in test.content["probes"] if not probe["holds"]]
    if kernel := judged.data.get("kernel"):
        yield f"kernel: {kernel['id']}, earlier cells: {kernel['cells']}"
    yield f"image: {binding['image']}"
    yield f"WALLS THAT DID NOT HOLD: {', '.join(broken)}" if broken else "self-test: passed"
    yield f"backend: {binding['profile']['backend']}"
    for point, cause in test.content["unkept"].items():
        yield f"NOT {point.upper()}: {cause}"


def _about_traffic(traffic: dict[str, Any]) -> Iterator[str]:
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for each in traffic.get("connections", ()):
        totals[each["result"], each["host"]].update(
            {name: each[name] for name in ("count", "sent", "received")}
        )
    yield f"connections: {sum(total['count'] for total in totals.values()):,}"
    refused = 0
    for (result, host), total in sorted(totals.items()):
        if (refused := refused + (result == "refused")) > HOSTS_NAMED:
            continue
        moved = f", {total['sent']:,} bytes sent and {total['received']:,} received"
        yield f"  {total['count']:,} {result}: {host}{moved if result == 'allowed' else ''}"
    if refused > HOSTS_NAMED:
        yield f"  and refused: {refused - HOSTS_NAMED:,} more hosts"
    if not traffic.get("complete"):
        yield "CONNECTIONS MAY BE MISSING: the proxy's log was lost, in whole or in part"


def _about_changes(receipt: Receipt, events: Sequence[Event], ended: Event) -> Iterator[str]:
    """Takes one request's events, and the end of a run whose files were collected."""
    before, after = map(receipt.files_in, (_before(events, ended), _after(ended)))
    written = _written(before, after)
    groups = {
        "changed": [path for path in written if path in before],
        "added": [path for path in written if path not in before],
        "deleted": [path for path in before if path not in after],
    }
    lines = [f"files {how}: {_named(paths)}" for how, paths in groups.items() if paths]
    yield from lines or ["files changed: none"]


def _reversals(receipt: Receipt, request_id: str) -> Iterator[tuple[Event, str]]:
    """What happened to a run's changes after they were kept, in order."""
    last = ""
    for event in receipt.events:
        if event.kind == "session.undone" and request_id in event.data["undone"]:
            last = "undone"
        elif event.kind == "session.files_updated" and request_id in event.data.get("refused", ()):
            last = "undo-refused" if last == "undone" else "refused"
        else:
            continue
        yield event, last


def _versions(receipt: Receipt) -> Iterator[tuple[Files, str, str]]:
    """Each set of files, the part that it played, and its request's id if it has one."""
    for event in receipt.events:
        manifest = event.content.get("manifest", "")
        if manifest in receipt.manifests and not event.fields["request"]:
            part = "after an undo" if event.kind == "session.undone" else "after an upload"
            yield receipt.files_in(manifest), f"in the workspace {part}", ""
    for request_id, every in by_request(receipt).items():
        events = [event for event in every if not event.is_erased]
        has_run = of_kind(every, "execution.started")
        for judged in of_kind(events, "request.judged"):
            part = "before the run" if has_run else "when code that did not run was judged"
            if receipt.has_lists(manifest := judged.content["binding"]["manifest"]):
                yield receipt.files_in(manifest), part, request_id
        for ended in of_kind(events, "execution.ended", "rehearsal.ended"):
            opened = ended.content.get("opened", {}).get("files", ())
            yield {each["path"]: each for each in opened}, "opened by the run", request_id
            run, fate = "a rehearsal", "thrown away"
            if ended.kind == "execution.ended":
                later = (_LATER[how] for _, how in _reversals(receipt, request_id))
                run, fate = "the run", ", ".join([fate_of(every), *later])
            written = _written_by(receipt, events, ended)
            for given in of_kind(events, "answer.given") if run == "the run" else ():
                if "manifest" in given.content:
                    kept = _written_by(receipt, events, given)
                    struck = {path: each for path, each in written.items() if path not in kept}
                    written = kept
                    yield struck, "left by the run and struck by a reviewer", request_id
            yield written, f"left by {run} and {fate}", request_id
            output = {"sha256": ended.content.get("result", {}).get("output")}
            yield {"an output": output}, f"printed by {run}", request_id


def _before(events: Sequence[Event], event: Event) -> str:
    earlier = [each for each in of_kind(events, "request.judged") if each.number < event.number]
    return str(earlier[-1].content["binding"]["manifest"])


def _after(event: Event) -> str:
    """Takes the end of a run, or an answer."""
    return str(event.content.get("result", event.content).get("manifest"))


def _written_by(receipt: Receipt, events: Sequence[Event], event: Event) -> Files:
    lists = _before(events, event), _after(event)
    return _written(*map(receipt.files_in, lists)) if receipt.has_lists(*lists) else {}


def _written(before: Files, after: Files) -> Files:
    """A new time or owner alone is no change."""
    return {
        path: entry
        for path, entry in after.items()
        if any(entry[key] != before.get(path, {}).get(key) for key in ("sha256", "executable"))
    }


def _named(paths: Collection[str]) -> str:
    more = f" and {len(paths) - FILES_NAMED:,} more" if len(paths) > FILES_NAMED else ""
    return ", ".join(list(paths)[:FILES_NAMED]) + more or "none"


def _time(event: Event) -> str:
    return f"{event.fields['at'][:19]}Z"
