from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from approvals.actions import decisions, sessions, spot_checks, submissions, uploads
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.models import Event
from tests.rig.cast import FLAGGED
from tests.rig.evidence import unguarded


@pytest.fixture
def history(cast):
    uploads.set_inputs(cast.session, cast.files({"in.csv": b"1"}))
    cast.finished(files={"in.csv": b"1", "out.csv": b"2"})
    cast.rejected("import os\nos.remove('in.csv')")
    cast.submit("(")
    cast.use_policy("spot_check_percent = 100")
    spot_checks.answer(cast.finished("print(1)", output=b""), cast.raj, is_fine=False)
    edited = cast.submit(FLAGGED + "# again")
    cast.rehearsed(edited)
    decisions.edit_and_approve(edited, cast.rita, edited.verdict.digest, ["print(2)"])
    cast.finish(edited, output=b"")
    submissions.withdraw(cast.submit())
    submissions.withdraw(cast.running())
    sessions.leave(cast.session)
    return cast


def test_an_untouched_record_verifies(history):
    assert verify().events == Event.objects.count()


def test_verify_tells_how_far_it_has_come(history, monkeypatch):
    monkeypatch.setattr("approvals.audit.rows.BATCH", 4)
    told, events = [], Event.objects.count()

    verify(progress=lambda *step: told.append(step))

    assert told == [
        ("events", events, events),
        ("sessions", 1, 1),
        ("requests", 4, 7),
        ("requests", 7, 7),
    ]


def test_a_clock_that_was_set_back_is_no_damage(cast, monkeypatch):
    request = cast.submit()
    monkeypatch.setattr(timezone, "now", lambda: request.submitted_at - timedelta(seconds=2))

    submissions.withdraw(request)

    assert verify().events == Event.objects.count()


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        (
            "UPDATE approvals_event SET body = substr(body, 2) WHERE number = 5",
            "Event 5 ",
        ),
        ("UPDATE approvals_event SET body = 'text' WHERE number = 5", "Event 5 "),
        ("UPDATE approvals_event SET team_id = 99 WHERE number = 4", "Event 4 "),
        ("UPDATE approvals_event SET at = '2001-01-01 00:00:00' WHERE number = 4", "Event 4 "),
        (
            "DELETE FROM approvals_content WHERE event_id = 7;"
            "DELETE FROM approvals_event WHERE number = 7",
            "Event 7 is missing",
        ),
        ("UPDATE approvals_content SET value = salt WHERE name = 'code'", "'code'"),
        ("DELETE FROM approvals_content WHERE name = 'reason'", "'reason' is missing"),
        ("UPDATE approvals_decision SET reviewer_id = reviewer_id + 1", "'actor'"),
        ("UPDATE approvals_user SET name = 'someone' WHERE name = 'rita'", "'actor'"),
        ("UPDATE approvals_decision SET approved = NOT approved", "'kind'"),
        ("UPDATE approvals_decision SET reason = 'Better words.'", "'reason'"),
        ("DELETE FROM approvals_decision WHERE NOT approved", "no longer shows"),
        ("UPDATE approvals_revision SET stored = '[]'", "'code'"),
        ("UPDATE approvals_verdict SET stored_findings = '[]'", "'findings'"),
        ("UPDATE approvals_request SET status = 'finished' WHERE status = 'rejected'", "status"),
        ("UPDATE approvals_execution SET exit_code = 7", "'data'"),
        ("UPDATE approvals_execution SET live_output = 'Forged' WHERE exit_code = 0", "output"),
        ("UPDATE approvals_revision SET stored = '[]' WHERE number = 2", "'code'"),
        ("UPDATE approvals_revision SET editor_id = NULL WHERE number = 2", "'actor'"),
        ("UPDATE approvals_spotcheck SET is_fine = TRUE", "'kind'"),
        ("DELETE FROM approvals_rehearsal", "request"),
        ("UPDATE approvals_session SET title = 'Harmless'", "'title'"),
        ("UPDATE approvals_session SET inputs_id = NULL", "inputs"),
        ("UPDATE approvals_policyversion SET text = ''", "'text'"),
        (
            "UPDATE approvals_policyversion "
            "SET adopted_by_id = (SELECT MIN(id) FROM approvals_user)",
            "policy",
        ),
        ("""UPDATE approvals_snapshot SET stored = '{"version": 1, "entries": []}'""", "manifest"),
        (
            "DELETE FROM approvals_content "
            "WHERE event_id = (SELECT MAX(number) FROM approvals_event);"
            "DELETE FROM approvals_event WHERE number = (SELECT MAX(number) FROM approvals_event)",
            "end of session",
        ),
    ],
)
def test_tampering_is_named(history, sql, named):
    with unguarded() as cursor:
        for statement in sql.split(";"):
            cursor.execute(statement)
            assert cursor.rowcount > 0, statement

        with pytest.raises(Damage, match=named):
            verify()


def test_a_time_that_cannot_be_read_is_named(history):
    # SQLite takes any text at all. This is as far as PostgreSQL goes.
    time = "never" if connection.vendor == "sqlite" else "infinity"
    with unguarded() as cursor:
        cursor.execute("UPDATE approvals_event SET at = %s WHERE number = 4", [time])

        with pytest.raises(Damage, match="Event 4 "):
            verify()


@pytest.mark.parametrize("content", [b"1", b"2", b"done\n", b"rehearsed\n"])
def test_an_altered_input_result_or_output_is_named(history, settings, content):
    (stored,) = (p for p in settings.MEDIA_ROOT.glob("*/*/*") if p.read_bytes() == content)
    stored.write_bytes(b"other")

    with pytest.raises(Damage, match=stored.name):
        verify()
