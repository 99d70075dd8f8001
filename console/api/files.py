"""A session's files: in from the agent, and out to it. Nothing here serves a withheld result."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import IO, Literal, Self, cast
from uuid import UUID

from django.http import Http404, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from ninja import Router
from pydantic import BaseModel, Field

from approvals.actions import uploads, workspaces
from approvals.db.bulk import batched
from approvals.errors import Conflict, SessionEnded
from approvals.files import archives
from approvals.files.store import TeamFiles
from approvals.models import Session, Snapshot
from approvals.models.executions import written_by
from approvals.models.status import WITHHELD
from approvals.queries import past_files
from approvals.queries.instructions import instructions_for
from console.api import rate
from console.api.auth import AgentToken, AuthenticatedRequest, own_request, own_session
from console.api.openapi import BYTES, FOUND, WITH_A_BODY, described
from console.api.schemas import ChangeOut, InputsOut, Instructions, UndoCall, Version, WorkspaceOut
from console.http.downloads import download
from sandbox.manifest import Entry, Manifest

router = Router(auth=AgentToken(), tags=["agents"])

_SENT_AT_ONCE = 256 * 1024
_TAR = "application/x-tar"
_UPLOAD_FAULTS = (*WITH_A_BODY, *FOUND, "conflict", "session_ended", "storage_full")


class ListingOut(WorkspaceOut):
    withheld: list[str] = Field(
        default=[], description="The paths of confidential uploads, which no archive has."
    )


class PastPathOut(BaseModel):
    path: str
    uploaded: list[str] = Field(description="Hashes, the latest last. A folder's is empty.")
    written: list[str] = Field(description="Likewise, by runs and undos.")
    deleted_by: Literal["", "run", "upload"] = Field(description="Empty unless it is gone.")


class HistoryOut(BaseModel):
    version: Version
    inputs: Version = Field(description="The version of the first upload, or empty.")
    uploads: int = Field(description="How many changed something.")
    runs: int = Field(description="Likewise. Undos count too.")
    paths: list[PastPathOut]
    instructions: Instructions
    is_confidential: bool

    @classmethod
    def of(cls, past: past_files.Past, until: Snapshot, session: Session) -> Self:
        paths = [
            PastPathOut(
                path=path,
                uploaded=list(each.uploaded),
                written=list(each.written),
                deleted_by=each.deleted_by,
            )
            for path, each in sorted(past.paths.items())
        ]
        return cls(
            version=str(until.id),
            inputs=str(session.inputs_id or ""),
            uploads=past.uploads,
            runs=past.runs,
            paths=paths,
            instructions=instructions_for(session),
            is_confidential=session.is_confidential,
        )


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
    taken = uploads.take(session, cast(IO[bytes], request), is_first=True)
    # Another process may have sent the same, and run code since.
    return InputsOut.of(replace(taken, version=session.inputs_id or taken.version), session)


@router.patch(
    "/sessions/{uuid:session_id}/inputs",
    response=InputsOut,
    summary="Send later inputs",
    openapi_extra=described("What was taken.", *_UPLOAD_FAULTS, takes={_TAR: BYTES}),
)
def update_inputs(
    request: AuthenticatedRequest, session_id: UUID, refused_since: str = "", over: str = ""
) -> InputsOut:
    """Between requests. The archive is laid over the workspace, so a repeat changes nothing.

    A member with the pax header `MAYRUN.deleted` removes the file or empty folder of that path.
    If the archive reverses changes that the user's folder could not take, `refused_since` is the
    last version that it took. The timeline then says so.

    With `over`, the answer is a conflict unless that is still the workspace's version. Send it if
    another process may be using the session.
    """
    session = own_session(request, session_id)
    # The upload commits only if the workspace is still that of this `session`.
    if over and over != str(session.workspace_id):
        raise Conflict("The workspace has changed since that version. Catch up, and try again.")
    since = _snapshot(session, refused_since).id if refused_since else None
    body = cast(IO[bytes], request)
    return InputsOut.of(uploads.take(session, body, is_first=False, refused_since=since), session)


@router.get(
    "/sessions/{uuid:session_id}/workspace",
    response=ListingOut,
    auth=AgentToken(rate.unless_up_to_date),
    summary="List what has changed",
    openapi_extra=described("The changes.", *FOUND, "session_ended"),
)
def read_changes(request: AuthenticatedRequest, session_id: UUID, since: str = "") -> ListingOut:
    """From the version `since`, or from nothing, to now.

    It works after the session's end too, until any of the session is erased.
    """
    session = own_session(request, session_id)
    if since == str(session.workspace_id):
        return ListingOut(version=since, changes=[])
    _ensure_not_erased(session)
    changes = session.workspace.manifest.changes_since(_version(session, since))
    written = written_by(changes)
    readable = {entry.path for entry in _readable(written, session)}
    return ListingOut(
        version=str(session.workspace_id),
        changes=list(map(ChangeOut.of, changes)),
        withheld=[entry.path for entry in written if entry.path not in readable],
    )


@router.get(
    "/sessions/{uuid:session_id}/workspace/history",
    response=HistoryOut,
    summary="List what each path has held",
    openapi_extra=described("The paths that changed.", *FOUND, "session_ended"),
)
def read_history(
    request: AuthenticatedRequest, session_id: UUID, since: str = "", until: str = ""
) -> HistoryOut:
    """After the version `since`, or from the start, up to `until`, or now.

    A process that rejoins a session uses it to tell a file that is behind from one that was edited.
    """
    session = own_session(request, session_id)
    _ensure_not_erased(session)
    first = _snapshot(session, since) if since else None
    last = _snapshot(session, until) if until else session.workspace
    return HistoryOut.of(past_files.between(session, first, last), last, session)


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


def _archive(entries: Sequence[Entry], session: Session) -> StreamingHttpResponse:
    archive = archives.pack(_readable(entries, session), TeamFiles(session.team_id))
    response = download(_gathered(archive), "files.tar")
    response["Content-Type"] = _TAR
    return response


def _gathered(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Each piece that is sent costs a change of thread, and a small file is three pieces."""
    waiting = bytearray()
    for piece in pieces:
        waiting += piece
        if len(waiting) >= _SENT_AT_ONCE:
            yield bytes(waiting)
            waiting.clear()
    yield bytes(waiting)


def _readable(entries: Sequence[Entry], session: Session) -> Iterable[Entry]:
    if not session.is_confidential:
        return entries
    readable: set[str] = set()
    for hashes in batched({entry.sha256 for entry in entries}):
        readable.update(session.files.filter(sha256__in=hashes).values_list("sha256", flat=True))
    return [entry for entry in entries if entry.sha256 in readable]


def _ensure_not_erased(session: Session) -> None:
    """Erasure empties the workspace, which a folder must not take for deletions to follow."""
    if session.ended_at and session.erasures.exists():
        raise SessionEnded("The session has ended, and its workspace was erased.")


def _version(session: Session, version: str) -> Manifest:
    return _snapshot(session, version).manifest if version else Manifest()


def _snapshot(session: Session, version: str) -> Snapshot:
    if re.fullmatch(r"[0-9]{1,18}", version) and (
        found := Snapshot.kept_by(session.id, int(version))
    ):
        return found
    raise Http404
