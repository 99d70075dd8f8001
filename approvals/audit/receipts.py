"""Writes a receipt: events, their content and their proofs. See docs/reference/receipts.md."""

import base64
import json
from collections.abc import Collection, Container, Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any

from django.db.models import Q

from approvals.audit import proofs
from approvals.audit.checks import Damage
from approvals.audit.export import proven
from approvals.audit.masked import Masks
from approvals.audit.stored import Stored, in_order, with_content
from approvals.files.store import TeamFiles
from approvals.models import (
    Answer,
    Checkpoint,
    Event,
    EventKind,
    Request,
    Session,
    Snapshot,
    StandingApproval,
)
from mayrun_verify.manifests import nodes_of
from mayrun_verify.notes import to_base64
from mayrun_verify.receipt import FORMAT, UPDATES, VERSION, LeftOut, attachments_of

_RULES = {"policy": EventKind.POLICY_ADOPTED, "self_test": EventKind.PROFILE_SELF_TESTED}
_RELYING_ON_RULES = (EventKind.REQUEST_JUDGED, EventKind.EXECUTION_STARTED)
_SHARING = (EventKind.REQUEST_JUDGED, EventKind.REQUEST_APPROVED, EventKind.REQUEST_REJECTED)
_WAIVERS = (EventKind.PROFILE_WALL_WAIVED, EventKind.PROFILE_WALL_REQUIRED)


def events_of(session: Session, request: Request | None) -> list[int]:
    """The session's own events, its requests', and the rules that those were judged by."""
    events = Event.objects.filter(session_id=session.id)
    if request:
        events = events.exclude(Q(request_id__isnull=False) & ~Q(request_id=request.id))
    own = [event for event in events if not request or _concerns(event, request)]
    numbers = {event.number for event in own}
    relying = [event.fields["data"] for event in own if event.kind in _RELYING_ON_RULES]
    for key, kind in _RULES.items():
        wanted = {data[key] for data in relying if key in data}
        for event in Event.objects.filter(kind=kind, number__lt=max(numbers)).reverse().iterator():
            if not wanted:
                break
            if event.fields["data"][key] in wanted:
                wanted.remove(event.fields["data"][key])
                numbers.add(event.number)
                if event.fields["data"].get("holds") is False:
                    waivers = Event.objects.filter(kind__in=_WAIVERS, team_id=session.team_id)
                    numbers.update(waivers.order_by().values_list("number", flat=True))
    return sorted(numbers | _shared_decisions_in(own))


def _shared_decisions_in(events: Iterable[Event]) -> set[int]:
    """The team's events for each group and standing approval that these name."""
    named = [event.fields["data"] for event in events if event.kind in _SHARING]
    standing = StandingApproval.objects.filter(id__in={data.get("standing", 0) for data in named})
    numbers = chain(*standing.values_list("granted_in", "ended_in"))
    return set(filter(None, [*numbers, *(data.get("group") for data in named)]))


def _concerns(event: Event, request: Request) -> bool:
    """An undo or a later upload does only if it took this run's changes back, or their undo."""
    if event.kind in UPDATES:
        data = event.fields["data"]
        return str(request.id) in (*data.get("undone", ()), *data.get("refused", ()))
    return event.request_id in (None, request.id)


