import pytest

from approvals.actions import decisions
from approvals.models import Status
from approvals.models.status import MOVES, NOT_STARTED, OPEN


def reachable(start, without=None):
    found, new = set(), {start}
    while new:
        found |= new
        new = {to for origin in new for to in MOVES.get(origin, ())} - found - {without}
    return found


def test_a_rejected_request_cannot_be_moved_to_approved(cast):
    request = cast.submit()
    decisions.reject(request, cast.rita, request.verdict.digest)

    with pytest.raises(ValueError, match="cannot move from rejected to approved"):
        request.move(Status.PENDING, Status.REJECTED, to=Status.APPROVED)

    request.refresh_from_db()
    assert request.status == Status.REJECTED


def test_every_state_can_be_reached_and_only_open_ones_can_be_left():
    assert reachable(Status.HELD) == set(Status)
    assert MOVES.keys() == set(OPEN)


def test_nothing_runs_without_an_approval_or_runs_again():
    assert Status.RUNNING not in reachable(Status.HELD, without=Status.APPROVED)
    assert not reachable(Status.RUNNING) & set(NOT_STARTED)
    assert [origin for origin in MOVES if Status.RUNNING in MOVES[origin]] == [Status.QUEUED]
