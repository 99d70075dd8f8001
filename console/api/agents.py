"""A token reaches only the sessions that it opened. No route here can decide."""

from uuid import UUID

from django.http import Http404, HttpResponse
from ninja import Router

from approvals import limits
from approvals.actions import executions, questions, sessions, submissions
from approvals.db import disk_full
from approvals.errors import CannotRecord, cannot_record
from approvals.models import Request, Status
from approvals.queries import outstanding
from console.api import rate
from console.api.auth import AgentToken, AuthenticatedRequest, own_request, own_session
from console.api.endings import answer_when_final
from console.api.openapi import FOUND, WITH_A_BODY, described, json_of
from console.api.problems import problem
from console.api.schemas import (
    NewRequest,
    NewSession,
    Problem,
    Reply,
    RequestOut,
    RequestSought,
    RunCall,
    SessionOut,
    SessionsOut,
    SessionSummary,
)
from console.http.handler import arrived_at

router = Router(auth=AgentToken(), tags=["agents"])


@router.post(
    "/sessions",
    response=SessionOut,
    summary="Open a session",
    openapi_extra=described("The session.", *WITH_A_BODY, "too_fast", "conflict"),
)
def open_session(request: AuthenticatedRequest, body: NewSession) -> SessionOut:
    """One job, with one workspace. Files carry over from run to run; variables do not.

    A `keyed` session is rejoined even after its end, so that its results can be read. An argument
    that you give must then be as it was at first, but for the title.
    """
    return SessionOut.of(sessions.open_session(request.auth, **body.model_dump()))


@router.get(
    "/sessions",
    response=SessionsOut,
    summary="List the open sessions",
    openapi_extra=described("One page of them.", "invalid", "too_fast"),
)
def list_sessions(request: AuthenticatedRequest, after: UUID | None = None) -> SessionsOut:
    """Those of this token, each with the requests that are still to be collected."""
    found = outstanding.open_sessions(request.auth, after)
    requests = outstanding.requests_of(found)
    return SessionsOut(
        sessions=[SessionSummary.of(each, requests[each.id]) for each in found],
        after=found[-1].id if len(found) == limits.SESSIONS_LISTED else None,
    )


@router.get(
    "/sessions/{uuid:session_id}",
    response=SessionSummary,
    summary="Read a session",
    openapi_extra=described("The session.", *FOUND),
)
def read_session(request: AuthenticatedRequest, session_id: UUID) -> SessionSummary:
    """With the requests that are still to be collected. It works after the session's end too."""
    session = own_session(request, session_id)
    return SessionSummary.of(session, outstanding.requests_of([session])[session.id])


@router.delete(
    "/sessions/{uuid:session_id}",
    response={204: None},
    auth=AgentToken(rate.uncounted),
    summary="End a session",
    openapi_extra=described("It has ended.", "not_found", status=204),
)
def leave_session(request: AuthenticatedRequest, session_id: UUID) -> None:
    """Withdraws what is waiting, stops what is running and removes the sandbox."""
    sessions.leave(own_session(request, session_id))


@router.post(
    "/sessions/{uuid:session_id}/requests",
    response=RequestOut,
    auth=AgentToken(rate.unless_repeated),
    summary="Submit code",
    openapi_extra=described(
        "The request. A refusal of the code is its `status`, not an error.",
        *WITH_A_BODY,
        *FOUND,
        "conflict",
        "session_ended",
        "too_many_open",
        "storage_full",
    ),
)
def submit(
    request: AuthenticatedRequest, session_id: UUID, body: NewRequest
) -> RequestOut | HttpResponse:
    """Nothing runs yet, unless you set `run`.

    A session's requests take turns: a later one is `held`.
    """
    session = own_session(request, session_id)
    manner = submissions.Manner(body.durable, body.join, arrived_at(request) if body.run else None)
    context = submissions.Context(body.requester, body.task, body.explanation)
    submitted = submissions.submit(session, body.key, body.code, context, manner)
    is_under_way = submitted.status in (Status.QUEUED, Status.RUNNING)
    if is_under_way and not submitted.agent_waits:
        # A repeated call, whose first has hung up.
        submissions.note_waiting(submitted)
    report = RequestOut.of(submitted)
    return answer_when_final(report, body.wait) if is_under_way else report


