import errno
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.db import DataError
from django.utils import timezone

from approvals.actions import (
    deadlines,
    executions,
    policies,
    processes,
    profiles,
    submissions,
    teams,
    verdicts,
)
from approvals.errors import Conflict, Invalid, SessionEnded
from approvals.files.store import TeamFiles
from approvals.models import PolicyVersion, ProfileVersion, Request
from approvals.policy.rules import PRESETS
from approvals.queries.access import System
from approvals.queries.answers import message_for
from sandbox.jobs import Ending, Outcome
from tests.rig.cast import FLAGGED, fresh, key


def test_the_next_request_is_judged_against_what_the_last_one_left(cast):
    first = cast.running()
    second = cast.submit("print(2)")
    assert (second.status, second.deadline) == ("held", None)

    executions.finish(first.id, Outcome(Ending.FINISHED, 0, b"", cast.files({"made.csv": b"1"})))
    deadlines.enforce()

    assert fresh(second).status == "approved"
    assert fresh(second).verdict.workspace.manifest.files[0].path == "made.csv"


def test_a_repeated_submit_is_one_request(cast):
    call, context = key(), submissions.Context()

    submissions.submit(cast.session, call, [("python", FLAGGED)], context)
    submissions.submit(cast.session, call, [("python", FLAGGED)], context)
    with pytest.raises(Conflict, match="other code"):
        submissions.submit(cast.session, call, [("python", "print(1)")], context)

    assert Request.objects.count() == 1


def test_rejected_code_gets_the_earlier_reason_whatever_the_policy_now_says(cast):
    cast.rejected(reason="No sockets, please.")
    policies.adopt(cast.team, PRESETS["allow-all"], cast.ada)

    again = cast.submit()
    elsewhere = cast.submit(session=cast.open_session())

    assert again.status == "rejected"
    assert "No sockets, please." in message_for(again)
    assert elsewhere.status == "approved"


def test_a_syntax_error_goes_back_to_the_model_and_troubles_nobody(cast):
    request = cast.submit("print('a'\n")

    assert request.status == "denied"
    assert "SyntaxError" in message_for(request)


def test_a_broken_policy_approves_nothing(cast):
    PolicyVersion.objects.update(text="not toml [")

    request = cast.submit("print(1)")

    assert request.status == "refused"
    assert "policy is broken" in message_for(request)


def test_a_store_that_is_away_only_delays_the_verdict(cast, monkeypatch):
    cast.use_policy('[categories]\nunrecognised = "deny"')
    cast.with_inputs({"helper.py": b"x = 1"})

    with monkeypatch.context() as outage:
        outage.setattr(TeamFiles, "open", Mock(side_effect=OSError(errno.EREMOTE, "It failed")))
        request = cast.submit("import helper")
    assert request.status == "held"
    deadlines.enforce()

    assert fresh(request).status == "approved"


def test_a_pause_does_not_make_a_fault_a_lasting_one(cast, monkeypatch):
    cast.with_inputs({"helper.py": b"x = 1"})
    monkeypatch.setattr(TeamFiles, "open", Mock(side_effect=OSError(errno.EREMOTE, "It failed")))
    request = cast.submit("import helper")
    teams.pause(cast.team, cast.ada)
    Request.objects.update(deadline=timezone.now())

    teams.resume(cast.team, cast.ada)
    deadlines.enforce()

    assert fresh(request).status == "held"


@pytest.mark.parametrize(
    ("part", "name", "error", "cause"),
    [
        (TeamFiles, "open", OSError(errno.EREMOTE, "It failed"), "could not be read (It failed)"),
        (verdicts, "store", DataError("Too long"), "its database failed (DataError)"),
    ],
    ids=["store", "database"],
)
def test_a_fault_that_outlasts_the_expiry_refuses_the_request_with_its_cause(
    cast, monkeypatch, part, name, error, cause
):
    cast.use_policy("expiry_seconds = 20")
    cast.with_inputs({"helper.py": b"x = 1"})
    teams.pause(cast.team, cast.ada)
    request, now = cast.submit("import helper"), timezone.now
    # Time spent in line does not count.
    Request.objects.update(submitted_at=now() - timedelta(hours=1))
    teams.resume(cast.team, cast.ada)
    monkeypatch.setattr(part, name, Mock(side_effect=error))

    for seconds, status in [(0, "held"), (10, "held"), (21, "refused")]:
        monkeypatch.setattr(timezone, "now", lambda s=seconds: now() + timedelta(seconds=s))
        deadlines.move_requests_on()
        assert fresh(request).status == status

    assert cause in message_for(fresh(request))


def test_a_bad_policy_file_leaves_the_old_one_in_force(cast):
    with pytest.raises(Invalid, match="expiry_seconds"):
        policies.adopt(cast.team, 'version = 1\nname = "x"\nexpiry_seconds = "soon"', cast.ada)

    assert cast.team.policies.latest().name == "standard"


def test_nobody_is_asked_to_approve_what_cannot_run(cast):
    found = [processes.Found(problem="No Docker.")]
    processes.publish_statuses(cast.runner_id, ProfileVersion.current("default"), found)

    request = cast.submit()

    assert (request.status, request.close_reason) == ("refused", "No Docker.")


def test_a_missing_wall_refuses_code_until_the_operator_waives_it(cast):
    cast.publish_image("sha256:first", holds=False)
    refused = cast.submit()

    profiles.set_waiver(cast.team, "default", "memory", "A laptop.", System.OPERATOR, waived=True)

    assert "walls missing: memory" in refused.close_reason
    assert cast.submit().status == "pending"


def test_a_waiver_needs_a_reason(cast):
    with pytest.raises(Invalid, match="Say why"):
        profiles.set_waiver(cast.team, "default", "memory", " ", System.OPERATOR, waived=True)


def test_a_paused_team_starts_nothing_until_it_is_resumed(cast):
    queued = cast.queued(session=cast.open_session())
    teams.pause(cast.team, System.OPERATOR)
    held = cast.submit("print(1)")
    assert (held.status, executions.start(queued.id, cast.runner_id)) == ("held", None)

    teams.resume(cast.team, cast.ada)
    deadlines.enforce()

    assert fresh(held).status == "approved"
    assert executions.start(queued.id, cast.runner_id)


def test_five_bad_rounds_in_a_row_end_the_session(cast):
    for _ in range(4):
        cast.finished(exit_code=1)
    cast.finished(exit_code=0)
    for number in range(3):
        cast.rejected(f"{FLAGGED}# {number}")
    cast.submit("(")
    assert fresh(cast.session).ended_at is None

    cast.finished(exit_code=1)

    with pytest.raises(SessionEnded, match="5 failed or rejected rounds in a row"):
        cast.submit()


def test_a_session_has_a_limited_number_of_runs(cast, settings):
    settings.MAYRUN_MAX_RUNS = 2
    cast.finished()
    cast.finished()

    with pytest.raises(SessionEnded, match="2 runs"):
        cast.submit()
