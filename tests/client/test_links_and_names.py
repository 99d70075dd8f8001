"""A change lands only under the name that was judged, even from a console that lies."""

from pathlib import PurePosixPath, PureWindowsPath

import pytest

from mayrun._files.names import Host
from mayrun._files.planning import Conflicts, Plan
from tests.client.folders import BEFORE, FOLDER, GONE, Opened, changes_and_archive, contents, fill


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


def test_a_decomposed_name_that_a_run_wrote_keeps_its_spelling(work):
    opened = Opened(work)
    opened.bring_back({"cafe\u0301": FOLDER, "cafe\u0301/a": "1"})
    fill(work, {"cafe\u0301/b": "2"})

    assert opened.send() == {"cafe\u0301/b": "2"}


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
