"""Checks that what a receipt's events say hangs together: nothing ran but what was approved."""

from collections.abc import Iterable, Sequence
from typing import Any

from mayrun_verify.errors import NotProven, require
from mayrun_verify.notes import PublicKey
from mayrun_verify.receipt import Event, Receipt, digest_of, open_receipt

BINDING_VERSION = 1


def verified(text: bytes, keys: Iterable[PublicKey]) -> Receipt:
    """Every check that there is. Raises NotProven at the first that fails."""
    try:
        receipt = open_receipt(text, keys)
        for events in by_request(receipt).values():
            if not events[0].is_erased:
                _check_request(receipt, events)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise NotProven("This is not a whole, well-formed receipt.") from None
    return receipt


def by_request(receipt: Receipt) -> dict[str, list[Event]]:
    requests: dict[str, list[Event]] = {}
    for event in receipt.events:
        if event.fields["request"]:
            requests.setdefault(event.fields["request"], []).append(event)
    return requests


def of_kind(events: Sequence[Event], *kinds: str) -> list[Event]:
    return [event for event in events if event.kind in kinds]


def rule(receipt: Receipt, kind: str, key: str, judged: Event) -> Event:
    """The policy or the self-test that a verdict names."""
    found = [each for each in of_kind(receipt.events, kind) if each.data[key] == judged.data[key]]
    require(found, f"The {kind} event that event {judged.number} relies on is missing.")
    return found[0]


def _check_request(receipt: Receipt, events: Sequence[Event]) -> None:
    versions = of_kind(events, "request.submitted", "request.edited")
    for judged in of_kind(events, "request.judged"):
        _check_binding(receipt, judged, versions[judged.data["revision"] - 1].content["code"])
    starts = of_kind(events, "execution.started")
    require(len(starts) <= 1, f"Request {events[0].fields['request']} ran more than once.")
    for started in starts:
        _check_was_approved(started, [event for event in events if event.number < started.number])
        approved = of_kind(events, "request.judged")[-1].content["binding"]["image"]
        _check_self_test(receipt, started, approved)


def _check_binding(receipt: Receipt, judged: Event, code: Any) -> None:
    binding = judged.content["binding"]
    (opened,) = of_kind(receipt.events, "session.opened")
    covered = {
        "version": BINDING_VERSION,
        "session": judged.fields["session"],
        "blocks": code,
        "image": binding["image"],
        "profile": binding["profile"],
        "timeout": opened.data["timeout"],
        "manifest": binding["manifest"],
    }
    require(
        digest_of(covered) == binding["digest"],
        f"The digest in event {judged.number} is not that of its code, files and sandbox.",
    )
    rule(receipt, "policy.adopted", "policy", judged)
    _check_self_test(receipt, judged, binding["image"])


def _check_self_test(receipt: Receipt, event: Event, image: str) -> None:
    require(
        rule(receipt, "profile.self_tested", "self_test", event).content["image"] == image,
        f"The self-test that event {event.number} names is of another image.",
    )


def _check_was_approved(started: Event, before: Sequence[Event]) -> None:
    fault = f"The run in event {started.number} was not approved."
    verdicts, claims = of_kind(before, "request.judged"), of_kind(before, "execution.queued")
    require(
        verdicts and claims and not of_kind(before, "request.rejected", "request.closed"), fault
    )
    judged = verdicts[-1]
    digest = judged.content["binding"]["digest"]
    require(claims[-1].content["digest"] == digest and judged.data["verdict"] != "deny", fault)
    approvers = {
        approval.fields["actor"]["id"]
        for approval in of_kind(before, "request.approved")
        if approval.content["digest"] == digest and approval.number > judged.number
    }
    may_run_unasked = judged.data["verdict"] == "allow" and judged.data["revision"] == 1
    require(len(approvers) >= max(judged.data["approvals_needed"], not may_run_unasked), fault)
