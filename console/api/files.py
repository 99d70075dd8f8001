"""A session's files: in from the agent, and out to it. Nothing here serves a withheld result."""

import re
from collections.abc import Iterable
from typing import IO, cast
from uuid import UUID

from django.http import Http404, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from ninja import Router

from approvals.actions import uploads, workspaces
from approvals.files import archives
from approvals.files.store import TeamFiles
from approvals.models import Session, Snapshot
from approvals.models.executions import written_by
from approvals.models.status import WITHHELD
from console.api import rate
from console.api.auth import AgentToken, AuthenticatedRequest, own_request, own_session
from console.api.openapi import BYTES, FOUND, WITH_A_BODY, described
from console.api.schemas import InputsOut, UndoCall, WorkspaceOut
from console.http.downloads import download
from sandbox.manifest import Entry, Manifest

router = Router(auth=AgentToken(), tags=["agents"])

_TAR = "application/x-tar"
_UPLOAD_FAULTS = (*WITH_A_BODY, *FOUND, "conflict", "session_ended", "storage_full")


@router.put(
    "/sessions/{uuid:session_id}/inputs",
    response=InputsOut,
    summary="Send the inputs",
    openapi_extra=described("The workspace.", *_UPLOAD_FAULTS, takes={_TAR: BYTES}),
)
def send_inputs(request: AuthenticatedRequest, session_id: UUID) -> InputsOut:
    """Once, before the session's first request, and within the session's `limits`.

    The body is an uncompressed tar archive of files and folders, with relative paths in UTF-8.
    Links and special files are refused. Each file keeps its time, and its owner's execute bit.
    """
    session = own_session(request, session_id)
    return InputsOut.of(uploads.take(session, cast(IO[bytes], request), is_first=True), session)


@router.patch(
    "/sessions/{uuid:session_id}/inputs",
    response=InputsOut,
    summary="Send later inputs",
    openapi_extra=described("What was taken.", *_UPLOAD_FAULTS, takes={_TAR: BYTES}),
)
def update_inputs(
    request: AuthenticatedRequest, session_id: UUID, refused_since: str = ""
) -> InputsOut:
    """Between requests. The archive is laid over the workspace, so a repeat changes nothing.

    A member with the pax header `MAYRUN.deleted` removes the file or empty folder of that path.
    If the archive reverses changes that the user's folder could not take, `refused_since` is the
    last version that it took. The timeline then says so.
    """
    session = own_session(request, session_id)
    since = _snapshot(session, refused_since).id if refused_since else None
    body = cast(IO[bytes], request)
    return InputsOut.of(uploads.take(session, body, is_first=False, refused_since=since), session)


@router.get(
    "/sessions/{uuid:session_id}/workspace",
    response=WorkspaceOut,
    auth=AgentToken(rate.unless_up_to_date),
    summary="List what has changed",
    openapi_extra=described("The changes.", *FOUND),
)
def read_changes(request: AuthenticatedRequest, session_id: UUID, since: str = "") -> WorkspaceOut:
    """From the version `since`, or from nothing, to now. It works after the session's end too."""
    session = own_session(request, session_id)
    if since == str(session.workspace_id):
        return WorkspaceOut(version=since, changes=[])
    return WorkspaceOut.of(session.workspace, _version(session, since))


@router.get(
    "/sessions/{uuid:session_id}/workspace/files",
    summary="Read what has changed",
    openapi_extra=described("The archive.", *FOUND, content={_TAR: BYTES}),
)
def read_changed_files(
    request: AuthenticatedRequest, session_id: UUID, since: str = "", until: str = ""
) -> StreamingHttpResponse:
    """The files that were written between two versions, as an uncompressed tar archive."""
    session = own_session(request, session_id)
    last = _version(session, until) if until else session.workspace.manifest
    changes = last.changes_since(_version(session, since))
    return _archive(written_by(changes), session)


@router.post(
    "/sessions/{uuid:session_id}/undo",
    response=WorkspaceOut,
    summary="Undo a run",
    openapi_extra=described("The changes.", *WITH_A_BODY, *FOUND, "conflict", "session_ended"),
)
def undo(request: AuthenticatedRequest, session_id: UUID, body: UndoCall) -> WorkspaceOut:
    """Takes back the last run that changed files and is not yet undone. Later inputs stay."""
    before, now = workspaces.undo_last(own_session(request, session_id), body.key)
    return WorkspaceOut.of(now, before)


@router.get(
    "/sessions/{uuid:session_id}/files/{slug:sha256}",
    summary="Read a file",
    openapi_extra=described("Its bytes.", *FOUND, content={"application/octet-stream": BYTES}),
)
def read_file(
    request: AuthenticatedRequest, session_id: UUID, sha256: str
) -> StreamingHttpResponse:
    """An input, or a file that a run wrote, by its hash. It works after the session's end too.

    A confidential session gives no upload back, here or in an archive, unless an undo has
    restored it.
    """
    session = own_session(request, session_id)
    get_object_or_404(session.files, sha256=sha256)
    return download(TeamFiles(session.team_id).chunks(sha256), sha256)


@router.get(
    "/requests/{uuid:request_id}/files",
    summary="Read a run's files",
    openapi_extra=described("The archive.", *FOUND, content={_TAR: BYTES}),
)
def read_written_files(request: AuthenticatedRequest, request_id: UUID) -> StreamingHttpResponse:
    """The files that the run made or changed, as an uncompressed tar archive.

    Folders and deletions are only in the request's `changes`. A result that is held or
    discarded has no archive.
    """
    found = own_request(request, request_id)
    execution = getattr(found, "execution", None)
    if execution is None or found.status in WITHHELD:
        raise Http404
    return _archive(written_by(execution.kept_changes), found.session)


def _archive(entries: Iterable[Entry], session: Session) -> StreamingHttpResponse:
    if session.is_confidential:
        readable = set(session.files.values_list("sha256", flat=True))
        entries = [entry for entry in entries if entry.sha256 in readable]
    response = download(archives.pack(entries, TeamFiles(session.team_id)), "files.tar")
    response["Content-Type"] = _TAR
    return response


def _version(session: Session, version: str) -> Manifest:
    return _snapshot(session, version).manifest if version else Manifest()


def _snapshot(session: Session, version: str) -> Snapshot:
    if not re.fullmatch(r"[0-9]{1,18}", version):
        raise Http404
    return get_object_or_404(Snapshot, id=version, session_id=session.id, is_kept=True)