class Omissions:
    """What a receipt leaves out, so as to hold no masked value and no confidential output."""

    def __init__(self, session: Session, request: Request | None) -> None:
        self._session, self._request_id = session, str(request.id) if request else None
        self._masks = Masks()
        self._mask = self._masks.of(str(session.id))
        self._read: set[int] = set()
        self._is_sensitive_list = cache(self._has_a_masked_name)
        self.data: dict[str, list[Any]] = {"content": [], "manifests": [], "outputs": []}

    def read(self, numbers: Collection[int]) -> None:
        """It reads no event twice, so most of the work can come before the write lock."""
        is_confidential, files = self._session.is_confidential, TeamFiles(self._session.team_id)
        answers = Answer.objects.filter(request__session=self._session).exclude(masked={})
        masked = set(map(str, answers.values_list("request_id", flat=True)))
        for event in in_order(Event.objects.filter(number__in=set(numbers) - self._read)):
            names = set(self._masks.masked_in(event))
            self.data["content"] += [[event.number, name] for name in sorted(names)]
            content = {name: each for name, each in event.content.items() if name not in names}
            manifests, outputs = attachments_of(event.fields["kind"], content, self._request_id)
            is_unreleased = is_confidential and "result" in content
            if any(is_unreleased or self._is_sensitive_list(each) for each in manifests):
                self.data["manifests"].append(event.number)
            is_masked = is_confidential or event.fields["request"] in masked
            if any(is_masked or self._mask.hides_any(files.read(each)) for each in outputs):
                self.data["outputs"].append(event.number)
        self._read.update(numbers)

    def _has_a_masked_name(self, sha256: str) -> bool:
        return self._mask.hides_a_name_in(_snapshot(sha256).manifest)


def chunks(issue: Event, checkpoint: Checkpoint) -> Iterator[bytes]:
    """One JSON document, written piece by piece because a session's outputs can be large."""
    manifests: set[str] = set()
    outputs: set[str] = set()
    left_out = LeftOut(issue.fields["data"])
    opening = {"format": FORMAT, "version": VERSION, "checkpoint": checkpoint.note}
    if checkpoint.stamp:
        opening["stamp"] = to_base64(bytes(checkpoint.stamp))
    yield json.dumps(opening, indent=1).removesuffix("\n}").encode() + b',\n "events": ['
    listed = in_order(Event.objects.filter(number__in=issue.fields["data"]["events"]))
    for index, event in enumerate(chain(listed, with_content([(issue.number, issue.body)]))):
        item = with_proof(event, checkpoint, without=left_out.content_of(event.number))
        named = left_out.attachments_of(event.fields, item["content"])
        manifests, outputs = manifests | named[0], outputs | named[1]
        yield _separator(index) + json.dumps(item).encode()
    yield b'\n ],\n "manifests": {'
    nodes: dict[str, object] = {}
    for index, sha256 in enumerate(sorted(manifests)):
        snapshot = _snapshot(sha256)
        yield _separator(index) + f'"{sha256}": {json.dumps(snapshot.stored)}'.encode()
        _add_nodes(snapshot, nodes)
    yield b'\n },\n "nodes": {'
    for index, sha256 in enumerate(sorted(nodes)):
        yield _separator(index) + f'"{sha256}": {json.dumps(nodes[sha256])}'.encode()
    yield b'\n },\n "outputs": {'
    for index, sha256 in enumerate(sorted(outputs)):
        output = TeamFiles(issue.fields["team"]).read(sha256)
        yield _separator(index) + b'"%b": "%b"' % (sha256.encode(), base64.b64encode(output))
    yield b"\n }\n}\n"


def with_proof(
    event: Stored, checkpoint: Checkpoint, without: Container[str] = ()
) -> dict[str, Any]:
    path = proofs.inclusion_path(event.number, checkpoint.size)
    return proven(event, without) | {"proof": list(map(to_base64, path))}


def _add_nodes(snapshot: Snapshot, nodes: dict[str, object]) -> None:
    """A node that is there has all below it there, so only what changed is read."""

    def fetch(hashes: Collection[str]) -> dict[str, Any]:
        nodes.update(new := snapshot.fetch({each for each in hashes if each not in nodes}))
        return {each: {} for each in hashes} | new

    nodes_of(snapshot.stored, fetch)


def _snapshot(sha256: str) -> Snapshot:
    if (snapshot := Snapshot.objects.filter(sha256=sha256).first()) is None:
        raise Damage(f"The workspace manifest {sha256} is missing.")
    return snapshot


def _separator(index: int) -> bytes:
    return b",\n  " if index else b"\n  "
