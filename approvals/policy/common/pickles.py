"""Which of the session's own files may hold bytes from elsewhere, and so are unsafe to unpickle."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from approvals.policy import patterns
from approvals.policy.common.report import Report
from approvals.policy.findings import Workspace
from approvals.policy.patterns import DATA
from sandbox.manifest import Owner


class Pickles:
    """It takes resolved paths."""

    def __init__(self, report: Report, workspace: Workspace | None) -> None:
        self._report, self._workspace = report, workspace
        self._written: set[str] = set()
        self._foreign = {f"{top}/{DATA}" for top in (workspace.datasets if workspace else ())}

    def note_written(self, path: str) -> None:
        self._written.add(path)

    def note_saved(self, paths: Iterable[str]) -> None:
        """What was written there is the code's own objects."""
        self._written.difference_update(paths)

    def note_foreign(self, paths: Iterable[str]) -> None:
        """Copied or unpacked. A later save does not clear it, since that may be in a branch."""
        self._foreign.update(paths)

    def may_be_foreign(self, paths: Sequence[str]) -> bool:
        doubtful = [*self._written, *self._foreign, *self._from_elsewhere]
        self._report.spend(len(paths) * len(doubtful) // 8)
        return any(_may_be_same(path, other) for path in paths for other in doubtful)

    @cached_property
    def _from_elsewhere(self) -> list[str]:
        if self._workspace is None:
            return []
        files = self._workspace.manifest.files
        own = [entry for entry in files if entry.owner is Owner.SESSION and entry.size]
        uploaded = {entry.sha256 for entry in files if entry.owner is not Owner.SESSION}
        return [*(entry.path for entry in own if entry.sha256 in uploaded), *self._workspace.sent()]


def _may_be_same(one: str, other: str) -> bool:
    """Two patterns may, if their known starts agree and so do their known ends."""
    if patterns.is_known(one):
        return one == other if patterns.is_known(other) else patterns.matches(other, one)
    if patterns.is_known(other):
        return patterns.matches(one, other)
    (a, *_, y), (b, *_, z) = (patterns.fill(each, DATA).split(DATA) for each in (one, other))
    return (a.startswith(b) or b.startswith(a)) and (y.endswith(z) or z.endswith(y))
