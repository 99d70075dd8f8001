"""Checks that a held result left only by people's leave, and that a discarded one never did."""

from collections.abc import Iterator, Sequence

from mayrun_verify import NotProven, require
from mayrun_verify.receipt import Event, digest_of

RESULT_VERSION = 2
CHANGES_NAMED = 20
_WITHHELD = ("awaiting_release", "discarded")


def check_release(events: Sequence[Event]) -> None:
    """Takes one request's events."""
    held, ended = _last(events, "result.held"), _last(events, "execution.ended")
    request = f"The result of request {events[0].fields['request']}"
    if held is None:
        was_held = ended and ended.fields["status"] == "awaiting_release"
        require(not was_held, f"{request} was held, and the event that says why is missing.")
        return
    judged, ended = _run_of(events)
    if not held.is_erased and (result := ended.content.get("result")):
        covered = {"version": 1, "approved": judged.content["binding"]["digest"]}
        covered |= {"manifest": result["manifest"], "output": result["output"]}
        if "draft" in held.content:
            covered |= {"version": RESULT_VERSION, "draft": held.content["draft"]}
        require(
            digest_of(covered) == held.content["digest"],
            f"The digest in event {held.number} is not that of the run's result.",
        )
    require(was_released(events) or not _is_kept(events), f"{request} left without being released.")


def was_released(events: Sequence[Event]) -> bool:
    if (held := _last(events, "result.held")) is None:
        return False
    releasers = {
        event.fields["actor"]["id"]
        for event in events
        if event.kind == "result.released"
        and event.fields["actor"]["type"] == "user"
        and event.content.get("digest") == held.content.get("digest")
    }
    is_refused = _last(events, "result.discarded") or _last(events, "result.closed")
    is_enough = len(releasers) >= max(1, held.data["releases_needed"])
    return is_enough and held.data["verdict"] != "deny" and not is_refused


def check_workspaces(events: Sequence[Event]) -> None:
    """Takes a whole session. Each request must have met the files that were last kept."""
    if any(event.is_erased or "result" in event.left_out for event in events):
        return
    kept, results = None, {}
    for event in events:
        request = event.fields["request"]
        if event.kind == "request.judged":
            met = event.content["binding"]["manifest"]
            require(kept in (None, met), f"Event {event.number} met files that were never kept.")
            kept = met
        elif event.kind == "execution.ended":
            results[request] = event.content["result"]["manifest"]
        if event.fields["status"] not in (None, *_WITHHELD):
            kept = results.pop(request, None) or kept
        kept = event.content.get("manifest", kept)


def about_release(events: Sequence[Event], event: Event) -> Iterator[str]:
    """Lines for the summary of one of a request's events."""
    if event.kind == "result.held":
        yield f"digest of the result: {event.content['digest']}"
        objections = event.content.get("objections", ())
        yield from (objection["message"] for objection in objections[:CHANGES_NAMED])
        if len(objections) > CHANGES_NAMED:
            yield f"and {len(objections) - CHANGES_NAMED:,} more"
    elif event.kind.startswith("result.") and event.fields["status"] != "awaiting_release":
        judged, ended = _run_of(events)
        if _is_kept(events):
            given = _last(events, "answer.given")
            kept = (given.content if given else ended.content.get("result", {})).get("manifest")
            yield f"RELEASED: the workspace became {kept}" if kept else "RELEASED"
        else:
            yield f"DISCARDED: the workspace stayed {judged.content['binding']['manifest']}"


def fate_of(events: Sequence[Event]) -> str:
    """What the gate did with the files that one request's run left."""
    if _is_kept(events):
        return "released" if _last(events, "result.held") else "kept"
    return "discarded" if _status(events) == "discarded" else "still held"


def _run_of(events: Sequence[Event]) -> tuple[Event, Event]:
    judged, ended = _last(events, "request.judged"), _last(events, "execution.ended")
    if judged is None or ended is None:
        raise NotProven(f"Request {events[0].fields['request']} holds a result of no run.")
    return judged, ended


def _is_kept(events: Sequence[Event]) -> bool:
    return _status(events) not in _WITHHELD


def _status(events: Sequence[Event]) -> str:
    return str([e.fields["status"] for e in events if e.fields["status"]][-1])


def _last(events: Sequence[Event], kind: str) -> Event | None:
    return next((event for event in reversed(events) if event.kind == kind), None)
