"""Every row of many requests, in a fixed number of queries."""

from collections.abc import Collection
from dataclasses import dataclass, field
from uuid import UUID

from approvals.models import Decision, Execution, Rehearsal, Request, Revision, SpotCheck, Verdict


@dataclass
class Bundle:
    request: Request
    revisions: list[Revision] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    execution: Execution | None = None
    rehearsals: list[Rehearsal] = field(default_factory=list)
    spot_checks: list[SpotCheck] = field(default_factory=list)

    @property
    def runs(self) -> list[Execution | Rehearsal]:
        return [*self.rehearsals, *filter(None, [self.execution])]


def bundles_of(request_ids: Collection[UUID]) -> list[Bundle]:
    requests = Request.objects.filter(id__in=request_ids).prefetch_related("session__token")
    bundles = {request.id: Bundle(request) for request in requests}
    own = {"request_id__in": list(bundles)}
    revisions = {each.id: each for each in Revision.objects.filter(**own)}
    for revision in revisions.values():
        bundles[revision.request_id].revisions.append(revision)
    found = Verdict.objects.filter(revision_id__in=revisions).select_related("workspace")
    verdicts = {
        each.id: each
        for each in found.prefetch_related("policy", "self_test__profile").order_by("id")
    }
    for verdict in verdicts.values():
        verdict.revision = revisions[verdict.revision_id]
        bundles[verdict.revision.request_id].verdicts.append(verdict)
    for decision in Decision.objects.filter(**own).select_related("reviewer"):
        bundles[decision.request_id].decisions.append(decision)
    for execution in Execution.objects.filter(**own).select_related("workspace"):
        bundles[execution.request_id].execution = execution
    for rehearsal in Rehearsal.objects.filter(**own).select_related("workspace", "reviewer"):
        bundles[rehearsal.request_id].rehearsals.append(rehearsal)
    for check in SpotCheck.objects.filter(**own).select_related("reviewer"):
        bundles[check.request_id].spot_checks.append(check)
    for rows in bundles.values():
        linked: list[Request | Decision | Execution | Rehearsal] = [rows.request, *rows.decisions]
        for row in (*linked, *rows.runs):
            if row.verdict_id in verdicts:
                row.verdict = verdicts[row.verdict_id]
    return list(bundles.values())
