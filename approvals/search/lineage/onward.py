"""Follows what runs wrote, by its hash, through the later runs that opened it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from uuid import UUID

from approvals.db.bulk import batched
from approvals.models import SearchEntry
from approvals.search.lineage import versions
from approvals.search.lineage.runs import Effect, Run, runs_of
from approvals.search.lineage.sightings import Sighting, Use, later_cells, sightings_of

MOST_FILES = 200
MOST_RUNS = 100
MOST_STEPS = 8
# Of the requests that could reach one step's files.
REQUESTS_A_STEP = 2_000


@dataclass(frozen=True)
class Reader:
    """A run whose output may derive from the file."""

    run: Run
    # None for a kernel's later cell.
    use: Use | None
    # What it opened, if that was not the file itself.
    through: "Made | None" = None
    # The earlier cell of its kernel.
    after: UUID | None = None
    # Whether each step from the file to this run is an open on the record.
    is_sure: bool = False


@dataclass(frozen=True)
class Made:
    effect: Effect
    by: Reader
    # 1 if its run read the file itself.
    step: int


@dataclass
class Trail:
    made: list[Made] = field(default_factory=list)
    readers: list[Reader] = field(default_factory=list)
    is_cut: bool = False


def follow(first: Sequence[Reader], team_ids: Sequence[int], known: Collection[UUID]) -> Trail:
    """`known` are all the runs that may have read the file itself. They are not found again."""
    trail, seen, readers = Trail(readers=list(first)), set(known), list(first)
    for step in range(1, MOST_STEPS + 1):
        start = len(trail.made)
        for made in (Made(each, by, step) for by in readers for each in by.run.written):
            if len(trail.made) == MOST_FILES:
                trail.is_cut = True
                break
            trail.made.append(made)
        room = MOST_RUNS - (len(trail.readers) - len(first))
        readers, is_cut = _readers_of(trail.made[start:], team_ids, seen, room)
        trail.readers += readers
        trail.is_cut |= is_cut
        seen.update(each.run.request.id for each in readers)
        if not readers:
            return trail
    trail.is_cut |= any(each.run.written for each in readers)
    return trail


def _readers_of(
    made: Sequence[Made], team_ids: Sequence[int], seen: Collection[UUID], room: int
) -> tuple[list[Reader], bool]:
    by_hash = defaultdict(list)
    for file in made:
        if file.effect.reached_the_workspace and file.effect.change.after != versions.EMPTY:
            by_hash[file.effect.change.after].append(file)
    if not by_hash:
        return [], False
    spans = versions.with_hashes(by_hash, team_ids)
    entries = list(_entries(spans, team_ids))
    sightings, is_cut = sightings_of(entries[:REQUESTS_A_STEP], spans)
    found: dict[UUID, tuple[Sighting, Made]] = {}
    for each in sorted(sightings, key=lambda each: (each.use is not Use.OPENED, each.entry.number)):
        if each.may_have_read and each.request_id not in seen:
            sources = [m for v in each.opened or each.versions for m in by_hash[v.sha256]]
            earlier = [source for source in sources if _was_there(source, each)]
            if source := max(earlier, key=lambda source: source.by.is_sure, default=None):
                found[each.request_id] = each, source
    cells = later_cells((each for each, _ in found.values()), REQUESTS_A_STEP)
    ids = [each for each in dict.fromkeys([*found, *cells]) if each not in seen]
    readers, runs = [], runs_of(ids[:room])
    for request_id in ids[:room]:
        sighting, source = found.get(request_id) or found[cells[request_id]]
        is_sure = source.by.is_sure and sighting.use is Use.OPENED
        reader = Reader(runs[request_id], sighting.use, source, is_sure=is_sure)
        if request_id not in found:
            reader = replace(reader, use=None, after=cells[request_id], is_sure=False)
        readers.append(reader)
    is_cut |= spans.is_cut or len(ids) > room or max(len(entries), len(cells) + 1) > REQUESTS_A_STEP
    return readers, is_cut


def _was_there(made: Made, sighting: Sighting) -> bool:
    """A run that had the same bytes before they were written here got them elsewhere."""
    ended_at = made.by.run.execution.ended_at
    return bool(ended_at and sighting.started_at and ended_at <= sighting.started_at)


def _entries(spans: versions.Spans, team_ids: Sequence[int]) -> Iterator[SearchEntry]:
    """Of the requests that had any of them, and one more than are read."""
    count = 0
    for few in batched(spans.session_ids):
        rows = SearchEntry.objects.filter(session_id__in=few, team_id__in=team_ids)
        for entry in rows.order_by("number").iterator():
            if spans.at(entry.session_id, entry.turn or 0):
                yield entry
                if (count := count + 1) > REQUESTS_A_STEP:
                    return
