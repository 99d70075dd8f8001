import pytest
from django.utils import timezone

from approvals.actions import decisions, notifications, submissions, teams
from approvals.errors import Conflict
from approvals.models import Delivery, Destination, Request, WebProcess
from approvals.queries.access import System
from approvals.workers import notifier
from tests.rig.cast import fresh

URL = "http://127.0.0.1/hunter2"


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
    monkeypatch.setattr(notifier, "_post_signed", lambda each, _: sent.append(each.request) or "")
    options = {"secret": "whsec_", "escalations_only": False}
    notifications.add_destination(cast.team, "pager", "unused", System.OPERATOR, **options)
    settled, waiting = cast.submit(), cast.submit(session=cast.open_session())
    due = list(Delivery.objects.select_related("request"))

    settle(cast, settled)
    for delivery in due:
        notifier.Notifier("").deliver(delivery)

    assert sent == [waiting]
    assert not Delivery.objects.exists()


def add_pager(cast):
    options = {"secret": "whsec_c2VjcmV0", "escalations_only": False}
    notifications.add_destination(cast.team, "pager", URL, System.OPERATOR, **options)
    return Destination.objects.get()


def test_a_destinations_url_and_secret_are_not_stored_in_clear(cast):
    pager = add_pager(cast)

    stored = str(list(Destination.objects.values()))

    assert "hunter2" not in stored
    assert "c2VjcmV0" not in stored
    assert (pager.plain_url, pager.plain_secret) == (URL, "whsec_c2VjcmV0")


def test_under_another_key_a_destination_says_why_nothing_is_sent(cast, settings):
    pager = add_pager(cast)
    settings.SECRET_KEY = "another"

    notifier.Notifier("").deliver(Delivery(destination=pager, kind=Delivery.Kind.TEST))

    assert "another secret key" in fresh(pager).last_error


def test_a_restored_key_file_opens_a_destination_beside_a_key_that_is_set(cast, settings, tmp_path):
    pager = add_pager(cast)
    settings.MAYRUN_SECRET_KEY_FILE = tmp_path / "secret-key"
    settings.MAYRUN_SECRET_KEY_FILE.write_text(settings.SECRET_KEY)
    settings.SECRET_KEY = "from the environment"

    assert pager.plain_url == URL


def test_on_a_shared_database_only_the_web_processes_key_seals(cast, monkeypatch):
    monkeypatch.setattr(notifications, "shares_the_key_file", lambda: False)
    WebProcess.objects.create(secret_key_id="theirs")
    with pytest.raises(Conflict, match="MAYRUN_SECRET_KEY"):
        add_pager(cast)
    stored = cast.team.destinations.create(name="stored", url=URL)

    teams.set_up_defaults()
    assert fresh(stored).url == URL
    notifier.Notifier("").deliver_due()

    assert "hunter2" not in fresh(stored).url
    assert (fresh(stored).plain_url, fresh(stored).secret) == (URL, "")
