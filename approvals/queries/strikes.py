"""What reviewers strike from a held result, and the workspace that is then left."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from approvals.errors import Conflict
from approvals.models import Execution, ReleaseDecision
from approvals.policy.results import moves_in
from mayrun._files.names import lineage
from mayrun_verify.words import struck_in_words as struck_in_words
from sandbox.manifest import ChangeKind, Entry, InvalidManifest, Kind, Manifest, Owner


@dataclass(frozen=True)
class Strikes:
    """What stays behind: positions in the draft's lines, and in the run's `strikable` changes."""

    lines: Collection[int] = ()
    files: Collection[int] = ()

    @classmethod
    def of(cls, decisions: Iterable[ReleaseDecision]) -> Self:
        """Whatever any of them struck."""
        votes = list(decisions)
        return cls(
            {line for vote in votes for line in vote.struck_lines},
            {file for vote in votes for file in vote.struck_files},
        )


def with_all_that_depends(execution: Execution, struck: Collection[int]) -> set[int]:
    """Half a move would lose the file. So would a deletion without what the file became."""
    changes = execution.file_changes
    places = {change.entry.path: index for index, change in enumerate(changes)}
    moves, other_ends = moves_in(changes), defaultdict(list)
    for old, new in moves.items():
        other_ends[places[old]].append(places[new])
        other_ends[places[new]].append(places[old])
    users = [each for each in changes if each.entry.owner is Owner.USER]
    heirs = {places[each.entry.path] for each in users if each.kind is not ChangeKind.DELETED}
    lost = [places[each.entry.path] for each in users if each.kind is ChangeKind.DELETED]
    whole: set[int] = set()
    todo = list(struck)
    if (heirs - other_ends.keys()).intersection(struck):
        todo += [index for index in lost if index not in other_ends]
    while todo:
        if (index := todo.pop()) not in whole:
            whole.add(index)
            todo += other_ends.get(index, ())
    return whole


def manifest_without(execution: Execution, struck: Collection[int]) -> Manifest:
    """It is built from what the page showed. So no file keeps a time that the code chose."""
    assert execution.ended_at
    ended = int(execution.ended_at.timestamp() * 1_000_000)
    before = execution.request.session.manifest_at(execution.verdict.workspace)
    gone: set[str] = set()
    put: dict[str, Entry] = {}
    emptied: set[str] = set()
    for index, change in enumerate(execution.strikable):
        entry = change.entry
        if index in struck:
            continue
        if change.kind is ChangeKind.DELETED:
            gone.add(entry.path)
            emptied.update(lineage(entry.path))
        else:
            modified = ended if entry.kind is Kind.FILE else 0
            put[entry.path] = replace(entry, modified=modified)
    # `with_entries` keeps any of these that still holds something.
    for change in execution.changes:
        entry = change.entry
        if (
            change.kind is ChangeKind.DELETED
            and entry.kind is Kind.FOLDER
            and entry.path in emptied
        ):
            gone.add(entry.path)
    replaced = ((before.get(path), put[path]) for path in put.keys() - gone)
    if all(old is None or old.kind is new.kind for old, new in replaced):
        with suppress(InvalidManifest):
            return before.with_entries(dict.fromkeys(gone) | put)
    raise Conflict(
        "The run put a file where a folder was, or the other way round. "
        "Strike both changes or neither. Your decision was not recorded."
    )
