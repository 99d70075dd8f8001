"""What a verified receipt says, in a few lines for each request."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from mayrun_verify.files import about_changes, named, reversals
from mayrun_verify.receipt import Event, Receipt, by_request, of_kind
from mayrun_verify.releases import about_release
from mayrun_verify.runs import rule

HOSTS_NAMED = 20
# A kind or a status that a later console adds is printed as it is stored.
_SENTENCES = {
    "request.submitted": "{actor} asked to run code",
    "request.judged": "The policy {verdict}",
    "request.approved": "{actor} approved it",
    "request.rejected": "{actor} rejected it",
    "request.edited": "{actor} edited the code",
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
    "spot_check.drawn": "It was drawn for a spot check",
    "spot_check.passed": "{actor} checked it and found it fine",
    "spot_check.flagged": "{actor} checked it, and says that it needed review",
    "content.erased": "{actor} erased the content",
}
_REVERSALS = {
    "undone": "{actor} undid its changes",
    "refused": "{actor} reported that its folder refused the run's changes",
    "undo-refused": "{actor} reported that its folder refused the undo",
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
    for opened in of_kind(receipt.events, "session.opened"):
        title = opened.content.get("title", "(erased)")
        yield f"Session {opened.fields['session']}: {title}"
    for request_id, events in by_request(receipt).items():
        yield ""
        yield f"Request {request_id}"
        told = [(event, _SENTENCES.get(event.kind, "{actor}: {kind}")) for event in events]
        told += [(event, _REVERSALS[how]) for event, how in reversals(receipt, request_id)]
        for event, words in sorted(told, key=lambda pair: pair[0].number):
            yield f"  {_time(event)}  {_sentence(event, words)}"
            yield from (f"      {detail}" for detail in _details(receipt, events, event))


def _sentence(event: Event, words: str) -> str:
    name, kind = event.content.get("actor"), event.fields["actor"]["type"]
    status = event.data.get("ending", event.fields["status"])
    is_edit = event.data.get("revision", 1) > 1
    return words.format(
        actor={"user": name, "token": f"The agent {name}"}.get(kind, f"The {kind}"),
        kind=event.kind,
        verdict="judged the edit" if is_edit else _VERDICTS.get(event.data.get("verdict", "")),
        ending=_ENDINGS.get(status, status),
    )


def _details(receipt: Receipt, events: list[Event], event: Event) -> Iterator[str]:
    content = event.content
    if event.is_erased:
        yield "its content was erased"
        return
    if reason := content.get("reason"):
        yield f"reason: {reason}"
    yield from about_release(events, event)
    if event.kind == "request.judged":
        yield from _about_verdict(receipt, event)
    if event.kind == "execution.ended":
        if "traffic" in content["result"]:
            yield from _about_traffic(content["result"]["traffic"])
        if (exit_code := event.data["exit_code"]) is not None:
            yield f"exit status: {exit_code}"
        if manifest := content["result"]["manifest"]:
            yield from about_changes(receipt, events, event)
            yield f"files afterwards: {_files(receipt, manifest)}"
        else:
            yield "its changes to files were not kept"


def _about_verdict(receipt: Receipt, judged: Event) -> Iterator[str]:
    binding = judged.content["binding"]
    if hosts := binding.get("network"):
        yield f"APPROVAL GRANTS NETWORK ACCESS TO: {', '.join(hosts)}"
    policy = rule(receipt, "policy.adopted", "policy", judged)
    test = rule(receipt, "profile.self_tested", "self_test", judged)
    broken = [probe["wall"] for probe in test.content["probes"] if not probe["holds"]]
    yield f"policy: {policy.content['name']}, version {policy.data['version']}"
    yield f"digest: {binding['digest']}"
    if kernel := judged.data.get("kernel"):
        yield f"kernel: {kernel['id']}, earlier cells: {kernel['cells']}"
    yield f"image: {binding['image']}"
    yield f"WALLS THAT DID NOT HOLD: {', '.join(broken)}" if broken else "self-test: passed"
    yield f"backend: {binding['profile']['backend']}"
    for point, cause in test.content["unkept"].items():
        yield f"NOT {point.upper()}: {cause}"
    yield f"files it could reach: {_files(receipt, binding['manifest'])}"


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


def _files(receipt: Receipt, manifest: str) -> str:
    return named(list(receipt.files_in(manifest)))


def _time(event: Event) -> str:
    return f"{event.fields['at'][:19]}Z"
