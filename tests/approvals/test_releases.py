"""The second gate's rules."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.actions import (
    deadlines,
    decisions,
    executions,
    indexing,
    notifications,
    people,
    releases,
    sessions,
    submissions,
    teams,
)
from approvals.actions.writing import publish, writing
from approvals.audit import entries
from approvals.audit.checks import Damage
from approvals.audit.request_table import csv_lines
from approvals.audit.verify import verify
from approvals.errors import Conflict
from approvals.models import Delivery, Event, HeldResult, Request, Session, Token
from approvals.queries.access import System
from approvals.queries.answers import NOT_KEPT, message_for
from approvals.search.lookup import Search
from mayrun_verify import NotProven
from mayrun_verify.summary import summary
from sandbox.jobs import Ending, Outcome
from sandbox.notices import CHANGES_DROPPED
from tests.rig.agent import Agent
from tests.rig.cast import fresh
from tests.rig.evidence import checked, receipt_of, unguarded

BEFORE = {"north.csv": b"mine"}
SLIP = {"north.csv": b"slip", "out/south.csv": b"south"}


@pytest.fixture
def hold(cast):
    def hold(policy="", code="print(1)"):
        cast.use_policy(policy)
        cast.with_inputs(BEFORE, work_dir=True)
        return cast.finished(code, files=SLIP)

    yield hold
    verify()


def told(cast, request=None):
    return "\n".join(summary(checked(receipt_of(cast.session, request))))


def overdue(request, field):
    Request.objects.filter(id=request.id).update(**{field: timezone.now() - timedelta(seconds=1)})
    deadlines.enforce()
    return fresh(request)


def test_an_ordinary_result_is_kept_with_no_row_or_event_of_the_gate(cast):
    cast.with_inputs(BEFORE, work_dir=True)

    request = cast.finished("print(1)", files={"out.csv": b"1"})

    assert (request.status, cast.workspace()) == ("finished", BEFORE | {"out.csv": b"1"})
    assert not HeldResult.objects.exists()
    assert not Event.objects.filter(kind__startswith="result.").exists()


def reachable(cast, request):
    """Whatever of the run's files the agent can get, by each route."""
    agent, run = Agent(cast), request.execution
    session, kept = f"/sessions/{cast.session.id}", request.verdict.workspace_id
    paths = [f"{session}/files/{entry.sha256}" for entry in run.written] + [
        f"/requests/{request.id}/files",
        f"{session}/workspace?since={run.workspace_id}",
        f"{session}/workspace/files?since={kept}&until={run.workspace_id}",
    ]
    listings = (f"/requests/{request.id}", f"{session}/workspace?since={kept}")
    return {agent.call("GET", path).status_code == 200 for path in paths} | {
        bool(agent.call("GET", path).json()["changes"]) for path in listings
    }


def test_nothing_of_a_held_result_reaches_the_workspace_or_the_agent_until_release(cast, hold):
    request = hold()
    later = cast.submit("print(2)")
    answer = Agent(cast).call("GET", f"/requests/{request.id}").json()

    assert (answer["status"], answer["final"], answer["output"]) == ("awaiting_release", False, "")
    assert (cast.workspace(), reachable(cast, request), later.status) == (BEFORE, {False}, "held")

    request = cast.release(request, note="As agreed.")
    deadlines.enforce()

    assert (request.status, cast.workspace()) == ("finished", SLIP)
    assert reachable(cast, request) == {True}
    assert fresh(later).verdict.workspace_id == request.execution.workspace_id
    assert message_for(request).endswith("who released its changes: As agreed.")
    assert f"RELEASED: the workspace became {request.execution.workspace.sha256}" in told(cast)
    assert Token.objects.get(id=cast.token.id).open_requests == 0


ENDINGS = {
    "Their reason: Keep north.": lambda cast, request: cast.discard(request, reason="Keep north."),
    "No reviewer released them in time": lambda cast, request: overdue(request, "deadline"),
    "The agent withdrew it": lambda cast, request: submissions.withdraw(request),
    "ended by a reviewer": lambda cast, request: sessions.end(cast.session, cast.rita),
    "The agent left the session": lambda cast, request: sessions.leave(cast.session),
}


