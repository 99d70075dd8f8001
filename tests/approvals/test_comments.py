"""Comments and hand-overs."""

import re

import pytest
from asgiref.sync import async_to_sync

from approvals import limits
from approvals.actions import comments, decisions, erasure, notifications, people, sessions
from approvals.audit.verify import verify
from approvals.errors import Conflict, Forbidden, Invalid, TooLarge
from approvals.models import Comment, Delivery, Role
from approvals.queries.access import System
from approvals.queries.assignees import Assignee, assignees
from approvals.workers import notifier
from console.api.root import api
from mayrun_verify.summary import summary
from tests.rig.agent import Agent
from tests.rig.cast import fresh
from tests.rig.evidence import checked, everything_stored, receipt_of

REMARK = "between-ourselves"
SECURITY = '[groups]\nsecurity = ["rita"]\n[routes]\nnetwork = "security"\n'


def holder(request):
    found = assignees([request]).get(request.id)
    return found and found.label


def all_that_the_agent_can_read(cast, request):
    """Every route that reads, so that a new one is tried too."""
    ids, agent = {"request_id": request.id, "session_id": request.session_id}, Agent(cast)
    routes = api.get_openapi_schema(path_prefix="/")["paths"]
    paths = [
        re.sub(r"{(\w+)}", lambda name: str(ids.get(name[1], "0")), path)
        for path, methods in routes.items()
        if "get" in methods
    ]
    return b"".join(body_of(agent.call("GET", path)) for path in paths).decode("latin-1")


@async_to_sync
async def body_of(answer):
    return b"".join([part async for part in answer]) if answer.streaming else answer.content


def test_an_agent_is_given_a_reason_but_never_a_comment_or_a_hand_over(cast):
    read = []

    def discuss(request):
        comments.comment(request, cast.raj, REMARK)
        if request.needs_a_person:
            comments.hand_over(request, cast.raj, "ada", REMARK)
        read.append(all_that_the_agent_can_read(cast, request))

    cast.with_inputs({"north.csv": b"mine"}, work_dir=True)
    discuss(request := cast.submit())
    decisions.approve(request, cast.rita, request.verdict.digest, "for-the-model")
    discuss(request)
    discuss(request := cast.finish(request, files={"north.csv": b"slip"}))
    discuss(cast.release(request))
    discuss(request := cast.submit())
    decisions.reject(request, cast.rita, request.verdict.digest)
    discuss(request)
    discuss(cast.submit())

    assert "for-the-model" in "".join(read)
    assert not re.search(rf"{REMARK}|\braj\b|\bada\b", "".join(read))
    verify()
    assert summary(checked(receipt_of(cast.session)))


def test_a_comment_goes_with_its_requests_content_and_none_follows(cast, settings):
    request = cast.finished()
    sessions.leave(cast.session)
    comments.comment(request, cast.raj, REMARK)
    assert REMARK in everything_stored(settings)

    erasure.erase(cast.session, None, "Asked for.", cast.ada)

    with pytest.raises(Conflict, match="erased"):
        comments.comment(request, cast.raj, REMARK)
    assert REMARK not in everything_stored(settings)
    verify()


@pytest.mark.parametrize(
    ("who", "text", "refusal"),
    [
        ("otto", "Hm.", Forbidden),
        ("outsider", "Hm.", Forbidden),
        ("raj", " \r\n", Invalid),
        ("raj", "x" * (limits.REASON_LENGTH + 1), TooLarge),
    ],
    ids=["auditor", "outsider", "blank", "long"],
)
def test_a_comment_needs_a_reviewer_and_some_text(cast, who, text, refusal):
    with pytest.raises(refusal):
        comments.comment(cast.submit(), getattr(cast, who), text)

    assert not Comment.objects.exists()


def test_a_request_takes_only_so_many_comments(cast, monkeypatch):
    monkeypatch.setattr(limits, "COMMENTS", 1)
    comments.comment(request := cast.submit(), cast.raj, "One.")

    with pytest.raises(Conflict, match="can have 1 comments"):
        comments.hand_over(request, cast.raj, "rita")


@pytest.mark.parametrize("name", ["", "rita", "otto", "outsider", "nobody\0"])
def test_a_request_is_handed_only_to_another_reviewer_of_its_team(cast, name):
    with pytest.raises(Invalid):
        comments.hand_over(cast.submit(), cast.rita, name)


def test_a_hand_over_outranks_a_route_and_locks_nothing(cast):
    cast.use_policy(SECURITY)
    request = cast.submit()

    comments.hand_over(request, cast.rita, "ada")
    comments.hand_over(request, cast.ada, "Raj")
    comments.comment(request, cast.ada, "He wrote it.")

    assert assignees([request]) == {request.id: Assignee("raj", frozenset({"raj"}))}
    decisions.approve(request, cast.rita, request.verdict.digest)
    assert (fresh(request).status, holder(request)) == ("approved", None)
    with pytest.raises(Conflict, match="waits for nobody"):
        comments.hand_over(request, cast.rita, "raj")


@pytest.mark.parametrize(
    "end",
    [
        lambda cast, request: decisions.approve(request, cast.raj, request.verdict.digest),
        lambda cast, _: people.set_role(cast.raj, cast.team, Role.AUDITOR, System.OPERATOR),
    ],
    ids=["approves", "loses the role"],
)
def test_a_hand_over_ends_when_the_colleague_has_no_more_to_do(cast, end):
    cast.use_policy("approvals_needed = 2")
    request = cast.submit()
    comments.hand_over(request, cast.rita, "ada")
    comments.hand_over(request, cast.rita, "raj")

    end(cast, request)

    assert (fresh(request).status, holder(request)) == ("pending", None)


def test_a_hand_over_is_for_one_gate(cast):
    cast.with_inputs({"north.csv": b"mine"}, work_dir=True)
    comments.hand_over(request := cast.submit(), cast.rita, "raj")

    request = cast.finish(request, files={"north.csv": b"slip"})

    assert (request.status, holder(request)) == ("awaiting_release", None)
    comments.hand_over(request, cast.rita, "ada")
    assert holder(request) == "ada"


def test_a_notification_names_the_group_and_the_colleague_and_quotes_no_note(cast, monkeypatch):
    sent = {}
    monkeypatch.setattr(notifier, "_post_signed", lambda to, what: sent.update({to.kind: what}))
    monkeypatch.setattr(notifications, "note_attempt", lambda delivery, _: delivery.delete())
    options = {"secret": "whsec_", "escalations_only": False}
    notifications.add_destination(cast.team, "pager", "unused", System.OPERATOR, **options)
    cast.use_policy(SECURITY)

    request = cast.submit()
    notifier.Notifier("").deliver(Delivery.objects.get())
    comments.comment(request, cast.raj, REMARK)
    comments.hand_over(request, cast.raj, "rita", REMARK)
    notifier.Notifier("").deliver(Delivery.objects.get())

    waiting, handed = sent["request.waiting"], sent["request.handed_over"]
    assert "For the group security." in waiting.body
    assert (waiting.data["groups"], waiting.data["handed_to"]) == (["security"], None)
    assert handed.title == "Mayrun: raj handed rita a request from analysts"
    assert handed.data["handed_to"] == "rita"
    assert REMARK not in repr(sent)
