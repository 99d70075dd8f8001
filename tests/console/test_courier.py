import pytest
from django.utils import timezone

from approvals.access import System
from approvals.actions import decisions, notifications, submissions
from approvals.models import Delivery, Request
from console import courier


@pytest.mark.parametrize(
    "settle",
    [
        lambda cast, request: decisions.approve(request, cast.rita, request.verdict.digest),
        lambda cast, request: decisions.reject(request, cast.rita, request.verdict.digest),
        lambda cast, request: submissions.withdraw(request),
        lambda cast, request: Request.objects.filter(id=request.id).update(deadline=timezone.now()),
    ],
    ids=["approved", "rejected", "withdrawn", "overdue"],
)
def test_nobody_is_called_to_a_request_that_no_longer_waits(cast, monkeypatch, settle):
    sent = []
    monkeypatch.setattr(courier, "_post_signed", lambda each, _: sent.append(each.request) or "")
    options = {"secret": "whsec_", "escalations_only": False}
    notifications.add_destination(cast.team, "pager", "unused", System.OPERATOR, **options)
    settled, waiting = cast.submit(), cast.submit(session=cast.open_session())
    due = list(Delivery.objects.select_related("request"))

    settle(cast, settled)
    for delivery in due:
        courier.Courier("").deliver(delivery)

    assert sent == [waiting]
    assert not Delivery.objects.exists()
