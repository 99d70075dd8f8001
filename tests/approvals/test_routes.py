"""A policy sends a category to a group, at both gates."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.actions import decisions, executions, people
from approvals.audit.verify import verify
from approvals.errors import Conflict, Invalid
from approvals.models import PolicyVersion, Request, Role, Token
from approvals.queries import obstacles
from approvals.queries.access import System
from approvals.queries.assignees import Assignee, assignees
from tests.rig.cast import FLAGGED, fresh, key

SECURITY = '[groups]\nsecurity = ["Rita"]\n[routes]\nnetwork = "security"\n'
TWO_GROUPS = """
[groups]
security = ["rita", "raj"]
platform = ["ada"]
[routes]
network = "security"
environment = "platform"
"""
READS_ENVIRONMENT = "import os\nprint(os.environ)\n"


def approve(request, reviewer):
    decisions.approve(request, reviewer, request.verdict.digest)
    return fresh(request).status


def edit(request, editor, code):
    decisions.edit_and_approve(request, editor, request.verdict.digest, [code])
    return fresh(request).status


def assignee(request):
    return assignees([request]).get(request.id)


def test_only_a_member_approves_a_routed_request(cast):
    cast.use_policy(SECURITY)
    request = cast.submit()
    assert assignee(request) == Assignee("security", frozenset({"rita"}))

    for outsider in (cast.raj, cast.ada):
        with pytest.raises(Conflict, match="sends network findings to the group security"):
            approve(request, outsider)

    assert approve(request, cast.rita) == "approved"
    assert assignee(request) is None


def test_any_reviewer_rejects_it_and_approves_other_categories(cast):
    cast.use_policy(SECURITY)
    routed = cast.submit()
    decisions.reject(routed, cast.raj, routed.verdict.digest)
    other = cast.submit(READS_ENVIRONMENT)

    assert assignee(other) is None
    assert (fresh(routed).status, approve(other, cast.raj)) == ("rejected", "approved")


def test_each_group_must_approve(cast):
    cast.use_policy(TWO_GROUPS)
    request = cast.submit(FLAGGED + READS_ENVIRONMENT)

    assert approve(request, cast.rita) == "pending"
    assert assignee(request) == Assignee("platform", frozenset({"ada"}))
    with pytest.raises(Conflict, match="environment findings to the group platform"):
        approve(request, cast.raj)
    assert approve(request, cast.ada) == "approved"


def test_a_quorum_comes_from_the_group_and_then_from_anyone(cast):
    cast.use_policy("approvals_needed = 3\n" + TWO_GROUPS)
    request = cast.submit()

    for member in (cast.rita, cast.raj):
        with pytest.raises(Conflict, match="Only a member"):
            approve(request, cast.ada)
        assert approve(request, member) == "pending"

    assert approve(request, cast.ada) == "approved"


def test_a_member_who_is_barred_as_the_owner_does_not_block_the_quorum(cast):
    Token.objects.update(owner=cast.raj)
    cast.use_policy("approvals_needed = 2\nowner_may_approve = false\n" + TWO_GROUPS)
    request = cast.submit(session=fresh(cast.session))

    assert [approve(request, each) for each in (cast.rita, cast.ada)] == ["pending", "approved"]


def test_a_group_with_nobody_left_opens_the_request_to_nobody(cast):
    cast.use_policy(SECURITY)
    request = cast.submit()

    people.set_role(cast.rita, cast.team, Role.AUDITOR, System.OPERATOR)

    with pytest.raises(Conflict, match="Nobody in security can review this"):
        approve(request, cast.ada)


def test_a_run_does_not_start_once_a_groups_approval_is_void(cast):
    cast.use_policy(TWO_GROUPS)
    request = cast.submit(FLAGGED + READS_ENVIRONMENT)
    approve(request, cast.ada)
    approve(request, cast.rita)
    executions.claim(request, key(), request.verdict.digest)

    people.set_active(cast.rita, False, System.OPERATOR)

    assert executions.start(request.id, cast.runner_id) is None
    assert fresh(request).status == "refused"


@pytest.mark.parametrize(
    ("before", "after"),
    [(FLAGGED, FLAGGED + "print(1)"), (FLAGGED, "print(1)"), (READS_ENVIRONMENT, FLAGGED)],
    ids=["keeps the finding", "removes it", "adds it"],
)
def test_only_a_member_edits_what_is_or_would_be_routed(cast, before, after):
    cast.use_policy(SECURITY)
    request = cast.submit(before)

    with pytest.raises(Conflict, match=r"The edit was not saved.*group security"):
        edit(request, cast.raj, after)

    assert (fresh(request).status, request.revisions.count()) == ("pending", 1)
    assert edit(fresh(request), cast.rita, after) == "approved"


def test_an_edit_by_one_group_does_not_take_the_request_from_another(cast):
    cast.use_policy(TWO_GROUPS)
    request = cast.submit(FLAGGED + READS_ENVIRONMENT)

    assert edit(request, cast.ada, READS_ENVIRONMENT) == "pending"
    assert assignee(request).label == "security"


def test_only_a_member_releases_a_change_to_the_users_files(cast):
    cast.use_policy(SECURITY.replace("network", "destructive"))
    cast.with_inputs({"north.csv": b"mine"}, work_dir=True)
    request = cast.finished("print(1)", files={"north.csv": b"slip"})
    assert assignee(request).label == "security"

    with pytest.raises(Conflict, match="Only a member can release it"):
        cast.release(request, cast.raj)

    assert cast.release(request, cast.rita).status == "finished"
    verify()


def test_a_result_that_is_held_for_another_cause_has_no_route(cast):
    cast.use_policy(SECURITY + 'destructive = "security"')
    cast.with_inputs({"north.csv": b"mine"}, work_dir=True)
    request = cast.finished(files={"Makefile": b"all:"})

    assert (request.status, assignee(request)) == ("awaiting_release", None)
    assert obstacles.to_release(request, cast.raj) == ""


@pytest.mark.parametrize("name", ["ritta", "otto", "outsider"])
def test_a_member_must_be_a_reviewer_of_the_team(cast, name):
    with pytest.raises(Invalid, match=f"`groups.security` has {name}, who cannot review"):
        cast.use_policy(f'[groups]\nsecurity = ["rita", "{name}"]')

    assert PolicyVersion.in_force(cast.team.id).name == "standard"


def test_a_longer_list_takes_no_more_queries(cast):
    def queries():
        requests = list(Request.objects.all())
        with CaptureQueriesContext(connection) as made:
            assert len(assignees(requests)) == len(requests)
        return len(made)

    cast.use_policy(TWO_GROUPS)
    cast.submit()
    with_one = queries()
    for _ in range(3):
        request = cast.submit(FLAGGED + READS_ENVIRONMENT, cast.open_session())
        edit(request, cast.ada, READS_ENVIRONMENT)

    assert queries() == with_one
