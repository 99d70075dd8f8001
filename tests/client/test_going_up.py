import os
import re
import shutil
from dataclasses import replace

import pytest

from mayrun import MayrunError
from mayrun._files import disk, ledger
from mayrun._files.selection import Selection
from mayrun._models import Settings
from tests.client.folders import FOLDER, GONE, Opened, changes_and_archive, fill

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"


@pytest.fixture
def work(tmp_path):
    return fill(tmp_path / "work", {"data.csv": "1"})


@pytest.mark.parametrize(
    "name",
    [
        ".env",
        "deep/prod.env",
        ".aws/credentials",
        ".git/config",
        "sub/.hg/store",
        "any-name/pyvenv.cfg",
        "conda/conda-meta/history",
        "web/node_modules/a.js",
        "pkg/__pycache__/a.pyc",
        "target/CACHEDIR.TAG",
        ".mayrun-0123456789abcdef.0.new",
    ],
)
def test_what_stays_behind(work, name):
    assert Opened(fill(work, {name: "x"})).sent == {"data.csv": "1"}
    assert Opened(inputs=[work]).sent == {"work/data.csv": "1"}


def test_a_folder_named_like_a_secret_goes_up_if_it_is_code(work):
    fill(work, {"token/parser.py": "p", "secrets/db": "s"})
    fill(work, {"credentials/__init__.py": "i", "credentials/prod.json": "s"})

    assert list(Opened(work).sent) == ["credentials/__init__.py", "data.csv", "token/parser.py"]


@pytest.mark.parametrize(
    "glob", ["*.log", "logs", "logs/", "./a/logs", "**/logs/*", "a/**/logs", "x[1].log", "{work}/a"]
)
def test_exclude_matches_at_any_depth(work, glob):
    fill(work, {"a/logs/x[1].log": "x"})

    assert Opened(work, exclude=[glob.format(work=work)]).sent == {"data.csv": "1"}


def test_what_inputs_name_goes_up(work):
    fill(work, {".env": "e", ".aws/credentials": "c", "a.log": "l", "id_rsa": "k"})

    opened = Opened(work, inputs=[work / ".env", work / ".aws", work / "a.log"], exclude=["*.log"])

    assert list(opened.sent) == [".aws/credentials", ".env", "a.log", "data.csv"]
    fill(work, {".env": "edited"})
    assert opened.send() == {".env": "edited"}


def test_what_stayed_is_told_once_with_a_few_names_for_each_reason(work):
    fill(work, {f"a{n:02}/.env": "" for n in range(20)} | {"z.env": "", "a.log": ""})
    opened = Opened(fill(work, {".venv/pyvenv.cfg": "", ".git/HEAD": ""}), exclude=["*.log"])

    told = opened.ledger.report_left()
    fill(work, {"id_rsa": ""})
    opened.send()

    assert told == (
        "z.env, a00/.env, a01/.env, and 18 more (may hold credentials); a.log (excluded); "
        ".venv (installed packages); .git (version control)"
    )
    assert opened.ledger.report_left() == "id_rsa (may hold credentials)"


@pytest.mark.parametrize("name", [".env", f"{DECOMPOSED}/.env"])
@pytest.mark.parametrize("is_work_dir", [True, False])
def test_the_path_that_the_log_advises_sends_the_file(work, caplog, name, is_work_dir):
    os.mkfifo(fill(work, {name: "key"}) / "pipe")
    work_dir, inputs = (work, []) if is_work_dir else (None, [work])

    for_the_model = Opened(work_dir, inputs=inputs).ledger.report_left()

    advised = re.search("`inputs`, as in '(.*)'", caplog.text)[1]
    assert Opened(work_dir, inputs=[*inputs, advised]).sent[".env"] == "key"
    assert str(work) not in for_the_model


def test_a_writable_name_that_matches_nothing_is_logged(work, caplog):
    fill(work.parent, {"q1.csv": "", "work/out/a/b": ""})
    writable = ["salez.csv", "*.csv", "out", "q1.csv", "DATA.csv"]

    Opened(work, inputs=[work.parent / "q1.csv"], writable=writable)

    assert caplog.messages == [
        "These in `writable` match nothing that goes up: salez.csv, DATA.csv."
    ]


