"""A run's changed files, worst first, and all of them in one line. It reads only the manifests."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto

from django.urls import reverse
from django.utils.text import capfirst

from approvals.files.store import TeamFiles
from approvals.models import Execution, Request
from approvals.policy.results import Concern, Objection, moves_in
from approvals.queries.masks import Mask
from console.pages.effects import Effect, effect_of
from console.templatetags.mayrun import counted
from sandbox.manifest import ChangeKind, Entry, Owner

OWNERS = {Owner.USER: "input", Owner.WRITABLE: "writable input", Owner.SESSION: "from a run"}


class Act(IntEnum):
    """The worst first."""

    EMPTIES = auto()
    DELETES = auto()
    OVERWRITES = auto()
    PLANTS = auto()
    MOVES = auto()
    SETS_THE_PERMISSIONS_OF = auto()
    ADDS = auto()

    @property
    def verb(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class ShownChange:
    request: Request
    # The two have different paths if it was moved.
    before: Entry | None
    after: Entry | None
    objections: list[Objection]
    # Its place among the run's changes, that of `after` too, and `before`'s in the workspace.
    index: int
    index_after: int
    index_before: int | None
    mask: Mask
    is_struck: bool = False
    # Whether its reader has to decide on it, and so reads a planted file whole.
    must_decide: bool = False

    @property
    def path(self) -> str:
        return next(entry.path for entry in (self.before, self.after) if entry)

    @property
    def name(self) -> str:
        return self.mask.data(self.path)

    @property
    def is_move(self) -> bool:
        return self.after is not None and self.after.path != self.path

    @property
    def is_planted(self) -> bool:
        return any(each.concern is Concern.PLANTED for each in self.objections)

    @property
    def is_the_users(self) -> bool:
        return self.before is not None and self.before.owner is not Owner.SESSION

    @property
    def shortened_paths(self) -> list[str]:
        """Those that its objections do not give whole."""
        real = dict.fromkeys(entry.path for entry in (self.before, self.after) if entry)
        paths = self.mask.names(list(real))
        return [p for p in paths if any(f"`{p}`" not in each.message for each in self.objections)]

    @property
    def act(self) -> Act:
        if self.before is None:
            return Act.PLANTS if self.is_planted else Act.ADDS
        if self.after is None:
            return Act.DELETES
        if self.before.sha256 == self.after.sha256:
            return Act.MOVES if self.is_move else Act.SETS_THE_PERMISSIONS_OF
        return Act.OVERWRITES if self.after.size else Act.EMPTIES

    @property
    def rank(self) -> tuple[bool, Act, int]:
        """Emptied files rank with deleted ones, by how much is lost."""
        lost = self.before.size if self.before and self.act <= Act.OVERWRITES else 0
        return not self.objections, max(self.act, Act.DELETES), -lost

    @property
    def whose(self) -> str:
        return OWNERS[self.before.owner] if self.before else ""

    @property
    def url(self) -> str:
        return reverse("effect", args=[self.request.id, self.index])

    @property
    def before_url(self) -> str:
        is_there = self.index_before is not None
        return reverse("input", args=[self.request.id, self.index_before]) if is_there else ""

    @property
    def after_url(self) -> str:
        return reverse("change", args=[self.request.id, self.index_after]) if self.after else ""

    @property
    def effect(self) -> Effect:
        hide = str if self.must_decide and self.is_planted else self.mask.for_comparing()
        return effect_of(self.before, self.after, TeamFiles(self.request.team_id), hide)


def shown_changes(
    execution: Execution, objections: Iterable[Objection], mask: Mask
) -> list[ShownChange]:
    changes, held_for = execution.file_changes, defaultdict(list)
    for objection in objections:
        held_for[objection.path].append(objection)
    files = execution.verdict.workspace.manifest.files if changes else ()
    places = {entry.path: index for index, entry in enumerate(files)}
    shown = {}
    for index, change in enumerate(changes):
        path, after = change.entry.path, None if change.kind is ChangeKind.DELETED else change.entry
        shown[path] = ShownChange(
            execution.request,
            change.before,
            after,
            held_for[path],
            index,
            index,
            places.get(path),
            mask,
        )
    arrivals = set()
    for old, new in moves_in(changes).items():
        if shown[old].after is None:
            shown[old] = replace(shown[old], after=shown[new].after, index_after=shown[new].index)
            arrivals.add(new)
    # Where a move also overwrites or plants a file, that keeps a row of its own.
    rows = (row for path, row in shown.items() if path not in arrivals or row.act is not Act.ADDS)
    ranked = sorted(rows, key=lambda row: row.rank)
    # The worst of each kind leads, so that a hundred of one kind cannot bury another.
    leaders = {(row.act, row.is_planted): row.index for row in reversed(ranked) if row.objections}
    return sorted(ranked, key=lambda row: row.index not in leaders.values())


def in_one_line(changes: Sequence[ShownChange]) -> str:
    acts = Counter(each.act for each in changes if each.is_the_users)
    said = [f"{act.verb} {count:,}" for act, count in sorted(acts.items())]
    if said:
        said[0] += " of the user's files"
    if planted := sum(each.is_planted for each in changes):
        said.append(f"plants {f'{planted:,}' if said else counted(planted, 'file')}")
    new = sum(each.act is Act.ADDS for each in changes)
    own = sum(bool(each.before) and not each.is_the_users for each in changes)
    parts = [
        ", ".join(said),
        counted(new, "new file") if new else "",
        f"changes {counted(own, 'file')} from earlier runs" if own else "",
    ]
    return capfirst("; ".join(filter(None, parts)))
