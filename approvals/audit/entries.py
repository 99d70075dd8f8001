"""The event for each row that pages show.

Each is a function of its row alone, so `verify` can build it again and compare.
"""

from datetime import datetime
from typing import Any

from approvals.audit.log import Entry, timestamp
from approvals.digests import digest_of
from approvals.models import (
    Answer,
    Comment,
    DatasetVersion,
    Decision,
    EventKind,
    Execution,
    HeldResult,
    PolicyVersion,
    ProfileVersion,
    Question,
    Rehearsal,
    ReleaseDecision,
    Request,
    Revision,
    Run,
    SelfTest,
    Session,
    SpotCheck,
    StandingApproval,
    Verdict,
    WorkspaceUpdate,
)
from approvals.queries.access import Actor, System


def session_opened(session: Session) -> Entry:
    return Entry(
        kind=EventKind.SESSION_OPENED,
        by=session.token,
        at=session.opened_at,
        team=session.team_id,
        session=session.id,
        data={"timeout": session.timeout}
        | ({"keyed": True} if session.is_keyed else {})
        | ({} if session.has_work_dir is None else {"work_dir": session.has_work_dir}),
        content={
            "title": session.title,
            "on_behalf_of": session.on_behalf_of,
            "profile": session.profile_name,
        }
        | {
            name: listed
            for name in ("writable", "confidential", "datasets")
            if (listed := getattr(session, name))
        },
    )


def workspace_updated(session: Session, update: WorkspaceUpdate) -> Entry:
    return Entry(
        kind=EventKind.SESSION_UNDONE if update.undone else EventKind.SESSION_FILES_UPDATED,
        by=update.by or session.token,
        at=update.at,
        team=session.team_id,
        session=session.id,
        data={name: ids for name in ("undone", "refused") if (ids := getattr(update, name))},
        content={"manifest": update.workspace and update.workspace.sha256},
    )


def submitted(request: Request, revision: Revision) -> Entry:
    return _about(
        request,
        EventKind.REQUEST_SUBMITTED,
        request.submitted_at,
        by=request.session.token,
        data=({"durable": True} if request.is_durable else {})
        | ({"file_operation": True} if request.is_file_operation else {}),
        content={
            "code": revision.stored,
            "context": {
                "requester": request.requester,
                "task": request.task,
                "explanation": request.explanation,
            },
        },
    )


def edited(request: Request, revision: Revision) -> Entry:
    return _about(
        request,
        EventKind.REQUEST_EDITED,
        revision.created_at,
        by=revision.editor or System.CONSOLE,
        data={"revision": revision.number},
        content={"code": revision.stored},
    )


def escalated(request: Request) -> Entry:
    return _about(request, EventKind.REQUEST_ESCALATED, request.escalated_at)


def judged(request: Request, verdict: Verdict) -> Entry:
    return _about(
        request,
        EventKind.REQUEST_JUDGED,
        verdict.judged_at,
        data={
            "revision": verdict.revision.number,
            "verdict": verdict.answer,
            "policy": verdict.policy_id,
            "self_test": verdict.self_test_id,
            "approvals_needed": 0 if verdict.allows else verdict.policy.policy.approvals_needed,
        }
        | ({"kernel": verdict.kernel} if verdict.kernel else {})
        | ({"standing": verdict.standing_id} if verdict.standing_id else {}),
        content={
            "binding": {
                "digest": verdict.digest,
                "image": verdict.self_test.image_id,
                "profile": verdict.self_test.profile.definition,
                "manifest": verdict.workspace.sha256,
                "importable": verdict.importable,
                "modules": verdict.modules,
                "network": verdict.network,
            }
            | ({"datasets": datasets} if (datasets := request.session.datasets) else {}),
            "findings": verdict.stored_findings,
        }
        | ({"salt": verdict.standing_salt} if verdict.standing_id else {}),
    )


def decided(request: Request, decision: Decision) -> Entry:
    data: dict[str, Any] = {"revision": decision.verdict.revision.number}
    content = {"digest": decision.digest, "reason": decision.reason}
    if decision.group_id:
        data["group"], content["likeness"] = decision.group_id, decision.likeness
    if standing := getattr(decision, "standing", None):
        data["standing"], content["salt"] = standing.id, standing.salt
    return _about(
        request,
        EventKind.REQUEST_APPROVED if decision.approved else EventKind.REQUEST_REJECTED,
        decision.decided_at,
        by=decision.reviewer,
        data=data,
        content=content,
    )


