from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.actions import (
    deadlines,
    decisions,
    executions,
    processes,
    profiles,
    submissions,
    tokens,
    uploads,
)
from approvals.errors import Conflict
from approvals.files.trees import tree_of
from approvals.models import (
    Execution,
    ProfileStatus,
    ProfileVersion,
    Request,
    Revision,
    Runner,
    Session,
    Snapshot,
)
from approvals.queries.access import System
from approvals.workers.runner.tasks import ExecutionTask
from sandbox.jobs import Ending, Outcome
from sandbox.profiles import Limits, Profile
from tests.rig.cast import fresh, key

LONG_AGO = timezone.now() - timedelta(days=30)


def change_code(cast):
    Revision.objects.update(stored=[{"language": "python", "code": "print('other')"}])


def change_workspace(cast):
    tree = tree_of(cast.files({"planted.py": b""}))
    Session.objects.update(workspace=Snapshot.of(tree, cast.session.id))


def change_image(cast):
    cast.publish_image("sha256:other")
    Session.objects.update(image_id="sha256:other")


def change_timeout(cast):
    Session.objects.update(timeout=600)


def change_profile(cast):
    profiles.define(Profile(limits=Limits(memory_mib=4096)), System.OPERATOR)
    cast.publish_image("sha256:first")


@pytest.mark.parametrize(
    "change", [change_code, change_workspace, change_image, change_timeout, change_profile]
)
def test_an_approval_is_void_once_anything_it_covers_changes(cast, change):
    request = cast.queued()

    change(cast)

    assert executions.start(request.id, cast.runner_id) is None
    assert "void" in fresh(request).close_reason


def test_a_session_keeps_its_image_when_the_tag_moves(cast):
    cast.finished()
    cast.publish_image("sha256:second")

    started = executions.start(cast.queued().id, cast.runner_id)
    elsewhere = cast.submit(session=cast.open_session())

    assert started.binding.image_id == "sha256:first"
    assert elsewhere.verdict.self_test.image_id == "sha256:second"


def test_approved_code_waits_while_a_new_runner_tests_its_walls(cast):
    request = cast.queued()
    ProfileStatus.objects.all().delete()

    assert executions.start(request.id, cast.runner_id) is None
    assert fresh(request).status == "queued"


def test_a_status_set_by_hand_is_not_an_approval(cast):
    request = cast.submit()
    Request.objects.update(status="approved")
    executions.claim(request, key(), request.verdict.digest)

    assert executions.start(request.id, cast.runner_id) is None


def test_a_pending_request_cannot_be_run(cast):
    request = cast.submit()

    with pytest.raises(Conflict, match="not been approved"):
        executions.claim(request, key(), request.verdict.digest)


def test_a_repeated_run_call_is_one_execution_and_another_is_refused(cast):
    request, call = cast.approved(), key()

    executions.claim(request, call, request.verdict.digest)
    executions.claim(request, call, request.verdict.digest)
    with pytest.raises(Conflict, match="has been used"):
        executions.claim(request, key(), request.verdict.digest)

    assert Execution.objects.count() == 1


def test_only_one_runner_starts_an_execution(cast):
    request = cast.running()

    assert executions.start(request.id, Runner.objects.create().id) is None


def test_a_late_claim_lapses_even_before_it_is_swept(cast):
    request = cast.approved()
    Request.objects.update(deadline=LONG_AGO)

    executions.claim(request, key(), request.verdict.digest)

    assert fresh(request).status == "lapsed"


def test_a_lost_lease_ends_as_unknown_and_a_late_result_changes_nothing(cast):
    request = cast.running()
    Runner.objects.update(renewed_at=LONG_AGO)

    deadlines.enforce()
    executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"late", cast.files({"a": b"a"})))

    assert fresh(request).status == "unknown"
    assert fresh(request).execution.output_sha256 == ""
    assert fresh(cast.session).workspace.manifest.entries == ()


def test_queued_code_does_not_run_for_an_agent_that_has_gone(cast):
    request = cast.queued()
    submissions.note_waiting(request, "its socket")

    submissions.note_hang_up(request.id, "its socket", answered=False)

    assert executions.start(request.id, cast.runner_id) is None
    Request.objects.update(agent_seen_at=LONG_AGO)
    deadlines.enforce()
    assert fresh(request).status == "lapsed"


def test_after_a_restart_queued_code_waits_for_its_agent_to_come_back(cast):
    request = cast.queued()
    Request.objects.update(waiter="a socket of the dead server", agent_seen_at=LONG_AGO)

    processes.recover()
    deadlines.enforce()
    assert (fresh(request).status, ExecutionTask.queued()) == ("queued", [])
    submissions.note_waiting(fresh(request), "a new socket")

    assert [each.run_id for each in ExecutionTask.queued()] == [request.id]


def test_a_workspace_that_could_not_be_collected_leaves_the_old_one(cast):
    cast.finished(files={"kept.txt": b"1"})
    request = cast.running()

    executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"", None, ("Workspace full.",)))

    assert [entry.path for entry in fresh(cast.session).workspace.manifest.files] == ["kept.txt"]


def test_revoking_a_token_withdraws_what_it_queued(cast):
    request = cast.queued()

    tokens.revoke("analysts", cast.team, cast.ada)

    assert fresh(request).status == "withdrawn"


def test_a_profile_that_the_team_lost_runs_nothing(cast):
    request = cast.queued()
    profiles.disallow(cast.team, ProfileVersion.current("default").name, cast.ada)

    assert executions.start(request.id, cast.runner_id) is None


def test_inputs_cannot_be_swapped_under_a_request(cast):
    cast.submit()

    with pytest.raises(Conflict, match="before any request"):
        uploads.set_inputs(cast.session, cast.files({"a.csv": b"1"}))


def test_an_abandoned_session_is_ended(cast):
    Session.objects.update(active_at=LONG_AGO)

    deadlines.enforce()

    assert "no request for 7 days" in fresh(cast.session).end_reason


@pytest.mark.parametrize(
    "settle",
    [
        lambda cast, request: decisions.reject(request, cast.rita, request.verdict.digest),
        lambda cast, request: submissions.withdraw(request),
        lambda cast, request: cast.finish(request),
    ],
    ids=["rejected", "withdrawn", "run"],
)
def test_a_session_is_not_abandoned_while_it_waits_or_just_after(cast, settle):
    cast.use_policy(f"expiry_seconds = {30 * 24 * 3600}")
    request = cast.submit()
    Session.objects.update(active_at=LONG_AGO)

    deadlines.enforce()
    assert fresh(request).status == "pending"
    settle(cast, request)
    deadlines.enforce()

    assert fresh(cast.session).ended_at is None
