from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connections
from django.utils import timezone

from approvals.actions import (
    checkpoints,
    decisions,
    erasure,
    executions,
    indexing,
    rehearsals,
    retention,
    scrubbing,
    sessions,
    spot_checks,
    uploads,
    workspaces,
)
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.db import locks
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.files.archives import Upload
from approvals.files.store import TeamFiles
from approvals.models import Content, Erasure, Event
from approvals.queries import erasable
from approvals.search.lookup import Search
from console.pages.inbox import Inbox, Tab
from mayrun_verify.summary import summary
from sandbox.jobs import Ending, Outcome
from tests.rig.cast import FLAGGED, fresh, key
from tests.rig.evidence import checked, everything_stored, receipt_of, unguarded


def rehearsed(cast, request, output, files):
    rehearsals.rehearse(request, cast.rita, request.verdict.digest)
    rehearsal = request.rehearsals.get()
    rehearsals.start(rehearsal.id, cast.runner_id)
    rehearsals.finish(rehearsal.id, Outcome(Ending.FINISHED, 0, output, cast.files(files)))


@pytest.fixture
def personal(cast):
    """An ended session with the word "private" in every place that can hold content."""
    cast.use_policy("spot_check_percent = 100")
    session = cast.open_session(
        "private title", on_behalf_of="private person", writable=["private*.md"]
    )
    uploads.set_inputs(session, cast.files({"private/private.csv": b"private input"}))
    words = dict.fromkeys(["requester", "task", "explanation"], "private words")
    request = cast.submit("import private_module", session, **words)
    rehearsed(cast, request, b"private trial", {"private.tmp": b"private draft"})
    decisions.edit_and_approve(request, cast.rita, request.verdict.digest, ["'private'"], "private")
    executions.claim(request, key(), request.verdict.digest)
    executions.start(request.id, cast.runner_id)
    files = cast.files({"private.txt": b"private result"})
    executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"private", files, ("private",)))
    cast.release(fresh(request), note="private release")
    uploads.update(fresh(session), Upload(cast.files({"private/later": b"private later"})))
    cast.finished("2", session=session, files={"private/made": b"private made"})
    workspaces.undo_last(fresh(session), key())
    held = cast.finished("3", session=session, files={"private/later": b"private slip"})
    cast.discard(held, reason="private discard")
    drawn = cast.finished("print('private')", session=session)
    spot_checks.answer(drawn, cast.raj, "private doubt", is_fine=False)
    cast.rejected(reason="private reason", session=session)
    cast.submit(session=session)
    sessions.leave(session)
    indexing.catch_up()
    return session


def test_erasure_leaves_no_content_salt_or_hash_and_every_proof_holds(cast, personal, settings):
    kept, earlier = checkpoints.sign().note, receipt_of(personal)
    first = personal.requests.earliest("submitted_at")
    hashes = [first.verdict.digest, first.revision.sha256, *erasable.files_held_by(personal)]
    salt = bytes(Content.objects.filter(name="code").first().salt)
    traces = ["private", repr(salt), *hashes]
    assert all(trace in everything_stored(settings) for trace in traces)

    erasure.erase(personal, None, "Asked for by the customer.", cast.ada)

    assert [trace for trace in traces if trace in everything_stored(settings)] == []
    assert verify({"Mine": kept}).erased > 20
    checked(earlier)
    told = "\n".join(summary(checked(receipt_of(personal))))
    assert "rita approved it" in told
    assert "reason: Asked for by the customer." in told


def test_requests_can_be_erased_one_by_one_and_every_page_still_opens(cast, personal, client):
    client.force_login(cast.ada)
    for request in personal.requests.all():
        assert client.get(f"/requests/{request.id}/erase").status_code == 200
        page = client.post(f"/requests/{request.id}/erase", {"reason": "Asked."}, follow=True)

        assert "was erased by ada" in page.text
        assert "was erased" in client.get(f"/requests/{request.id}/").text
        verify()
        checked(receipt_of(personal))

    lists = ["/history/", "/audit/", "/audit/events/", "/audit/oversight/"]
    for path in [*lists, f"/sessions/{personal.id}/"]:
        page = client.get(path)
        assert (page.status_code, "private" in page.text) == (200, False)
    assert Search(team_ids=[cast.team.id], text="private").newest(9) == []
    assert len(Search(team_ids=[cast.team.id], reviewer="rita").newest(9)) == 3


def test_a_file_goes_with_its_last_holder_and_the_holders_are_listed_first(cast, settings):
    made = cast.finished(output=b"one", files={"shared.csv": b"shared bytes"})
    used = cast.finished("print(2)", output=b"two")
    other = cast.open_session("Other")
    trial = cast.submit(session=other)
    rehearsed(cast, trial, b"", {"copy.csv": b"shared bytes"})
    decisions.reject(trial, cast.rita, trial.verdict.digest)
    for session in (cast.session, other):
        sessions.leave(session)

    (shared,) = erasable.shared_files(cast.session, made)
    assert (shared.name, shared.requests, shared.sessions) == ("shared.csv", [used], [other])
    for session, request in [(cast.session, made), (cast.session, used), (other, None)]:
        assert "shared bytes" in everything_stored(settings)
        erasure.erase(session, request, "Asked.", cast.ada)
        verify()
    assert "shared bytes" not in everything_stored(settings)


