"""Which requests an agent's webhook is told of."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from approvals.actions import decisions, executions, notifications, sessions, submissions, tokens
from approvals.actions.submissions import Context, Manner
from approvals.errors import Invalid
from approvals.models import Delivery, Request, Token
from approvals.models.requests import UNCOLLECTED
from approvals.queries.access import System
from approvals.workers import notifier
from tests.rig.cast import FLAGGED, fresh, key


def add(cast, name, team=None, **options):
    options = {"secret": "whsec_", "escalations_only": False} | options
    notifications.add_destination(team or cast.team, name, "unused", System.OPERATOR, **options)


def fall_silent():
    Request.objects.update(agent_seen_at=timezone.now() - timedelta(seconds=3))


def approve(cast, request):
    decisions.approve(request, cast.rita, request.verdict.digest)


class Outbox:
    def __init__(self):
        self.refuses, self.messages = set(), []

    def post(self, delivery, message):
        if delivery.request in self.refuses:
            return "The webhook answered 500."
        self.messages.append(message)
        self._sent.append((delivery.destination.name, delivery.kind, message.data["status"]))
        return ""

    def sent(self):
        """By one round of both jobs, whether or not it is due."""
        self._sent = []
        notifications.announce_ready()
        for delivery in Delivery.objects.order_by("destination__name"):
            notifier.Notifier("").deliver(delivery)
        return self._sent


@pytest.fixture
def outbox(cast, monkeypatch):
    monkeypatch.setattr(notifier, "_post_signed", (outbox := Outbox()).post)
    add(cast, "back", agent="Analysts")
    cast.session = cast.open_session(keyed=True)
    return outbox


def ready(status):
    return [("back", "request.ready", status)]


def test_reviewers_and_each_agent_get_only_their_own(cast, outbox):
    tokens.create("nightly", cast.team, System.OPERATOR)
    tokens.create("analysts", cast.other_team, System.OPERATOR)
    add(cast, "chat")
    add(cast, "another-agent", agent="nightly")
    add(cast, "another-team", cast.other_team, agent="analysts")
    request = cast.submit()
    fall_silent()
    assert outbox.sent() == [("chat", "request.waiting", "pending")]
    assert "collect the answer later. It expires in about 24 h." in outbox.messages[0].body

    approve(cast, request)

    assert outbox.sent() == ready("approved")
    assert outbox.sent() == []


def test_an_agent_that_leaves_during_the_run_is_told_again(cast, outbox):
    request = cast.approved()
    fall_silent()
    assert outbox.sent() == ready("approved")

    cast.finish(request)
    fall_silent()

    assert outbox.sent() == ready("finished")
    assert outbox.messages[-1].data["expires_at"] is None


def test_an_agent_that_is_there_is_told_only_if_it_dies_before_it_collects(cast, outbox):
    request = cast.rejected()
    assert outbox.sent() == []
    submissions.note_waiting(request, "a socket")
    fall_silent()
    assert outbox.sent() == []

    submissions.note_hang_up(request.id, "a socket", answered=False)

    assert outbox.sent() == ready("rejected")


def test_nothing_is_sent_of_what_nobody_will_come_back_for(cast, outbox):
    submissions.collect(cast.rejected())
    cast.approved(session=cast.open_session())
    unkeyed, durable = cast.open_session(), Manner(is_durable=True)
    submissions.submit(unkeyed, key(), [("python", FLAGGED)], Context(), durable)
    sessions.leave(unkeyed)
    fall_silent()

    assert outbox.sent() == []


def test_a_rotated_token_keeps_the_webhook_and_hears_nothing_of_the_old_sessions(cast, outbox):
    cast.submit()
    tokens.revoke("analysts", cast.team, System.OPERATOR)
    cast.token = Token.holding(tokens.create("analysts", cast.team, System.OPERATOR))
    cast.approved(session=cast.open_session(keyed=True))
    fall_silent()

    assert outbox.sent() == ready("approved")


@pytest.mark.parametrize(
    ("change", "then"),
    [
        (lambda cast, request: None, ready("approved")),
        (lambda cast, request: executions.claim(request, key(), request.verdict.digest), []),
        (lambda cast, request: decisions.stop(request, cast.rita), ready("withdrawn")),
    ],
    ids=["still approved", "collected", "taken back"],
)
def test_a_failed_message_is_sent_again_only_while_it_is_true(cast, outbox, change, then):
    outbox.refuses = {request := cast.approved()}
    fall_silent()
    assert outbox.sent() == []
    outbox.refuses = set()

    change(cast, fresh(request))

    assert outbox.sent() == then
    assert not Delivery.objects.exists()


def test_a_message_that_always_fails_delays_no_other_and_is_given_up(cast, outbox, monkeypatch):
    monkeypatch.setattr(notifications, "READY_TRIES", 2)
    outbox.refuses = {bad := cast.rejected()}
    other = cast.approved("import ssl")
    fall_silent()
    notifications.announce_ready()
    due_at = Delivery.objects.get(request=other).due_at

    notifier.Notifier("").deliver(Delivery.objects.get(request=bad))

    assert Delivery.objects.get(request=bad).due_at > due_at
    assert Delivery.objects.get(request=other).due_at == due_at
    assert outbox.sent() == ready("approved")
    assert not Delivery.objects.exists()


def test_looking_for_news_is_one_query_that_reads_no_history(cast, django_assert_num_queries):
    with django_assert_num_queries(1):
        notifications.announce_ready()

    if connection.vendor == "sqlite":
        assert "to_announce" in notifications._unannounced(timezone.now()).explain()
        assert (
            "uncollected"
            in cast.session.requests.filter(UNCOLLECTED).order_by("submitted_at").explain()
        )


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"agent": "nobody"}, "no working token named 'nobody'"),
        ({"agent": ""}, "no working token named ''"),
        ({"agent": "reader"}, "an auditor's token"),
        ({"agent": "analysts", "secret": ""}, "only by a signed webhook"),
        ({"agent": "analysts", "escalations_only": True}, "Escalations go to reviewers"),
    ],
)
def test_a_destination_that_could_tell_no_agent_is_refused(cast, options, error):
    tokens.create("reader", cast.team, System.OPERATOR, Token.Role.AUDITOR)

    with pytest.raises(Invalid, match=error):
        add(cast, "back", **options)
