"""From an approval to an outcome, each step at most once."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from io import BytesIO
from uuid import UUID

from django.utils import timezone

from approvals import limits
from approvals.actions import (
    answering,
    confidential,
    endings,
    kernels,
    releases,
    scrubbing,
    spot_checks,
    usage,
    verdicts,
)
from approvals.actions.sessions import withhold_files
from approvals.actions.writing import publish, writing
from approvals.attributions import Attribution
from approvals.audit import entries
from approvals.db import disk_full, wakeups
from approvals.db.writes import change, insert, save
from approvals.digests import Binding
from approvals.errors import Conflict, cannot_record
from approvals.files import trees
from approvals.files.store import TeamFiles
from approvals.models import (
    Execution,
    PolicyVersion,
    Request,
    Run,
    SelfTest,
    Session,
    Snapshot,
    Status,
    Verdict,
)
from approvals.models.sessions import KernelLoss
from approvals.policy.results import ResultJudgement, Shown, judge_result
from approvals.policy.rules import Verdict as Answer
from approvals.queries import answers, datasets, history, obstacles, opened_files, owners, standing
from approvals.queries.drafts import Draft
from approvals.queries.masks import Mask, policy_in_force
from approvals.queries.readiness import Readiness, readiness_of
from approvals.text import storable
from sandbox.blocks import is_file_operation
from sandbox.jobs import Ending, Job, Outcome
from sandbox.manifest import ChangeKind, Manifest, Owner

LAPSED = "The approval was not used in time."
VOID = "The approval is void: the code, workspace, image, profile or kernel has changed since."
TOO_FEW = "It has too few approvals. One from a person who can no longer review does not count."
NO_LONGER_STANDING = "Its standing approval no longer holds. Send it again, to ask a person."
OTHER_POLICY = "The policy that allowed it has been replaced since. Send it again."
_UNDONE = "Before this run, a reviewer undid what earlier runs had done to the files."
_OUTCOME_FIELDS = (
    *("ended_at", "exit_code", "output_sha256", "live_output", "notices", "cell", "workspace_id"),
    *("ending", "traffic", "opened"),
)


@dataclass(frozen=True)
class Started:
    binding: Binding
    importable: frozenset[str] | None = None

    @property
    def job(self) -> Job:
        binding = self.binding
        return Job(tuple(binding.blocks), binding.manifest, binding.timeout, self.importable)


@dataclass
class Place:
    """What a runner of this process keeps free during a transaction. It runs what is `started`."""

    runner_id: UUID
    started: Started | None = None


@writing()
def claim(request: Request, key: str, digest: str) -> Request:
    """Use up the approval. A repeat of the same call changes nothing."""
    request = Request.whole(request.id) or request
    if used := getattr(request, "execution", None):
        # Any of an agent's processes may come back for a durable request.
        if used.key != key and not request.is_durable:
            raise Conflict("That approval has been used. Submit the code again.")
        return request
    if not request.is_open:
        return request
    if request.status != Status.APPROVED or request.verdict is None or request.deadline is None:
        raise Conflict("This request has not been approved.")
    if digest != request.verdict.digest:
        raise Conflict("That is not the digest that was approved.")
    if request.deadline <= timezone.now():
        endings.close(request, Status.APPROVED, to=Status.LAPSED, reason=LAPSED)
    else:
        _queue(request, key)
    return request


def use_at_once(request: Request, place: Place | None) -> None:
    """Call it in the transaction that approved the request. Its id is the execution's key."""
    _queue(request, str(request.id))
    if place:
        place.started = _start(request, place.runner_id)


def _queue(request: Request, key: str) -> None:
    if request.move(Status.APPROVED, to=Status.QUEUED, agent_seen_at=timezone.now()):
        insert(execution := Execution(request=request, verdict=request.verdict, key=key))
        publish(request, entries.queued(request, execution))


@writing()
def start(request_id: UUID, runner_id: UUID) -> Started | None:
    """Commit `running`, and only then hand over the very bytes that were checked."""
    request = Request.whole(request_id)
    return _start(request, runner_id) if request else None


def _start(request: Request, runner_id: UUID) -> Started | None:
    if not _is_ready_to_start(request):
        return None
    session, execution = request.session, request.execution
    if error := disk_full.since(execution.queued_at):
        # Its agent may have been told so, and have gone.
        endings.close(request, Status.QUEUED, to=Status.REFUSED, reason=cannot_record(error))
        return None
    ready = readiness_of(session)
    if ready.problem:
        endings.refuse_unready(request, Status.QUEUED, ready.problem)
    if _is_anothers(session, runner_id, ready) or not (self_test := ready.runners.get(runner_id)):
        return None
    binding = verdicts.binding_of(session, request.revision, self_test)
    verdict = execution.verdict
    if verdict.digest != binding.digest:
        endings.close(request, Status.QUEUED, to=Status.REFUSED, reason=VOID)
        return None
    if fault := datasets.obstacle(session, binding.profile) or _fault_in_approval(request, verdict):
        endings.close(request, Status.QUEUED, to=Status.REFUSED, reason=fault)
        return None
    if not request.move(Status.QUEUED, to=Status.RUNNING):
        return None
    execution.self_test = self_test
    change(execution, runner_id=runner_id, started_at=timezone.now(), self_test_id=self_test.id)
    if session.runner_id != runner_id:
        change(session, runner_id=runner_id)
    publish(request, entries.started(request, execution))
    return Started(binding, importable_under(verdict))


