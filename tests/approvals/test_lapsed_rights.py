"""Who counts as a reviewer of a request."""

import pytest

from approvals.actions import decisions, executions, people, rehearsals, spot_checks
from approvals.errors import Conflict
from approvals.models import Role, Token
from tests.rig.cast import fresh

losses = pytest.mark.parametrize(
    "lose",
    [
        lambda cast: people.set_active(cast.rita, False, cast.ada),
        lambda cast: people.set_role(cast.rita, cast.team, Role.AUDITOR, cast.ada),
        lambda cast: people.set_role(cast.rita, cast.team, None, cast.ada),
    ],
    ids=["disabled", "made an auditor", "left the team"],
)


@losses
def test_a_former_reviewers_approval_does_not_count_toward_a_quorum(cast, client, lose):
    cast.use_policy("approvals_needed = 2")
    request = cast.approved()
    lose(cast)

    decisions.approve(request, cast.raj, request.verdict.digest)

    assert fresh(request).status == "pending"
    client.force_login(cast.ada)
    page = client.get(f"/requests/{request.id}/").text
    assert "1 of 2 approvals" in page
    assert "rita can no longer review" in page
    decisions.approve(request, cast.ada, request.verdict.digest)
    assert fresh(request).status == "approved"


@losses
def test_a_former_reviewers_approval_starts_nothing(cast, lose):
    request = cast.queued()
    lose(cast)

    assert executions.start(request.id, cast.runner_id) is None
    assert "can no longer review" in fresh(request).close_reason


@pytest.mark.parametrize("barred", ["before the run", "after the run"])
def test_a_barred_owner_can_flag_their_own_run_but_not_pass_it(cast, client, barred):
    Token.objects.update(owner=cast.rita)
    policies = [f"spot_check_percent = 100\nowner_may_approve = {may}" for may in ("false", "true")]
    cast.use_policy(policies.pop(barred == "after the run"))
    request = cast.finished("print(1)", session=fresh(cast.session))
    cast.use_policy(policies.pop())
    client.force_login(cast.rita)

    with pytest.raises(Conflict, match="You own this agent's token"):
        spot_checks.answer(request, cast.rita, is_fine=True)
    assert "disabled>It was fine" in client.get(f"/requests/{request.id}/").text
    spot_checks.answer(request, cast.rita, is_fine=False)


@losses
def test_a_rehearsal_that_still_waits_ends_with_its_reviewers_right(cast, lose):
    request = cast.submit()
    rehearsals.rehearse(request, cast.rita, request.verdict.digest)

    lose(cast)

    assert rehearsals.start(request.rehearsals.get().id, cast.runner_id) is None
