"""Gives a session's next request its workspace, its verdict and its deadline."""

import logging
from dataclasses import dataclass
from datetime import timedelta
from operator import itemgetter
from typing import NamedTuple
from uuid import UUID

from django.db import Error as DatabaseFault
from django.db.models import F
from django.utils import timezone

from approvals.actions import confidential, endings, notifications, verdicts
from approvals.actions.writing import publish, writing
from approvals.apart import Busy, Failed, judging
from approvals.attributions import Attribution
from approvals.audit import entries
from approvals.db.prepared import Prepared, a_uuid
from approvals.db.writes import change
from approvals.errors import Unavailable
from approvals.models import (
    Decision,
    Delivery,
    PolicyVersion,
    Request,
    SelfTest,
    Session,
    Snapshot,
    Status,
)
from approvals.models.status import LIVE, OPEN
from approvals.policy import rules
from approvals.queries import answers, datasets, kernels, obstacles, owners, standing
from approvals.queries.readiness import readiness_of

logger = logging.getLogger(__name__)


# Sessions that a submit in this process is about to serve. It only saves analysing twice.
being_served: set[UUID] = set()


# In no order: to spare itself a sort, SQLite would go through all of the session's requests.
_OPEN_REQUESTS = Prepared(
    lambda: Request.objects.filter(session_id=a_uuid(), status__in=OPEN).values_list(
        "submitted_at", "id", "status", "team__paused_by", "session__workspace_id"
    )
)
_WITH_WORKSPACE = Prepared(
    lambda: Request.objects.filter(id=a_uuid()).select_related(
        "session__workspace", "session__inputs"
    )
)
# By session alone: given the code's hash, SQLite would go through everyone who ever sent that code.
_REJECTIONS = Prepared(
    lambda: Decision.objects.filter(
        approved=False, request__session_id=a_uuid(), request__status=Status.REJECTED
    ).annotate(code=F("request__revisions__sha256"))
)


@dataclass(frozen=True)
class Judged:
    # As it was when the code was judged.
    session: Session
    self_test: SelfTest
    version: PolicyVersion
    judgement: rules.Judgement


@dataclass(frozen=True)
class Closing:
    reason: str
    status: Status = Status.REFUSED
    is_unready: bool = False


Turn = Judged | Closing


def give_turns(session_id: UUID) -> None:
    while in_line := _next_in_line(session_id):
        request = _WITH_WORKSPACE.all(in_line.request_id)[0]
        try:
            if (turn := _weigh(request)) is None:
                return
            with writing():
                if not take(request, turn) or request.status in LIVE:
                    return
        except (DatabaseFault, Unavailable) as error:
            if not _refuse_if_lasting(request, error):
                return


def ahead_of_storing(request: Request) -> Turn | None:
    """So that a new request and its verdict can share a commit. None leaves it to `give_turns`."""
    session = request.session
    if session.team.paused_by or _OPEN_REQUESTS.all(session.id):
        return None
    try:
        session.workspace = Snapshot.with_id(session.workspace_id)
        return _weigh(request)
    except (DatabaseFault, Unavailable):
        return None


def take(request: Request, turn: Turn) -> bool:
    """Call it inside `writing()`. False if the request has to go on waiting."""
    if isinstance(turn, Judged):
        _store_verdict(request, turn)
        return True
    if turn.is_unready:
        return endings.refuse_unready(request, Status.HELD, turn.reason)
    return endings.close(request, Status.HELD, to=turn.status, reason=turn.reason)


class _InLine(NamedTuple):
    request_id: UUID
    workspace_id: int


def _next_in_line(session_id: UUID) -> _InLine | None:
    requests = _OPEN_REQUESTS.all(session_id)
    if not requests or any(status in LIVE or paused_by for _, _, status, paused_by, _ in requests):
        return None
    _, request_id, _, _, workspace_id = min(requests, key=itemgetter(0))
    return _InLine(request_id, workspace_id)