def standing_granted(standing: StandingApproval) -> Entry:
    """It is the team's and holds no content, so the receipts of other sessions can carry it."""
    decision = standing.decision
    return Entry(
        kind=EventKind.STANDING_GRANTED,
        by=decision.reviewer,
        at=decision.decided_at,
        team=standing.team_id,
        data={
            "standing": standing.id,
            "request": str(decision.request_id),
            "token": standing.token_id,
            "for_session": standing.session_id and str(standing.session_id),
            "expires_at": timestamp(standing.expires_at),
            "seals": standing.seals,
        },
    )


def standing_ended(standing: StandingApproval) -> Entry:
    if standing.ended_at is None:
        raise ValueError(f"Standing approval {standing.id} has not ended.")
    return Entry(
        kind=EventKind.STANDING_ENDED,
        by=standing.ended_by or System.CONSOLE,
        at=standing.ended_at,
        team=standing.team_id,
        data={
            "standing": standing.id,
            "request": str(standing.decision.request_id),
            "end": standing.end,
        },
    )


def asked(request: Request, question: Question) -> Entry:
    return _about(
        request,
        EventKind.REQUEST_ASKED,
        question.asked_at,
        by=question.reviewer,
        content={"reason": question.text},
    )


def replied(request: Request, question: Question) -> Entry:
    return _about(
        request,
        EventKind.REQUEST_REPLIED,
        question.replied_at,
        by=request.session.token,
        content={"reason": question.reply},
    )


def commented(request: Request, comment: Comment) -> Entry:
    colleague = comment.colleague
    return _about(
        request,
        EventKind.REQUEST_HANDED_OVER if colleague else EventKind.REQUEST_COMMENTED,
        comment.at,
        by=comment.author,
        data={"user": colleague.id} if colleague else {},
        content={"reason": comment.text} | ({"colleague": colleague.name} if colleague else {}),
    )


def closed(request: Request) -> Entry:
    return _about(
        request,
        EventKind.REQUEST_CLOSED,
        request.closed_at,
        content={"reason": request.close_reason},
    )


def queued(request: Request, execution: Execution) -> Entry:
    return _about(
        request,
        EventKind.EXECUTION_QUEUED,
        execution.queued_at,
        by=request.session.token,
        content={"digest": execution.verdict.digest},
    )


def started(request: Request, execution: Execution) -> Entry:
    data = {"runner": str(execution.runner_id), "self_test": execution.self_test_id}
    return _about(request, EventKind.EXECUTION_STARTED, execution.started_at, data=data)


def stop_requested(request: Request, by: Actor, at: datetime) -> Entry:
    return _about(request, EventKind.EXECUTION_STOP_REQUESTED, at, by=by)


def ended(request: Request, execution: Execution) -> Entry:
    had_network = execution.verdict.network or execution.traffic
    traffic = {"traffic": execution.traffic} if had_network else {}
    return _about(
        request,
        EventKind.EXECUTION_ENDED,
        execution.ended_at,
        data={"exit_code": execution.exit_code}
        | ({"ending": execution.ending} if execution.ending else {}),
        content={"result": _result(execution) | traffic}
        | ({} if execution.opened is None else {"opened": execution.opened}),
    )


def result_held(request: Request, held: HeldResult) -> Entry:
    assert request.verdict
    needed = request.verdict.policy.policy.approvals_needed
    return _about(
        request,
        EventKind.RESULT_HELD,
        held.held_at,
        data={"verdict": held.answer, "releases_needed": needed} | _what_is_held(request),
        content={"digest": held.digest, "objections": held.stored_objections}
        | ({"draft": digest_of(held.draft)} if held.draft else {}),
    )


def result_escalated(request: Request, held: HeldResult) -> Entry:
    return _about(
        request, EventKind.RESULT_ESCALATED, held.escalated_at, data=_what_is_held(request)
    )


def result_decided(request: Request, decision: ReleaseDecision) -> Entry:
    return _about(
        request,
        EventKind.RESULT_RELEASED if decision.approved else EventKind.RESULT_DISCARDED,
        decision.decided_at,
        by=decision.reviewer,
        data=_what_is_held(request)
        | {
            name: at for name in ("struck_lines", "struck_files") if (at := getattr(decision, name))
        },
        content={"digest": decision.digest, "reason": decision.reason},
    )


