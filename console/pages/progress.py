"""How far a pack or a verification is. Its page asks until the task ends, and then reloads."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_GET
from django_htmx.http import HttpResponseClientRefresh

from approvals.models import Task, User
from console.pages.audit import audited_teams
from console.pages.frame import page


@require_GET
@page
def progress(http: HttpRequest, user: User, task_id: UUID) -> HttpResponse:
    audited_teams(user)
    task = get_object_or_404(Task.of(user).defer("asked"), id=task_id)
    if not task.is_open:
        return HttpResponseClientRefresh()
    return render(http, "audit/progress_line.html", {"task": task})
