"""Quorum, edits, rehearsals and spot checks."""

import pytest
from django.test import Client

from approvals.actions import decisions, executions, profiles, rehearsals, spot_checks, teams
from approvals.errors import Conflict, Invalid
from approvals.models import Request, SpotCheck, Token
from approvals.queries.access import System
from approvals.queries.answers import message_for
from sandbox.profiles import Profile
from tests.rig.cast import FLAGGED, fresh, key


def approve(request, reviewer):
    decisions.approve(request, reviewer, fresh(request).verdict.digest)


def edit(request, reviewer, code):
    decisions.edit_and_approve(request, reviewer, fresh(request).verdict.digest, [code])


def test_a_quorum_is_of_different_people(cast):
    cast.use_policy("approvals_needed = 2")
    request = cast.submit()

    approve(request, cast.rita)
    with pytest.raises(Conflict, match="someone else too"):
        approve(request, cast.rita)
    assert fresh(request).status == "pending"
    approve(request, cast.raj)

    assert fresh(request).status == "approved"


def test_one_rejection_outweighs_the_approvals_so_far(cast):
    cast.use_policy("approvals_needed = 3")
    request = cast.approved()
    approve(request, cast.raj)

    decisions.reject(request, cast.ada, request.verdict.digest, "No.")

    assert "rejected the code, so it did not run. Their reason: No." in message_for(fresh(request))


def test_the_runner_counts_the_approvals_itself(cast):
    cast.use_policy("approvals_needed = 2")
    request = cast.approved()
    Request.objects.update(status="approved")
    executions.claim(request, key(), request.verdict.digest)

    assert executions.start(request.id, cast.runner_id) is None


def test_a_tokens_owner_can_be_barred_from_approving_but_not_from_rejecting(cast):
    Token.objects.update(owner=cast.rita)
    cast.use_policy("owner_may_approve = false")
    request = fresh(cast.submit(session=fresh(cast.session)))

    with pytest.raises(Conflict, match="You own this agent's token"):
        approve(request, cast.rita)
    with pytest.raises(Conflict, match="You own this agent's token"):
        edit(request, cast.rita, "print(1)")
    decisions.reject(request, cast.rita, fresh(request).verdict.digest)

    assert (request.revisions.count(), request.status) == (1, "rejected")


def test_an_edit_is_what_runs_and_the_model_is_told(cast):
    request = cast.submit()
    sent_digest = request.verdict.digest

    edit(request, cast.rita, "import os\r\nos.remove('/x')\r\n")

    assert request.verdict.categories == ["destructive"]
    assert [revision.blocks[0].code for revision in request.revisions.all()] == [
        FLAGGED,
        "import os\nos.remove('/x')\n",
    ]
    assert "A reviewer edited your code. This ran in its place:\nimport os\n" in message_for(
        request
    )
    with pytest.raises(Conflict, match="not the digest"):
        executions.claim(request, key(), sent_digest)
    executions.claim(request, key(), request.verdict.digest)
    assert "os.remove" in executions.start(request.id, cast.runner_id).job.blocks[0].code


def test_a_long_edit_reaches_the_model_as_its_changes(cast):
    padding = "".join(f"x{number} = 1\n" for number in range(2000))
    request = cast.submit(padding + FLAGGED + padding)

    edit(request, cast.rita, padding + "import socket\n" + padding)

    assert "@ line 2001\n import socket\n-socket.gethostname()\n x0 = 1\n" in message_for(request)


def test_an_edit_discards_approvals_even_if_it_is_edited_back(cast):
    cast.use_policy("approvals_needed = 2")
    request = cast.approved()

    edit(request, cast.raj, "print('ordinary, so the policy would allow it')")
    assert fresh(request).status == "pending"
    edit(request, cast.raj, FLAGGED)

    assert (fresh(request).status, request.verdict.approvals_missing) == ("pending", 1)


