"""What each listed request did with the file that was asked for."""

from collections.abc import Collection, Iterator
from typing import NamedTuple
from uuid import UUID

from approvals.models import Execution
from approvals.search.documents import mask_of
from mayrun_verify.file_names import FilePattern
from sandbox.manifest import ChangeKind


class Use(NamedTuple):
    words: str
    tone: str
    symbol: str


NOT_RUN = Use("Did not run", "quiet", "○")
OPENED = Use("Opened it", "busy", "●")
NOT_OPENED = Use("Could reach it, did not open it", "quiet", "○")
NOT_KNOWN = Use("Not known if it opened it", "warn", "?")
_CHANGES = {ChangeKind.NEW: "Made", ChangeKind.CHANGED: "Changed", ChangeKind.DELETED: "Deleted"}


def uses_of(file: str, request_ids: Collection[UUID]) -> dict[UUID, list[Use]]:
    started = Execution.objects.filter(request_id__in=request_ids, started_at__isnull=False)
    runs = started.defer("live_output", "cell", "traffic").prefetch_related(
        "workspace", "verdict__workspace", "request__session", "request__verdict__policy"
    )
    pattern = FilePattern(file)
    found = {
        run.request_id: list(_uses(run, pattern))
        for run in runs.prefetch_related("request__answer")
    }
    return {each: found.get(each, [NOT_RUN]) for each in request_ids}


def _uses(run: Execution, pattern: FilePattern) -> Iterator[Use]:
    # Names are compared as the index has them, or a guess at a masked value could be tested here.
    mask = mask_of(run.request, getattr(run.request, "answer", None))
    opened = mask.opened(run.opened or {"files": [], "complete": False})
    names = mask.names([change.entry.path for change in run.file_changes])
    changes = [
        change
        for change, name in zip(run.file_changes, names, strict=True)
        if any(
            each and pattern.matches(name, each.sha256) for each in (change.entry, change.before)
        )
    ]
    if any(pattern.matches(each["path"], each["sha256"]) for each in opened["files"]):
        yield OPENED
    elif not opened["complete"]:
        yield NOT_KNOWN
    elif not changes:
        yield NOT_OPENED
    kept = set(run.kept_changes) if changes else set()
    words = (f"{_CHANGES[each.kind]} it{'' if each in kept else ', not kept'}" for each in changes)
    yield from (Use(each, "busy", "◆") for each in dict.fromkeys(words))