@pytest.mark.parametrize("why", ENDINGS)
def test_a_result_that_is_not_released_is_never_kept_and_the_model_learns_why(cast, hold, why):
    request = hold()

    ENDINGS[why](cast, request)

    answer = Agent(cast).call("GET", f"/requests/{request.id}").json()
    assert (answer["status"], answer["exit_code"], answer["output"]) == (
        "discarded",
        None,
        "done\n",
    )
    for words in ("The code ran, but none", why, "Overwrites your input `north.csv`."):
        assert words in answer["message"]
    assert "rita" not in json.dumps(answer)
    assert (cast.workspace(), reachable(cast, request)) == (BEFORE, {False})
    assert f"DISCARDED: the workspace stayed {request.verdict.workspace.sha256}" in told(cast)
    assert Token.objects.get(id=cast.token.id).open_requests == 0
    with pytest.raises(Conflict, match="not recorded"):
        cast.release(request, cast.raj)


def test_a_policy_that_denies_discards_at_once(cast, hold):
    request = hold('[categories]\ndestructive = "deny"')

    assert (request.status, cast.workspace()) == ("discarded", BEFORE)
    assert "policy does not allow" in message_for(request)


def test_a_stopped_run_does_not_wait_for_a_release(cast):
    cast.with_inputs(BEFORE)
    request = cast.running()
    sessions.leave(cast.session)

    executions.finish(request.id, Outcome(Ending.STOPPED, None, b"", cast.files(SLIP)))

    assert (fresh(request).status, cast.workspace()) == ("discarded", BEFORE)


def test_a_release_keeps_the_runs_own_ending(cast):
    cast.with_inputs(BEFORE)
    request = cast.running()
    executions.finish(request.id, Outcome(Ending.TIMED_OUT, None, b"", cast.files(SLIP)))

    assert cast.release(fresh(request)).status == "timed_out"


@pytest.mark.parametrize("exit_code", [0, 1])
def test_code_whose_files_were_all_dropped_is_discarded_and_told_once(cast, exit_code):
    request, notices = cast.running(), ("Workspace full.", CHANGES_DROPPED)

    executions.finish(request.id, Outcome(Ending.FINISHED, exit_code, b"", None, notices))

    answer = Agent(cast).call("GET", f"/requests/{request.id}").json()
    assert (answer["status"], answer["exit_code"]) == ("discarded", None)
    assert (answer["message"], answer["output"]) == (NOT_KEPT, "Workspace full.")
    assert "its changes to files were not kept" in told(cast)
    verify()


def test_an_approval_covers_the_file_that_its_page_named_and_no_other(cast):
    cast.with_inputs({"a.csv": b"a", "b.csv": b"b"})

    named = cast.finished("import os\nos.remove('a.csv')", files={"a.csv": None})
    other = cast.finished("import os\nos.remove('a.csv')", files={"b.csv": None})

    assert (named.status, other.status) == ("finished", "awaiting_release")


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        ("import os\nos.remove('a.csv')", "approved"),
        ("import glob, os\nfor name in glob.glob('*.csv'):\n    os.remove(name)", "pending"),
        ("import glob, os\nfor n in glob.glob('*.csv'):\n    os.remove(n)  # data.csv", "pending"),
        ("import helper", "pending"),
    ],
)
def test_an_edit_approves_no_file_or_module_that_its_editor_has_not_seen(cast, edit, status):
    cast.with_inputs({"a.csv": b"a", "helper.py": b"print(1)"})
    request = cast.submit()

    decisions.edit_and_approve(request, cast.rita, request.verdict.digest, [edit])

    assert (fresh(request).revision.number, fresh(request).status) == (2, status)


def test_a_release_needs_the_policys_quorum_of_people_who_may_still_review(cast, hold):
    request = cast.release(hold("approvals_needed = 2"))
    with pytest.raises(Conflict, match="needs someone else"):
        cast.release(request)
    people.set_active(cast.rita, False, System.OPERATOR)

    assert cast.release(request, cast.raj).status == "awaiting_release"
    assert cast.workspace() == BEFORE
    assert cast.release(request, cast.ada).status == "finished"
    assert "ada released the result" in told(cast, request)


