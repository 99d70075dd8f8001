"""Proves that a receipt's events, content and attachments are those that were signed."""

import hashlib
import hmac
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from cryptography.x509 import Certificate

from mayrun_verify import NotProven, canonical, require
from mayrun_verify.manifests import entries_in, entry_at, nodes_of
from mayrun_verify.notes import PublicKey, TreeHead, from_base64, open_checkpoint
from mayrun_verify.stamps import Timeline, claimed_time, stamped_time

FORMAT = "mayrun-receipt"
VERSION = 2
EVENT_VERSION = 1
# Names stay on the record when all else is erased.
NEVER_ERASED = "actor"
ERASURE = "content.erased"
# These change the workspace between runs.
UPDATES = ("session.files_updated", "session.undone")


# A receipt may lack these, since they can hold masked values. No digest is among them.
MASKABLE = frozenset(
    {"answer", "code", "confidential", "context", "findings", "objections", "on_behalf_of"}
    | {"opened", "reason", "result", "title", "writable"}
)


class LeftOut:
    """What a receipt was issued without. It takes the data of the event that issued it."""

    def __init__(self, issue: Mapping[str, Any]) -> None:
        listed = issue.get("left_out", {})
        self._request = issue["request"]
        self._content: dict[int, set[str]] = {}
        for number, name in listed.get("content", ()):
            self._content.setdefault(number, set()).add(name)
        self.manifests, self.outputs = (
            set(listed.get(key, ())) for key in ("manifests", "outputs")
        )
        self.count = sum(map(len, listed.values()))

    def content_of(self, number: int) -> frozenset[str]:
        return MASKABLE & self._content.get(number, set())

    def attachments_of(
        self, fields: Mapping[str, Any], content: Mapping[str, Any]
    ) -> tuple[set[str], set[str]]:
        manifests, outputs = attachments_of(fields["kind"], content, self._request)
        return (
            set() if fields["number"] in self.manifests else manifests,
            set() if fields["number"] in self.outputs else outputs,
        )


@dataclass(frozen=True)
class Event:
    fields: dict[str, Any]
    content: dict[str, Any]
    left_out: frozenset[str] = frozenset()

    @property
    def number(self) -> int:
        return int(self.fields["number"])

    @property
    def kind(self) -> str:
        return str(self.fields["kind"])

    @property
    def data(self) -> dict[str, Any]:
        return dict(self.fields["data"])

    @property
    def subject(self) -> tuple[str | None, str | None]:
        return self.fields["session"], self.fields["request"]

    @property
    def is_erased(self) -> bool:
        return bool(self.missing)

    @property
    def missing(self) -> set[str]:
        return set(self.fields["commitments"].keys() - self.content.keys() - self.left_out)


@dataclass(frozen=True)
class Stamp:
    time: datetime
    # Against an authority's root. If not, anybody could have made it.
    is_checked: bool


@dataclass(frozen=True)
class Receipt:
    head: TreeHead
    events: list[Event]
    issue: Event
    manifests: Mapping[str, Any]
    nodes: Mapping[str, Any]
    outputs: dict[str, bytes]
    stamp: Stamp | None = None

    @cached_property
    def left_out(self) -> LeftOut:
        return LeftOut(self.issue.data)

    def has_lists(self, *manifests: str) -> bool:
        return all(each in self.manifests for each in manifests)

    def fetch(self, names: Collection[str]) -> dict[str, Any]:
        for name in names:
            require(name in self.nodes, f"The part {name[:80]!r} is missing.")
        return {name: self.nodes[name] for name in names}

    def entry_at(self, manifest: str, path: str) -> Mapping[str, Any]:
        return entry_at(self.manifests[manifest], path, lambda name: self.fetch([name])[name])

    def files_in(self, manifest: str) -> dict[str, dict[str, Any]]:
        """By path, in order."""
        entries = entries_in(self.manifests[manifest], self.fetch)
        files = {entry["path"]: entry for entry in entries if entry["kind"] == "file"}
        return dict(sorted(files.items()))


def by_request(receipt: Receipt) -> dict[str, list[Event]]:
    requests: dict[str, list[Event]] = {}
    for event in receipt.events:
        if event.fields["request"]:
            requests.setdefault(event.fields["request"], []).append(event)
    return requests


def of_kind(events: Sequence[Event], *kinds: str) -> list[Event]:
    return [event for event in events if event.kind in kinds]


def digest_of(value: Any) -> str:
    return hashlib.sha256(canonical.dumps(value)).hexdigest()


def attachments_of(
    kind: str, content: Mapping[str, Any], request: str | None
) -> tuple[set[str], set[str]]:
    """The hashes of the manifests and outputs that an event brings to a receipt."""
    if request and kind in UPDATES:
        # Its list can name later uploads, and the files of later requests.
        return set(), set()
    binding, result = content.get("binding", {}), content.get("result", {})
    manifests = (content.get("manifest"), binding.get("manifest"), result.get("manifest"))
    return set(filter(None, manifests)), set(filter(None, [result.get("output")]))


