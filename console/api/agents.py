"""A token reaches only the sessions that it opened. No route here can decide."""

from typing import IO, cast
from uuid import UUID

from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from ninja import Router

from approvals import archives, outage
from approvals.actions import executions, sessions, submissions, uploads
from approvals.errors import CannotRecord, cannot_record
from approvals.models import Execution, Request, Session, Status
from approvals.store import TeamFiles
from console.api import pacing
from console.api.auth import AgentToken, AuthenticatedRequest
from console.api.endings import answer_when_final
from console.api.openapi import BYTES, WITH_A_BODY, described, json_of
from console.api.problems import problem
from console.api.schemas import (
    InputsOut,
    NewRequest,
    NewSession,
    Problem,
    RequestOut,
    RunCall,
    SessionOut,
)
from console.downloads import download

router = Router(auth=AgentToken(), tags=["agents"])

_TAR = "application/x-tar"
_FOUND = ("not_found", "too_fast")


@router.post(
    "/sessions",
    response=SessionOut,
    summary="Open a session",
    openapi_extra=described("The session.", *WITH_A_BODY, "too_fast"),
)
def open_session(request: AuthenticatedRequest, body: NewSession) -> SessionOut:
    """One job, with one workspace. Files carry over from run to run; variables do not."""
    return SessionOut.of(sessions.open_session(request.auth, **body.model_dump()))


@router.put(
    "/sessions/{uuid:session_id}/inputs",
    response=InputsOut,
    summary="Send the inputs",
    openapi_extra=described(
        "The workspace.",
        *WITH_A_BODY,
        *_FOUND,
        "conflict",
        "session_ended",
        "storage_full",
        takes={_TAR: BYTES},
    ),
)
def send_inputs(request: AuthenticatedRequest, session_id: UUID) -> InputsOut:
    """Once, before the session's first request, and within the session's `limits`.

    The body is an uncompressed tar archive of files and folders, with relative paths in UTF-8.
    Links and special files are refused. Of the modes, only the owner's execute bit is kept.
    """
    manifest = uploads.take_inputs(_own_session(request, session_id), cast(IO[bytes], request))
    return InputsOut(entries=list(manifest.entries))


@router.delete(
    "/sessions/{uuid:session_id}",
    response={204: None},
    auth=AgentToken(pacing.uncounted),
    summary="Leave a session",
    openapi_extra=described("It has ended.", "not_found", status=204),
)
def leave_session(request: AuthenticatedRequest, session_id: UUID) -> None:
    """Withdraws what is waiting, stops what is running and removes the sandbox."""
    sessions.leave(_own_session(request, session_id))


@router.get(
    "/sessions/{uuid:session_id}/files/{slug:sha256}",
    summary="Read a file",
    openapi_extra=described("Its bytes.", *_FOUND, content={"application/octet-stream": BYTES}),
)
def read_file(
    request: AuthenticatedRequest, session_id: UUID, sha256: str
) -> StreamingHttpResponse:
    """An input, or a file that a run wrote, by its hash. It works after the session's end too."""
    session = _own_session(request, session_id)
    get_object_or_404(session.files, sha256=sha256)
    return download(TeamFiles(session.team_id).chunks(sha256), sha256)


@router.post(
    "/sessions/{uuid:session_id}/requests",
    response=RequestOut,
    auth=AgentToken(pacing.unless_repeated),
    summary="Submit code",
    openapi_extra=described(
        "The request. A refusal of the code is its `status`, not an error.",
        *WITH_A_BODY,
        *_FOUND,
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
    submitted = submissions.submit(_own_session(request, session_id), body.key, blocks, context)
    return RequestOut.of(submitted)


@router.get(
    "/requests/{uuid:request_id}",
    response=RequestOut,
    auth=AgentToken(pacing.by_request),
    summary="Read a request",
    openapi_extra=described("The request.", *_FOUND),
)
def read_request(request: AuthenticatedRequest, request_id: UUID) -> RequestOut:
    """An agent that has no socket open must ask at least every 10 s, or it counts as gone."""
    found = _own_request(request, request_id)
    if found.is_open:
        if error := outage.current():
            raise CannotRecord(cannot_record(error))
        submissions.note_waiting(found)
    return _latest(found)


@router.get(
    "/requests/{uuid:request_id}/watch",
    response={426: Problem},
    summary="Watch a request (WebSocket)",
    openapi_extra=described(
        "Each text message is the request.",
        *_FOUND,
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
    _own_request(request, request_id)
    response = problem("upgrade_required", "Open a WebSocket here. A proxy must pass on `Upgrade`.")
    response["Upgrade"] = "websocket"
    return response


@router.post(
    "/requests/{uuid:request_id}/run",
    response=RequestOut,
    auth=AgentToken(pacing.by_request),
    summary="Run approved code",
    openapi_extra=described(
        "The request. With no `wait`, it is usually `queued`.", *WITH_A_BODY, *_FOUND, "conflict"
    ),
)
def run(
    request: AuthenticatedRequest, request_id: UUID, body: RunCall
) -> RequestOut | StreamingHttpResponse:
    """Uses the approval, which lapses after 60 s. Then watch or read it until it is `final`."""
    found = _own_request(request, request_id)
    claimed = executions.claim(found, body.key, body.digest)
    if claimed.is_open and found.status != Status.APPROVED:
        # A repeated call, whose first may have hung up.
        submissions.note_waiting(claimed)
    report = RequestOut.of(claimed)
    return answer_when_final(report, body.wait) if body.wait and not report.final else report


@router.post(
    "/requests/{uuid:request_id}/withdraw",
    response=RequestOut,
    auth=AgentToken(pacing.uncounted),
    summary="Withdraw a request",
    openapi_extra=described("The request.", "not_found"),
)
def withdraw(request: AuthenticatedRequest, request_id: UUID) -> RequestOut:
    """Stops it, if it is already running."""
    found = _own_request(request, request_id)
    submissions.withdraw(found)
    return _latest(found)


@router.get(
    "/requests/{uuid:request_id}/files",
    summary="Read a run's files",
    openapi_extra=described("The archive.", *_FOUND, content={_TAR: BYTES}),
)
def read_written_files(request: AuthenticatedRequest, request_id: UUID) -> StreamingHttpResponse:
    """The files that the run made or changed, as an uncompressed tar archive.

    Folders and deletions are only in the request's `changes`.
    """
    found = _own_request(request, request_id)
    written = get_object_or_404(Execution, request=found).written
    response = download(archives.pack(written, TeamFiles(found.team_id)), "files.tar")
    response["Content-Type"] = _TAR
    return response


def _own_session(request: AuthenticatedRequest, session_id: UUID) -> Session:
    session = Session.with_token(session_id)
    if session is None or session.token_id != request.auth.id:
        raise Http404
    return session


def _own_request(request: AuthenticatedRequest, request_id: UUID) -> Request:
    found = Request.whole(request_id)
    if found is None or found.session.token_id != request.auth.id:
        raise Http404
    return found


def _latest(found: Request) -> RequestOut:
    return RequestOut.of(Request.whole(found.id) or found)