def _weigh(request: Request) -> Turn | None:
    """Analysis can take a second, so it comes before the write lock. None if it has to wait."""
    session = request.session
    rejections = (
        each for each in _REJECTIONS.all(session.id) if each.code == request.revision.sha256
    )
    if rejection := next(rejections, None):
        reason = Attribution.REJECTED_BEFORE.to(rejection.reviewer.name)
        said = f" Their reason: {rejection.reason}" if rejection.reason else ""
        return Closing(reason + said, Status.REJECTED)
    ready = readiness_of(session)
    if ready.problem:
        return Closing(ready.problem, is_unready=True)
    if ready.self_test is None:
        return None
    if session.timeout > (cap := ready.self_test.profile.profile.limits.max_timeout):
        return Closing(f"The profile now allows {cap} s a run, less than this session's timeout.")
    if reason := answers.obstacle_to_grant(
        request.revision.blocks, ready.self_test.profile.profile
    ):
        return Closing(reason)
    if reason := datasets.obstacle(session, ready.self_test.profile.profile):
        return Closing(reason)
    version = PolicyVersion.in_force(session.team_id)
    try:
        if obstacles.lacks_an_owner(request, version):
            return Closing(obstacles.OWNERLESS)
        confidential.catch_up(session, version.policy)
        kernel = verdicts.kernel_for(session, request.revision, ready.self_test)
        judgement = judging.judge(
            session.team_id,
            session.id,
            version.policy,
            request.revision.blocks,
            owners.workspace_at(session, session.workspace),
            kernels.earlier_cells(session, kernel),
            ready.self_test.surroundings,
        )
    except (DatabaseFault, Unavailable):
        raise
    except Exception as error:  # noqa: BLE001
        return Closing(_why_unjudged(request, error))
    return Judged(session, ready.self_test, version, judgement)


def _why_unjudged(request: Request, error: Exception) -> str:
    logger.error("Request %s could not be judged", request.id, exc_info=error)
    if isinstance(error, Failed):
        return str(error)
    if isinstance(error, rules.InvalidPolicy):
        return "The team's policy is broken. Tell an admin."
    return "The console could not judge it. Tell an admin: its log has the cause."


def _refuse_if_lasting(request: Request, error: Exception) -> bool:
    """False while the fault may still pass. The request stays held, and each sweep tries again."""
    cause = error.__cause__ or error
    logger.warning("Request %s cannot be judged yet: %s", request.id, cause)
    seconds = PolicyVersion.in_force(request.team_id).policy.expiry_seconds
    held, now = Request.objects.filter(id=request.id, status=Status.HELD), timezone.now()
    with writing():
        held.filter(deadline=None).update(deadline=now + timedelta(seconds=seconds))
        if not held.filter(deadline__lte=now).exists():
            return False
        fault = (
            f"its stored files could not be read ({cause.strerror or type(cause).__name__})"
            if isinstance(cause, OSError)
            else "it had no worker process to spare"
            if isinstance(cause, Busy)
            else f"its database failed ({type(cause).__name__})"
        )
        reason = f"The console could not judge it in {seconds} s, because {fault}. Tell an admin."
        return take(request, Closing(reason))


def _store_verdict(request: Request, judged: Judged) -> None:
    self_test, version, judgement = judged.self_test, judged.version, judged.judgement
    session = request.session
    is_next = _next_in_line(session.id) == (request.id, judged.session.workspace_id)
    if not is_next or PolicyVersion.in_force(session.team_id) != version:
        return
    if not kernels.is_unchanged(judged.session, self_test.profile.profile):
        return
    # Another request may have had its turn, and a reviewer's answer, during the analysis.
    if session.active_at != judged.session.active_at:
        return
    if session.image_id != self_test.image_id:
        change(session, image_id=self_test.image_id)
    verdict = verdicts.store(session, request.revision, self_test, version, judgement)
    now, policy = verdict.judged_at, version.policy
    if judgement.verdict is rules.Verdict.REVIEW and (cover := standing.covering(request, verdict)):
        verdict.standing, verdict.standing_salt = cover, cover.salt
        verdict.save(update_fields=["standing", "standing_salt"])
    if judgement.verdict is rules.Verdict.ALLOW or verdict.standing_id:
        lapses_at = now + request.approval_lifetime(verdict)
        request.move(Status.HELD, to=Status.APPROVED, verdict=verdict, deadline=lapses_at)
    elif judgement.verdict is rules.Verdict.REVIEW:
        request.move(
            Status.HELD,
            to=Status.PENDING,
            verdict=verdict,
            deadline=now + timedelta(seconds=policy.expiry_for(request.is_durable)),
            escalates_at=now + timedelta(seconds=policy.escalation_for(request.is_durable)),
        )
        notifications.post(request, Delivery.Kind.WAITING)
    else:
        request.move(Status.HELD, to=Status.HELD, verdict=verdict)
    publish(request, entries.judged(request, verdict))
    if judgement.verdict is rules.Verdict.DENY:
        reason = verdicts.denial(judgement, session)
        endings.close(request, Status.HELD, to=Status.DENIED, reason=reason)
