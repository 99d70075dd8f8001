"""Compares one request's rows, and what the search index holds of them, with its events."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from approvals.audit import entries
from approvals.audit.comparing import compare
from approvals.audit.damage import Damage
from approvals.audit.log import Entry
from approvals.audit.stored import Stored
from approvals.bundles import Bundle
from approvals.search.documents import document_of

_WITHOUT_ROWS = ("execution.stop_requested", "content.erased")


def check(rows: Bundle, events: Sequence[Stored]) -> None:
    request, subject = rows.request, f"request {rows.request.id}"
    if not rows.revisions or rows.revisions[0].number != 1:
        raise Damage(f"The code of {subject} is missing.")
    is_erased = any(event.fields["kind"] == "content.erased" for event in events)
    with_rows = [event for event in events if event.fields["kind"] not in _WITHOUT_ROWS]
    # Both by time, not by number: a clock that was set back is no damage.
    with_rows.sort(key=lambda event: (event.fields["at"], event.fields["kind"]))
    expected = sorted(entries_of(rows), key=lambda entry: (entry.at, entry.kind))
    for entry, event in zip_longest(expected, with_rows):
        compare(entry, event, subject, is_erased=is_erased)
    last = [event for event in events if event.fields["status"]][-1]
    if last.fields["status"] != request.status:
        raise Damage(f"Event {last.number} left {subject} in another status than it shows.")
    if any(run.ended_at and run.live_output for run in rows.runs):
        raise Damage(f"The output that {subject} shows is not the recorded one.")
    latest = [verdict.id for verdict in rows.verdicts if verdict.revision == rows.revisions[-1]]
    if [request.verdict_id] != (latest or [None]):
        raise Damage(f"The code that {subject} shows is not the recorded one.")
    if is_erased and any(verdict.workspace.manifest.entries for verdict in rows.verdicts):
        raise Damage(f"The {subject} shows files after its erasure.")


def check_index(rows: Bundle, indexed: Mapping[str, Any] | None) -> None:
    document = document_of(rows)
    expected = document.facets | {f"text__{name}": text for name, text in document.texts.items()}
    if indexed is None or any(indexed[name] != value for name, value in expected.items()):
        raise Damage(
            f"The search index hides or misstates request {rows.request.id}. "
            "`mayrun audit reindex` mends that."
        )


def entries_of(rows: Bundle) -> Iterator[Entry]:
    request = rows.request
    yield entries.submitted(request, rows.revisions[0])
    for verdict in rows.verdicts:
        yield entries.judged(request, verdict)
    for decision in rows.decisions:
        yield entries.decided(request, decision)
    yield from _review_entries_of(rows)
    if execution := rows.execution:
        yield entries.queued(request, execution)
        if execution.started_at:
            yield entries.started(request, execution)
        if execution.ended_at:
            yield entries.ended(request, execution)
    if request.closed_at:
        yield entries.closed(request)


def _review_entries_of(rows: Bundle) -> Iterator[Entry]:
    request = rows.request
    for revision in rows.revisions:
        if revision.number != 1 or revision.editor_id:
            yield entries.edited(request, revision)
    if request.escalated_at:
        yield entries.escalated(request)
    for rehearsal in rows.rehearsals:
        yield entries.rehearsal_requested(request, rehearsal)
        if rehearsal.ended_at:
            yield entries.rehearsal_ended(request, rehearsal)
    for drawn in rows.spot_checks:
        yield entries.spot_check_drawn(request, drawn)
        if drawn.answered_at:
            yield entries.spot_check_answered(request, drawn)
