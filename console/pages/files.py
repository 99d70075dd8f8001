"""A request's files. They are named by position, since a path can hold any character."""

import re
from collections.abc import Sequence
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_http_methods, require_safe

from approvals.actions import disclosures, previews
from approvals.files.encodings import UTF16_MARKS
from approvals.files.store import Files, SharedFiles, TeamFiles
from approvals.models import Execution, Request, Run, User
from approvals.queries import datasets, reveals
from approvals.queries.access import readable_requests
from approvals.queries.masks import Mask
from approvals.queries.previews import progress_of
from console.http.downloads import download
from console.pages.frame import is_fragment, page
from console.pages.previews import TEXT_BYTES, needs_a_sandbox, preview_from, preview_of
from console.pages.result_view import ResultView
from sandbox.manifest import Entry
from sandbox.profiles import MIB

# Of a file that is downloaded, this much is read for masked values.
CHECKED_BYTES = 16 * MIB

# A POST to the same address gives the real values.
_get_or_reveal = require_http_methods(["GET", "HEAD", "POST"])


@_get_or_reveal
@page
def workspace_file(http: HttpRequest, user: User, request_id: UUID, index: int) -> HttpResponseBase:
    request = get_object_or_404(readable_requests(user), id=request_id)
    files = request.verdict.workspace.manifest.files if request.verdict else ()
    return _send(http, user, request, _at(files, index), index, "workspace")


@_get_or_reveal
@page
def dataset_file(http: HttpRequest, user: User, request_id: UUID, index: int) -> HttpResponseBase:
    """Only one that the request may run."""
    request = get_object_or_404(readable_requests(user).exclude(verdict=None), id=request_id)
    assert request.verdict
    if (entry := datasets.programs_under(request.verdict, request.session).get(index)) is None:
        raise Http404
    return _send(http, user, request, entry, index, "dataset")


@_get_or_reveal
@page
def changed_file(
    http: HttpRequest, user: User, request_id: UUID, index: int, rehearsal_id: UUID | None = None
) -> HttpResponseBase:
    request = get_object_or_404(readable_requests(user), id=request_id)
    entries = [change.entry for change in _run(request, rehearsal_id).file_changes]
    return _send(http, user, request, _at(entries, index), index, "changes", rehearsal_id)


@_get_or_reveal
@page
def output(
    http: HttpRequest, user: User, request_id: UUID, rehearsal_id: UUID | None = None
) -> HttpResponseBase:
    request = get_object_or_404(readable_requests(user), id=request_id)
    if not (run := _run(request, rehearsal_id)).output_sha256:
        raise Http404
    if http.method == "POST":
        disclosures.reveal_file(request, user, "output", None, rehearsal_id)
        return download(TeamFiles(request.team_id).chunks(run.output_sha256), "output.txt")
    disclosures.note_download(request, user, "output", None, rehearsal_id)
    return download(iter([Mask(request.session).whole_output(run)]), "output.txt")


@require_safe
@page
def effects(http: HttpRequest, user: User, request_id: UUID) -> HttpResponseBase:
    start = http.GET.get("start", "0")
    if not re.fullmatch(r"[0-9]{1,9}", start):
        raise Http404
    shown = _held_result(user, request_id).page(int(start))
    return render(http, "request/changes.html", {"page": shown})


@require_safe
@page
def effect(http: HttpRequest, user: User, request_id: UUID, index: int) -> HttpResponseBase:
    result = _held_result(user, request_id)
    if (shown := next((each for each in result.changes if each.index == index), None)) is None:
        raise Http404
    disclosures.note_download(result.request, user, "changes", index, None)
    urls = {"before_url": shown.before_url, "after_url": shown.after_url}
    return render(http, "request/effect.html", {"effect": shown.effect} | urls)


def _held_result(user: User, request_id: UUID) -> ResultView:
    held = readable_requests(user).exclude(held_result=None)
    request = get_object_or_404(held, id=request_id)
    return ResultView(request, user, Mask(request.session))


def _run(request: Request, rehearsal_id: UUID | None) -> Run:
    if rehearsal_id:
        return get_object_or_404(request.rehearsals, id=rehearsal_id)
    return get_object_or_404(Execution, request=request)


def _at(entries: Sequence[Entry], index: int) -> Entry:
    if index >= len(entries):
        raise Http404
    return entries[index]


def _send(
    http: HttpRequest,
    user: User,
    request: Request,
    entry: Entry,
    index: int,
    part: str,
    rehearsal_id: UUID | None = None,
) -> HttpResponseBase:
    """A click on the page previews the file. The plain address downloads it."""
    files = SharedFiles() if part == "dataset" else TeamFiles(request.team_id)
    mask = Mask(request.session)
    name = mask.data(entry.path)
    if http.method == "POST":
        disclosures.reveal_file(request, user, part, index, rehearsal_id)
        return download(files.chunks(entry.sha256), entry.path, entry.size)
    if not is_fragment(http) and _holds_masked_values(entry, files, mask):
        refusal = {
            "item": request,
            "name": name,
            "may_reveal": reveals.may_reveal_in(user, request),
        }
        return render(http, "request/masked_file.html", refusal, status=403)
    disclosures.note_download(request, user, part, index, rehearsal_id)
    if not is_fragment(http):
        return download(files.chunks(entry.sha256), name, entry.size)
    is_run = bool(request.verdict and entry.sha256 in request.verdict.modules)
    # An open sheet asks again with this, until a sandbox has read the file.
    is_waiting = "waiting" in http.GET
    progress = progress_of(request, entry.sha256) if is_waiting else None
    if progress or (not is_run and needs_a_sandbox(entry, files)):
        preview = preview_from(progress or previews.ask(request, entry), mask)
    else:
        must_decide = is_run and reveals.must_decide(user, request)
        preview = preview_of(entry, files, mask, is_run=is_run, must_decide=must_decide)
    if is_waiting and preview.is_awaited:
        return HttpResponse(status=204)
    context = {"entry": entry, "name": name, "preview": preview, "url": http.path}
    return render(http, f"request/{'preview_body' if is_waiting else 'preview'}.html", context)


def _holds_masked_values(entry: Entry, files: Files, mask: Mask) -> bool:
    """Only text is read, so a workbook or a picture counts as having none."""
    with files.open(entry.sha256) as stored:
        start = stored.read(TEXT_BYTES)
        is_text = b"\0" not in start or start.startswith(UTF16_MARKS)
        return is_text and mask.hides_any(start + stored.read(CHECKED_BYTES - TEXT_BYTES))
