"""What each listed request did with the file that was asked for."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q

from approvals.models import Execution, Rehearsal, SearchEntry
from approvals.search.documents import mask_of
from approvals.search.lookup import RAN, Search, pattern_of
from approvals.search.parts import Among, Having, Rows
from approvals.search.query import Text
from mayrun_verify.file_names import FilePattern
from sandbox.manifest import Change, ChangeKind


class Use(NamedTuple):
    words: str
    tone: str
    symbol: str


NOT_RUN = Use("Not run", "quiet", "○")
OPENED = Use("Opened it", "busy", "●")
NOT_OPENED = Use("Could reach it, did not open it", "quiet", "○")
NOT_KNOWN = Use("Not known if it opened it", "warn", "?")
REHEARSED = Use("A rehearsal could reach it", "warn", "?")
_CHANGES = {ChangeKind.NEW: "Made", ChangeKind.CHANGED: "Changed", ChangeKind.DELETED: "Deleted"}


def files_in(search: Search) -> list[str]:
    """As they were typed, in the File field or in the box."""
    terms = filter(pattern_of, search.sought)
    return [each.text if isinstance(each, Text) else each.value for each in terms]


def uses_of(search: Search, entries: Sequence[SearchEntry]) -> dict[UUID, list[Use]]:
    """It leaves out those that match for another reason, as under OR, and never had the file."""
    havings = list(filter(None, map(search.having, search.sought)))
    if not havings or not entries:
        return {}
    patterns = list(filter(None, map(pattern_of, search.sought)))
    request_ids = _those_with(havings, entries)
    openers = _those_with([Having(Rows.matching(each), opened=True) for each in patterns], entries)
    # The index may not have heard yet that a run has ended.
    unknown = (each for each in entries if each.may_have_opened_more or each.outcome not in RAN)
    opens = {each.request_id: NOT_KNOWN for each in unknown}
    opens |= dict.fromkeys(openers, OPENED)
    started = Q(request_id__in=request_ids, started_at__isnull=False)
    runs = (
        Execution.objects.filter(started)
        .select_related("workspace", "verdict__workspace", "request__answer")
        .defer("opened")
        .prefetch_related("request__session", "request__verdict__policy")
    )
    found = {each: [NOT_RUN] for each in request_ids}
    found |= {run.request_id: list(_uses(run, opens.get(run.request_id), patterns)) for run in runs}
    for each in set(Rehearsal.objects.filter(started).values_list("request_id", flat=True)):
        found[each].append(REHEARSED)
    return found


def _those_with(havings: Sequence[Having], entries: Sequence[SearchEntry]) -> list[UUID]:
    among = Among.these([each.number for each in entries])
    had_it = reduce(or_, (having(among) for having in havings))
    found = SearchEntry.objects.filter(had_it, among.has("number"))
    return list(found.values_list("request_id", flat=True))


def _uses(run: Execution, opening: Use | None, patterns: Sequence[FilePattern]) -> Iterator[Use]:
    # Names are compared as the index has them, or a guess at a masked value could be tested here.
    mask = mask_of(run.request, getattr(run.request, "answer", None))
    names = mask.names([change.entry.path for change in run.file_changes])
    changes = {
        change: kind
        for change, name in zip(run.file_changes, names, strict=True)
        if (kind := _done_to_it(change, name, patterns))
    }
    if opening:
        yield opening
    elif not changes:
        yield NOT_OPENED
    kept = set(run.kept_changes) if changes else set()
    for kind, is_kept in sorted({(kind, change in kept) for change, kind in changes.items()}):
        yield Use(f"{_CHANGES[kind]} it{'' if is_kept else ', not kept'}", "busy", "◆")


def _done_to_it(change: Change, name: str, patterns: Sequence[FilePattern]) -> ChangeKind | None:
    """To someone who asks by hash, a change ends one file and makes another."""
    if change.before and _is_asked_for(name, change.before.sha256, patterns):
        return change.kind
    return ChangeKind.NEW if _is_asked_for(name, change.entry.sha256, patterns) else None


def _is_asked_for(name: str, sha256: str, patterns: Sequence[FilePattern]) -> bool:
    return any(each.matches(name, sha256) for each in patterns)
