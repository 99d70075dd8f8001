from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.actions import deadlines, decisions, people, submissions
from approvals.errors import Conflict, Forbidden, TooLarge
from approvals.models import Decision, Request
from approvals.queries.access import System
from approvals.queries.answers import message_for
from tests.rig.cast import fresh


def make_overdue(request):
    Request.objects.filter(id=request.id).update(deadline=timezone.now() - timedelta(seconds=1))


def test_the_second_reviewer_is_told_who_decided_first(cast):
    request = cast.submit()
    on_rajs_page = fresh(request)
    decisions.reject(request, cast.rita, request.verdict.digest, "Not needed.")

    with pytest.raises(Conflict, match="rita already rejected"):
        decisions.approve(on_rajs_page, cast.raj, request.verdict.digest)

    assert fresh(request).status == "rejected"


def test_a_decision_must_name_the_digest_that_its_page_showed(cast):
    request = cast.submit()

    with pytest.raises(Conflict, match="not the code that your page showed"):
        decisions.approve(request, cast.rita, "0" * 64)


@pytest.mark.parametrize("who", ["otto", "outsider", "token"])
def test_only_the_teams_reviewers_decide(cast, who):
    request = cast.submit()

    with pytest.raises(Forbidden):
        decisions.approve(request, getattr(cast, who), request.verdict.digest)


def test_a_disabled_reviewer_cannot_decide(cast):
    request = cast.submit()
    people.set_active(cast.rita, False, System.OPERATOR)

    with pytest.raises(Forbidden):
        decisions.approve(request, cast.rita, request.verdict.digest)


def test_a_request_waits_fifteen_minutes_by_default(cast):
    request = cast.submit()

    assert request.deadline - request.verdict.judged_at == timedelta(minutes=15)


def test_an_overdue_request_cannot_be_approved_even_before_it_is_swept(cast):
    request = cast.submit()
    make_overdue(request)

    with pytest.raises(Conflict, match="expired"):
        decisions.approve(request, cast.rita, request.verdict.digest)


def test_an_expiry_is_not_reported_as_a_persons_refusal(cast):
    request = cast.submit()
    make_overdue(request)

    deadlines.enforce()

    assert fresh(request).status == "expired"
    assert "Nobody rejected it" in message_for(fresh(request))


def test_an_unused_approval_lapses(cast):
    request = cast.approved()
    make_overdue(request)

    deadlines.enforce()

    assert fresh(request).status == "lapsed"


def test_a_withdrawn_request_cannot_be_approved(cast):
    request = cast.submit()
    submissions.withdraw(request)

    with pytest.raises(Conflict, match="withdrawn"):
        decisions.approve(request, cast.rita, request.verdict.digest)


def test_an_overlong_reason_decides_nothing(cast):
    request = cast.submit()

    with pytest.raises(TooLarge, match="4,000"):
        decisions.reject(request, cast.rita, request.verdict.digest, "x" * 4001)

    assert fresh(request).status == "pending"


def test_a_decision_that_cannot_be_recorded_does_not_happen(cast, monkeypatch):
    request = cast.submit()

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("approvals.actions.writing.record", full_disk)
    with pytest.raises(OSError, match="No space"):
        decisions.approve(request, cast.rita, request.verdict.digest)

    assert fresh(request).status == "pending"
    assert not Decision.objects.exists()
