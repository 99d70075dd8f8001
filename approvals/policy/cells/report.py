"""Keeps the findings of the cell being judged apart from those of the cells before it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from approvals.policy.common.files import Access, Files
from approvals.policy.common.harms import Deed
from approvals.policy.common.report import Origin, Report
from approvals.policy.findings import Category, Finding, Workspace


@dataclass(frozen=True)
class Flagged:
    finding: Finding
    # Such a finding says that a file is risky, not that the statement's result is.
    is_about_a_path: bool


class CellReport(Report):
    """An origin in an earlier cell has minus that cell's number in place of a block's."""

    def __init__(self) -> None:
        super().__init__(steps=0)
        self.on_flag: Callable[[Flagged], None] = lambda flagged: None
        self.is_about_a_path = False
        self._is_earlier = True
        self._known: set[Finding] = set()
        # Where the cell being judged leads into earlier code. None if it does not.
        self._entry: tuple[int, int] | None = None
        self._is_leftover = False

    def begin_own_cell(self) -> None:
        self._is_earlier = False

    @contextmanager
    def leftovers(self) -> Iterator[None]:
        """For functions that nothing was seen to call. An earlier one counts for what is new."""
        self._is_leftover = True
        try:
            yield
        finally:
            self._is_leftover = False

    @contextmanager
    def inside(self, origin: Origin) -> Iterator[None]:
        outer, was_leftover = self._entry, self._is_leftover
        if self.origin.block >= 0 and not self._is_leftover:
            self._entry = (self.origin.block, self.origin.entry_line or self.line)
        self._is_leftover = self._is_leftover and origin.block < 0
        try:
            with super().inside(origin):
                yield
        finally:
            self._entry, self._is_leftover = outer, was_leftover

    def add(self, finding: Finding) -> None:
        self.on_flag(Flagged(finding, self.is_about_a_path))
        if self._is_earlier:
            self._known.add(_gist(finding))
        elif not (finding.block < 0 and self._is_leftover and _gist(finding) in self._known):
            super().add(self._in_own_cell(finding))

    def _in_own_cell(self, finding: Finding) -> Finding:
        if finding.block >= 0:
            return finding
        block, line = self._entry or (0, 1)
        said = finding.message[0].lower() + finding.message[1:]
        message = f"In cell {-finding.block}, line {finding.line}: {said}"
        return replace(finding, block=block, line=line, message=message)


def _gist(finding: Finding) -> Finding:
    """The wording follows the session's own files, whose coming and going is no news."""
    return replace(finding, message="") if finding.category is Category.DESTRUCTIVE else finding


class CellFiles(Files):
    def __init__(self, report: CellReport, workspace: Workspace | None, earlier: Files) -> None:
        """The kernel keeps its folder, and a file that a cell opened may still be open."""
        super().__init__(report, workspace, has_walls=earlier.has_walls)
        self._cell_report = report
        self.folders, self._names_elsewhere = earlier.folders, earlier._names_elsewhere
        self._read, self._listed = earlier._read, earlier._listed
        self._written = earlier._written

    def touch(self, pattern: str, access: Access, deed: Deed | None = None) -> None:
        with self._about_a_path():
            super().touch(pattern, access, deed)

    def resolve(self, pattern: str, *, to_run: bool = False) -> list[str]:
        with self._about_a_path():
            return super().resolve(pattern, to_run=to_run)

    @contextmanager
    def _about_a_path(self) -> Iterator[None]:
        outer, self._cell_report.is_about_a_path = self._cell_report.is_about_a_path, True
        try:
            yield
        finally:
            self._cell_report.is_about_a_path = outer