def test_a_work_dir_that_had_to_be_created_is_logged(tmp_path, caplog):
    for _ in range(2):
        Opened(tmp_path / "wrok")

    assert caplog.messages == [f"work_dir did not exist, so it was created: {tmp_path / 'wrok'}"]


def test_exclude_matches_in_any_letter_case(work):
    fill(work, {"book.xlsx": "", "Private/a": ""})

    assert Opened(work, exclude=["*.XLSX", "private"]).sent == {"data.csv": "1"}


def test_writable_takes_the_paths_of_inputs(work, monkeypatch):
    monkeypatch.chdir(work)
    entries = ("../raw/q1.csv", "../more/a/*.csv", f"{work}/out/", "*.md", DECOMPOSED)
    settings = Settings("", ("../raw/q1.csv", "../more"), ".", writable=entries)

    assert Selection.of(settings).writable == ("q1.csv", "more/a/*.csv", "out", "*.md", COMPOSED)


def test_links_within_the_folder_are_followed(work):
    fill(work, {"v2/a": "2"})
    (work / "latest.csv").symlink_to("data.csv")
    (work / "current").symlink_to(work / "v2")

    assert Opened(work).sent == {"current/a": "2", "data.csv": "1", "latest.csv": "1", "v2/a": "2"}


@pytest.mark.parametrize("target", [".env", ".aws/config", "env/lib", "v2/private", "v2"])
def test_a_link_smuggles_nothing_up(work, target):
    fill(
        work, dict.fromkeys([".env", ".aws/config", "env/pyvenv.cfg", "env/lib", "v2/private"], "")
    )
    (work / "notes").symlink_to(target)

    assert Opened(work, exclude=["v2/private"]).sent == {"data.csv": "1"}


@pytest.mark.parametrize("target", ["../elsewhere", ".", "link", "missing"])
def test_other_links_are_refused_by_name_unless_they_stay_behind(work, target):
    fill(work.parent, {"elsewhere": "x", "work/env/pyvenv.cfg": ""})
    (work / "env/python").symlink_to(work.parent / "elsewhere")
    (work / "link").symlink_to(target)

    with pytest.raises(MayrunError, match=r"go up: link is a link to [^;]*`exclude=`"):
        Opened(work)
    assert Opened(work, exclude=["link"]).sent == {"data.csv": "1"}


def test_folders_that_link_to_each_other_are_refused(work):
    for one, other in ("ab", "ba"):
        (work / one).mkdir()
        (work / one / "link").symlink_to(f"../{other}")

    with pytest.raises(MayrunError, match="a/link/link is a link to a folder that it is in"):
        Opened(work)


def test_a_link_whose_target_a_run_deleted_blocks_nothing(work):
    (work / "latest.csv").symlink_to("data.csv")
    opened = Opened(work)

    opened.bring_back({"data.csv": GONE})

    assert opened.send() == {"latest.csv": GONE}
    assert opened.ledger.report_left() == "latest.csv (broken link)"


def test_names_go_up_composed_and_come_back_as_the_disk_has_them(work):
    opened = Opened(fill(work, {f"{DECOMPOSED}/{DECOMPOSED}": "1"}))

    opened.bring_back({f"{COMPOSED}/{COMPOSED}": "2"})

    assert f"{COMPOSED}/{COMPOSED}" in opened.sent
    assert [path.read_text() for path in work.glob("caf*/*")] == ["2"]
    assert (work / DECOMPOSED / DECOMPOSED).exists()
    assert opened.send() == {}


@pytest.mark.parametrize(
    ("names", "cause"),
    [([COMPOSED, DECOMPOSED], "would both be named 'café'"), (["a\udcff"], "not valid UTF-8")],
)
def test_names_that_the_workspace_cannot_hold_are_refused(work, names, cause):
    with pytest.raises(MayrunError, match=cause):
        Opened(fill(work, dict.fromkeys(names, "")))