def _fault_in_approval(request: Request, verdict: Verdict) -> str:
    if verdict.allows and _has_outlived_its_policy(request, verdict):
        return OTHER_POLICY
    if verdict.standing_id:
        return "" if standing.still_covers(request, verdict) else NO_LONGER_STANDING
    return TOO_FEW if not verdict.allows and obstacles.lacks_approvals(request, verdict) else ""


def _has_outlived_its_policy(request: Request, verdict: Verdict) -> bool:
    """A policy's own approval may have waited for hours, and no person has read the code."""
    is_old = request.is_durable and verdict.judged_at < timezone.now() - limits.APPROVAL_LIFETIME
    return is_old and PolicyVersion.in_force(request.team_id) != verdict.policy


def importable_under(verdict: Verdict) -> frozenset[str] | None:
    """Only what was read may load, whoever approved. None if the policy asks about nothing."""
    if verdict.importable is None and verdict.policy.policy.allows_every_finding:
        return None
    return frozenset(verdict.modules if verdict.importable is None else verdict.importable)


def stays_elsewhere(request_id: UUID, runner_id: UUID) -> bool:
    """Spares `start` the write lock for work that is another runner's."""
    request = Request.whole(request_id)
    if request is None or (session := request.session).runner_id in (None, runner_id):
        return False
    ready = readiness_of(session)
    return _is_anothers(session, runner_id, ready)


def _is_anothers(session: Session, runner_id: UUID, ready: Readiness) -> bool:
    return session.runner_id != runner_id and session.runner_id in ready.runners


def _is_ready_to_start(request: Request) -> bool:
    """Code never runs for an agent that has gone, unless that asked for it and will come back."""
    is_wanted = request.agent_waits or request.is_durable
    return request.status == Status.QUEUED and is_wanted and not request.team.paused_by


@writing()
def refuse_start(request_id: UUID, origin: Status, reason: str) -> None:
    """For when it is certain that no code reached a sandbox."""
    request = Request.objects.get(id=request_id)
    if request.status == origin == Status.RUNNING and request.execution.verdict.kernel:
        endings.end_kernel(request.session, KernelLoss.SANDBOX, is_told=True)
        if request.session.kernel_cells:
            reason = f"{reason} {kernels.refusal(KernelLoss.SANDBOX)}".strip()
    endings.close(request, origin, to=Status.REFUSED, reason=storable(reason))


def show_progress(request_id: UUID, earlier: str, latest: str) -> None:
    request = Request.objects.select_related("session").get(id=request_id)
    output = storable(Mask(request.session).knowing(request).unfinished(latest, earlier))
    with writing():
        running = Execution.objects.filter(request_id=request_id, request__status=Status.RUNNING)
        running.update(live_output=output)
        wakeups.send_on_commit(wakeups.request_group(request_id))


def finish(request_id: UUID, outcome: Outcome) -> None:
    """A result that comes after the lease was lost is thrown away."""
    # What grows with the workspace or the output happens before the write lock is taken.
    early = Request.whole(request_id)
    assert early
    verdict = early.execution.verdict
    verdict.workspace = Snapshot.with_id(verdict.workspace_id)
    output_sha256 = store_output(early.team_id, outcome)
    tree = changed_tree(early.session, verdict, outcome)
    confidential.catch_up(early.session, policy_in_force(early.team_id))
    datasets.read_lists(early.session)
    outcome = replace(outcome, notices=_notices(early, outcome))
    changes = tree.manifest.changes_since(verdict.workspace.manifest) if tree else ()
    draft = answers.draft_for(early, outcome, [each.entry.path for each in changes])
    judgement = _judge(early.session, verdict, outcome, tree, draft)
    status = _status_after(outcome, judgement)
    opened = opened_files.checked(early.session, verdict.workspace.manifest, outcome.opened)
    with writing():
        request = Request.whole(request_id)
        assert request
        if not request.move(Status.RUNNING, to=status):
            scrubbing.release_result(request.team_id, outcome, output_sha256)
            return
        session, execution = request.session, request.execution
        execution.verdict, execution.changes = verdict, changes
        is_kept = status == outcome.ending.value
        take_outcome(execution, outcome, output_sha256, tree, is_kept=is_kept)
        execution.ending = "" if is_kept else outcome.ending.value
        execution.traffic = outcome.traffic.to_json() if outcome.traffic else {}
        execution.opened = opened
        if not request.is_file_operation:
            kernels.note_run(session, verdict, outcome)
        save(execution, *_OUTCOME_FIELDS)
        held = execution.written if status is Status.AWAITING_RELEASE else []
        output = {output_sha256: len(outcome.output)} if output_sha256 else {}
        withhold_files(session, {entry.sha256: entry.size for entry in held}, request, output)
        if size := (tree.stored_bytes if tree else 0) + opened_files.bytes_to_charge(opened):
            usage.charge_rows(session, size, of=request)
        publish(request, entries.ended(request, execution))
        if status is Status.AWAITING_RELEASE:
            releases.hold(request, execution, judgement, draft)
        else:
            answering.give(request, draft, execution.workspace)
            spot_checks.draw(request, verdict)
            releases.keep(request, execution)


