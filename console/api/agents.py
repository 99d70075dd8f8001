"""A token reaches only the sessions that it opened. No route here can decide."""

from typing import IO, cast
from uuid import UUID

from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from ninja import Router

from approvals import archives, outage
from approvals.actions import executions, sessions, submissions
from approvals.errors import CannotRecord, cannot_record
from approvals.models import Execution, ProfileVersion, Request, Session, Token
from approvals.store import TeamFiles
from console.api.auth import AuthenticatedRequest, TokenAuth
from console.api.schemas import InputsOut, NewRequest, NewSession, RequestOut, RunCall, SessionOut
from console.downloads import download
from sandbox.manifest import ChangeKind

router = Router(auth=TokenAuth(Token.Role.AGENT), tags=["agents"])


@router.post("/sessions", response=SessionOut)
def open_session(request: AuthenticatedRequest, body: NewSession) -> SessionOut:
    return SessionOut.of(sessions.open_session(request.auth, **body.model_dump()))


@router.put("/sessions/{uuid:session_id}/inputs", response=InputsOut)
def send_inputs(request: AuthenticatedRequest, session_id: UUID) -> InputsOut:
    """The body is an uncompressed tar archive of files and folders."""
    session = _own_session(request, session_id)
    sessions.ensure_open(session)
    limits = ProfileVersion.current(session.profile_name).profile.limits
    manifest = archives.store(cast(IO[bytes], request), TeamFiles(session.team_id), limits)
    sessions.set_inputs(session, manifest)
    return InputsOut(entries=list(manifest.entries))


@router.delete("/sessions/{uuid:session_id}", response={204: None})
def leave_session(request: AuthenticatedRequest, session_id: UUID) -> None:
    """Withdraws what is waiting, stops what is running and removes the sandbox."""
    sessions.leave(_own_session(request, session_id))


@router.get("/sessions/{uuid:session_id}/files/{slug:sha256}")
def read_file(
    request: AuthenticatedRequest, session_id: UUID, sha256: str
) -> StreamingHttpResponse:
    session = _own_session(request, session_id)
    get_object_or_404(session.files, sha256=sha256)
    return download(TeamFiles(session.team_id).chunks(sha256), sha256)


@router.post("/sessions/{uuid:session_id}/requests", response=RequestOut)
def submit(request: AuthenticatedRequest, session_id: UUID, body: NewRequest) -> RequestOut:
    blocks = [(block.language, block.code) for block in body.blocks]
    context = submissions.Context(body.requester, body.task, body.explanation)
    submitted = submissions.submit(_own_session(request, session_id), body.key, blocks, context)
    return _latest(submitted)


@router.get("/requests/{uuid:request_id}", response=RequestOut)
def read_request(request: AuthenticatedRequest, request_id: UUID) -> RequestOut:
    """To be told of each change instead, open a WebSocket on this path plus `/watch`."""
    found = _own_request(request, request_id)
    if found.is_open:
        if error := outage.current():
            raise CannotRecord(cannot_record(error))
        submissions.note_waiting(found)
    return _latest(found)


@router.post("/requests/{uuid:request_id}/run", response=RequestOut)
def run(request: AuthenticatedRequest, request_id: UUID, body: RunCall) -> RequestOut:
    found = _own_request(request, request_id)
    executions.claim(found, body.key, body.digest)
    return _latest(found)


@router.post("/requests/{uuid:request_id}/withdraw", response=RequestOut)
def withdraw(request: AuthenticatedRequest, request_id: UUID) -> RequestOut:
    """Stops it, if it is already running."""
    found = _own_request(request, request_id)
    submissions.withdraw(found)
    return _latest(found)


@router.get("/requests/{uuid:request_id}/files")
def read_written_files(request: AuthenticatedRequest, request_id: UUID) -> StreamingHttpResponse:
    """The files that the run made or changed, as a tar archive."""
    found = _own_request(request, request_id)
    changes = get_object_or_404(Execution, request=found).file_changes
    written = [change.entry for change in changes if change.kind is not ChangeKind.DELETED]
    return download(archives.pack(written, TeamFiles(found.team_id)), "files.tar")


def _own_session(request: AuthenticatedRequest, session_id: UUID) -> Session:
    return get_object_or_404(Session, id=session_id, token=request.auth)


def _own_request(request: AuthenticatedRequest, request_id: UUID) -> Request:
    return get_object_or_404(Request, id=request_id, session__token=request.auth)


def _latest(found: Request) -> RequestOut:
    return RequestOut.of(Request.objects.select_related("session", "verdict").get(id=found.id))
