"""A token reaches only the sessions that it opened. No route here can decide."""

from uuid import UUID

from django.http import HttpResponse, StreamingHttpResponse
from ninja import Router

from approvals.actions import executions, questions, sessions, submissions
from approvals.db import disk_full
from approvals.errors import CannotRecord, cannot_record
from approvals.models import Request, Status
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
    RunCall,
    SessionOut,
)

router = Router(auth=AgentToken(), tags=["agents"])


@router.post(
    "/sessions",
    response=SessionOut,
    summary="Open a session",
    openapi_extra=described("The session.", *WITH_A_BODY, "too_fast"),
)
def open_session(request: AuthenticatedRequest, body: NewSession) -> SessionOut:
    """One job, with one workspace. Files carry over from run to run; variables do not."""
    return SessionOut.of(sessions.open_session(request.auth, **body.model_dump()))


@router.delete(
    "/sessions/{uuid:session_id}",
    response={204: None},
    auth=AgentToken(rate.uncounted),
    summary="Leave a session",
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
def submit(request: AuthenticatedRequest, session_id: UUID, body: NewRequest) -> RequestOut:
    """Nothing runs yet. A session's requests take turns: a later one is `held`."""
    blocks = [(block.language, block.code) for block in body.blocks]
    context = submissions.Context(body.requester, body.task, body.explanation)
    submitted = submissions.submit(own_session(request, session_id), body.key, blocks, context)
    return RequestOut.of(submitted)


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
) -> RequestOut | StreamingHttpResponse:
    """Uses the approval, which lapses after 60 s. Then watch or read it until it is `final`."""
    found = own_request(request, request_id)
    claimed = executions.claim(found, body.key, body.digest)
    if claimed.is_open and found.status != Status.APPROVED:
        # A repeated call, whose first may have hung up.
        submissions.note_waiting(claimed)
    report = RequestOut.of(claimed)
    return answer_when_final(report, body.wait) if body.wait and not report.final else report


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
