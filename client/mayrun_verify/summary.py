"""What a verified receipt says, in a few lines for each request."""

from collections.abc import Iterator

from mayrun_verify.grants import about_grant
from mayrun_verify.receipt import Event, Receipt
from mayrun_verify.runs import by_request, of_kind, rule

FILES_NAMED = 20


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
        for event in events:
            status = f" -> {event.fields['status']}" if event.fields["status"] else ""
            actor = event.content.get("actor", "the " + event.fields["actor"]["type"])
            yield f"  {_time(event)}  {event.kind} by {actor}{status}"
            yield from (f"      {detail}" for detail in _details(receipt, event))


def _details(receipt: Receipt, event: Event) -> Iterator[str]:
    content = event.content
    if event.is_erased:
        yield "its content was erased"
        return
    if reason := content.get("reason"):
        yield f"reason: {reason}"
    yield from about_grant(event)
    if event.kind == "request.judged":
        policy = rule(receipt, "policy.adopted", "policy", event)
        test = rule(receipt, "profile.self_tested", "self_test", event)
        broken = [probe["wall"] for probe in test.content["probes"] if not probe["holds"]]
        version = f"{policy.content['name']}, version {policy.data['version']}"
        yield f"policy: {version}, which said {event.data['verdict']}"
        yield f"digest: {content['binding']['digest']}"
        if kernel := event.data.get("kernel"):
            yield f"kernel: {kernel['id']}, earlier cells: {kernel['cells']}"
        yield f"image: {content['binding']['image']}"
        yield f"WALLS THAT DID NOT HOLD: {', '.join(broken)}" if broken else "self-test: passed"
        yield f"backend: {content['binding']['profile']['backend']}"
        for point, cause in test.content["unkept"].items():
            yield f"NOT {point.upper()}: {cause}"
        yield f"files it could reach: {_files(receipt, content['binding']['manifest'])}"
    if event.kind == "execution.ended":
        yield f"exit status: {event.data['exit_code']}"
        if manifest := content["result"]["manifest"]:
            yield f"files afterwards: {_files(receipt, manifest)}"


def _files(receipt: Receipt, manifest: str) -> str:
    entries = receipt.manifests[manifest]["entries"]
    paths = [entry["path"] for entry in entries if entry["kind"] == "file"]
    more = f" and {len(paths) - FILES_NAMED:,} more" if len(paths) > FILES_NAMED else ""
    return ", ".join(paths[:FILES_NAMED]) + more or "none"


def _time(event: Event) -> str:
    return f"{event.fields['at'][:19]}Z"
