"""The one run without an approval: a reviewer's own, in a sandbox that is then thrown away."""

from dataclasses import replace
from uuid import UUID

from django.utils import timezone

from approvals import limits
from approvals.actions import chunks, decisions, executions, scrubbing, verdicts
from approvals.actions.writing import publish, wake, writing
from approvals.audit import entries
from approvals.db import wakeups
from approvals.errors import Conflict
from approvals.models import Rehearsal, Request, Status, User, WithheldFile
from approvals.queries import datasets, obstacles
from approvals.queries.access import Permission, may
from approvals.queries.masks import Mask
from approvals.queries.readiness import readiness_of
from approvals.text import storable
from sandbox.jobs import Ending, Outcome

UNDER_WAY = (Status.QUEUED, Status.RUNNING)
OVERTAKEN = "The request was decided, edited or paused, so the rehearsal was stopped."


@writing()
def rehearse(request: Request, reviewer: User, digest: str) -> None:
    verdict = decisions.ensure_may_decide(request, reviewer, digest)
    if obstacle := obstacles.to_rehearsal(request, verdict):
        raise Conflict(obstacle)
    if verdict.rehearsals.filter(status__in=UNDER_WAY).exists():
        return
    if request.rehearsals.count() >= limits.REHEARSALS:
        raise Conflict(f"A request can be rehearsed {limits.REHEARSALS} times.")
    rehearsal = request.rehearsals.create(verdict=verdict, reviewer=reviewer)
    publish(request, entries.rehearsal_requested(request, rehearsal))
    wakeups.send_on_commit(wakeups.RUNS)


def is_wanted(rehearsal: Rehearsal) -> bool:
    return Request.objects.filter(
        verdict_id=rehearsal.verdict_id, status=Status.PENDING, team__paused_by=""
    ).exists()


@writing()
def start(rehearsal_id: UUID, runner_id: UUID) -> executions.Started | None:
    rehearsal = Rehearsal.objects.get(id=rehearsal_id)
    session, verdict = rehearsal.request.session, rehearsal.verdict
    ready = readiness_of(session)
    if not is_wanted(rehearsal) or ready.problem:
        abandon(rehearsal_id, ready.problem or OVERTAKEN)
        return None
    if not may(rehearsal.reviewer, Permission.REVIEW, session.team_id):
        abandon(rehearsal_id, f"{rehearsal.reviewer.name} can no longer review.")
        return None
    if not (self_test := ready.runners.get(runner_id)):
        return None
    if problem := datasets.obstacle(session, self_test.profile.profile):
        abandon(rehearsal_id, problem)
        return None
    binding = verdicts.binding_of(session, verdict.revision, self_test)
    if binding.digest != verdict.digest or self_test.failed_walls:
        abandon(rehearsal_id, "The sandbox has changed since the request was made.")
        return None
    queued = Rehearsal.objects.filter(id=rehearsal_id, status=Status.QUEUED)
    if not queued.update(status=Status.RUNNING, runner_id=runner_id, started_at=timezone.now()):
        return None
    wake(rehearsal.request)
    # Under its own id, so that it never gets the session's container. Nobody has granted a host.
    alone = replace(binding, session=rehearsal.id, network=())
    return executions.Started(alone, executions.importable_under(verdict))


def show_progress(rehearsal_id: UUID, earlier: str, latest: str) -> None:
    request = Request.objects.select_related("session").get(rehearsals=rehearsal_id)
    output = storable(Mask(request.session).knowing(request).unfinished(latest, earlier))
    with writing():
        Rehearsal.objects.filter(id=rehearsal_id, status=Status.RUNNING).update(live_output=output)
        wakeups.send_on_commit(wakeups.request_group(request.id))


def finish(rehearsal_id: UUID, outcome: Outcome) -> None:
    """The session's agent gets no reference to what is stored here, so it cannot read it."""
    early = Rehearsal.objects.get(id=rehearsal_id)
    request, tree = (
        early.request,
        executions.changed_tree(early.request.session, early.verdict, outcome),
    )
    output_sha256 = executions.store_output(request.team_id, outcome)
    with writing():
        rehearsal = Rehearsal.objects.filter(id=rehearsal_id, status__in=UNDER_WAY).first()
        if rehearsal is None:
            scrubbing.release_result(request.team_id, outcome, output_sha256)
            return
        executions.take_outcome(rehearsal, outcome, output_sha256, tree, is_kept=False)
        if outcome.ending is Ending.STOPPED and not is_wanted(rehearsal):
            rehearsal.notices.insert(0, OVERTAKEN)
        rehearsal.status = outcome.ending.value
        rehearsal.save()
        written = {output_sha256, *(change.entry.sha256 for change in rehearsal.file_changes)}
        WithheldFile.objects.bulk_create(
            WithheldFile(session_id=rehearsal.request.session_id, sha256=sha256)
            for sha256 in written - {""}
        )
        sizes = {each.entry.sha256: each.entry.size for each in rehearsal.file_changes}
        chunks.hold(rehearsal.request.session, sizes, is_readable=False)
        publish(rehearsal.request, entries.rehearsal_ended(rehearsal.request, rehearsal))


def abandon(rehearsal_id: UUID, notice: str) -> None:
    finish(rehearsal_id, Outcome(Ending.UNKNOWN, None, b"", None, (notice,)))
