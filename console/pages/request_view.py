"""All that a request's page shows, worked out only when a template asks for it."""

import hashlib
import re
from functools import cached_property
from pathlib import PurePosixPath

from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.urls import reverse

from approvals.models import (
    Decision,
    Event,
    Execution,
    PolicyVersion,
    Request,
    SpotCheck,
    Status,
    User,
)
from approvals.models.executions import written_by
from approvals.policy.findings import Category, Finding, Harm
from approvals.policy.reach import is_unsure
from approvals.policy.results import covered_by
from approvals.queries import datasets, obstacles, reveals, standing
from approvals.queries.access import Permission, may, readable_requests
from approvals.queries.groups import case_of
from approvals.queries.masks import Mask
from console.pages import comparisons, story
from console.pages.changes import OWNERS
from console.pages.discussion import Discussion
from console.pages.exchange import Exchange
from console.pages.group_view import GroupView
from console.pages.inbox import Tab
from console.pages.listing import (
    CodeMask,
    Listing,
    ShownCell,
    length_of,
    listings,
    main_findings,
    shown_cells,
)
from console.pages.precedent import Precedent
from console.pages.presence import Presence
from console.pages.result_view import ResultView
from console.pages.run_view import (
    FILES_LISTED,
    FileList,
    ListedFile,
    OpenedView,
    RunView,
    TrafficView,
)
from sandbox.blocks import Block
from sandbox.manifest import Entry, Owner

LINES_IN_VIEW = 15
COVERED_IN_VIEW = 4
# Characters of code. Each live update masks them again.
QUICKLY_MASKED = 10_000
# The worst first.
_HARMS = {
    Harm.DELETION: "delete",
    Harm.REPACKING: "pack or unpack",
    Harm.EMPTYING: "empty",
    Harm.CONTENT | Harm.MOVE: "change or move",
    Harm.CONTENT: "change",
    Harm.MOVE: "move",
    Harm.PERMISSIONS: "set the permissions of",
}


def whole_requests(user: User) -> QuerySet[Request]:
    """With the rows that a page would otherwise read one by one."""
    parts = ("revision__editor", "policy", "self_test__profile", "workspace")
    return readable_requests(user).select_related(
        "erasure", "session__inputs", *(f"verdict__{part}" for part in parts)
    )


