"""What a page shows of an execution or a rehearsal."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django.urls import reverse

from approvals.models import Execution, Run
from approvals.queries.masks import SHOWN_LENGTH, Mask, Shown, Table
from console.http.downloads import picture_type
from sandbox.manifest import ChangeKind, Entry

FILES_LISTED = 200
PICTURES_SHOWN = 12
# A longer list of opened files starts folded.
OPENED_UNFOLDED = 8
_BADGES = {
    "allowed": {"label": "✓ Allowed", "tone": "good"},
    "failed": {"label": "No answer", "tone": "warn"},
    "refused": {"label": "✕ Refused", "tone": "bad"},
}


@dataclass(frozen=True)
class ListedFile:
    url: str
    entry: Entry
    # Its path, masked.
    name: str
    label: str

    @property
    def exists(self) -> bool:
        return self.label != ChangeKind.DELETED


@dataclass(frozen=True)
class FileList:
    listed: list[ListedFile]
    total: int

    @property
    def unlisted(self) -> int:
        return self.total - len(self.listed)


class RunView:
    def __init__(self, run: Run, mask: Mask, *ids: UUID) -> None:
        """`ids` are those in the addresses of its files."""
        self.run = run
        self._mask, self._ids = mask, ids

    @property
    def stage(self) -> tuple[bool, bool]:
        return bool(self.run.started_at), bool(self.run.ended_at)

    @cached_property
    def output(self) -> Shown:
        return self._mask.shown_output(self.run, SHOWN_LENGTH)

    @property
    def tables(self) -> list[Table]:
        return list(map(self._mask.table, self.run.tables))

    @property
    def output_url(self) -> str:
        return reverse("output", args=self._ids)

    @cached_property
    def changes(self) -> FileList:
        changes = self.run.file_changes
        names = self._mask.names([change.entry.path for change in changes[:FILES_LISTED]])
        listed = [
            ListedFile(reverse("change", args=[*self._ids, index]), change.entry, name, change.kind)
            for index, (change, name) in enumerate(zip(changes, names, strict=False))
        ]
        return FileList(listed, len(changes))

    @property
    def pictures(self) -> list[ListedFile]:
        files = self.changes.listed
        return [f for f in files if f.exists and picture_type(f.entry.path)][:PICTURES_SHOWN]


class OpenedView:
    """This page has a confidential run's output, so it has these too, unlike `Mask.opened`."""

    def __init__(self, execution: Execution, mask: Mask) -> None:
        opened = execution.opened or {"files": [], "complete": False}
        self.is_known = execution.opened is not None
        self.is_complete, self.total = opened["complete"], len(opened["files"])
        files = opened["files"][:FILES_LISTED]
        workspace = execution.verdict.workspace.manifest
        names = mask.names_within(workspace, [each["path"] for each in files])
        self.listed = [(name, each["sha256"]) for name, each in zip(names, files, strict=True)]
        self.unlisted, self.is_short = self.total - len(files), self.total <= OPENED_UNFOLDED


class TrafficView:
    def __init__(self, execution: Execution) -> None:
        self.is_complete = execution.traffic.get("complete", False)
        self.rows: list[dict[str, Any]] = [
            row | _BADGES[row["result"]] | {"at": datetime.fromisoformat(row["at"])}
            for row in execution.traffic.get("connections", ())
        ]

    @property
    def totals(self) -> str:
        counts: Counter[str] = Counter()
        for row in self.rows:
            counts[row["result"]] += row["count"]
        if not counts and not self.is_complete:
            return "not known"
        return ", ".join(f"{count:,} {result}" for result, count in sorted(counts.items()))
