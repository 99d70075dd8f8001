"""Changes reach work_dir whole or not at all, through a kill, a bad disk or a bad download."""

import itertools
import json
import os
import resource
import signal
import sys

import pytest

from mayrun import MayrunError
from mayrun._files import staging
from mayrun._files.planning import Conflicts
from tests.client.folders import (
    AFTER,
    BEFORE,
    GONE,
    RUN,
    Opened,
    changes_and_archive,
    contents,
    fill,
)

DISK_EVENTS = ("os.rename", "os.link", "os.mkdir", "os.rmdir", "os.remove", "os.chmod")

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def in_a_child(work):
    """Return the exit status: 0, 2 for Conflicts, or minus a signal's number."""
    if not (child := os.fork()):
        status = 1
        try:
            work()
            status = 0
        except Conflicts:
            status = 2
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def with_a_fault(work, step, fault):
    """Runs `work` in a child, which calls `fault` in place of that change to the disk."""

    def faulty():
        count = itertools.count()
        sys.addaudithook(lambda event, _: event in DISK_EVENTS and next(count) == step and fault())
        work()
        if next(count) <= step:
            os._exit(3)

    return in_a_child(faulty)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def fail():
    raise OSError(5, "Input/output error")


@pytest.fixture
def no_fsync(monkeypatch):
    """A killed process loses nothing that it wrote, and these tests write a lot."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.mark.usefixtures("no_fsync")
@pytest.mark.parametrize("fault", [die, fail])
def test_a_fault_at_any_step_leaves_all_or_nothing(tmp_path, fault):
    outcomes = []
    for step in itertools.count():
        work = fill(tmp_path / str(step), BEFORE)
        status = with_a_fault(lambda: Opened(work).bring_back(RUN), step, fault)  # noqa: B023
        if status == 3:
            break
        if status in (1, 2):
            assert contents(work) == BEFORE
        # Even before anything is recovered, a moved file is under one of its names.
        assert {"moved", "archive/moved"} & contents(work).keys()

        sent = Opened(work).sent

        assert sent == contents(work)
        assert sent in (BEFORE, AFTER)
        assert not list(work.rglob(".mayrun-*"))
        outcomes.append(sent == AFTER)
    assert set(outcomes) == {False, True}


def cut_off_before_its_end(work):
    def run():
        enter = staging._enter
        staging._enter = lambda *a: die() if a[1] == staging.AT_REST else enter(*a)
        Opened(work).bring_back(RUN)

    assert in_a_child(run) == -signal.SIGKILL


@pytest.mark.slow
@pytest.mark.usefixtures("no_fsync")
def test_a_recovery_that_is_killed_is_finished_by_the_next(tmp_path):
    for step in itertools.count():
        cut_off_before_its_end(work := fill(tmp_path / str(step), BEFORE))
        if with_a_fault(lambda: Opened(work), step, die) == 3:
            break

        assert Opened(work).sent == contents(work) == BEFORE
    assert step > 10


def test_a_recovery_keeps_what_the_user_wrote_since(work):
    cut_off_before_its_end(work)
    fill(work, {"edited": "mine"})

    sent = Opened(work).sent

    assert [text for name, text in sent.items() if name.startswith("edited")] == ["mine", "1"]


def test_a_failed_roll_back_keeps_the_originals_for_the_next_session(work, monkeypatch):
    swap = staging._swap
    with monkeypatch.context() as broken:
        broken.setattr(staging, "_swap", lambda *both: (swap(*both), fail()))
        broken.setattr(staging, "_take_back", lambda move: fail())
        with pytest.raises(Conflicts, match="could not be put back"):
            Opened(work).bring_back(RUN)

    assert Opened(work).sent == BEFORE


def test_another_session_leaves_changes_that_are_under_way_alone(work, monkeypatch):
    swap = staging._swap
    monkeypatch.setattr(staging, "_swap", lambda *both: (swap(*both), Opened(work)))

    Opened(work).bring_back(RUN)

    assert contents(work) == AFTER


def test_a_planted_journal_reaches_nothing_outside(work):
    rows = [["remove", "../escaped", "", "."]]
    stem = ".mayrun-0123456789abcdef"
    fill(work, {f"{stem}.journal": "S" + json.dumps(rows), f"{stem}.0.old": "x"})

    assert Opened(work).sent == BEFORE
    assert not (work.parent / "escaped").exists()


def test_a_disk_that_fills_up_keeps_the_original(work):
    def unpack():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        Opened(work).bring_back({"moved": GONE, "unpacked": "x" * 5000})

    assert in_a_child(unpack) == 2
    assert contents(work) == BEFORE


def test_a_damaged_download_changes_nothing_and_is_not_the_folders_refusal(work):
    ledger = Opened(work).ledger
    changes, _ = changes_and_archive({"moved": GONE, "edited": "right"})

    with pytest.raises(MayrunError, match="damaged") as caught:
        ledger.bring_back(changes, ledger.plan(changes), changes_and_archive({"edited": "x"})[1])

    assert not isinstance(caught.value, Conflicts)
    assert contents(work) == BEFORE
