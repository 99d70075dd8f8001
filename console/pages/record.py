"""A request told for someone who does not program, the receipts that prove it, and notebooks."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_GET, require_http_methods, require_safe

from approvals.actions import disclosures
from approvals.models import User
from approvals.queries import history
from approvals.queries.access import Permission, may, readable_requests, readable_sessions
from console.http.downloads import download
from console.pages.frame import page
from console.pages.listing import main_findings
from console.pages.request_view import RequestView, whole_requests


@require_safe
@page
def request_record(http: HttpRequest, user: User, request_id: UUID) -> HttpResponse:
    request = get_object_or_404(whole_requests(user), id=request_id)
    view, first = RequestView(request, user), request.first_verdict
    findings = view.code_mask.findings(first.findings) if first else []
    context = {
        "view": view,
        "first": first,
        "first_findings": first and main_findings(first.revision.blocks, findings),
        "reversal": history.reversals(request.session).get(str(request.id)),
        "erasure": getattr(request, "erasure", None),
        "may_read_rules": may(user, Permission.AUDIT, request.team_id),
        "may_erase": may(user, Permission.ADMINISTER, request.team_id),
    }
    return render(http, "audit/record.html", context)


@require_http_methods(["GET", "POST"])
@page
def request_receipt(http: HttpRequest, user: User, request_id: UUID) -> StreamingHttpResponse:
    request = get_object_or_404(readable_requests(user), id=request_id)
    chunks = disclosures.issue_receipt(request.session, request, user, whole=http.method == "POST")
    return download(chunks, f"request-{request.id}.receipt.json")


@require_http_methods(["GET", "POST"])
@page
def session_receipt(http: HttpRequest, user: User, session_id: UUID) -> StreamingHttpResponse:
    session = get_object_or_404(readable_sessions(user), id=session_id)
    chunks = disclosures.issue_receipt(session, None, user, whole=http.method == "POST")
    return download(chunks, f"session-{session.id}.receipt.json")


@require_GET
@page
def notebook(http: HttpRequest, user: User, session_id: UUID) -> StreamingHttpResponse:
    session = get_object_or_404(readable_sessions(user), id=session_id)
    return download(disclosures.export_notebook(session, user), f"session-{session.id}.ipynb")
