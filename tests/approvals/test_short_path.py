"""A request that is stored, judged and started in one commit."""

import time
from contextlib import contextmanager

import pytest
from django.db import OperationalError

from approvals.actions import decisions, executions, policies, submissions, teams, turns
from approvals.actions.executions import Place
from approvals.actions.submissions import RUN_WITHIN_SECONDS, Context, Manner
from approvals.audit import entries
from approvals.models import Event, Request
from approvals.policy.rules import PRESETS
from approvals.queries.access import System
from sandbox.jobs import Ending, Outcome
from tests.rig.cast import FLAGGED, fresh, key

PLAIN = "print(1)"


@pytest.fixture
def handed_over(cast):
    """What a runner in this process is given to run."""
    started = []

    @contextmanager
    def offer(request):
        yield (place := Place(cast.runner_id))
        started.extend(filter(None, [place.started]))

    submissions.start_runs_with(offer)
    yield started
    submissions.start_runs_with(None)


def ask_and_run(cast, code=PLAIN, call=None, waited=0):
    manner = Manner(run_asked_at=time.monotonic() - waited)
    blocks = [("python", code)]
    return submissions.submit(fresh(cast.session), call or key(), blocks, Context(), manner)


def story_of(request):
    events = [each.fields for each in Event.objects.filter(request_id=request.id)]
    return [
        (e["kind"], e["status"], e["actor"], e["data"], e["commitments"].keys()) for e in events
    ]


def during_analysis(monkeypatch, action):
    weigh = turns.ahead_of_storing

    def interrupted(request):
        monkeypatch.setattr(turns, "ahead_of_storing", weigh)
        turn = weigh(request)
        action()
        return turn

    monkeypatch.setattr(turns, "ahead_of_storing", interrupted)


def test_it_leaves_the_same_events_as_the_long_way(cast, handed_over):
    long, short = cast.finished(PLAIN), ask_and_run(cast)
    (started,) = handed_over
    executions.finish(short.id, Outcome(Ending.FINISHED, 0, b"done\n", started.binding.manifest))

    assert story_of(short) == story_of(long)
    assert started.binding.digest == fresh(short).verdict.digest


def test_with_no_runner_here_it_is_queued(cast):
    assert ask_and_run(cast).status == "queued"


def test_flagged_code_waits_for_a_person_and_then_for_its_agent(cast, handed_over):
    request = ask_and_run(cast, FLAGGED)
    decisions.approve(request, cast.rita, request.verdict.digest)

    assert (fresh(request).status, handed_over) == ("approved", [])


def test_a_repeated_call_starts_nothing(cast, handed_over):
    first, again = (ask_and_run(cast, call="the-same-key") for _ in range(2))

    assert (again.id, len(handed_over)) == (first.id, 1)


def test_a_call_that_was_long_on_its_way_is_only_approved(cast, handed_over):
    assert ask_and_run(cast, waited=RUN_WITHIN_SECONDS).status == "approved"
    assert handed_over == []


def test_nothing_runs_or_is_stored_if_an_event_cannot_be(cast, handed_over, monkeypatch):
    def fail(request, execution):
        raise OperationalError("The database went away.")

    monkeypatch.setattr(entries, "started", fail)

    with pytest.raises(OperationalError):
        ask_and_run(cast)
    assert (Request.objects.count(), handed_over) == (0, [])


def test_a_policy_that_came_during_the_analysis_judges_it(cast, handed_over, monkeypatch):
    during_analysis(
        monkeypatch, lambda: policies.adopt(cast.team, PRESETS["review-all"], System.OPERATOR)
    )

    assert (ask_and_run(cast).status, handed_over) == ("pending", [])


def test_a_pause_that_came_during_the_analysis_holds_it(cast, handed_over, monkeypatch):
    during_analysis(monkeypatch, lambda: teams.pause(cast.team, cast.ada))

    assert (ask_and_run(cast).status, handed_over) == ("held", [])


def test_it_is_judged_against_files_that_came_during_the_analysis(cast, handed_over, monkeypatch):
    during_analysis(
        monkeypatch, lambda: cast.finished(PLAIN, files={"helper.py": FLAGGED.encode()})
    )

    assert (ask_and_run(cast, "import helper").status, handed_over) == ("pending", [])


def test_a_rejection_that_came_during_the_analysis_stands(cast, handed_over, monkeypatch):
    during_analysis(monkeypatch, lambda: cast.rejected(FLAGGED))

    assert ask_and_run(cast, FLAGGED).status == "rejected"