def open_receipt(
    text: bytes, keys: Iterable[PublicKey], authorities: Sequence[Certificate] = ()
) -> Receipt:
    document = parsed(text)
    require(document["format"] == FORMAT, "This is not a Mayrun receipt.")
    require(
        document["version"] in range(1, VERSION + 1) and type(document["version"]) is int,
        f"This verifier reads the format up to version {VERSION}. Upgrade it.",
    )
    parts = ["checkpoint", "events", "manifests", "outputs"]
    if document["version"] > 1:
        parts += ["nodes", *document.keys() & {"stamp"}]
    require_members(document, "format", "version", *parts)
    head = open_checkpoint(document["checkpoint"], keys)
    *events, issue = (proven(item, head) for item in document["events"])
    require(issue.kind == "receipt.issued", "The event that issued the receipt is missing.")
    require(
        issue.data["events"] == [event.number for event in events],
        "The events are not those that the receipt was issued with.",
    )
    left_out = LeftOut(issue.data)
    events = [replace(event, left_out=left_out.content_of(event.number)) for event in events]
    check_nothing_is_withheld([*events, issue])
    outputs = {name: from_base64(output) for name, output in document["outputs"].items()}
    stamp = _stamp_in(document, authorities)
    if stamp and stamp.is_checked:
        timeline = Timeline([(head.size, stamp.time)])
        for event in (*events, issue):
            timeline.check(event.number, event.fields["at"])
    receipt = Receipt(
        head, events, issue, document["manifests"], document.get("nodes", {}), outputs, stamp
    )
    _check_attachments(receipt)
    return receipt


def _stamp_in(document: Mapping[str, Any], authorities: Sequence[Certificate]) -> Stamp | None:
    if "stamp" not in document:
        require(
            not authorities,
            "The receipt has no time stamp. The console had no authority, or got no answer from "
            "it. Take another receipt, or check this one without --authority.",
        )
        return None
    der, note = from_base64(document["stamp"]), document["checkpoint"]
    time = stamped_time(der, note, authorities) if authorities else claimed_time(der, note)
    return Stamp(time, is_checked=bool(authorities))


def parsed(text: bytes) -> Any:
    return _DECODER.decode(text.decode("utf-8-sig"))


def root_from_path(leaf: bytes, index: int, size: int, path: Sequence[bytes]) -> bytes | None:
    """RFC 9162, section 2.1.3.2. None if the path cannot belong to that position."""
    if not 0 <= index < size:
        return None
    last, node = size - 1, hashlib.sha256(b"\x00" + leaf).digest()
    for sibling in path:
        if last == 0 or len(sibling) != len(node):
            return None
        if index & 1 or index == last:
            node = hashlib.sha256(b"\x01" + sibling + node).digest()
            while index and not index & 1:
                index, last = index >> 1, last >> 1
        else:
            node = hashlib.sha256(b"\x01" + node + sibling).digest()
        index, last = index >> 1, last >> 1
    return node if last == 0 else None


def proven(item: dict[str, Any], head: TreeHead) -> Event:
    require_members(item, "event", "content", "salts", "proof")
    event = Event(item["event"], item["content"])
    path, leaf = [from_base64(node) for node in item["proof"]], canonical.dumps(event.fields)
    require(
        root_from_path(leaf, event.number - 1, head.size, path) == head.root,
        f"Event {event.number} is not in the signed record.",
    )
    check_content(event, item["salts"])
    return event


def check_content(event: Event, salts: Mapping[str, str]) -> None:
    require(event.fields["version"] == EVENT_VERSION, "An event needs a newer verifier.")
    require_members(salts, *event.content)
    for name, value in event.content.items():
        salt = bytes.fromhex(salts[name])
        # HMAC pads a short key with zeros, so a salt of another length could pass.
        require(len(salt) == 32 and salt.hex() == salts[name], "A salt is malformed.")
        require(
            hmac.digest(salt, canonical.dumps(value), "sha256").hex()
            == event.fields["commitments"].get(name),
            f"Event {event.number}: its content {name!r} was altered.",
        )


def check_nothing_is_withheld(events: Sequence[Event]) -> None:
    erased = {
        (number, erasure.subject)
        for erasure in events
        if erasure.kind == ERASURE and erasure.fields["session"]
        for number in erasure.data["events"]
        if number < erasure.number
    }
    for event in events:
        is_excused = event.kind != ERASURE and (event.number, event.subject) in erased
        for name in event.missing:
            require(
                is_excused and name != NEVER_ERASED,
                f"Event {event.number}: its content {name!r} is missing, and was not erased.",
            )


def _check_attachments(receipt: Receipt) -> None:
    left_out = receipt.left_out
    named = [left_out.attachments_of(event.fields, event.content) for event in receipt.events]
    require_members(receipt.manifests, *(name for manifests, _ in named for name in manifests))
    require_members(receipt.outputs, *(name for _, outputs in named for name in outputs))
    for name, part in (*receipt.manifests.items(), *receipt.nodes.items()):
        require(digest_of(part) == name, f"The list of files {name} was altered.")
    needed = (nodes_of(manifest, receipt.fetch) for manifest in receipt.manifests.values())
    require_members(receipt.nodes, *{name for nodes in needed for name in nodes})
    for name, output in receipt.outputs.items():
        require(hashlib.sha256(output).hexdigest() == name, f"The output {name} was altered.")


def require_members(found: Mapping[str, Any], *names: str) -> None:
    """Anything extra would be text that no signature covers."""
    if odd := sorted(found.keys() ^ set(names)):
        state = "is missing" if odd[0] in names else "does not belong"
        raise NotProven(f"The part {odd[0][:80]!r} {state}.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Readers differ on which of two members with one name counts.
    members = dict(pairs)
    require(len(members) == len(pairs), "An object has two members with the same name.")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