@router.post(
    "/sessions/{uuid:session_id}/requests/find",
    response=RequestOut,
    summary="Find a request again",
    openapi_extra=described("The request.", *WITH_A_BODY, *FOUND, "conflict"),
)
def find(request: AuthenticatedRequest, session_id: UUID, body: RequestSought) -> RequestOut:
    """As a submit that makes no new request. Use it before you send files for a new one."""
    session, manner = own_session(request, session_id), submissions.Manner(joins=body.join)
    if (found := submissions.join(session, body.key, body.code, manner)) is None:
        raise Http404
    return RequestOut.of(found)


@router.get(
    "/requests/{uuid:request_id}",
    response=RequestOut,
    auth=AgentToken(rate.by_request),
    summary="Read a request",
    openapi_extra=described("The request.", *FOUND),
)
def read_request(request: AuthenticatedRequest, request_id: UUID) -> RequestOut:
    """An agent that has no socket open must ask at least every 10 s, or it counts as gone."""
    found = own_request(request, request_id)
    if found.is_open:
        if error := disk_full.current():
            raise CannotRecord(cannot_record(error))
        submissions.note_waiting(found)
    return _latest(found)


@router.get(
    "/requests/{uuid:request_id}/watch",
    response={426: Problem},
    summary="Watch a request (WebSocket)",
    openapi_extra=described(
        "Each text message is the request.",
        *FOUND,
        "upgrade_required",
        status=101,
        content=json_of("RequestOut"),
    ),
)
def watch(request: AuthenticatedRequest, request_id: UUID) -> HttpResponse:
    """Open a WebSocket here, with the `Authorization` header on the handshake.

    The console sends the request at once, and again whenever its `status` has changed. It ignores
    what you send. Close the socket when you have what you waited for.

    After close code 4403, as when the token is revoked or expires, read the request by HTTP for
    the cause. After any other close, connect again.
    """
    # A real handshake goes to `AgentSocket`, and never reaches Django.
    own_request(request, request_id)
    response = problem("upgrade_required", "Open a WebSocket here. A proxy must pass on `Upgrade`.")
    response["Upgrade"] = "websocket"
    return response


@router.post(
    "/requests/{uuid:request_id}/run",
    response=RequestOut,
    auth=AgentToken(rate.by_request),
    summary="Run approved code",
    openapi_extra=described(
        "The request. With no `wait`, it is usually `queued`.", *WITH_A_BODY, *FOUND, "conflict"
    ),
)
def run(
    request: AuthenticatedRequest, request_id: UUID, body: RunCall
) -> RequestOut | HttpResponse:
    """Uses the approval, within its `seconds_left`. Then watch or read it until it is `final`."""
    found = own_request(request, request_id)
    claimed = executions.claim(found, body.key, body.digest)
    if claimed.is_open and found.status != Status.APPROVED:
        # A repeated call, whose first may have hung up.
        submissions.note_waiting(claimed)
    report = RequestOut.of(claimed)
    return report if report.final else answer_when_final(report, body.wait)


@router.post(
    "/requests/{uuid:request_id}/withdraw",
    response=RequestOut,
    auth=AgentToken(rate.uncounted),
    summary="Withdraw a request",
    openapi_extra=described("The request.", "not_found"),
)
def withdraw(request: AuthenticatedRequest, request_id: UUID) -> RequestOut:
    """Stops it, if it is already running."""
    found = own_request(request, request_id)
    submissions.withdraw(found)
    return _latest(found)


@router.post(
    "/requests/{uuid:request_id}/collect",
    response={204: None},
    auth=AgentToken(rate.uncounted),
    summary="Mark a result as collected",
    openapi_extra=described("It is marked.", "not_found", "conflict", status=204),
)
def collect(request: AuthenticatedRequest, request_id: UUID) -> None:
    """For a durable request that is `final`. Its key still finds it, but its code does not."""
    submissions.collect(own_request(request, request_id))


@router.post(
    "/requests/{uuid:request_id}/reply",
    response=RequestOut,
    summary="Reply to a reviewer's question",
    openapi_extra=described("The request.", *WITH_A_BODY, *FOUND, "conflict", "session_ended"),
)
def reply(request: AuthenticatedRequest, request_id: UUID, body: Reply) -> RequestOut:
    """For a request that is `asked`, when the model answers with no code.

    A question takes one reply. Sending the same text again has no second effect.
    """
    found = own_request(request, request_id)
    questions.reply(found, body.text)
    return RequestOut.of(found)


def _latest(found: Request) -> RequestOut:
    return RequestOut.of(Request.whole(found.id) or found)
