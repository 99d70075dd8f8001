"""Changes reach work_dir whole or not at all, even from a console that lies."""

import itertools
import json
import os
import resource
import signal
import sys
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from mayrun import MayrunError
from mayrun._files import staging
from mayrun._files.names import Host
from mayrun._files.planning import Conflicts, Plan
from tests.client.folders import FOLDER, GONE, Opened, changes_and_archive, contents, fill

BEFORE = {"edited": "1", "moved": "2", "was-file": "3", "was-folder/inner": "4", "old/gone": "5"}
RUN = {
    "was-folder/inner": GONE,
    "was-folder/": GONE,
    "was-file": GONE,
    "old/gone": GONE,
    "old/": GONE,
    "moved": GONE,
    "archive": FOLDER,
    "archive/moved": "2",
    "edited": "6",
    "was-file/inner": "7",
    "was-folder": "8",
}
AFTER = {name: text for name, text in RUN.items() if isinstance(text, str)}
DISK_EVENTS = ("os.rename", "os.link", "os.mkdir", "os.rmdir", "os.remove", "os.chmod")

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def work(tmp_path):
    return fill(tmp_path / "work", BEFORE)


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


def test_every_kind_of_change_arrives_and_is_not_sent_back(work):
    opened = Opened(work)

    opened.bring_back(RUN)

    assert contents(work) == AFTER
    assert sorted(os.listdir(work)) == ["archive", "edited", "was-file", "was-folder"]  # noqa: PTH208
    assert not opened.ledger.next_upload()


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


def test_every_conflict_is_named_and_nothing_is_applied(work):
    opened = Opened(fill(work, {"locked": "1", "shelf/a": "1", ".env": "1", "v/pyvenv.cfg": ""}))
    fill(work, {"edited": "mine", "moved": "mine", "both": "mine"})
    (work / "was-file").unlink()
    (work / "locked").chmod(0o444)
    (work / "shelf").chmod(0o555)
    before = contents(work)
    written = ["fine", "edited", "both", "was-file", "locked", "shelf/b", ".env", "v/evil.pth"]

    with pytest.raises(Conflicts) as caught:
        opened.bring_back({"moved": GONE, "old/gone": GONE} | dict.fromkeys(written, "run"))

    assert caught.value.causes == [
        "moved: someone else changed it there",
        "edited: someone else changed it there",
        "both: a file that the run did not see is there",
        "was-file: someone deleted it there",
        "locked: it is read-only",
        "shelf/b: the folder shelf is read-only",
        ".env: a file that the run did not see is there",
        "v/evil.pth: v holds installed packages, which stay as they are",
    ]
    assert contents(work) == before


def test_an_edit_during_the_download_is_kept(work):
    ledger = Opened(work).ledger
    changes, archive = changes_and_archive({"new": "run", "edited": "run"})
    plan = ledger.plan(changes)
    fill(work, {"edited": "mine"})

    with pytest.raises(Conflicts, match="edited: someone else"):
        ledger.bring_back(changes, plan, archive)

    assert contents(work) == BEFORE | {"edited": "mine"}


def test_a_deleted_folder_stays_for_what_stayed_behind_in_it(work):
    Opened(fill(work, {"old/.env": "key"})).bring_back({"old/gone": GONE, "old/": GONE})

    assert contents(work / "old") == {".env": "key"}


def test_a_private_file_is_private_after_an_edit_and_after_it_is_restored(work):
    (work / "edited").chmod(0o600)
    opened = Opened(work)

    for text in ("2", GONE, "2"):
        opened.bring_back({"edited": text})

    assert (work / "edited").stat().st_mode & 0o777 == 0o600


def test_a_tools_cache_is_not_brought_back_and_is_no_obstacle(work):
    opened = Opened(fill(work, {".pytest_cache/last": "mine"}))

    opened.bring_back({".pytest_cache": FOLDER, ".pytest_cache/last": "run", "new": "1"})

    assert contents(work) == BEFORE | {".pytest_cache/last": "mine", "new": "1"}
    assert opened.send() == {".pytest_cache": GONE, ".pytest_cache/last": GONE}


def test_an_input_from_elsewhere_is_in_work_dir_only_while_a_run_has_changed_it(work):
    opened = Opened(work, inputs=[fill(work.parent / "in", {"a": "1", "b": "1"})])

    opened.bring_back({"in/a": "2", "in/b": GONE})
    assert contents(work) == BEFORE | {"in/a": "2"}
    assert not opened.ledger.next_upload()
    opened.bring_back({"in/a": "1", "in/b": "1"})

    assert not (work / "in").exists()
    assert not opened.ledger.next_upload()


def test_a_whole_listing_gives_the_same_result(work):
    opened = Opened(work, inputs=[fill(work.parent, {"input": "1"}) / "input"])
    listing = {name: text for name, text in RUN.items() if text is not GONE}

    opened.bring_back(listing | {"input": "1"}, is_whole=True)

    assert contents(work) == AFTER


