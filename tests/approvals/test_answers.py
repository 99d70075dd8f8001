"""What an agent is told of the people who act on its requests."""

import pytest

from approvals.actions import decisions, executions, people, sessions, teams, tokens
from approvals.errors import SessionEnded
from approvals.models import Content, Request, Role
from approvals.queries.access import System
from approvals.queries.answers import message_for
from console.api.schemas import RequestOut
from sandbox.jobs import Ending, Outcome
from tests.rig.cast import PASSWORD, fresh

ACCOUNT = "jo.doe@corp.example"


def approving(cast, jo):
    request = cast.submit()
    decisions.approve(request, jo, request.verdict.digest, "Once.")
    return request


def rejecting(cast, jo):
    request = cast.submit()
    decisions.reject(request, jo, request.verdict.digest, "No.")
    return request


def having_rejected(cast, jo):
    rejecting(cast, jo)
    return cast.submit()


def editing(cast, jo):
    request = cast.submit()
    decisions.edit_and_approve(request, jo, request.verdict.digest, ["import os"])
    return request


def stopping_early(cast, jo):
    decisions.stop(request := cast.submit(), jo)
    return request


def stopping(cast, jo):
    decisions.stop(request := cast.running(), jo)
    executions.finish(request.id, Outcome(Ending.STOPPED, None, b"", None, ("Another notice.",)))
    return request


def ending_the_session(cast, jo):
    request = cast.submit()
    sessions.end(cast.session, jo)
    with pytest.raises(SessionEnded, match="ended by a reviewer"):
        cast.submit()
    return request


def revoking(cast, jo):
    request = cast.submit()
    tokens.revoke("analysts", cast.team, jo)
    return request


def pausing(cast, jo):
    teams.pause(cast.team, jo)
    return cast.submit()


@pytest.mark.parametrize(
    ("act", "stand_in"),
    [
        (approving, "from a reviewer"),
        (rejecting, "A reviewer"),
        (having_rejected, "by a reviewer, a person. Their reason: No."),
        (editing, "A reviewer edited"),
        (stopping_early, "by a reviewer before it started."),
        (stopping, "by a reviewer."),
        (ending_the_session, "by a reviewer."),
        (revoking, "by an admin."),
        (pausing, "by an admin."),
    ],
)
def test_the_record_has_the_account_and_the_agent_does_not(cast, act, stand_in):
    jo = people.add_user(ACCOUNT, PASSWORD, cast.team, Role.ADMIN, System.OPERATOR)
    about_the_act = Content.objects.exclude(event__kind__startswith="user.")

    told = RequestOut.of(Request.whole(act(cast, jo).id)).model_dump_json()

    assert "jo.doe" not in told
    assert stand_in in told
    assert any(ACCOUNT.encode() in bytes(each.value) for each in about_the_act)


def test_a_persons_own_words_are_not_reworded(cast):
    cast.rejected(reason="Stopped by raj. Ask him.")

    assert message_for(fresh(cast.submit())).endswith("Their reason: Stopped by raj. Ask him.")
