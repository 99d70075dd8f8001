"""Compares one request's rows with its events."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from approvals.audit import entries, shared_decisions
from approvals.audit.checks import Damage, compare, was_erased
from approvals.audit.log import Entry
from approvals.audit.stored import Stored
from approvals.digests import digest_of
from approvals.models import EventKind, Run, Status
from approvals.models.status import WITHHELD
from approvals.queries import answers, owners, strikes
from approvals.queries.bundles import Bundle
from approvals.queries.drafts import Draft

_WITHOUT_ROWS = (EventKind.EXECUTION_STOP_REQUESTED, EventKind.CONTENT_ERASED)


def check(rows: Bundle, events: Sequence[Stored]) -> None:
    request, subject = rows.request, f"request {rows.request.id}"
    if not rows.revisions or rows.revisions[0].number != 1:
        raise Damage(f"The code of {subject} is missing.")
    is_erased = was_erased(events, subject)
    _check_links(rows, subject, is_erased=is_erased)
    with_rows = [event for event in events if event.fields["kind"] not in _WITHOUT_ROWS]
    # Both by time, not by number: a clock that was set back is no damage.
    with_rows.sort(key=lambda event: (event.fields["at"], event.fields["kind"]))
    expected = sorted(entries_of(rows), key=lambda entry: (entry.at, entry.kind))
    for entry, event in zip_longest(expected, with_rows):
        compare(entry, event, subject, is_erased=is_erased)
    shared_decisions.check_request(rows, list(events), is_erased=is_erased)
    last = [event for event in events if event.fields["status"]][-1]
    if last.fields["status"] != request.status:
        raise Damage(f"Event {last.number} left {subject} in another status than it shows.")
    if unrecorded := next(_unrecorded(rows, events), None):
        raise Damage(f"The {unrecorded} that {subject} shows is not the recorded one.")
    if is_erased and any(verdict.workspace.manifest.count for verdict in rows.verdicts):
        raise Damage(f"The {subject} shows files after its erasure.")


def check_what_was_kept(rows: Bundle, made: set[str]) -> None:
    """These rows decide what an agent gets, and whose a later upload is."""
    request, run = rows.request, rows.execution
    is_withheld = request.status in WITHHELD
    is_whole = not (is_withheld or (rows.held_result and rows.held_result.holds_output))
    held = run.workspace if run and not is_whole and run.changes else None
    if held and (held.is_kept or held.id == request.session.workspace_id):
        raise Damage(f"The result of request {request.id} was kept with no release.")
    if made and (not run or is_withheld or not made <= set(owners.made_by(run, request.session))):
        raise Damage(f"Request {request.id} is credited with a file that it did not make.")


def check_what_was_struck(rows: Bundle) -> None:
    held, answer, run = rows.held_result, rows.answer, rows.execution
    if not (held and held.holds_output and held.draft and answer and run):
        return
    struck = strikes.Strikes.of(rows.release_decisions)
    left = Draft.from_json(held.draft).without(struck.lines, paths=()).text
    # A very long text can have lost more of its middle, and a note on masking can follow it.
    start = answer.output.partition(answers.CUT_AGAIN)[0]
    texts_agree = start.startswith(left.rstrip("\n")) or left.startswith(start)
    kept = answer.workspace.manifest if answer.workspace else None
    files_agree = not kept or not kept.changes_since(strikes.manifest_without(run, struck.files))
    if not (texts_agree and files_agree):
        raise Damage(f"The answer to request {rows.request.id} is not what was released.")


def _check_links(rows: Bundle, subject: str, *, is_erased: bool) -> None:
    """Two requests can have the same digest, so events alone do not say whose a verdict is."""
    request, own = rows.request, {verdict.id for verdict in rows.verdicts}
    latest = [verdict.id for verdict in rows.verdicts if verdict.revision == rows.revisions[-1]]
    if [request.verdict_id] != (latest or [None]):
        raise Damage(f"The code that {subject} shows is not the recorded one.")
    named = {row.verdict_id for row in rows.decisions} | {row.verdict_id for row in rows.rehearsals}
    if not named <= own:
        raise Damage(f"A decision or rehearsal of {subject} is put down to another request.")
    if rows.execution and rows.execution.verdict_id != request.verdict_id:
        raise Damage(f"The run of {subject} is put down to other code.")
    if not is_erased and any(each.sha256 != digest_of(each.stored) for each in rows.revisions):
        raise Damage(f"The 'code' of {subject} does not match its hash.")


def _unrecorded(rows: Bundle, events: Sequence[Stored]) -> Iterator[str]:
    """What the rows show of a step that has no event yet, and so was not compared with one."""
    request = rows.request
    if any(row and row.close_reason and not row.closed_at for row in (request, rows.held_result)):
        yield "reason for closing"
    yield from ["reply"] * bool(
        rows.question and rows.question.reply and not rows.question.replied_at
    )
    for check in rows.spot_checks:
        answer = [check.answered_at, check.reviewer_id, check.is_fine]
        if None in answer and (answer != [None] * 3 or check.reason):
            yield "spot check"
    for rehearsal in rows.rehearsals:
        if not rehearsal.ended_at and rehearsal.status not in (Status.QUEUED, Status.RUNNING):
            yield "rehearsal"
        if _shows_too_much(rehearsal, rehearsal.status):
            yield "rehearsal's output"
    if execution := rows.execution:
        if _shows_too_much(execution, request.status):
            yield "output"
        stops = [
            each for each in events if each.fields["kind"] == EventKind.EXECUTION_STOP_REQUESTED
        ]
        if [execution.stopped_by] != ([_name_of_actor(each) for each in stops] or [""]):
            yield "stop"


def _shows_too_much(run: Run, status: str) -> bool:
    if run.live_output and status != Status.RUNNING:
        return True
    result = run.exit_code is not None or run.output_sha256 or run.notices or run.workspace_id
    return bool(result or run.cell) and not run.ended_at


def _name_of_actor(event: Stored) -> str:
    """As `access.name_of` gives it."""
    kind = event.fields["actor"]["type"]
    if kind == "user":
        return str(event.content["actor"])
    return "the agent" if kind == "token" else f"the {kind}"


def entries_of(rows: Bundle) -> Iterator[Entry]:
    request = rows.request
    yield entries.submitted(request, rows.revisions[0])
    for verdict in rows.verdicts:
        yield entries.judged(request, verdict)
    for decision in rows.decisions:
        yield entries.decided(request, decision)
    yield from _review_entries_of(rows)
    yield from _discussion_entries_of(rows)
    if execution := rows.execution:
        yield entries.queued(request, execution)
        if execution.started_at:
            yield entries.started(request, execution)
        if execution.ended_at:
            yield entries.ended(request, execution)
    yield from _release_entries_of(rows)
    if rows.answer:
        yield entries.answer_given(request, rows.answer)
    if request.closed_at:
        yield entries.closed(request)


def _release_entries_of(rows: Bundle) -> Iterator[Entry]:
    request = rows.request
    if held := rows.held_result:
        yield entries.result_held(request, held)
        if held.escalated_at:
            yield entries.result_escalated(request, held)
        if held.closed_at:
            yield entries.result_closed(request, held)
    for decision in rows.release_decisions:
        yield entries.result_decided(request, decision)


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


def _discussion_entries_of(rows: Bundle) -> Iterator[Entry]:
    if question := rows.question:
        yield entries.asked(rows.request, question)
        if question.replied_at:
            yield entries.replied(rows.request, question)
    for comment in rows.comments:
        yield entries.commented(rows.request, comment)