def test_a_page_that_showed_the_old_code_cannot_approve_the_edit(cast):
    cast.use_policy("approvals_needed = 2")
    request = cast.submit()
    on_rajs_page = request.verdict.digest
    edit(request, cast.rita, "print(1)")

    with pytest.raises(Conflict, match="Read it again"):
        decisions.approve(request, cast.raj, on_rajs_page)


@pytest.mark.parametrize(
    ("code", "cause"), [("(", "syntax error"), ("import pip", "does not allow"), ("", "empty")]
)
def test_an_edit_that_the_policy_denies_changes_nothing(cast, code, cause):
    cast.use_policy('[categories]\ninstall = "deny"')
    request = cast.submit()

    with pytest.raises(Invalid, match=cause):
        edit(request, cast.rita, code)

    assert (fresh(request).status, request.revisions.count()) == ("pending", 1)


def test_nothing_of_a_rehearsal_reaches_the_session(cast):
    request = cast.submit()
    rehearsal = cast.rehearsed(request)
    agent = Client(headers={"Authorization": f"Bearer {cast.secret}"})

    assert fresh(cast.session).workspace.manifest.entries == ()
    assert "rehears" not in agent.get(f"/api/v1/requests/{request.id}").text
    for sha256 in (rehearsal.output_sha256, rehearsal.changes[0].entry.sha256):
        assert agent.get(f"/api/v1/sessions/{cast.session.id}/files/{sha256}").status_code == 404


def forbid_by_profile(cast):
    profiles.define(Profile(rehearsal=False), System.OPERATOR)
    cast.publish_image("sha256:first")


def waive_a_wall(cast):
    cast.publish_image("sha256:first", holds=False)
    profiles.set_waiver(cast.team, "default", "memory", "A laptop.", System.OPERATOR, waived=True)


def deny_the_code(cast):
    cast.use_policy('[categories]\nnetwork = "deny"')


@pytest.mark.parametrize("prepare", [forbid_by_profile, waive_a_wall, deny_the_code])
def test_a_rehearsal_is_neither_offered_nor_possible(cast, client, prepare):
    prepare(cast)
    request = cast.submit()
    client.force_login(cast.rita)

    assert "/rehearse" not in client.get(f"/requests/{request.id}/").text
    with pytest.raises(Conflict):
        rehearsals.rehearse(request, cast.rita, request.verdict.digest)


@pytest.mark.parametrize("overtake", ["reject", "pause"])
def test_a_rehearsal_that_was_overtaken_does_not_start(cast, overtake):
    request = cast.submit()
    rehearsals.rehearse(request, cast.rita, request.verdict.digest)

    if overtake == "reject":
        decisions.reject(request, cast.raj, request.verdict.digest)
    else:
        teams.pause(cast.team, cast.ada)

    assert rehearsals.start(request.rehearsals.get().id, cast.runner_id) is None
    assert request.rehearsals.get().ended_at


def test_the_set_share_of_policy_approved_runs_is_drawn(cast, monkeypatch):
    rolls = iter([0.0, 0.249, 0.25, 0.9])
    monkeypatch.setattr(spot_checks._chance, "random", lambda: next(rolls))
    cast.use_policy("spot_check_percent = 25")

    cast.finished(FLAGGED)
    runs = [cast.finished("print(1)") for _ in range(4)]

    assert {check.request for check in SpotCheck.objects.all()} == set(runs[:2])


def test_a_spot_check_is_answered_once(cast):
    cast.use_policy("spot_check_percent = 100")
    request = cast.finished("print(1)")
    spot_checks.answer(request, cast.rita, is_fine=True)

    with pytest.raises(Conflict, match="rita has already checked"):
        spot_checks.answer(request, cast.raj, is_fine=False)


@pytest.mark.parametrize(
    "setting",
    [
        "approvals_needed = 0",
        "spot_check_percent = 101",
        "escalate_after_seconds = 900",
        'owner_may_approve = "no"',
    ],
)
def test_a_bad_review_setting_is_named(cast, setting):
    with pytest.raises(Invalid, match=f"`{setting.split()[0]}` should"):
        cast.use_policy(setting)
