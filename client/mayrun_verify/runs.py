"""Checks that what a receipt's events say hangs together: nothing ran but what was approved."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from cryptography.x509 import Certificate

from mayrun_verify import require, well_formed
from mayrun_verify.answers import check_answer
from mayrun_verify.notes import PublicKey
from mayrun_verify.opened import check_opened
from mayrun_verify.receipt import Event, Receipt, by_request, digest_of, of_kind, open_receipt
from mayrun_verify.releases import check_release, check_workspaces
from mayrun_verify.shared_decisions import check_decisions

BINDING_VERSION = 1


def verified(
    text: bytes, keys: Iterable[PublicKey], authorities: Sequence[Certificate] = ()
) -> Receipt:
    """Every check that there is. Raises NotProven at the first that fails."""
    with well_formed("receipt"):
        receipt = open_receipt(text, keys, authorities)
        for events in by_request(receipt).values():
            check_request(receipt, events)
        if receipt.issue.data["request"] is None:
            check_cell_order(receipt.events)
            check_workspaces(receipt.events)
    return receipt


def check_request(receipt: Receipt, events: Sequence[Event]) -> None:
    """Takes one request's events."""
    _check_approval(receipt, events)
    check_decisions(receipt, events)
    _check_hosts(events)
    _check_file_operation(events)
    check_release(events)
    check_answer(receipt, events)
    check_opened(receipt, events)


def rule(receipt: Receipt, kind: str, key: str, judged: Event) -> Event:
    """The policy or the self-test that a verdict names."""
    found = [each for each in of_kind(receipt.events, kind) if each.data[key] == judged.data[key]]
    require(found, f"The {kind} event that event {judged.number} relies on is missing.")
    return found[0]


def is_file_operation(events: Sequence[Event]) -> bool:
    """Takes one request's events."""
    return any(each.data.get("file_operation") for each in of_kind(events, "request.submitted"))


def check_cell_order(events: Sequence[Event]) -> None:
    """Each Jupyter cell of a session must run after just the cells that its approval names.

    This needs no content, so erasure changes nothing.
    """
    verdicts: dict[str, Event] = {}
    # For each kernel, the state that its next cell must name. None once it is lost.
    states: dict[str, dict[str, object] | None] = {}
    for event in events:
        if event.kind == "request.judged":
            verdicts[event.fields["request"]] = event
        elif event.kind == "session.kernel_lost":
            states[event.data["kernel"]] = None
        elif event.kind == "execution.started":
            judged = verdicts[event.fields["request"]]
            if kernel := judged.data.get("kernel"):
                new = {"id": kernel["id"], "cells": 0, "previous": None}
                require(
                    kernel == states.get(kernel["id"], new),
                    f"The run in event {event.number} was approved for another kernel state.",
                )
                previous = judged.fields["commitments"]["binding"]
                states[kernel["id"]] = new | {"cells": kernel["cells"] + 1, "previous": previous}


def _check_approval(receipt: Receipt, events: Sequence[Event]) -> None:
    """Erasure takes the code and its digests. Who approved which revision is still there."""
    versions = of_kind(events, "request.submitted", "request.edited")
    for judged in of_kind(events, "request.judged"):
        rule(receipt, "policy.adopted", "policy", judged)
        _image_tested_for(receipt, judged)
        version = versions[judged.data["revision"] - 1]
        if "code" in version.content and not judged.is_erased:
            _check_binding(receipt, judged, version.content["code"])
    starts = of_kind(events, "execution.started")
    request = f"Request {events[0].fields['request']}"
    require(len(starts) <= 1, f"{request} ran more than once.")
    require(len(of_kind(events, "execution.ended")) <= len(starts), f"{request} ended unstarted.")
    for started in starts:
        judged = _approved_verdict(started, [e for e in events if e.number < started.number])
        _check_self_test(receipt, started, _image_tested_for(receipt, judged))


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
    if hosts := binding.get("network"):
        covered["network"] = hosts
    if datasets := binding.get("datasets"):
        covered["datasets"] = datasets
    require(
        opened.is_erased or datasets == opened.content.get("datasets"),
        f"The datasets in event {judged.number} are not those that its session was opened with.",
    )
    if "kernel" in judged.data:
        covered["kernel"] = judged.data["kernel"]
    require(
        digest_of(covered) == binding["digest"],
        f"The digest in event {judged.number} is not that of its code, files and sandbox.",
    )
    _check_self_test(receipt, judged, binding["image"])


def _check_file_operation(events: Sequence[Event]) -> None:
    """The summary says that no code ran in one, and nobody was asked about it."""
    is_claimed = is_file_operation(events)
    for version in of_kind(events, "request.submitted", "request.edited"):
        blocks = version.content.get("code", ())
        fault = f"Event {version.number} mixes up code and a file operation."
        for index, block in enumerate(blocks):
            require((block["language"] == ("text" if index else "file")) == is_claimed, fault)
        if blocks and is_claimed:
            require(json.loads(blocks[0]["code"])["operation"], fault)


def _check_hosts(events: Sequence[Event]) -> None:
    """A run may reach only hosts that its profile offers and a person granted."""
    granted: Sequence[str] = ()
    for event in events:
        if event.is_erased:
            continue
        if event.kind == "request.judged":
            binding = event.content["binding"]
            granted = binding.get("network", ())
            offered = (binding["profile"].get("network") or {}).get("hosts", ())
            fault = f"The grant in event {event.number}"
            require(set(granted) <= set(offered), f"{fault} has a host that its profile lacks.")
            require(
                not granted or event.data["verdict"] != "allow", f"{fault} was left to the policy."
            )
        if event.kind == "execution.ended" and "result" in event.content:
            connections = event.content["result"].get("traffic", {}).get("connections", ())
            require(
                all(each["host"] in granted for each in connections if each["result"] != "refused"),
                f"The run in event {event.number} reached a host that was not granted.",
            )


def _check_self_test(receipt: Receipt, event: Event, image: str) -> None:
    require(
        _image_tested_for(receipt, event) == image,
        f"The self-test that event {event.number} names is of another image.",
    )


def _image_tested_for(receipt: Receipt, event: Event) -> str:
    return str(rule(receipt, "profile.self_tested", "self_test", event).content["image"])


def _approved_verdict(started: Event, before: Sequence[Event]) -> Event:
    fault = f"The run in event {started.number} was not approved."
    verdicts, claims = of_kind(before, "request.judged"), of_kind(before, "execution.queued")
    endings = of_kind(before, "request.rejected", "request.closed", "request.asked")
    require(verdicts and claims and not endings, fault)
    judged = verdicts[-1]
    revision = judged.data["revision"]
    require(revision == len(of_kind(before, "request.submitted", "request.edited")), fault)
    require(_is_of(claims[-1], judged) and judged.data["verdict"] != "deny", fault)
    if "standing" in judged.data:  # `check_decisions` has more to say of it.
        return judged
    approvers = {
        approval.fields["actor"]["id"]
        for approval in of_kind(before, "request.approved")
        if approval.fields["actor"]["type"] == "user"
        and approval.data["revision"] == revision
        and _is_of(approval, judged)
    }
    may_run_unasked = judged.data["verdict"] == "allow" and revision == 1
    require(len(approvers) >= max(judged.data["approvals_needed"], not may_run_unasked), fault)
    return judged


def _is_of(event: Event, judged: Event) -> bool:
    """It follows the verdict and, unless either is erased, names its digest."""
    if event.number < judged.number:
        return False
    if event.is_erased or judged.is_erased:
        return True
    return bool(event.content["digest"] == judged.content["binding"]["digest"])