def test_only_what_the_user_changed_goes_up_again(work):
    opened = Opened(fill(work, {"same": "1", "touched": "1", "old/gone": "1"}))
    fill(work, {"data.csv": "2", "new": "3"})
    os.utime(work / "touched", (5, 5))
    shutil.rmtree(work / "old")

    sent = opened.send()

    assert sent == {"data.csv": "2", "new": "3", "touched": "1", "old": GONE, "old/gone": GONE}
    assert opened.send() == {}


def test_an_edit_that_keeps_the_size_and_time_is_seen(work):
    opened, before = Opened(work), (work / "data.csv").stat()

    fill(work, {"data.csv": "2"})
    os.utime(work / "data.csv", ns=(before.st_atime_ns, before.st_mtime_ns))

    assert opened.send() == {"data.csv": "2"}


def test_an_edit_within_one_step_of_the_clock_is_seen(work, monkeypatch):
    stamp = replace(disk.Stamp.at(work / "data.csv"), is_fresh=True)
    of = disk.Stamp.of
    monkeypatch.setattr(disk.Stamp, "of", lambda s: stamp if s.st_ino == stamp.inode else of(s))
    opened = Opened(work)

    fill(work, {"data.csv": "2"})

    assert opened.send() == {"data.csv": "2"}


def test_no_file_is_read_when_nothing_changed(work, monkeypatch):
    monkeypatch.setattr(disk, "FINE_STEP", 0)
    opened = Opened(work)
    monkeypatch.delattr(disk, "sha256_of")

    assert not opened.ledger.next_upload()


def test_only_a_file_that_changed_is_judged_again(work, monkeypatch):
    monkeypatch.setattr(disk, "FINE_STEP", 0)
    opened, judged = Opened(fill(work, {"a/b.csv": "1", "a/c.csv": "1"})), []
    monkeypatch.setattr("mayrun._files.selection.is_secret", judged.append)

    fill(work, {"a/b.csv": "22"})

    assert opened.send() == {"a/b.csv": "22"}
    assert [name for name in judged if not name.endswith("/")] == ["a/b.csv"]


def test_a_secret_that_was_named_but_never_sent_stays_behind_next_time(work, monkeypatch):
    monkeypatch.setattr(disk, "FINE_STEP", 0)
    opened = Opened(fill(work, {".env": "KEY=1"}))

    assert ".env" in opened.ledger.next_upload([work / ".env"]).from_work_dir
    assert opened.send() == {}


def test_a_vanished_work_dir_is_not_everything_deleted(work):
    opened = Opened(work)

    work.rename(work.with_name("moved"))
    with pytest.raises(MayrunError, match="work cannot be used"):
        opened.send()
    work.mkdir()
    with pytest.raises(MayrunError, match="another, empty folder"):
        opened.send()
    with pytest.raises(ledger.Conflicts):
        opened.bring_back({"new": "1"})


def test_a_runs_own_secret_stays_in_the_workspace_until_the_user_fills_it_in(work):
    opened = Opened(work)
    opened.bring_back({".env": "KEY="})
    assert opened.send() == {}

    fill(work, {".env": "KEY=real"})

    assert opened.send() == {".env": GONE}


def test_the_upload_after_a_refusal_puts_the_workspace_back(work):
    outside = fill(work.parent, {"one": "a", "two": "b"})
    opened = Opened(fill(work, {"kept": "k"}), inputs=[outside / "one", outside / "two"])
    run = {"kept": GONE, "one": GONE, "two": "x", "data.csv": "x", "d": FOLDER, "d/new": "x"}

    sent = opened.send(refused=changes_and_archive(run)[0])

    assert sent == {"kept": "k", "one": "a", "two": "b", "data.csv": "1", "d": GONE, "d/new": GONE}


def test_an_input_that_cannot_be_added_blocks_nothing(work):
    opened = Opened(fill(work, {"huge": "x" * 2**21}), exclude=["huge"])

    with pytest.raises(MayrunError, match="huge is larger than 1 MiB"):
        opened.send([work / "huge"])

    assert opened.send() == {}