def test_a_file_that_is_being_uploaded_again_is_not_deleted(cast):
    uploads.set_inputs(cast.session, cast.files({"in.csv": b"1"}))
    sessions.leave(cast.session)
    uploading = cast.files({"in.csv": b"1"})

    erasure.erase(cast.session, None, "Asked.", cast.ada)
    uploads.set_inputs(cast.open_session(), uploading)
    scrubbing.delete_released_files()

    verify()


def test_a_file_is_never_dated_before_it_was_saved(cast):
    files = TeamFiles(cast.team.id)
    for content in [b"1", b"2"] * 10:
        before = timezone.now()

        assert files.saved_at(files.save([content])) >= before


def test_no_file_goes_while_a_verify_may_still_look_for_it(cast, personal, settings):
    # On another connection, since PostgreSQL lets the same one take a lock twice.
    with ThreadPoolExecutor(1) as elsewhere:
        verifying = locks.exclusive(locks.STORED_FILES)
        elsewhere.submit(verifying.__enter__).result()
        erasure.erase(personal, None, "Asked.", cast.ada)
        elsewhere.submit(verifying.__exit__, None, None, None).result()
        elsewhere.submit(connections.close_all).result()
    assert "private input" in everything_stored(settings)

    scrubbing.delete_released_files()

    assert "private" not in everything_stored(settings)


def test_an_erased_run_leaves_the_spot_checks(cast):
    cast.use_policy("spot_check_percent = 100")
    drawn = cast.finished("print(1)")
    sessions.leave(cast.session)
    erasure.erase(cast.session, drawn, "Asked.", cast.ada)

    with pytest.raises(Conflict, match="was erased"):
        spot_checks.answer(drawn, cast.rita, "Too late.", is_fine=True)
    assert Inbox([cast.team], Tab.CHECKS, {}).listed == {}


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("DELETE FROM approvals_content WHERE name = 'code'", "no erasure accounts for it"),
        ("UPDATE approvals_decision SET reason = 'Forged' WHERE reason = ''", "after its erasure"),
        ("UPDATE approvals_session SET title = 'Forged' WHERE title = '(erased)'", "its erasure"),
        (
            "UPDATE approvals_decision SET reviewer_id = reviewer_id + 1 WHERE digest = ''",
            "'actor'",
        ),
        ("DELETE FROM approvals_erasure", "rasure"),
        ("UPDATE approvals_retention SET days = 1", "retention"),
    ],
)
def test_verify_tells_erased_from_missing_or_forged(cast, personal, sql, named):
    cast.finished(FLAGGED, note="Stays.")
    retention.set_period(cast.team, 400, cast.ada)
    erasure.erase(personal, None, "Asked.", cast.ada)

    with unguarded() as cursor:
        cursor.execute(sql)
        with pytest.raises(Damage, match=named):
            verify()


def test_erasure_needs_an_admin_a_reason_an_ended_session_and_no_hold(cast, personal):
    with pytest.raises(Forbidden):
        erasure.erase(personal, None, "Asked.", cast.otto)
    with pytest.raises(Invalid, match="Say why"):
        erasure.erase(personal, None, " ", cast.ada)
    with pytest.raises(Conflict, match="still open"):
        erasure.erase(cast.session, None, "Asked.", cast.ada)
    retention.set_hold(cast.team, "A lawsuit.", cast.ada, held=True)
    with pytest.raises(Conflict, match="legal hold"):
        erasure.erase(personal, None, "Asked.", cast.ada)

    assert not Erasure.objects.exists()


def test_a_period_erases_what_is_older_unless_there_is_a_hold(cast, personal, monkeypatch):
    now = timezone.now()

    def erased_after(days):
        monkeypatch.setattr(timezone, "now", lambda: now + timedelta(days=days))
        return retention.enforce()

    assert erased_after(5000) == 0
    retention.set_period(cast.team, 200, cast.ada)
    assert erased_after(199) == 0
    retention.set_hold(cast.team, "A lawsuit.", cast.ada, held=True)
    assert erased_after(202) == 0
    retention.set_hold(cast.team, "Settled.", cast.ada, held=False)
    assert (erased_after(202), erased_after(203)) == (1, 0)
    assert "200 days" in Event.objects.last().content["reason"]
    verify()


def test_the_page_warns_of_a_short_period_before_it_is_set(cast, client):
    client.force_login(cast.ada)

    asked = {n: client.post("/audit/retention/default", {"days": n}) for n in (30, 184, -1)}
    assert retention.SHORT_PERIOD in asked[30].text
    assert retention.SHORT_PERIOD not in asked[184].text
    assert asked[-1].status_code == 400
    assert not Event.objects.filter(kind="retention.set").exists()

    done = client.post("/audit/retention/default", {"days": 30, "action": "confirm"}, follow=True)
    assert "Keeps content for 30 days" in done.text
