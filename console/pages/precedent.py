"""How the same code was decided before: by whom, when and why."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from uuid import UUID

from django.db.models import F

from approvals.models import (
    Decision,
    ReleaseDecision,
    Request,
    Revision,
    Session,
    SpotCheck,
    Verdict,
)
from approvals.queries import precedents
from approvals.queries.masks import Mask

WARNINGS_IN_VIEW = 2
RULINGS_LISTED = 10


class Kind(StrEnum):
    """The gravest first. Each follows a count."""

    REJECTED = "rejected"
    FLAGGED = "flagged in a spot check"
    DISCARDED = "with a discarded result"
    EDITED = "edited first"
    APPROVED = "approved"


_DEEDS = {
    Kind.REJECTED: "rejected this code",
    Kind.FLAGGED: "flagged this code in a spot check",
    Kind.DISCARDED: "discarded a result of this code",
    Kind.EDITED: "edited this code in review",
    Kind.APPROVED: "approved this code",
}


@dataclass(frozen=True)
class Ruling:
    kind: Kind
    request_id: UUID
    by: str
    at: datetime
    reason: str = ""
    # The event of a click that decided several, and how many others that were.
    group: int | None = None
    others: int = 0
    session: Session | None = None

    @property
    def deed(self) -> str:
        return _DEEDS[self.kind]

    @property
    def is_warning(self) -> bool:
        return self.kind is not Kind.APPROVED


class Precedent:
    def __init__(self, request: Request, mask: Mask) -> None:
        self._request, self._mask = request, mask

    @property
    def version(self) -> object:
        """It sits above the code, which must not move as it is read. So only an edit redraws it."""
        return self._request.verdict_id

    @property
    def in_view(self) -> list[Ruling]:
        warnings = sum(each.is_warning for each in self._listed)
        return self._listed[: min(warnings, WARNINGS_IN_VIEW) or 1]

    @property
    def folded(self) -> list[Ruling]:
        return self._listed[len(self.in_view) :]

    @cached_property
    def summary(self) -> str:
        """Empty if the one ruling in view says it all."""
        requests = Counter(kind for kind, _ in {(r.kind, r.request_id) for r in self._rulings})
        counts = [(requests[kind], str(kind)) for kind in Kind] + self._unreviewed
        if len(self._listed) == 1 and not any(count for count, _ in self._unreviewed):
            return ""
        return ", ".join(f"{count:,} {words}" for count, words in counts if count)

    @property
    def latest_counted(self) -> int | None:
        return precedents.REQUESTS_READ if self._earlier.is_partial else None

    @cached_property
    def _earlier(self) -> precedents.Earlier:
        check = getattr(self._request, "spot_check", None)
        if self._request.is_open or (check and check.is_fine is None):
            return precedents.with_the_same_code(self._request)
        return precedents.Earlier([], is_partial=False)

    @cached_property
    def _rulings(self) -> list[Ruling]:
        """The gravest first, and of those the latest."""
        found = list(_rulings_on(self._earlier.revisions)) if self._earlier.revisions else []
        return sorted(found, key=lambda each: (list(Kind).index(each.kind), -each.at.timestamp()))

    @cached_property
    def _listed(self) -> list[Ruling]:
        """One for each click, with its reason masked as its own request's page would."""
        clicks: dict[object, list[Ruling]] = {}
        for ruling in self._rulings:
            clicks.setdefault(ruling.group or ruling, []).append(ruling)
        listed = list(clicks.values())[:RULINGS_LISTED]
        ids = [first.request_id for first, *_ in listed]
        requests = Request.objects.select_related("session__token").in_bulk(ids)
        rulings = []
        for first, *others in listed:
            session = requests[first.request_id].session
            reason = Mask(session, self._mask.policy).words(first.reason)
            rulings.append(replace(first, reason=reason, others=len(others), session=session))
        return rulings

    @cached_property
    def _unreviewed(self) -> list[tuple[int, str]]:
        verdicts = Verdict.objects.filter(revision__in=self._earlier.revisions)
        rows = list(
            verdicts.filter(revision__editor=None).values_list("answer", "network", "standing")
        )
        answers = Counter(answer for answer, hosts, standing in rows if not (hosts or standing))
        return [
            (sum(bool(standing) for *_, standing in rows), "under a standing approval"),
            (answers["allow"], "allowed by policy"),
            (answers["deny"], "denied by policy"),
        ]


def _rulings_on(revisions: list[int]) -> Iterator[Ruling]:
    vote = ("request", "reviewer__name", "decided_at", "reason")
    decisions = Decision.objects.filter(verdict__revision__in=revisions)
    for approved, *row in decisions.values_list("approved", *vote, "group"):
        yield Ruling(Kind.APPROVED if approved else Kind.REJECTED, *row)
    discards = ReleaseDecision.objects.filter(request__verdict__revision__in=revisions)
    for approved, *row in discards.values_list("approved", *vote):
        if not approved:
            yield Ruling(Kind.DISCARDED, *row)
    checks = SpotCheck.objects.filter(request__verdict__revision__in=revisions)
    check = ("request", "reviewer__name", "answered_at", "reason")
    for is_fine, *row in checks.values_list("is_fine", *check):
        if is_fine is False:
            yield Ruling(Kind.FLAGGED, *row)
    edited = Revision.objects.filter(id__in=revisions).exclude(request__verdict__revision=F("id"))
    edit = ("request__verdict__revision__editor__name", "request__verdict__revision__created_at")
    for request_id, editor, at in edited.values_list("request", *edit):
        if editor:
            yield Ruling(Kind.EDITED, request_id, editor, at)
