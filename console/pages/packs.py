"""Evidence packs: asking for one, watching it being made, and downloading it."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import dateformat
from django.views.decorators.http import require_GET, require_POST, require_safe

from approvals import limits
from approvals.actions import stored_packs
from approvals.models import Event, EventKind, Task, Team, User
from approvals.queries.access import audits
from approvals.search.lookup import BY_POLICY, OUTCOMES, Search
from console.http.downloads import download
from console.pages.audit import audit_page, audited_teams
from console.pages.audit_filters import RequestFilters
from console.pages.frame import page
from console.pages.integrity import KEY_FILE
from console.templatetags.mayrun import category_label
from mayrun_verify import claims

PACKS_LISTED = 50


@dataclass
class PackView:
    task: Task

    @cached_property
    def search(self) -> Search | None:
        return stored_packs.search_of(self.task)

    @property
    def file_name(self) -> str:
        return f"mayrun-pack-{self.task.asked_at:%Y-%m-%d}-{self.task.id.hex[:6]}.zip"

    @cached_property
    def teams(self) -> list[str]:
        return sorted(Team.objects.filter(id__in=self.task.team_ids).values_list("name", flat=True))

    @property
    def period(self) -> str:
        if not self.search:
            return "Erased search"
        days = (self.search.since, self.search.until)
        since, until = (each and dateformat.format(each, "j M Y") for each in days)
        if since and until:
            return f"{since} to {until}" if since != until else f"{since}"
        return f"From {since}" if since else f"Until {until}" if until else "All time"

    @property
    def filters(self) -> list[tuple[str, str]]:
        if not (search := self.search):
            return []
        asked = {
            "Search": search.text,
            "File opened" if search.opened else "File": search.file,
            "Session": search.session,
            "Agent": search.agent,
            "Reviewer": "The policy" if search.reviewer == BY_POLICY else search.reviewer,
            "Outcome": OUTCOMES.get(search.outcome, ""),
            "Finding": search.finding and category_label(search.finding),
        }
        return [(label, value) for label, value in asked.items() if value]

    @property
    def proves(self) -> list[str]:
        return claims.proves(claims.scope_of(self.search.filters)) if self.search else []

    @property
    def does_not_prove(self) -> list[str]:
        return claims.does_not_prove(claims.scope_of(self.search.filters)) if self.search else []

    @property
    def kept_until(self) -> datetime | None:
        is_kept = self.task.state == Task.State.DONE
        return self.task.ended_at + limits.TASK_LIFETIME if is_kept and self.task.ended_at else None

    @cached_property
    def key_event(self) -> Event | None:
        """Of the key that signed it, which may have been retired since."""
        adopted = Event.objects.filter(kind=EventKind.KEY_ADOPTED)
        return adopted.filter(at__lte=self.task.ended_at).last() if self.kept_until else None


@require_safe
@page
def listing(http: HttpRequest, user: User) -> HttpResponse:
    newest = _own(user).order_by("-asked_at")
    # However many have failed since, each that counts against a limit is there to delete.
    tasks = [
        *newest.filter(state__in=Task.KEPT),
        *newest.exclude(state__in=Task.KEPT)[:PACKS_LISTED],
    ]
    tasks.sort(key=lambda task: task.asked_at, reverse=True)
    return audit_page(http, "packs", {"packs": list(map(PackView, tasks)), "limits": limits})


@require_POST
@page
def make(http: HttpRequest, user: User) -> HttpResponse:
    search = RequestFilters(http.GET, audited_teams(user)).search()
    return redirect("pack", stored_packs.ask(search, user).id)


@require_safe
@page
def show(http: HttpRequest, user: User, task_id: UUID) -> HttpResponse:
    task = get_object_or_404(_own(user), id=task_id)
    context = {"pack": PackView(task), "task": task, "is_allowed": audits(user, task.team_ids)}
    return audit_page(http, "pack", context | {"key_file": KEY_FILE})


@require_POST
@page
def again(http: HttpRequest, user: User, task_id: UUID) -> HttpResponse:
    task = get_object_or_404(_own(user), id=task_id)
    return redirect("pack", stored_packs.ask_again(task, user).id)


@require_POST
@page
def discard(http: HttpRequest, user: User, task_id: UUID) -> HttpResponse:
    stored_packs.discard(get_object_or_404(_own(user), id=task_id))
    return redirect("pack", task_id)


@require_GET
@page
def file(http: HttpRequest, user: User, task_id: UUID) -> StreamingHttpResponse:
    task = get_object_or_404(_own(user), id=task_id)
    chunks = stored_packs.download(task, user)
    return download(chunks, PackView(task).file_name, task.result["bytes"])


def _own(user: User) -> QuerySet[Task]:
    audited_teams(user)
    return Task.of(user).filter(kind__in=Task.PACKS)
