import pytest

from sandbox.manifest import Entry, InvalidManifest, Kind, Manifest


def test_folders_are_implied_and_entries_sorted():
    manifest = Manifest.of([Entry("b"), Entry("a/x/y"), Entry("a/z")])

    assert [(entry.path, entry.kind) for entry in manifest.entries] == [
        ("a", Kind.FOLDER),
        ("a/x", Kind.FOLDER),
        ("a/x/y", Kind.FILE),
        ("a/z", Kind.FILE),
        ("b", Kind.FILE),
    ]


@pytest.mark.parametrize(
    "paths",
    [["/a"], ["a/../b"], ["./a"], ["a//b"], [""], ["a\0"], ["\udce9"], ["a" * 256], ["a/b/c", "a"]],
    ids=repr,
)
def test_paths_that_no_workspace_may_hold_are_refused(paths):
    with pytest.raises(InvalidManifest):
        Manifest.of(map(Entry, paths))
