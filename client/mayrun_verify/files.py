"""What a verified receipt says of files: what a run changed, and where given bytes appear."""

from collections.abc import Iterator, Sequence
from typing import Any

from mayrun_verify.receipt import Event, Receipt, by_request, of_kind
from mayrun_verify.releases import fate_of

FILES_NAMED = 20
_LATER = {
    "undone": "then undone",
    "refused": "then refused by the agent's folder",
    "undo-refused": "but the agent's folder refused the undo",
}

Files = dict[str, dict[str, Any]]


def named(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - FILES_NAMED:,} more" if len(paths) > FILES_NAMED else ""
    return ", ".join(paths[:FILES_NAMED]) + more or "none"


def about_changes(receipt: Receipt, events: Sequence[Event], ended: Event) -> Iterator[str]:
    """Takes one request's events, and the end of a run whose files were collected."""
    before, after = _before(receipt, events, ended), _after(receipt, ended)
    written = _written(before, after)
    groups = {
        "changed": [path for path in written if path in before],
        "added": [path for path in written if path not in before],
        "deleted": [path for path in before if path not in after],
    }
    lines = [f"files {how}: {named(paths)}" for how, paths in groups.items() if paths]
    yield from lines or ["files changed: none"]


def reversals(receipt: Receipt, request_id: str) -> Iterator[tuple[Event, str]]:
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


def _versions(receipt: Receipt) -> Iterator[tuple[Files, str, str]]:
    """Each set of files, the part that it played, and its request's id if it has one."""
    for event in receipt.events:
        if (manifest := event.content.get("manifest")) in receipt.manifests:
            part = "after an undo" if event.kind == "session.undone" else "after an upload"
            yield receipt.files_in(manifest), f"in the workspace {part}", ""
    for request_id, every in by_request(receipt).items():
        events = [event for event in every if not event.is_erased]
        has_run = of_kind(every, "execution.started")
        for judged in of_kind(events, "request.judged"):
            part = "before the run" if has_run else "when code that did not run was judged"
            yield receipt.files_in(judged.content["binding"]["manifest"]), part, request_id
        for ended in of_kind(events, "execution.ended", "rehearsal.ended"):
            run, fate = "a rehearsal", "thrown away"
            if ended.kind == "execution.ended":
                later = (_LATER[how] for _, how in reversals(receipt, request_id))
                run, fate = "the run", ", ".join([fate_of(every), *later])
            written = _written(_before(receipt, events, ended), _after(receipt, ended))
            yield written, f"left by {run} and {fate}", request_id
            output = {"sha256": ended.content["result"]["output"]}
            yield {"an output": output}, f"printed by {run}", request_id


def _before(receipt: Receipt, events: Sequence[Event], ended: Event) -> Files:
    earlier = [each for each in of_kind(events, "request.judged") if each.number < ended.number]
    return receipt.files_in(earlier[-1].content["binding"]["manifest"])


def _after(receipt: Receipt, ended: Event) -> Files:
    manifest = ended.content["result"]["manifest"]
    return receipt.files_in(manifest) if manifest else {}


def _written(before: Files, after: Files) -> Files:
    """A new time or owner alone is no change."""
    return {
        path: entry
        for path, entry in after.items()
        if any(entry[key] != before.get(path, {}).get(key) for key in ("sha256", "executable"))
    }
