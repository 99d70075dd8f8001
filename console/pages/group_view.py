"""The requests that wait with the same code and findings as this one, and how each differs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.db.models import prefetch_related_objects
from django.utils import timezone

from approvals import diffs, limits
from approvals.models import Request, Snapshot, Status
from approvals.queries import groups
from approvals.queries.masks import Mask

WORDS_SHOWN = 160
# Of what two long texts have in common, this much is shown before they part.
WORDS_BEFORE = 40
FILES_NAMED = 3
# In all the workspaces of one group. Past it, files are only counted.
ENTRIES_COMPARED = 20_000

# What raises the stakes of a click. Each follows a count.
STAKES = {
    "folder": "in a real folder",
    "unsaid": "may reach a real folder",
    "confidential": "confidential",
    "grant": "with a network grant",
    "unwalled": "with no sandbox",
}


class Difference(NamedTuple):
    label: str
    text: str = ""
    names: tuple[str, ...] = ()
    unnamed: int = 0


class Stake(NamedTuple):
    name: str
    words: str
    requests: int


@dataclass(frozen=True)
class Member:
    request: Request
    differences: list[Difference]

    @property
    def stakes(self) -> list[str]:
        return stakes_of(self.request)


class GroupView:
    def __init__(self, request: Request, mask: Mask) -> None:
        self._request, self._mask = request, mask

    @property
    def version(self) -> object:
        """Every open page asks for it every few seconds, so it reads no code."""
        if (verdict := self._request.verdict) is None:
            return None
        waiting = Request.objects.filter(team_id=self._request.team_id, status=Status.PENDING)
        waits = Request.has_a_waiting_agent(timezone.now() - limits.AGENT_GRACE)
        found = waiting.values_list("verdict__revision__sha256", "verdict_id", waits)  # type: ignore[arg-type]
        return sorted(rest for sha256, *rest in found if sha256 == verdict.revision.sha256)

    @cached_property
    def waiting(self) -> list[Request]:
        """As of now. A page's buttons cover only the `members` that it was drawn with."""
        return groups.group_of(self._request)

    @cached_property
    def members(self) -> list[Member]:
        if self._request.status != Status.PENDING:
            return []
        shown, room = self.waiting[: limits.GROUP], ENTRIES_COMPARED
        prefetch_related_objects(shown, "verdict__workspace")
        members = []
        for other in shown:
            mask = Mask(other.session, self._mask.policy)
            differences = list(self._differences(other, mask))
            if (theirs := _workspace(other)).sha256 != _workspace(self._request).sha256:
                if theirs.entry_count <= room:
                    room -= theirs.entry_count
                    differences += self._file_differences(theirs, mask)
                else:
                    differences.append(Difference("Files", "too many to compare. Open it to see."))
            members.append(Member(other, differences))
        return members

    @property
    def beyond_the_limit(self) -> list[Request]:
        return self.waiting[limits.GROUP :]

    @property
    def own_stakes(self) -> list[str]:
        return stakes_of(self._request)

    @property
    def stakes(self) -> list[Stake]:
        raised = [*self.own_stakes, *(name for each in self.members for name in each.stakes)]
        return [Stake(name, STAKES[name], raised.count(name)) for name in STAKES if name in raised]

    def _differences(self, other: Request, mask: Mask) -> Iterator[Difference]:
        ours, theirs = self._request.session, other.session
        if theirs.token_id != ours.token_id:
            yield Difference("Agent", theirs.token.name)
        for label, mine, its in (
            ("Claims to act for", ours.on_behalf_of, theirs.on_behalf_of),
            ("Task", self._request.task, other.task),
        ):
            if mine != its:
                yield Difference(label, _where_it_parts(mask.words(its), mine) or "not given")
        if theirs.writable != ours.writable:
            yield _some("Meant to change", theirs.writable, mask)
        if theirs.timeout != ours.timeout:
            yield Difference("Time limit", f"{theirs.timeout} s")
        if ours.may_reach_a_folder and not theirs.may_reach_a_folder:
            yield Difference("Real folder", "none")
        if ours.is_confidential and not theirs.is_confidential:
            yield Difference("Confidential", "no")

    def _file_differences(self, workspace: Snapshot, mask: Mask) -> list[Difference]:
        ours, theirs = self._own_files, _hashes(workspace)
        changed = [path for path, sha256 in theirs.items() if ours.get(path, sha256) != sha256]
        kinds = (
            ("Other content in", changed, mask),
            ("Also has", [path for path in theirs if path not in ours], mask),
            ("Lacks", [path for path in ours if path not in theirs], self._mask),
        )
        return [_some(label, paths, whose) for label, paths, whose in kinds if paths]

    @cached_property
    def _own_files(self) -> dict[str, str]:
        return _hashes(_workspace(self._request))


def stakes_of(request: Request) -> list[str]:
    assert request.verdict
    session = request.session
    raised = {
        "folder": session.has_work_dir,
        "unsaid": session.has_work_dir is None,
        "confidential": session.is_confidential,
        "grant": request.verdict.network,
        "unwalled": request.verdict.self_test.profile.profile.has_no_walls,
    }
    return [name for name in STAKES if raised[name]]


def _workspace(request: Request) -> Snapshot:
    assert request.verdict
    return request.verdict.workspace


def _hashes(workspace: Snapshot) -> dict[str, str]:
    return {entry.path: entry.sha256 for entry in workspace.manifest.files}


def _some(label: str, paths: list[str], mask: Mask) -> Difference:
    names = tuple(mask.names(paths[:FILES_NAMED]))
    return Difference(label, "" if paths else "nothing", names, len(paths) - len(names))


def _where_it_parts(text: str, other: str) -> str:
    """Tasks made from one template can share their first paragraph."""
    start = diffs.common_start(text, other) - WORDS_BEFORE
    if len(text) > WORDS_SHOWN and start > 0:
        text = "…" + text[start:]
    return text if len(text) <= WORDS_SHOWN else text[:WORDS_SHOWN] + "…"
