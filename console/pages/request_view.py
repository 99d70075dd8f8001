"""All that a request's page shows, worked out only when a template asks for it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from django.db.models import QuerySet
from django.template.loader import render_to_string

from approvals.access import Permission, may, teams_where
from approvals.models import Decision, Event, Execution, Request, User
from approvals.policy.findings import Finding
from approvals.text import head_and_tail
from console.downloads import picture_type
from console.pages import story
from console.pages.listing import Listing, listings
from sandbox.manifest import ChangeKind, Entry

OUTPUT_LENGTH = 100_000
FILES_LISTED = 200
PICTURES_SHOWN = 12


def readable_requests(user: User) -> QuerySet[Request]:
    requests = Request.objects.filter(team__in=teams_where(user, Permission.READ))
    return requests.select_related("team", "session__token__owner", "verdict", "execution")


@dataclass(frozen=True)
class ListedFile:
    index: int
    entry: Entry
    label: str

    @property
    def exists(self) -> bool:
        return self.label != ChangeKind.DELETED


@dataclass(frozen=True)
class FileList:
    listed: list[ListedFile]
    total: int

    @property
    def unlisted(self) -> int:
        return self.total - len(self.listed)


class RequestView:
    def __init__(self, request: Request, user: User) -> None:
        self.request = request
        self.session = request.session
        self.verdict = request.verdict
        self.execution: Execution | None = getattr(request, "execution", None)
        self._user = user

    @cached_property
    def versions(self) -> dict[str, str]:
        """For each live region, a value that changes when the region has to be drawn again."""
        request, execution = self.request, self.execution
        stage = (request.status, request.verdict_id, execution and execution.stopped_by)
        depends_on = {
            "heading": (stage, request.is_open and request.agent_waits),
            "code": request.verdict_id,
            "conditions": request.verdict_id,
            "outcome": (stage, execution and execution.live_output),
            "trail": stage,
            "decision": (stage, self.may_review, request.team.paused_by),
        }
        return {
            region: hashlib.sha256(repr(state).encode()).hexdigest()[:12]
            for region, state in depends_on.items()
        }

    def render(self, region: str) -> str:
        return render_to_string(f"request/{region}.html", {"view": self})

    @cached_property
    def may_review(self) -> bool:
        return may(self._user, Permission.REVIEW, self.request.team_id)

    @cached_property
    def findings(self) -> list[Finding]:
        return self.verdict.findings if self.verdict else []

    @property
    def first_of_each_category(self) -> list[Finding]:
        return sorted({finding.category: finding for finding in reversed(self.findings)}.values())

    @cached_property
    def listings(self) -> list[Listing]:
        return listings(self.request.revision.blocks, self.findings, anchor="line-")

    @cached_property
    def decisions(self) -> list[Decision]:
        return list(self.request.decisions.select_related("reviewer"))

    @cached_property
    def workspace(self) -> FileList:
        files = self.verdict.workspace.manifest.files if self.verdict else ()
        inputs = set(self.session.inputs.manifest.files) if self.session.inputs else set()
        listed = [
            ListedFile(index, entry, "input" if entry in inputs else "from a run")
            for index, entry in enumerate(files[:FILES_LISTED])
        ]
        return FileList(listed, len(files))

    @cached_property
    def changes(self) -> FileList:
        changes = self.execution.file_changes if self.execution else []
        listed = [
            ListedFile(index, change.entry, change.kind)
            for index, change in enumerate(changes[:FILES_LISTED])
        ]
        return FileList(listed, len(changes))

    @property
    def pictures(self) -> list[ListedFile]:
        files = self.changes.listed
        return [f for f in files if f.exists and picture_type(f.entry.path)][:PICTURES_SHOWN]

    @cached_property
    def output(self) -> str:
        if self.execution is None:
            return ""
        return head_and_tail(self.execution.live_output or self.execution.output, OUTPUT_LENGTH)

    @property
    def trail(self) -> list[story.Told]:
        events = Event.objects.filter(request_id=self.request.id)
        return story.tell(events.prefetch_related("contents"))
