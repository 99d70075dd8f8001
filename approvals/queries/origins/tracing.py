"""Traces a request's clues to the session's inputs, and to what its agent was told before."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from uuid import UUID

from django.template.defaultfilters import filesizeformat

from approvals import apart, limits
from approvals.files.store import TeamFiles
from approvals.models import Request, Snapshot
from approvals.models.executions import written_by
from approvals.queries.masks import Mask
from approvals.queries.origins.clues import Clue, Kind, clues_in
from approvals.queries.origins.files import TRIES, Hit, TextFile
from approvals.queries.origins.literals import written_in
from approvals.queries.origins.passages import Cutter, Passage
from mayrun._files.names import is_marked
from sandbox.blocks import Block
from sandbox.manifest import Entry, Manifest, Owner

CODE_LENGTH = 100_000
CLUES = 100
REQUESTS = 200
UPLOADS = 20
INPUT_BYTES = 4 * 1024**3
SECONDS = 60
ORIGINS_A_LINE = 3


@dataclass(frozen=True)
class Printed:
    """The output of an earlier request."""

    request_id: UUID
    # As the timeline counts.
    number: int
    is_last_run: bool
    line: int
    passage: Passage


@dataclass(frozen=True)
class Origin:
    """It has a file, an output or both."""

    clue: Clue
    # None for a file of a confidential session.
    passage: Passage | None
    # Masked, as is the column.
    path: str = ""
    line: int = 0
    row: int | None = None
    column: str = ""
    printed: Printed | None = None

    @property
    def source(self) -> tuple[object, ...]:
        if self.path or not self.printed:
            return self.path, self.row or self.line
        return self.printed.number, self.printed.line


@dataclass(frozen=True)
class Trace:
    clues: list[Clue]
    origins: list[Origin]
    # A sentence for each limit that cut the search short.
    gaps: list[str]


@dataclass(frozen=True)
class _Earlier:
    team_id: int
    id: UUID
    number: int
    has_run: bool
    blocks: list[Block]
    # What the agent was given. Of output that was withheld, struck or cut, it can know nothing.
    output: str

    @cached_property
    def written(self) -> str:
        return echoes_of(self.team_id, self.blocks)


class _OutOfTime(Exception):
    pass


def echoes_of(team_id: int, blocks: Sequence[Block]) -> str:
    """What the code spells out, as far as it is traced."""
    start = _start_of(blocks)
    return apart.call(team_id, written_in, start, size=_size(start))


def clues_of(request: Request, mask: Mask) -> list[Clue]:
    """Those that its task does not have. They come from the masked code, so none holds a value."""
    verdict = request.verdict
    if not verdict or not verdict.findings or hasattr(request, "erasure"):
        return []
    blocks = [
        replace(block, code=mask.words(block.code)) for block in _start_of(verdict.revision.blocks)
    ]
    findings = [
        replace(
            finding,
            paths=tuple(mask.names(finding.paths[:10])),
            targets=tuple(
                target for target in finding.targets or () if mask.words(target) == target
            ),
        )
        for finding in verdict.findings[: 5 * CLUES]
        if finding.block < len(blocks)
        and finding.line <= blocks[finding.block].code.count("\n") + 2
    ]
    files = [entry.path for entry in verdict.workspace.manifest.entries]
    clues = apart.call(request.team_id, clues_in, blocks, findings, files, size=_size(blocks))
    return [clue for clue in clues[: 2 * CLUES] if not clue.is_in(request.task)]


def _size(blocks: Sequence[Block]) -> int:
    return sum(len(block.code) for block in blocks)


def _start_of(blocks: Sequence[Block]) -> list[Block]:
    kept: list[Block] = []
    room = CODE_LENGTH
    for block in blocks:
        if len(block.code) > room:
            return [*kept, replace(block, code=block.code[:room].rpartition("\n")[0])]
        kept.append(block)
        room -= len(block.code)
    return kept


class Search:
    """It reads the database when it is made, so that any thread can run it."""

    def __init__(self, request: Request, mask: Mask) -> None:
        assert request.verdict
        self._gaps: list[str] = []
        self._files = TeamFiles(request.team_id)
        try:
            self._clues = clues_of(request, mask)
        except (apart.Busy, apart.Failed):
            self._clues = []
            self._gaps.append("The code could not be read just now, so nothing was traced.")
        if _size(request.verdict.revision.blocks) > CODE_LENGTH:
            self._gaps.append(f"Only the first {CODE_LENGTH:,} characters of the code were traced.")
        if len(self._clues) > CLUES:
            del self._clues[CLUES:]
            self._gaps.append(f"Only {CLUES} hosts, paths, commands and phrases were traced.")
        self._earlier = self._read_earlier(request, mask) if self._clues else []
        runs = [each.id for each in self._earlier if each.has_run]
        self._last_run = runs[-1] if runs else None
        self._inputs = self._read_inputs(request) if self._clues else []
        self._mask = mask
        masker = mask.knowing(request).masker
        known = masker.known() if self._clues else ()
        _ = mask.contacts  # Read now, for `hides_in_data`.
        self._cutter = Cutter(replace(masker, known=lambda: known), mask.hides_in_data)

    def _read_earlier(self, request: Request, mask: Mask) -> list[_Earlier]:
        before = request.session.requests.filter(submitted_at__lt=request.submitted_at)
        count = before.count()
        if count > REQUESTS:
            self._gaps.append(f"Only the last {REQUESTS} requests' output was searched.")
        latest = before.select_related("verdict__revision", "answer", "erasure", "execution")
        earlier = []
        for back, each in enumerate(latest.order_by("-submitted_at")[:REQUESTS]):
            is_kept = each.verdict and not hasattr(each, "erasure")
            blocks = _start_of(each.revision.blocks) if is_kept else []
            output = _given(each, request, mask) if is_kept else ""
            has_run = hasattr(each, "execution")
            earlier.append(_Earlier(each.team_id, each.id, count - back, has_run, blocks, output))
        return earlier[::-1]

    def _read_inputs(self, request: Request) -> list[Entry]:
        """As they were uploaded: a run may since have deleted one, or written in it."""
        assert request.verdict
        session = request.session
        kept = session.requests.filter(erasure=None).exclude(verdict=None).order_by("submitted_at")
        first = list(kept.values_list("verdict__workspace_id", flat=True)[:1])
        later = session.updates.filter(at__lte=request.verdict.judged_at, undone=[])
        uploads = list(later.order_by("-id").values_list("workspace_id", flat=True)[: UPLOADS + 1])
        if len(uploads) > UPLOADS:
            self._gaps.append(
                f"Only the first inputs and the last {UPLOADS} uploads were searched."
            )
        inputs: dict[tuple[str, str], Entry] = {}
        for snapshot in Snapshot.objects.filter(id__in=[*first, *uploads[:UPLOADS]]).order_by("id"):
            files = (
                session.manifest_at(snapshot).files if snapshot.id in first else _sent_for(snapshot)
            )
            for entry in files:
                if entry.owner is not Owner.SESSION and entry.size:
                    inputs.setdefault((entry.path, entry.sha256), entry)
        # The smallest first, so that a limit costs as few files as it can.
        return sorted(inputs.values(), key=lambda entry: entry.size)

    @property
    def is_quick(self) -> bool:
        code = sum(_size(each.blocks) for each in self._earlier)
        size = sum(each.size for each in self._inputs) + sum(len(e.output) for e in self._earlier)
        return len(self._inputs) <= 20 and size <= 2 * 1024**2 and code <= CODE_LENGTH

    def run(self, tick: Callable[[], None] = lambda: None) -> Trace:
        """`tick` is called between steps, and may raise to end the search."""
        deadline = time.monotonic() + SECONDS

        def in_time() -> None:
            tick()
            if time.monotonic() > deadline:
                raise _OutOfTime

        printed: dict[Clue, Printed | None] = {}
        try:
            for clue in self._clues:
                printed[clue] = self._first_printed(clue, in_time)
        except _OutOfTime:
            self._ran_out("It did not finish the earlier output.")
        except (apart.Busy, apart.Failed):
            self._gaps.append("Earlier code could not be read, so not all output was searched.")
        in_files = dict(self._in_inputs(in_time))
        origins: list[Origin] = []
        for clue in self._clues:
            for origin in _joined(clue, in_files.get(clue), printed.get(clue)):
                beside = [each.source for each in origins if each.clue.place == clue.place]
                if origin.source not in beside and len(beside) < ORIGINS_A_LINE:
                    origins.append(origin)
        return Trace(self._clues, origins, self._gaps)

    def _ran_out(self, left: str) -> None:
        self._gaps.append(f"The search stopped after {SECONDS} s. {left}")

    def _first_printed(self, clue: Clue, tick: Callable[[], None]) -> Printed | None:
        for index, each in enumerate(self._earlier):
            tick()
            output = each.output.encode(errors="replace")
            for tries, (start, end) in enumerate(clue.spans(output)):
                for before in () if tries else self._earlier[: index + 1]:
                    tick()
                    if clue.is_in(before.written):
                        return None
                if tries == TRIES:
                    break
                sides = output[:start].decode(), output[start:end].decode(), output[end:].decode()
                if near := self._cutter.around(*sides):
                    line, is_last = sides[0].count("\n") + 1, each.id == self._last_run
                    return Printed(each.id, each.number, is_last, line, near.lines())
        return None

    def _in_inputs(self, tick: Callable[[], None]) -> Iterator[tuple[Clue, Origin]]:
        wanted, room, unread, given_up = list(self._clues), INPUT_BYTES, 0, 0
        for done, entry in enumerate(self._inputs):
            if not wanted:
                break
            try:
                tick()
                if entry.size > room:
                    limit = filesizeformat(INPUT_BYTES)
                    self._gaps.append(f"The search reads up to {limit}. {self._left(done)}")
                    break
                with self._files.open(entry.sha256) as stored:
                    if (file := TextFile(entry.path, stored, tick)).is_text:
                        room -= entry.size
                        yield from self._in_file(entry, file, wanted)
                        given_up += file.gave_up
            except OSError:
                unread += 1
            except _OutOfTime:
                self._ran_out(self._left(done))
                break
        if unread:
            self._gaps.append(f"{unread:,} of the inputs could not be read.")
        if given_up:
            self._gaps.append(
                f"In {given_up:,} of the inputs, a search stopped after {TRIES} matches that were "
                "masked values or a program's own code."
            )

    def _in_file(
        self, entry: Entry, file: TextFile, wanted: list[Clue]
    ) -> Iterator[tuple[Clue, Origin]]:
        """It takes from `wanted` what need not be looked for again."""
        for column in [clue for clue in wanted if _is_a_column(clue, file.header)]:
            wanted.remove(column)
            self._clues.remove(column)
        for hit in file.hits(wanted, self._cutter):
            wanted.remove(hit.clue)
            yield hit.clue, self._origin(entry, hit)

    def _left(self, done: int) -> str:
        name, more = self._mask.data(self._inputs[done].path), len(self._inputs) - done - 1
        return f"It did not finish `{name}`" + (f" and {more:,} more." if more else ".")

    def _origin(self, entry: Entry, hit: Hit) -> Origin:
        path = self._mask.data(entry.path)
        # A run can copy a confidential file into any other. Its preview goes on the record.
        if self._mask.session.is_confidential or is_marked(
            entry.path, self._mask.policy.confidential
        ):
            return Origin(hit.clue, None, path, hit.line, hit.row)
        return Origin(hit.clue, hit.passage, path, hit.line, hit.row, self._mask.data(hit.column))


def _sent_for(upload: Snapshot) -> list[Entry]:
    """Its other files may be as a run left them."""
    kept = Snapshot.objects.filter(session_id=upload.session_id, is_kept=True, id__lt=upload.id)
    before = kept.order_by("id").last()
    return written_by(upload.manifest.changes_since(before.manifest if before else Manifest()))


def _given(earlier: Request, request: Request, mask: Mask) -> str:
    if answer := getattr(earlier, "answer", None):
        return str(answer.output) if answer.given_at <= request.submitted_at else ""
    # It ran before answers were recorded.
    run = getattr(earlier, "execution", None)
    is_given = run and run.is_kept and run.ended_at <= request.submitted_at
    return mask.output(run, limits.MODEL_OUTPUT_LENGTH) if run and is_given else ""


def _is_a_column(clue: Clue, header: list[str]) -> bool:
    """A short cell that is little more than the clue. An injection can be a header's cell too."""
    if clue.kind is Kind.HOST:
        return False
    return any(len(cell) < len(clue.text) + 20 and clue.is_in(cell) for cell in header)


def _joined(clue: Clue, in_file: Origin | None, printed: Printed | None) -> list[Origin]:
    if not printed:
        return [in_file] if in_file else []
    in_output = Origin(clue, printed.passage, printed=printed)
    if not in_file:
        return [in_output]
    if in_file.passage and in_file.passage.repeats(printed.passage):
        return [replace(in_file, printed=printed)]
    return [in_file, in_output]