def result_closed(request: Request, held: HeldResult) -> Entry:
    return _about(
        request,
        EventKind.RESULT_CLOSED,
        held.closed_at,
        data=_what_is_held(request),
        content={"reason": held.close_reason},
    )


def answer_given(request: Request, answer: Answer) -> Entry:
    counts = ("masked", "passed", "struck_lines", "struck_files", "exit_code")
    texts = {name: getattr(answer, name) for name in ("message", "output", "contacts")}
    return _about(
        request,
        EventKind.ANSWER_GIVEN,
        answer.given_at,
        data={name: getattr(answer, name) for name in counts},
        content={"answer": texts | {"names": sorted(answer.names.values())}}
        | ({"manifest": answer.workspace.sha256} if answer.workspace else {}),
    )


def rehearsal_requested(request: Request, rehearsal: Rehearsal) -> Entry:
    return _about(
        request,
        EventKind.REHEARSAL_REQUESTED,
        rehearsal.queued_at,
        by=rehearsal.reviewer,
        data={"rehearsal": str(rehearsal.id), "revision": rehearsal.verdict.revision.number},
        content={"digest": rehearsal.verdict.digest},
    )


def rehearsal_ended(request: Request, rehearsal: Rehearsal) -> Entry:
    return _about(
        request,
        EventKind.REHEARSAL_ENDED,
        rehearsal.ended_at,
        data={
            "rehearsal": str(rehearsal.id),
            "ending": str(rehearsal.status),
            "exit_code": rehearsal.exit_code,
        },
        content={"result": _result(rehearsal)},
    )


def spot_check_drawn(request: Request, check: SpotCheck) -> Entry:
    return _about(request, EventKind.SPOT_CHECK_DRAWN, check.drawn_at)


def spot_check_answered(request: Request, check: SpotCheck) -> Entry:
    return _about(
        request,
        EventKind.SPOT_CHECK_PASSED if check.is_fine else EventKind.SPOT_CHECK_FLAGGED,
        check.answered_at,
        by=check.reviewer or System.CONSOLE,
        content={"reason": check.reason},
    )


def policy_adopted(version: PolicyVersion) -> Entry:
    return Entry(
        kind=EventKind.POLICY_ADOPTED,
        by=version.adopted_by or System.OPERATOR,
        at=version.adopted_at,
        team=version.team_id,
        data={"policy": version.id, "version": version.number},
        content={"name": version.name, "text": version.text},
    )


def profile_defined(version: ProfileVersion) -> Entry:
    return Entry(
        kind=EventKind.PROFILE_DEFINED,
        by=System.OPERATOR,
        at=version.created_at,
        data={"profile": version.id},
        content={"name": version.name, "definition": version.definition},
    )


def dataset_version_added(version: DatasetVersion) -> Entry:
    return Entry(
        kind=EventKind.DATASET_VERSION_ADDED,
        by=System.OPERATOR,
        at=version.added_at,
        data={"dataset": version.dataset_id, "dataset_version": version.id}
        | {"files": version.file_count, "bytes": version.size},
        # Only the sample's hash, since a removal takes the names of files and columns with it.
        content={"name": version.dataset.name, "version": version.sha256}
        | {"sample": digest_of(version.sample)},
    )


def self_tested(test: SelfTest) -> Entry:
    return Entry(
        kind=EventKind.PROFILE_SELF_TESTED,
        at=test.tested_at,
        data={"self_test": test.id, "profile": test.profile_id, "holds": not test.failed_walls},
        content={
            "name": test.profile.name,
            "image": test.image_id,
            "engine": test.engine,
            "packages": test.packages,
            "probes": test.probes,
            "unkept": test.unkept,
        },
    )


def _what_is_held(request: Request) -> dict[str, bool]:
    return {"holds_output": True} if request.held_result.holds_output else {}


def _result(run: Run) -> dict[str, Any]:
    return {
        "output": run.output_sha256,
        "manifest": run.workspace and run.workspace.sha256,
        "notices": run.notices,
    } | ({"cell": run.cell} if run.cell else {})


def _about(request: Request, kind: EventKind, at: datetime | None, **rest: Any) -> Entry:
    if at is None:
        raise ValueError(f"{kind} has not happened to request {request.id}.")
    return Entry(
        kind=kind,
        at=at,
        team=request.team_id,
        session=request.session_id,
        request=request.id,
        **rest,
    )