class RequestView:
    def __init__(self, request: Request, user: User) -> None:
        self.request = request
        self.session = request.session
        self.verdict = request.verdict
        self.execution: Execution | None = getattr(request, "execution", None)
        self.mask = Mask(request.session)
        self._user = user

    @cached_property
    def must_decide(self) -> bool:
        return reveals.must_decide(self._user, self.request)

    @cached_property
    def code_mask(self) -> CodeMask:
        return CodeMask(self.mask, self.must_decide)

    @cached_property
    def blocks(self) -> list[Block]:
        return self.code_mask.blocks(self.request.revision.blocks)

    @cached_property
    def versions(self) -> dict[str, str]:
        """For each live region, a value that changes when the region has to be drawn again."""
        request, execution = self.request, self.execution
        stage = (request.status, request.verdict_id, execution and execution.stopped_by)
        votes, check = len(self.decisions), self.spot_check and self.spot_check.is_fine
        rehearsal = self.rehearsal and (self.rehearsal.run.pk, self.rehearsal.stage)
        rehearsed, paused = (
            self.rehearsal and self.rehearsal.run.live_output,
            request.team.paused_by,
        )
        void = len(self.void_approvals) if votes and request.status == Status.PENDING else 0
        releases = self.result and (len(self.result.decisions), len(self.result.counted))
        routing = self.discussion.routing_version
        said = self.discussion.comments_version, self.exchange.version
        told = (votes, void, check, paused, releases, request.is_durable, request.collected_at)
        depends_on = {
            "heading": (stage, request.is_open and Presence.of(request), request.is_escalated),
            "group": self.group.version,
            "precedent": self.precedent.version,
            "exchange": self.exchange.version,
            "viewers": self.discussion.viewers_version,
            "discussion": self.discussion.version,
            "release": self.result and request.status,
            "stakes": (request.verdict_id, request.status == Status.PENDING, self.was_approved),
            "code": (request.verdict_id, self._shows_masked_code),
            "conditions": request.verdict_id,
            "outcome": (stage, execution and execution.live_output),
            "rehearsal": (stage, rehearsal, rehearsed, paused),
            "trail": (stage, votes, check, rehearsal, request.is_escalated, releases, said),
            "decision": (stage, told, self.may_review, routing),
        }
        return {
            region: hashlib.sha256(repr(state).encode()).hexdigest()[:12]
            for region, state in depends_on.items()
        }

    @property
    def _shows_masked_code(self) -> bool:
        """Other code looks the same after the decision, so its reader keeps their place."""
        if not self.must_decide:
            return False
        blocks = self.request.revision.blocks
        return length_of(blocks) > QUICKLY_MASKED or any(
            self.mask.words(block.code) != block.code for block in blocks
        )

    def render(self, region: str) -> str:
        return render_to_string(f"request/{region}.html", {"view": self})

    @property
    def tab(self) -> Tab:
        """The list that it is on."""
        if self.spot_check and self.spot_check.is_fine is None:
            return Tab.CHECKS
        return Tab.WAITING if self.request.needs_a_person else Tab.HISTORY

    @cached_property
    def group(self) -> GroupView:
        return GroupView(self.request, self.mask)

    @cached_property
    def precedent(self) -> Precedent:
        return Precedent(self.request, self.mask)

    @cached_property
    def exchange(self) -> Exchange:
        return Exchange(self.request)

    @cached_property
    def discussion(self) -> Discussion:
        return Discussion(self.request, self._user, self.mask)

    @cached_property
    def may_review(self) -> bool:
        return may(self._user, Permission.REVIEW, self.request.team_id)

    @cached_property
    def obstacle_to_approval(self) -> str:
        if self.verdict is None:
            return ""
        return obstacles.to_approval(self.request, self.verdict, self._user)

    @property
    def approval_seconds(self) -> int:
        assert self.verdict
        return int(self.request.approval_lifetime(self.verdict).total_seconds())

    @property
    def obstacle_to_standing(self) -> str:
        assert self.verdict
        return standing.obstacle(self.request, self.verdict, self._user)

    @property
    def stands_for_findings(self) -> bool:
        assert self.verdict
        return case_of(self.verdict, self.session).stands_for_findings

    @cached_property
    def obstacle_to_passing(self) -> str:
        return obstacles.to_passing(self.request, self._user)

    @cached_property
    def counted_approvals(self) -> list[Decision]:
        return list(obstacles.counted_approvals(self.request, self.verdict)) if self.verdict else []

    @property
    def void_approvals(self) -> list[Decision]:
        """For a request that still waits, so that all of its decisions are approvals."""
        return [each for each in self.decisions if each not in self.counted_approvals]

    @property
    def may_edit(self) -> bool:
        if self.verdict and obstacles.to_edit(self.request, self.verdict, self._user):
            return False
        policy = PolicyVersion.in_force(self.request.team_id)
        return not obstacles.is_barred_as_owner(self.request, policy, self._user)

    @property
    def obstacle_to_rehearsal(self) -> str:
        return obstacles.to_rehearsal(self.request, self.verdict) if self.verdict else ""

    @cached_property
    def spot_check(self) -> SpotCheck | None:
        return getattr(self.request, "spot_check", None)

    @cached_property
    def edit(self) -> comparisons.Comparison | None:
        return comparisons.with_the_agents_version(self.request, self.code_mask)

    @cached_property
    def last_attempt(self) -> comparisons.Comparison | None:
        return comparisons.with_the_last_attempt(self.request, self.code_mask)

    @property
    def earlier_cells(self) -> list[ShownCell]:
        kernel = self.verdict.kernel_state if self.verdict else None
        return shown_cells(kernel, self.code_mask) if kernel else []

    @cached_property
    def findings(self) -> list[Finding]:
        return self.code_mask.findings(self.verdict.findings) if self.verdict else []

    @property
    def main_findings(self) -> list[Finding]:
        return main_findings(self.request.revision.blocks, self.findings)

    @cached_property
    def findings_further_down(self) -> list[Finding]:
        """The last of each category, if it would take scrolling to see."""
        last = {finding.category: finding for finding in self.findings}
        return sorted(each for each in last.values() if each.block or each.line > LINES_IN_VIEW)

    @cached_property
    def listings(self) -> list[Listing]:
        return listings(self.request.team_id, self.blocks, self.findings, anchor="line-")

    @cached_property
    def decisions(self) -> list[Decision]:
        """Those on the code as it now stands."""
        return list(self.verdict.decisions.select_related("reviewer")) if self.verdict else []

    @cached_property
    def workspace(self) -> FileList:
        names = self.mask.names([entry.path for entry in self._files[:FILES_LISTED]])
        listed = [
            ListedFile(self._input_url(index), entry, name, OWNERS[entry.owner])
            for index, (entry, name) in enumerate(zip(self._files, names, strict=False))
        ]
        return FileList(listed, len(self._files))

    @property
    def modules(self) -> list[ListedFile]:
        """Workspace files that may run as part of the code. Those that a run left come first."""
        if not (self.verdict and self.verdict.modules):
            return []
        blocks = self.request.revision.blocks
        on_the_page = {hashlib.sha256(block.code.encode()).hexdigest() for block in blocks}
        loaded = set(self.verdict.modules) - on_the_page
        listed = [
            ListedFile(self._input_url(index), entry, self.mask.data(entry.path), "")
            for index, entry in enumerate(self._files if loaded else ())
            if entry.sha256 in loaded and entry.size
        ]
        return sorted(listed, key=lambda file: file.entry.owner is not Owner.SESSION)

    @property
    def dataset_programs(self) -> list[ListedFile]:
        """The datasets' files that may run. Those that the code names come first."""
        found = datasets.programs_under(self.verdict, self.session) if self.verdict else {}
        if not found:
            return []
        code = "\n".join(block.code for block in self.request.revision.blocks)
        words = set(re.findall(r"[\w-]+", code))
        names = self.mask.names([entry.path for entry in found.values()])
        listed = [
            ListedFile(reverse("dataset", args=[self.request.id, index]), entry, name, "")
            for (index, entry), name in zip(found.items(), names, strict=True)
        ]
        return sorted(listed, key=lambda file: PurePosixPath(file.entry.path).stem not in words)

    @property
    def is_unsure_of_modules(self) -> bool:
        return is_unsure(self.findings)

    @property
    def may_harm_files(self) -> bool:
        is_asked = self.verdict is not None and self.verdict.answer == "review"
        return is_asked and any(each.category is Category.DESTRUCTIVE for each in self.findings)

    @property
    def holds_other_changes(self) -> bool:
        assert self.verdict
        return self.verdict.policy.policy.verdict_for(Category.DESTRUCTIVE) != "allow"

    @property
    def was_approved(self) -> bool:
        return bool(self.execution) or self.request.status in (Status.APPROVED, Status.LAPSED)

    @cached_property
    def covered_files(self) -> list[tuple[str, list[str]]]:
        """Each harm that an approval allows, and to which of the user's files."""
        paths: dict[str, list[str]] = {words: [] for words in _HARMS.values()}
        for path, allowed in sorted(covered_by(self.findings).items()):
            paths[next(words for harm, words in _HARMS.items() if harm in allowed)].append(path)
        return [(words, self.mask.names(some)) for words, some in paths.items() if some]

    @property
    def covers_many(self) -> bool:
        return sum(len(paths) for _, paths in self.covered_files) > COVERED_IN_VIEW

    @cached_property
    def result(self) -> ResultView | None:
        is_held = hasattr(self.request, "held_result")
        return ResultView(self.request, self._user, self.mask) if is_held else None

    @cached_property
    def outcome(self) -> RunView | None:
        ran = self.execution and self.execution.started_at and not self.request.closed_at
        return (
            RunView(self.execution, self.mask, self.request.id) if self.execution and ran else None
        )

    @cached_property
    def answer_text(self) -> str:
        answer = self.request.answer
        return "\n".join(map(self.mask.given, filter(None, [answer.message, answer.output])))

    @property
    def is_confidential(self) -> bool:
        """A session can have become so after this run."""
        has_run = self.execution and self.execution.ended_at
        if has_run and not (self.result and self.result.held.holds_output):
            return False
        return self.session.is_confidential

    @property
    def answer_files(self) -> list[str]:
        given = written_by(self.execution.kept_changes if self.execution else ())
        return self.mask.names([entry.path for entry in given])

    @cached_property
    def opened(self) -> OpenedView | None:
        """None if it had no file to open."""
        run = self.execution
        has_files = run and run.ended_at and (self.workspace.total or self.session.datasets)
        return OpenedView(run, self.mask) if run and has_files else None

    @cached_property
    def traffic(self) -> TrafficView | None:
        run = self.execution
        return TrafficView(run) if run and run.ended_at and run.verdict.network else None

    @cached_property
    def rehearsal(self) -> RunView | None:
        latest = self.request.rehearsals.last()
        return RunView(latest, self.mask, self.request.id, latest.id) if latest else None

    @cached_property
    def _files(self) -> tuple[Entry, ...]:
        return self.session.manifest_at(self.verdict.workspace).files if self.verdict else ()

    def _input_url(self, index: int) -> str:
        return reverse("input", args=[self.request.id, index])

    @property
    def trail(self) -> list[story.Told]:
        events = Event.objects.filter(request_id=self.request.id)
        return story.tell(events.prefetch_related("contents"))
