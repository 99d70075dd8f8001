"""A file that is stored and never recorded does not stay, where no erasure would find it."""

import io
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.utils import timezone

from approvals.actions import erasure, executions, rehearsals, scrubbing, sessions, uploads
from approvals.audit.verify import verify
from approvals.errors import Refusal
from approvals.workers.runner import tasks
from approvals.workers.runner.tasks import Waiting
from sandbox.jobs import Ending, Outcome
from tests.rig.evidence import everything_stored
from tests.rig.folders import tar


@pytest.mark.parametrize("kind", ["run", "rehearsal"])
def test_a_result_that_came_too_late_leaves_no_file(cast, settings, monkeypatch, kind):
    cast.finished(files={"kept.csv": b"still held"}, session=cast.open_session())
    if kind == "run":
        run_id, finish = cast.running().id, executions.finish
        executions.give_up(run_id, "the runner was lost.")
    else:
        request = cast.submit()
        rehearsals.rehearse(request, cast.rita, request.verdict.digest)
        run_id, finish = request.rehearsals.get().id, rehearsals.finish
        rehearsals.abandon(run_id, "The runner was lost.")
    sessions.leave(cast.session)
    erasure.erase(cast.session, None, "Asked.", cast.ada)
    files = cast.files({"a.csv": b"private file", "b.csv": b"still held"})

    finish(run_id, Outcome(Ending.FINISHED, 0, b"private output", files))

    scrubbing.delete_released_files()
    assert "private file" in everything_stored(settings), "Another run may be about to hold it."
    later = timezone.now() + scrubbing.SAVE_GRACE
    monkeypatch.setattr(timezone, "now", lambda: later)
    scrubbing.delete_released_files()
    assert "private" not in everything_stored(settings)
    verify()


@pytest.mark.parametrize("is_an_error", [False, True])
def test_a_transfer_that_broke_leaves_no_file(cast, settings, monkeypatch, is_an_error):
    def break_off(job, files, **_):
        files.save([b"private file"])
        if is_an_error:
            raise RuntimeError
        return Outcome(Ending.UNKNOWN, None, b"", None)

    request, pool = cast.queued(), Mock()
    pool.take().run = break_off
    started = executions.start(request.id, cast.runner_id)
    monkeypatch.setattr(tasks, "close_old_connections", Mock())
    monkeypatch.setattr(scrubbing, "SAVE_GRACE", timedelta())

    waiting = Waiting(request.id, cast.team.id, cast.token.id, cast.session.id)
    tasks.ExecutionTask(waiting, started, pool, Mock()).run()

    assert "private" in everything_stored(settings)
    scrubbing.delete_released_files()
    assert "private" not in everything_stored(settings)


def test_an_upload_whose_session_ends_meanwhile_leaves_no_file(cast, settings, monkeypatch):
    archive, store_inputs = io.BytesIO(tar(payroll=b"secret")), uploads.set_inputs

    def end_first(session, manifest):
        sessions.leave(session)
        store_inputs(session, manifest)

    monkeypatch.setattr(uploads, "set_inputs", end_first)
    monkeypatch.setattr(scrubbing, "SAVE_GRACE", timedelta(0))

    with pytest.raises(Refusal):
        uploads.take(cast.session, archive, is_first=True)
    scrubbing.scrub()

    assert list(settings.MEDIA_ROOT.glob("*/*/*")) == []


class Killed(BaseException):
    """No handler of the console's runs after it."""


def an_hour_later(monkeypatch):
    monkeypatch.setattr(scrubbing, "LEFTOVER_AGE", -timedelta(seconds=1))
    monkeypatch.setattr(scrubbing, "SAVE_GRACE", timedelta())
    scrubbing.delete_leftovers()
    scrubbing.delete_released_files()


def test_an_upload_that_was_killed_before_it_was_recorded_leaves_no_file(
    cast, settings, monkeypatch
):
    uploads.take(cast.open_session(), io.BytesIO(tar(shared=b"also another's")), is_first=True)
    assert not list(settings.MEDIA_ROOT.glob("arriving-*"))
    monkeypatch.setattr(uploads, "set_inputs", Mock(side_effect=Killed))
    with pytest.raises(Killed):
        uploads.take(
            cast.session, io.BytesIO(tar(a=b"private", b=b"also another's")), is_first=True
        )

    # As far as another process can tell, it is still under way.
    monkeypatch.setattr(scrubbing, "SAVE_GRACE", timedelta())
    scrubbing.delete_leftovers()
    scrubbing.delete_released_files()
    assert "private" in everything_stored(settings)

    an_hour_later(monkeypatch)

    assert [path.read_bytes() for path in settings.MEDIA_ROOT.glob("*/*/*")] == [b"also another's"]
    assert not list(settings.MEDIA_ROOT.glob("arriving-*"))


def test_a_run_that_was_killed_before_it_was_recorded_leaves_no_file(cast, settings, monkeypatch):
    def run(job, files, **_):
        files.save([b"private file"])
        return Outcome(Ending.FINISHED, 0, b"private output", job.manifest)

    request, pool = cast.queued(), Mock()
    pool.take().run = run
    started = executions.start(request.id, cast.runner_id)
    monkeypatch.setattr(tasks, "close_old_connections", Mock())
    monkeypatch.setattr(executions, "take_outcome", Mock(side_effect=Killed))
    waiting = Waiting(request.id, cast.team.id, cast.token.id, cast.session.id)
    with pytest.raises(Killed):
        tasks.ExecutionTask(waiting, started, pool, Mock()).run()
    assert everything_stored(settings).count("private") == 2

    an_hour_later(monkeypatch)

    assert "private" not in everything_stored(settings)
