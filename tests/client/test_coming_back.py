"""Which of a run's changes reach work_dir, and which conflict with what is there."""

import os

import pytest

from mayrun._files.planning import Conflicts
from tests.client.folders import (
    AFTER,
    BEFORE,
    FOLDER,
    GONE,
    RUN,
    Opened,
    changes_and_archive,
    contents,
    fill,
)


def test_every_kind_of_change_arrives_and_is_not_sent_back(work):
    opened = Opened(work)

    opened.bring_back(RUN)

    assert contents(work) == AFTER
    assert sorted(os.listdir(work)) == ["archive", "edited", "was-file", "was-folder"]  # noqa: PTH208
    assert not opened.ledger.next_upload()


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
