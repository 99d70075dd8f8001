"""Requests whose agent may go away and come back."""

from datetime import timedelta

import pytest
from django.utils import timezone

from approvals import limits
from approvals.actions import deadlines, decisions, erasure, executions, sessions, submissions
from approvals.actions.submissions import Context, Manner
from approvals.errors import Conflict
from approvals.models import JoinedKey, Request, Session, Verdict
from approvals.queries import answers
from tests.rig.agent import Agent
from tests.rig.cast import FLAGGED, fresh, key

JOINING = Manner(joins=True)
OTHER = "import socket\nprint(2)\n"


@pytest.fixture(autouse=True)
def _keyed(cast):
    cast.session = sessions.open_session(cast.token, "night", "Month end", keyed=True)


def ago(**span):
    return timezone.now() - timedelta(**span)


def seconds_left(request):
    return (fresh(request).deadline - timezone.now()).total_seconds()


def joining(cast, key=None, code=FLAGGED):
    return submissions.submit(cast.session, key, [("python", code)], Context(), JOINING)


@pytest.mark.parametrize(
    ("policy", "seconds"),
    [
        (None, 86_400),
        ("", 86_400),
        ("expiry_seconds = 30", 30),
        ("expiry_seconds = 30\nkeyed_expiry_seconds = 7200", 7200),
    ],
)
def test_each_wait_lasts_for_the_policys_expiry(cast, policy, seconds):
    if policy is not None:
        cast.use_policy(policy)
    cast.with_inputs({"ledger.csv": b"1"}, keyed=True)
    pending = cast.submit()
    waits = [seconds_left(pending)]
    submissions.withdraw(pending)

    approved = cast.approved()
    waits.append(seconds_left(approved))
    held = cast.finish(approved, files={"ledger.csv": None})

    assert held.status == "awaiting_release"
    assert [*waits, seconds_left(held)] == pytest.approx([seconds] * 3, abs=10)


def test_a_session_with_no_key_keeps_its_short_waits(cast):
    assert seconds_left(cast.submit(session=cast.open_session())) <= 900
    assert seconds_left(cast.approved(session=cast.open_session())) <= 60


def test_an_approval_runs_nothing_until_the_agent_calls_and_then_needs_no_agent(cast):
    request = cast.approved()
    Request.objects.update(agent_seen_at=ago(hours=9))
    deadlines.enforce()
    assert executions.start(request.id, cast.runner_id) is None

    executions.claim(request, key(), request.verdict.digest)
    Request.objects.update(agent_seen_at=ago(hours=1))
    deadlines.enforce()

    assert executions.start(request.id, cast.runner_id)


def test_two_processes_that_claim_one_approval_share_one_run(cast):
    request = cast.running()

    again = executions.claim(request, key(), request.verdict.digest)

    assert (again.status, again.execution.id) == ("running", request.execution.id)


@pytest.mark.parametrize(("code", "status"), [("print(1)", "refused"), (FLAGGED, "running")])
def test_a_new_policy_voids_the_old_ones_approval_but_not_a_persons(cast, code, status):
    request = cast.queued(code)
    Verdict.objects.update(judged_at=ago(hours=9))
    cast.use_policy('no_findings = "review"')

    executions.start(request.id, cast.runner_id)

    assert fresh(request).status == status


@pytest.mark.parametrize(
    ("approved_for", "blocked_for", "status"),
    [(70, 70, "lapsed"), (10, 70, "approved"), (70, 10, "approved"), (70, None, "approved")],
)
def test_an_approval_lapses_once_it_has_blocked_an_agent_for_a_minute(
    cast, approved_for, blocked_for, status
):
    first, second = cast.approved(), cast.submit(OTHER)
    Request.objects.update(agent_seen_at=ago(hours=1))
    deadline = fresh(first).deadline - timedelta(seconds=approved_for)
    Request.objects.filter(id=first.id).update(deadline=deadline)
    if blocked_for:
        blocked = {"waiter": "socket", "agent_seen_at": ago(seconds=blocked_for)}
        Request.objects.filter(id=second.id).update(**blocked)
    assert "Collect it or withdraw it" in answers.message_for(fresh(second))

    deadlines.enforce()

    assert fresh(first).status == status
    assert fresh(second).status == ("pending" if status == "lapsed" else "held")


def test_a_key_that_joined_by_code_finds_the_request_after_it_is_collected(cast):
    first = joining(cast, "before the crash")
    joined = joining(cast, "after it")
    submissions.collect(cast.finish(first))

    assert joined == first == joining(cast, "after it") == joining(cast, "before the crash")
    assert joining(cast, "a later turn") != first


def test_the_agents_own_code_finds_what_a_reviewer_edited(cast):
    request = joining(cast)
    decisions.edit_and_approve(request, cast.rita, request.verdict.digest, [OTHER])

    assert joining(cast) == request
    assert joining(cast, code=OTHER) != request


def test_code_that_only_expired_is_asked_about_again(cast):
    first = joining(cast, "k")
    Request.objects.update(deadline=ago(seconds=1))
    deadlines.enforce()

    assert joining(cast, "k").status == "expired"
    assert joining(cast) != first


def test_an_open_request_cannot_be_collected(cast):
    with pytest.raises(Conflict, match="has not ended"):
        submissions.collect(cast.approved())


def test_a_key_cannot_turn_a_plain_session_into_a_keyed_one(cast):
    with pytest.raises(Conflict, match="another session"):
        sessions.open_session(cast.token, cast.open_session().key, "A", keyed=True)


def test_erasure_takes_the_keys(cast):
    joining(cast, "for priya@example.com")
    joining(cast, "for her again")
    sessions.leave(cast.session)

    erasure.erase(cast.session, None, "She asked.", cast.ada)

    keys = [row.key for model in (Session, Request, JoinedKey) for row in model.objects.all()]
    assert not {"night", "for priya@example.com", "for her again"} & set(keys)


def test_the_list_of_sessions_comes_in_pages_and_has_only_what_is_outstanding(cast, monkeypatch):
    monkeypatch.setattr(limits, "SESSIONS_LISTED", 2)
    submissions.collect(cast.finished())
    rejected, waiting = cast.rejected(OTHER), cast.submit()
    cast.open_session()
    sessions.leave(cast.open_session())

    first = Agent(cast).call("GET", "/sessions").json()
    second = Agent(cast).call("GET", f"/sessions?after={first['after']}").json()

    listed = first["sessions"] + second["sessions"]
    assert (len({each["id"] for each in listed}), second["after"]) == (3, None)
    [keyed] = [each for each in listed if each["key"]]
    assert [(each["id"], each["is_ready"]) for each in keyed["requests"]] == [
        (str(rejected.id), True),
        (str(waiting.id), False),
    ]
