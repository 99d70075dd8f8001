"""Every check of a pack, in order."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

from cryptography.x509 import Certificate

from mayrun_verify import NotProven, require, table, well_formed
from mayrun_verify.claims import Scope
from mayrun_verify.file_names import FilePattern
from mayrun_verify.notes import PublicKey, TreeHead
from mayrun_verify.packs import reach, record
from mayrun_verify.packs.archive import TABLE, Archive, open_archive
from mayrun_verify.packs.completeness import Tallied, check_tallies
from mayrun_verify.packs.contents import Contents, is_listed
from mayrun_verify.packs.tallies import NEVER, RULES, closed_at
from mayrun_verify.receipt import ERASURE, Event, Receipt, check_nothing_is_withheld, of_kind
from mayrun_verify.report import Report
from mayrun_verify.runs import check_request
from mayrun_verify.stamps import Timeline


@dataclass
class Requests:
    """Those of the period."""

    listed: Counter[int] = field(default_factory=Counter)
    erased: int = 0
    masked: int = 0
    # In a pack about a file: how many others did not have it, and the ids of those that may have.
    without: int = 0
    unchecked: list[str] = field(default_factory=list)
    # By team: the first and last number at which one of them was open.
    busy: dict[int, tuple[int, int]] = field(default_factory=dict)
    report: Report = field(default_factory=Report)


@dataclass(frozen=True)
class Pack:
    archive: Archive
    contents: Contents
    read: record.Read
    requests: Requests
    tallied: list[Tallied]
    timeline: Timeline | None


@contextmanager
def verified(
    file: Path | BinaryIO,
    keys: Sequence[PublicKey],
    kept: Mapping[str, TreeHead] | None = None,
    authorities: Sequence[Certificate] = (),
) -> Iterator[Pack]:
    """Takes checkpoints that were kept, by name. Raises NotProven at the first check that fails."""
    with closing(Contents()) as contents:
        try:
            with well_formed("pack"), ZipFile(file) as opened:
                pack = _checked(open_archive(opened, keys), contents, kept or {}, authorities)
        except (BadZipFile, EOFError, RuntimeError, zlib.error):
            raise NotProven("The archive is damaged, or was not copied whole.") from None
        yield pack


def _checked(
    archive: Archive,
    contents: Contents,
    kept: Mapping[str, TreeHead],
    authorities: Sequence[Certificate],
) -> Pack:
    question = archive.question
    read = record.read_events(archive, contents, kept, authorities)
    record.read_lists(archive, contents)
    check_nothing_is_withheld(list(contents.of_kind(*RULES)))
    requests = _check_requests(archive, contents)
    tallied = [
        check_tallies(contents, question, team, requests.busy.get(team, ()))
        for team in question.teams
    ]
    for issue in archive.issues:
        require(
            issue.data["requests"] == requests.listed[issue.fields["team"]],
            "The requests are not those that the pack was issued with.",
        )
    starts = [each.first for each in tallied if each.first is not None]
    start = min([*starts, *(first for first, _ in requests.busy.values())], default=NEVER)
    for name, head in kept.items():
        require(
            head.size in read.agreed or not start < head.size <= archive.head.size,
            f"The checkpoint {name} is not among those of the pack's record.",
        )
    return Pack(archive, contents, read, requests, tallied, _timeline(contents, read, authorities))


def _check_requests(archive: Archive, contents: Contents) -> Requests:
    question, requests, lines = archive.question, Requests(), _Table(archive)
    is_by_file = question.scope is Scope.FILE
    had_it = reach.Reach(FilePattern(question.search.get("file", "")), contents.lists)
    for submitted in contents.of_kind("request.submitted"):
        name = f"Request {submitted.fields['request']}"
        if not question.includes(submitted.fields["at"]):
            require(not is_listed(submitted), f"{name} is not of the pack's period.")
            continue
        if is_listed(submitted):
            story = contents.story_of(submitted)
            events = _check_story(archive, contents, [item.proven for item in story])
            lines.expect(table.line_of(row := contents.row_of(story)), name)
            requests.report.add(row)
            requests.listed[submitted.fields["team"]] += 1
            requests.erased += bool(of_kind(events, ERASURE))
            requests.masked += any(event.left_out for event in events)
        else:
            require(is_by_file, f"{name} is left out.")
            events = own_events(contents, submitted)
            _check_what_is_shown(contents, events)
            require(not (found := had_it.of(events)), f"{name} had the file, and is left out.")
            requests.without += found is False
            requests.unchecked += [submitted.fields["request"]] * (found is None)
        first, last = requests.busy.get(submitted.fields["team"], (submitted.number, 0))
        requests.busy[submitted.fields["team"]] = first, max(last, closed_at(events))
    lines.expect_no_more()
    return requests


def own_events(contents: Contents, submitted: Event) -> list[Event]:
    events = (item.proven for item in contents.about(submitted.fields["request"]))
    return [event for event in events if event.fields["request"]]


def _check_story(archive: Archive, contents: Contents, story: list[Event]) -> list[Event]:
    """As a request's receipt is checked. Gives the request's own events."""
    check_nothing_is_withheld(story)
    own = [event for event in story if event.fields["request"]]
    require(len(of_kind(own, "request.submitted")) == 1, "A request was submitted twice.")
    _check_lists(contents, own)
    lists = contents.lists
    check_request(Receipt(archive.head, story, archive.issues[0], lists, lists, {}), own)
    return own


def _check_what_is_shown(contents: Contents, events: Sequence[Event]) -> None:
    """Of a request that is not listed."""
    erased = {number for each in of_kind(events, ERASURE) for number in each.data["events"]}
    for event in events:
        require(
            reach.SHOWN.get(event.kind) not in event.missing or event.number in erased,
            f"Event {event.number} does not show its files, and was not erased.",
        )
    _check_lists(contents, events)


def _check_lists(contents: Contents, events: Sequence[Event]) -> None:
    for manifest in filter(None, reach.workspaces_of(events)):
        require(
            manifest in contents.lists or contents.lists.is_withheld(manifest),
            f"The list of files {manifest} is missing or was altered.",
        )


class _Table:
    def __init__(self, archive: Archive) -> None:
        self._lines = archive.lines_of(TABLE)
        self.expect(table.HEADER, "The header")

    def expect(self, text: str, name: str) -> None:
        """A row can have several lines."""
        wanted = text.encode()
        found = b"".join(next(self._lines, b"") for _ in range(wanted.count(b"\n")))
        require(found == wanted, f"{name} is not in {TABLE} as the events have it.")

    def expect_no_more(self) -> None:
        require(next(self._lines, None) is None, f"{TABLE} has a row that the events do not.")


def _timeline(
    contents: Contents, read: record.Read, authorities: Sequence[Certificate]
) -> Timeline | None:
    if not authorities:
        return None
    require(read.stamped, "The pack has no time stamp. Its console may use no authority.")
    timeline = Timeline(read.stamped)
    for number, at in contents.times():
        timeline.check(number, at)
    return timeline
