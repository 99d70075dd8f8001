"""An erasure excuses the loss of its own subject's content, and nothing else."""

import pytest

from approvals.actions import erasure, sessions
from approvals.actions.writing import publish, writing
from approvals.audit import entries
from approvals.audit.checks import Damage
from approvals.audit.log import record
from approvals.audit.verify import verify
from approvals.models import Content, Event, Execution
from mayrun_verify import NotProven
from tests.rig.evidence import checked, receipt_of


def erase_and_also(cast, request, victim, monkeypatch):
    def record_more(entry):
        entry.data["events"].append(victim.number)
        return record(entry)

    monkeypatch.setattr(erasure, "record", record_more)
    erasure.erase(request.session, request, "Asked.", cast.ada)
    Content.objects.filter(event=victim).exclude(name="actor").delete()


@pytest.mark.parametrize("kind", ["request.rejected", "session.ended", "content.erased"])
def test_an_erasure_does_not_excuse_another_subjects_event(cast, monkeypatch, kind):
    earlier, request = cast.finished(), cast.finished()
    cast.rejected()
    sessions.leave(cast.session)
    erasure.erase(cast.session, earlier, "Asked.", cast.ada)

    erase_and_also(cast, request, Event.objects.get(kind=kind), monkeypatch)

    with pytest.raises(NotProven, match="is missing, and was not erased"):
        checked(receipt_of(cast.session))
    with pytest.raises(Damage, match=r"does not list exactly|is missing|'reason'"):
        verify()


def test_an_erasure_does_not_excuse_an_event_about_no_session(cast, monkeypatch):
    request = cast.finished()
    cast.rejected()
    sessions.leave(cast.session)

    erase_and_also(cast, request, Event.objects.filter(kind="user.created").first(), monkeypatch)

    with pytest.raises(Damage, match="does not list exactly"):
        verify()


@pytest.mark.parametrize(("approvers", "runs"), [(0, 1), (1, 1), (2, 2)])
def test_erasure_does_not_hide_a_run_without_approvals_or_a_second_run(cast, approvers, runs):
    cast.use_policy(f"approvals_needed = {1 if approvers == 2 else 2}")
    request = cast.approved() if approvers else cast.submit()
    with writing():
        run = Execution.objects.create(request=request, verdict=request.verdict)
        run.started_at, run.self_test = run.queued_at, request.verdict.self_test
        publish(request, entries.queued(request, run))
        for _ in range(runs):
            publish(request, entries.started(request, run))
    sessions.leave(cast.session)

    erasure.erase(cast.session, None, "Asked.", cast.ada)

    with pytest.raises(NotProven, match="was not approved" if runs == 1 else "more than once"):
        checked(receipt_of(cast.session))