def test_one_discard_outweighs_a_release(cast, hold):
    request = cast.release(hold("approvals_needed = 2"))

    assert cast.discard(request, cast.raj).status == "discarded"
    assert cast.workspace() == BEFORE


def test_a_barred_owner_a_pause_or_another_digest_releases_nothing(cast, hold):
    Token.objects.update(owner=cast.rita)
    request = hold("owner_may_approve = false")

    with pytest.raises(Conflict, match="You own this agent's token"):
        cast.release(request)
    with pytest.raises(Conflict, match="not the result that your page showed"):
        releases.release(request, cast.raj, request.verdict.digest)
    teams.pause(cast.team, cast.ada)
    with pytest.raises(Conflict, match="paused"):
        cast.release(request, cast.raj)
    Token.objects.update(owner=None)
    assert cast.workspace() == BEFORE


def test_a_held_result_is_announced_and_escalates(cast, hold):
    notifications.add_destination(
        cast.team, "hook", "http://127.0.0.1/", System.OPERATOR, secret="", escalations_only=False
    )
    request = overdue(hold(), "escalates_at")

    assert request.is_escalated
    assert sorted(Delivery.objects.values_list("kind", flat=True)) == sorted(
        [Delivery.Kind.WAITING, Delivery.Kind.ESCALATED]
    )
    assert not notifications.drop_if_settled(Delivery.objects.first())
    cast.release(request)
    assert notifications.drop_if_settled(Delivery.objects.first())


def test_an_auditor_finds_and_exports_who_discarded_what(cast, hold):
    request = cast.discard(hold(), cast.raj, "Keep the original.")
    indexing.catch_up()

    asked = {
        "reviewer": "raj",
        "finding": "destructive",
        "outcome": "discarded",
        "text": "original",
    }
    assert len(Search(team_ids=[cast.team.id], **asked).newest(9)) == 1
    assert "Overwrites your input `north.csv`.,,raj" in "".join(csv_lines([[request.id]]))


@pytest.mark.parametrize(
    "forgery",
    [
        "UPDATE approvals_releasedecision SET approved = NOT approved",
        "DELETE FROM approvals_releasedecision",
        "UPDATE approvals_heldresult SET stored_objections = '[]'",
        "UPDATE approvals_heldresult SET close_reason = 'Forged'",
        "UPDATE approvals_execution SET ending = ''",
        "UPDATE approvals_request SET status = 'finished'",
    ],
)
def test_verify_finds_a_forged_release(cast, hold, forgery):
    cast.discard(hold())

    with unguarded() as cursor:
        cursor.execute(forgery)
        with pytest.raises(Damage):
            verify()


def test_a_signed_record_of_a_result_that_left_unreleased_does_not_verify(cast):
    cast.use_policy("approvals_needed = 2")
    cast.with_inputs(BEFORE)
    request = cast.release(cast.finished("print(1)", files=SLIP))
    with writing():
        request.status = "finished"
        publish(request, entries.result_decided(request, request.release_decisions.get()))

    with pytest.raises(NotProven, match="left without being released"):
        told(cast, request)


def test_a_sessions_receipt_shows_if_discarded_files_were_used_after_all(cast, hold):
    request = cast.discard(hold())
    Session.objects.filter(id=cast.session.id).update(workspace=request.execution.workspace)
    cast.submit()

    with pytest.raises(NotProven, match="met files that were never kept"):
        told(cast)
    with pytest.raises(Damage, match="kept with no release"):
        verify()
    Session.objects.filter(id=cast.session.id).update(workspace=request.verdict.workspace)


def test_a_receipt_cannot_lose_a_folder(cast, hold):
    request = cast.release(hold())
    receipt = json.loads(receipt_of(cast.session, request))
    receipt["nodes"].popitem()

    with pytest.raises(NotProven, match="is missing"):
        checked(receipt)