@pytest.mark.parametrize(
    "path",
    [
        "../escaped",
        "{outside}/escaped",
        "link/escaped",
        "dangling",
        "loop",
        "hooks/escaped",
        ".git/hooks/escaped",
        "sub/.GIT./escaped",
        ".g\u200cit/escaped",
        ".mayrun-0123456789abcdef.journal",
    ],
)
def test_nothing_is_written_outside_or_into_git(tmp_path, work, path):
    opened, outside = Opened(work), tmp_path / "outside"
    outside.mkdir()
    (work / ".git/hooks").mkdir(parents=True)
    links = {
        "link": outside,
        "loop": "loop",
        "dangling": outside / "escaped",
        "hooks": ".git/hooks",
    }
    for name, target in links.items():
        (work / name).symlink_to(target)

    with pytest.raises(Conflicts):
        opened.bring_back({path.format(outside=outside): "x"})

    assert not list(tmp_path.rglob("escaped"))


@pytest.fixture
def linked(work):
    (work / "latest").symlink_to("edited")
    (work / "current").symlink_to("old")
    return Opened(work)


@pytest.mark.parametrize(("link", "target"), [("latest", "edited"), ("current/gone", "old/gone")])
def test_a_file_changes_only_under_the_name_that_was_judged(work, linked, link, target):
    with pytest.raises(Conflicts, match=f"{link}: it is a link to {target}"):
        linked.bring_back({link: "new"})

    assert (work / target).read_text() == BEFORE[target]


def test_a_new_file_in_a_linked_folder_arrives_and_the_workspace_learns_that(linked):
    linked.bring_back({"current/more": "new"})

    assert linked.send() == {"old/more": "new"}


@pytest.mark.parametrize(
    ("excluded", "written"),
    [("old", "old/gone"), ("old", "old/pkg/__init__.py"), ("*.py", "tools/__init__.py")],
)
def test_what_stayed_behind_is_neither_adopted_nor_shadowed(work, excluded, written):
    opened = Opened(fill(work, {"tools.py": ""}), exclude=excluded)

    with pytest.raises(Conflicts, match=written):
        opened.bring_back({written: BEFORE["old/gone"]})
    opened.bring_back({"old/chart.png": "new"})

    assert (work / "old/chart.png").read_text() == "new"


def test_an_input_folder_can_be_sent_again_after_a_run_wrote_into_it(work):
    data = fill(work.parent / "data", {"a.csv": "1"})
    opened = Opened(work, inputs=[data])
    opened.bring_back({"data/clean.csv": "2"})

    assert opened.send([data]) == {"data/a.csv": "1"}
    assert Opened(work, inputs=[data]).sent.keys() >= {"data/a.csv", "data/clean.csv"}


def test_a_decomposed_name_that_a_run_wrote_keeps_its_spelling(work):
    opened = Opened(work)
    opened.bring_back({"cafe\u0301": FOLDER, "cafe\u0301/a": "1"})
    fill(work, {"cafe\u0301/b": "2"})

    assert opened.send() == {"cafe\u0301/b": "2"}


def test_a_link_and_its_target_may_change_only_alike(work, linked):
    with pytest.raises(Conflicts, match="latest: it is a link to edited"):
        linked.bring_back({"edited": "one", "latest": "other"})
    linked.bring_back({"edited": "same", "latest": "same"})

    assert (work / "edited").read_text() == "same"


def test_deleting_what_looked_like_a_copy_never_deletes_the_original(work, linked):
    with pytest.raises(Conflicts, match="would delete it from old too"):
        linked.bring_back({"current/gone": GONE})
    linked.bring_back({"latest": GONE, "current/gone": GONE, "current/": GONE})

    assert contents(work) == BEFORE
    assert not (work / "current").is_symlink()


@pytest.mark.parametrize(
    "path",
    [
        r".git\hooks\x",
        r"..\x",
        "C:x",
        "C:/x",
        "a/NUL",
        "com1.txt",
        "aux .c",
        "data.csv.",
        "data.csv ",
        "PROGRA~1/x",
        "LONGNA~1.CSV",
        "data.csv:stream",
        "what?",
    ],
)
def test_windows_has_its_own_rules_for_names(path):
    assert Host.of(PureWindowsPath("C:/work")).objection(path)
    assert not Host.of(PurePosixPath("/work")).objection(path)


@pytest.mark.parametrize(
    "path", ["console.log", "report~draft.txt", "long-name~1.csv", ".github/x"]
)
def test_windows_takes_ordinary_names(path):
    assert not Host.of(PureWindowsPath("C:/work")).objection(path)


@pytest.mark.parametrize("run", [{"EDITED": "x"}, {"a": "x", "A": "y"}, {"OLD/new": "x"}])
def test_names_that_differ_only_in_case_are_refused_where_they_are_one(work, run):
    known, changes = Opened(work).ledger._known, changes_and_archive(run)[0]

    Plan(work, Host.of(work), known, (), changes)
    with pytest.raises(Conflicts, match="would be one name here"):
        Plan(work, Host.of(PureWindowsPath("C:/work")), known, (), changes)


def test_a_rename_that_changes_only_case_frees_the_name_first(work):
    known = Opened(work).ledger._known
    changes, _ = changes_and_archive({"edited": GONE, "EDITED": "1"})

    plan = Plan(work, Host.of(PureWindowsPath("C:/work")), known, (), changes)

    assert [step.action for step in plan.steps] == ["remove", "write"]
