"""Every check of a pack, in order."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from cryptography.x509 import Certificate

from mayrun_verify import NotProven, require, table, well_formed
from mayrun_verify.claims import Scope
from mayrun_verify.file_names import FilePattern
from mayrun_verify.notes import PublicKey, TreeHead
from mayrun_verify.packs import reach, record
from mayrun_verify.packs.archive import TABLE, Archive, opened
from mayrun_verify.packs.completeness import Tallied, check_tallies
from mayrun_verify.packs.contents import Contents, Item, is_listed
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
    # By id, the names of the contents that are the console's word, since they have placeholders.
    masked: dict[str, list[str]] = field(default_factory=dict)
    # The ids of those that were added or changed after the last checkpoint that the auditor kept.
    later: list[str] = field(default_factory=list)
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
    # Of the events from the period's start on, how many no stamp covers.
    unstamped: int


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
            with well_formed("pack"), opened(file, keys) as archive:
                pack = _checked(archive, contents, kept or {}, authorities)
        except sqlite3.OperationalError as error:
            raise NotProven(
                f"The pack could not be unpacked into the temporary folder: {error}. "
                "Make room there, or set TMPDIR."
            ) from None
        except sqlite3.Error:  # It was given a list or an object where text belongs.
            raise NotProven("This is not a whole, well-formed pack.") from None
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
    requests = _check_requests(archive, contents, max(read.agreed, default=NEVER))
    tallied = [
        check_tallies(contents, question, team, requests.busy.get(team, ()))
        for team in question.teams
    ]
    for issue in archive.issues:
        require(
            issue.data["requests"] == requests.listed[issue.fields["team"]],
            "The requests are not those that the pack was issued with.",
        )
    # The first event of the period. A tally's span begins after its `after`.
    starts = [each.first + 1 for each in tallied if each.first is not None]
    start = min([*starts, *(first for first, _ in requests.busy.values())], default=NEVER)
    for name, head in kept.items():
        require(
            head.size in read.agreed or not start <= head.size <= archive.head.size,
            f"The checkpoint {name} is not among those of the pack's record.",
        )
    # Whoever writes a record again also chooses its length, and where the period lies in it.
    require(
        read.agreed or not kept,
        "None of your checkpoints can be compared: each is of a longer record than the pack's, or "
        "from before its period. If you had one before the pack was made and after the period "
        "began, the record was rewritten. If not, ask for a new pack.",
    )
    timeline, unstamped = _timeline(contents, read, start) if authorities else (None, 0)
    return Pack(archive, contents, read, requests, tallied, timeline, unstamped)


def _check_requests(archive: Archive, contents: Contents, fixed: int) -> Requests:
    """The auditor's checkpoints fix the record's first `fixed` events."""
    question, requests, lines = archive.question, Requests(), _Table(archive)
    is_by_file = question.scope is Scope.FILE
    had_it = reach.Reach(FilePattern(question.search.get("file", "")), contents.lists)
    for submitted in contents.of_kind("request.submitted"):
        request = submitted.fields["request"]
        name = f"Request {request}"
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
            if masked := {each for item in story for each in item.proven.left_out}:
                requests.masked[request] = sorted(masked)
            is_later = submitted.number > fixed or _row_changed(contents, story, row, fixed)
        else:
            require(is_by_file, f"{name} is left out.")
            events = own_events(contents, submitted)
            _check_what_is_shown(contents, events)
            require(not (found := had_it.of(events)), f"{name} had the file, and is left out.")
            requests.without += found is False
            requests.unchecked += [request] * (found is None)
            earlier = [event for event in events if event.number <= fixed]
            is_later = found is False and earlier != events and had_it.of(earlier) is not False
        requests.later += [request] * is_later
        first, last = requests.busy.get(submitted.fields["team"], (submitted.number, 0))
        requests.busy[submitted.fields["team"]] = first, max(last, closed_at(events))
    lines.expect_no_more()
    return requests


def _row_changed(contents: Contents, story: Sequence[Item], row: table.Row, size: int) -> bool:
    """Whether events after the record's first `size` have a bearing on the row."""
    if story[-1].proven.number <= size:
        return False
    return contents.row_of([item for item in story if item.proven.number <= size]) != row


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


def _timeline(contents: Contents, read: record.Read, start: int) -> tuple[Timeline, int]:
    """The stamps begin with the period, so older rules would all seem to be dated far back."""
    require(read.stamped, "The pack has no time stamp. Its console may use no authority.")
    timeline, unstamped = Timeline(read.stamped), 0
    for number, at in contents.times(start):
        timeline.check(number, at)
        unstamped += number > timeline.covered
    return timeline, unstamped
