"""The runs that a file's page names: their rows, and what each did to files."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from uuid import UUID

from approvals.db.bulk import batched
from approvals.file_api.operations import Operation, Verb, operation_in
from approvals.file_api.workspace import PICTURES
from approvals.models import Answer, Execution, Request, Status, WorkspaceUpdate
from approvals.queries import history
from approvals.queries.past_files import Changed, changed_files


class Fate(StrEnum):
    KEPT = "kept"
    # Kept at first, so later runs may have read it.
    UNDONE = "undone"
    HELD = "held"
    STRUCK = "struck"
    DISCARDED = "discarded"


@dataclass(frozen=True)
class Effect:
    change: Changed
    fate: Fate

    @property
    def reached_the_workspace(self) -> bool:
        return self.fate in (Fate.KEPT, Fate.UNDONE)


@dataclass
class Run:
    request: Request
    is_undone: bool = False

    @property
    def execution(self) -> Execution:
        return self.request.execution

    @property
    def answer(self) -> Answer | None:
        return getattr(self.request, "answer", None)

    @property
    def is_erased(self) -> bool:
        return hasattr(self.request, "erasure")

    @cached_property
    def effects(self) -> list[Effect]:
        run = self.execution
        if run.workspace is None:
            return []
        changes = changed_files(run.verdict.workspace, run.workspace)
        if not run.is_kept:
            is_held = self.request.status == Status.AWAITING_RELEASE
            return [Effect(each, Fate.HELD if is_held else Fate.DISCARDED) for each in changes]
        left = run.kept_workspace or run.verdict.workspace
        kept = set(changes if left is run.workspace else changed_files(run.verdict.workspace, left))
        fate = Fate.UNDONE if self.is_undone else Fate.KEPT
        return [Effect(each, fate if each in kept else Fate.STRUCK) for each in changes]

    @property
    def written(self) -> list[Effect]:
        return [each for each in self.effects if each.change.after]

    @property
    def files_given(self) -> list[str]:
        """Its agent could fetch these, and nothing in them is masked."""
        return [each.change.path for each in self.written if each.reached_the_workspace]

    @property
    def pictures_given(self) -> int:
        return sum(path.lower().endswith(PICTURES) for path in self.files_given)

    @cached_property
    def operation(self) -> Operation | None:
        if not self.request.is_file_operation or self.is_erased:
            return None
        return operation_in(self.request.revision.blocks)

    @property
    def gave_a_whole_file(self) -> bool:
        """Such an answer is one line, with which the agent fetches the bytes."""
        asked, answer = self.operation, self.answer
        if not (asked and answer and answer.exit_code == 0):
            return False
        is_a_picture = asked.operation is Verb.READ and asked.path.lower().endswith(PICTURES)
        return (is_a_picture or asked.operation is Verb.DOWNLOAD) and '"sha256"' in answer.output


def runs_of(request_ids: Collection[UUID]) -> dict[UUID, Run]:
    """Each request must have started a run."""
    rows = (
        Request.objects.select_related(
            *("team", "session__token__owner", "verdict__revision__editor", "verdict__workspace"),
            *("execution__workspace", "answer", "held_result", "erasure"),
        )
        .prefetch_related("decisions__reviewer", "release_decisions__reviewer", "verdict__policy")
        .prefetch_related("verdict__standing__decision__reviewer")
        .defer("verdict__revision__stored", "verdict__importable", "verdict__stored_findings")
        .defer("held_result__draft", "held_result__stored_objections")
        .defer("execution__opened", "execution__cell", "execution__traffic")
    )
    found = [each for few in batched(request_ids) for each in rows.filter(id__in=few)]
    for request in found:
        assert request.verdict
        request.execution.verdict = request.verdict
    undone = _undone(found)
    return {each.id: Run(each, str(each.id) in undone) for each in found}


def _undone(requests: Collection[Request]) -> set[str]:
    sessions, undone = {each.session_id: each.session for each in requests}, set[str]()
    for few in batched(sessions):
        updates = WorkspaceUpdate.objects.filter(session__in=few).exclude(undone=[], refused=[])
        for session_id in set(updates.values_list("session", flat=True)):
            fates = history.reversals(sessions[session_id]).items()
            undone.update(key for key, each in fates if each.fate is not history.Fate.UNDO_REFUSED)
    return undone