def _notices(request: Request, outcome: Outcome) -> tuple[str, ...]:
    execution, notices = request.execution, list(outcome.notices)
    if outcome.ending is Ending.STOPPED:
        notices.insert(0, Attribution.STOPPED.to(execution.stopped_by or "a shutdown"))
    if history.follows_a_reviewers_undo(request):
        notices.append(_UNDONE)
    if request.is_file_operation:
        return tuple(notices)
    profile = SelfTest.with_profile(execution.verdict.self_test_id).profile.profile
    of_the_kernel = kernels.notices_for(request.session, execution.verdict, outcome)
    return (*answers.with_advice(notices, profile), *of_the_kernel)


def changed_tree(session: Session, verdict: Verdict, outcome: Outcome) -> trees.Tree | None:
    """The workspace that a run left. None if that is as it was, or could not be collected."""
    if outcome.manifest is None or outcome.manifest == verdict.workspace.manifest:
        return None
    before = session.manifest_at(verdict.workspace)
    after = owners.after_run(before, outcome.manifest)
    return None if after == before else verdict.workspace.tree_for(after)


def _judge(
    session: Session, verdict: Verdict, outcome: Outcome, tree: trees.Tree | None, draft: Draft
) -> ResultJudgement:
    of_files = ResultJudgement()
    if tree:
        of_files = judge_result(
            verdict.policy.policy,
            _as_guarded(session, verdict, tree.manifest),
            tree.manifest,
            _shown(verdict),
            may_reach_a_folder=session.may_reach_a_folder,
            has_succeeded=outcome.ending is Ending.FINISHED and outcome.exit_code == 0,
            masked_names=draft.names,
        )
    return of_files.with_output(draft.held_kinds, is_confidential=session.is_confidential)


def _as_guarded(session: Session, verdict: Verdict, after: Manifest) -> Manifest:
    """Code that deletes a writable file has a finding. An operation has none, so it is held."""
    before = session.manifest_at(verdict.workspace)
    if not is_file_operation(verdict.revision.blocks):
        return before
    gone = (each.entry for each in after.changes_since(before) if each.kind is ChangeKind.DELETED)
    return before.with_changes(
        replace(entry, owner=Owner.USER) for entry in gone if entry.owner is Owner.WRITABLE
    )


def _shown(verdict: Verdict) -> Shown:
    if verdict.allows:
        return Shown()
    is_read = not verdict.standing or standing.is_the_code_that_was_read(verdict.standing, verdict)
    return Shown(verdict.revision.blocks if is_read else (), verdict.findings, not is_read)


def _status_after(outcome: Outcome, judgement: ResultJudgement) -> Status:
    if judgement.verdict is not Answer.ALLOW:
        return Status.AWAITING_RELEASE
    return releases.final_status(outcome.ending.value, has_files=outcome.manifest is not None)


def store_output(team_id: int, outcome: Outcome) -> str:
    """Whole, since its task has noted only the hash of the whole."""
    return TeamFiles(team_id).save_whole(BytesIO(outcome.output)) if outcome.output else ""


def take_outcome(
    run: Run, outcome: Outcome, output_sha256: str, tree: trees.Tree | None, *, is_kept: bool
) -> None:
    run.ended_at = timezone.now()
    run.exit_code = outcome.exit_code
    run.output_sha256 = output_sha256
    run.live_output = ""
    run.notices = [storable(notice) for notice in outcome.notices]
    if outcome.cell:
        tables = [{"head": _text(t.head), "body": _text(t.body)} for t in outcome.cell.tables]
        run.cell = {"is_complete": outcome.cell.is_complete, "tables": tables}
    if tree:
        run.workspace = Snapshot.of(tree, run.request.session_id, is_kept=is_kept)
    elif outcome.manifest is not None:
        run.workspace = run.verdict.workspace


def _text(rows: Iterable[Iterable[str]]) -> list[list[str]]:
    return [list(map(storable, row)) for row in rows]


def give_up(request_id: UUID, cause: str) -> None:
    notice = f"Outcome unknown: {cause} It may have run in part, and it will not be run again."
    finish(request_id, Outcome(Ending.UNKNOWN, None, b"", None, (notice,)))
