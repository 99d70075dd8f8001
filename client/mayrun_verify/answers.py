"""Checks what the agent was given of a run, and puts that in words."""

from collections.abc import Iterator, Mapping, Sequence

from mayrun_verify import require
from mayrun_verify.receipt import Event, Receipt, of_kind
from mayrun_verify.releases import was_released

LINES_SHOWN = 60


def check_answer(receipt: Receipt, events: Sequence[Event]) -> None:
    """Takes one request's events."""
    request = f"The agent of request {events[0].fields['request']}"
    answers, ends = of_kind(events, "answer.given"), of_kind(events, "execution.ended")
    holds_output = any(held.data.get("holds_output") for held in of_kind(events, "result.held"))
    if ends and _is_confidential(receipt, ends[0]):
        require(holds_output, f"{request} had a confidential result that was not held.")
    require(len(answers) <= len(ends), f"{request} was given more answers than it had runs.")
    for given in answers:
        require(given.fields["status"] != "awaiting_release", f"{request} was answered too soon.")
        if holds_output and not was_released(events):
            text = given.content.get("answer", {}).get("output")
            has_files = "manifest" in given.fields["commitments"]
            is_empty = not (text or has_files) and given.data["exit_code"] is None
            require(is_empty, f"{request} was given a result that nobody released.")
        if was_released(events):
            for name in ("struck_lines", "struck_files"):
                votes = of_kind(events, "result.released")
                struck = {each for vote in votes for each in vote.data.get(name, ())}
                require(given.data[name] == len(struck), f"{request} was given what was struck.")
        _check_files(receipt, events, given, ends[0])


def about_answer(given: Event) -> Iterator[str]:
    data = given.data
    yield f"masked: {_counts(data['masked'])}"
    yield f"sensitive values in clear: {_counts(data['passed'])}"
    if data["struck_lines"] or data["struck_files"]:
        yield f"STRUCK: lines: {data['struck_lines']:,}, files: {data['struck_files']:,}"
    if "answer" not in given.content:
        return
    answer = given.content["answer"]
    text = "\n".join(filter(None, [answer["message"], answer["output"].removesuffix("\n")]))
    lines = text.split("\n") if text else []
    yield "its text:" if lines else "its text: none"
    yield from (f"  | {line}" for line in lines[:LINES_SHOWN])
    if len(lines) > LINES_SHOWN:
        yield f"  and {len(lines) - LINES_SHOWN:,} more lines, in event {given.number}"


def _is_confidential(receipt: Receipt, ended: Event) -> bool:
    return any(
        each.kind == "session.outlined" or "confidential" in each.fields["commitments"]
        for each in of_kind(receipt.events, "session.opened", "session.outlined")
        if each.number < ended.number
    )


def _check_files(receipt: Receipt, events: Sequence[Event], given: Event, ended: Event) -> None:
    """Each file that the agent got is as the run found it, or as the run left it."""
    if not (kept := given.content.get("manifest")) or "result" not in ended.content:
        return
    require(given.fields["status"] != "discarded", f"Event {given.number} keeps discarded files.")
    found = of_kind(events, "request.judged")[-1].content["binding"]["manifest"]
    left = ended.content["result"]["manifest"]
    require(
        kept != left or not given.data["struck_files"], f"Event {given.number} keeps struck files."
    )
    if kept not in (found, left) and receipt.has_lists(kept, found, left):
        before, after = receipt.files_in(found), receipt.files_in(left)
        for path, entry in receipt.files_in(kept).items():
            require(
                entry["sha256"] in (each.get(path, {}).get("sha256") for each in (before, after)),
                f"Event {given.number} gives a file that its run did not leave.",
            )


def _counts(by_kind: Mapping[str, int]) -> str:
    return ", ".join(f"{kind} {count:,}" for kind, count in sorted(by_kind.items())) or "none"
