"""A request's files. They are named by position, since a path can hold any character."""

from collections.abc import Sequence
from uuid import UUID

from django.http import Http404, HttpRequest, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from approvals.actions import disclosures
from approvals.models import Execution, Request, User
from approvals.store import TeamFiles
from console.downloads import download
from console.pages.frame import page
from console.pages.request_view import readable_requests
from sandbox.manifest import Entry


@require_safe
@page
def workspace_file(
    http: HttpRequest, user: User, request_id: UUID, index: int
) -> StreamingHttpResponse:
    request = get_object_or_404(readable_requests(user), id=request_id)
    files = request.verdict.workspace.manifest.files if request.verdict else ()
    return _send(request, user, "workspace", files, index)


@require_safe
@page
def changed_file(
    http: HttpRequest, user: User, request_id: UUID, index: int
) -> StreamingHttpResponse:
    request = get_object_or_404(readable_requests(user), id=request_id)
    changes = get_object_or_404(Execution, request=request).file_changes
    return _send(request, user, "changes", [change.entry for change in changes], index)


@require_safe
@page
def output(http: HttpRequest, user: User, request_id: UUID) -> StreamingHttpResponse:
    request = get_object_or_404(readable_requests(user), id=request_id)
    execution = get_object_or_404(Execution.objects.exclude(output_sha256=""), request=request)
    disclosures.note_download(request, user, "output")
    return download(TeamFiles(request.team_id).chunks(execution.output_sha256), "output.txt")


def _send(
    request: Request, user: User, part: str, entries: Sequence[Entry], index: int
) -> StreamingHttpResponse:
    if index >= len(entries):
        raise Http404
    entry = entries[index]
    disclosures.note_download(request, user, part, index)
    return download(TeamFiles(request.team_id).chunks(entry.sha256), entry.path, entry.size)
