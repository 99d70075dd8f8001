"""The earlier requests of a team that had the same code. Erased code is the same as no other."""

from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q

from approvals.models import Request, Revision, Status

# A job can repeat its code without end, so only the latest are read.
REQUESTS_READ = 500
# Among so many of the team's latest rejections, one of this code is found however old it is.
REJECTIONS_READ = 5_000


class Earlier(NamedTuple):
    revisions: list[int]
    # Whether there are older ones, of which only rejections are among these.
    is_partial: bool


def with_the_same_code(request: Request) -> Earlier:
    if not (sha256 := request.revision.sha256):
        return Earlier([], is_partial=False)
    # A yes to other datasets is no precedent. A no is still worth a warning.
    is_alike = Q(session__datasets=request.session.datasets) | Q(status=Status.REJECTED)
    ours = Request.objects.filter(is_alike, id=OuterRef("request"), team_id=request.team_id)
    # With a join, SQLite would go through all of the team's requests, and then sort them.
    settled = Revision.objects.filter(
        Exists(ours.exclude(status__in=(Status.HELD, Status.PENDING))), sha256=sha256
    ).exclude(request=request)
    latest = list(settled.order_by("-id").values_list("id", flat=True)[: REQUESTS_READ + 1])
    if len(latest) <= REQUESTS_READ:
        return Earlier(latest, is_partial=False)
    rejected = Request.objects.filter(team_id=request.team_id, status=Status.REJECTED)
    codes = rejected.order_by("-submitted_at").values_list(
        "verdict__revision", "verdict__revision__sha256"
    )
    found = [revision for revision, code in codes[:REJECTIONS_READ] if code == sha256]
    return Earlier(list({*latest[:REQUESTS_READ], *found[:REQUESTS_READ]}), is_partial=True)
