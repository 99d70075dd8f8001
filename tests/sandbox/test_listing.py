"""Among many files the supervisor looks only at what a run touched, and still misses no change."""

import json

import pytest

from sandbox.manifest import Kind
from tests.sandbox.driver import python, told

FILES = {f"{folder}/in/{n}": f"{folder}{n}".encode() for folder in "abc" for n in range(30)}
HELPERS = """
import ctypes, mmap, os, shutil
def overwrite(path):
    before = os.stat(path)
    with open(path, "r+b") as file:
        mmap.mmap(file.fileno(), 0)[:1] = b"!"
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
def exchange(one, other):
    assert ctypes.CDLL(None).renameat2(-100, one, -100, other, 2) == 0
"""
LOOK = """
import hashlib, json, pathlib
print(json.dumps({
    str(path): path.is_file() and [
        hashlib.sha256(path.read_bytes()).hexdigest(),
        path.stat().st_mode & 0o777,
        path.stat().st_mtime_ns // 1000,
    ]
    for path in pathlib.Path().rglob("*")
}))
"""
CHANGES = {
    "memory-map": "with open('a/in/1', 'r+b') as f: mmap.mmap(f.fileno(), 0)[:1] = b'!'",
    "times-put-back": "overwrite('a/in/1')",
    "through-a-passing-link": "os.link('a/in/1', 'b/x'); overwrite('b/x'); os.unlink('b/x')",
    "moved-and-back": "os.rename('a', 'x'); overwrite('x/in/1'); os.rename('x', 'a')",
    "truncated": "os.truncate('a/in/1', 1)",
    "mode": "os.chmod('a/in/1', 0o700)",
    "time": "os.utime('a/in/1', (5, 5))",
    "new": "os.makedirs('a/in/x/y'); open('a/in/x/y/z', 'w').write('b1')",
    "removed": "os.unlink('a/in/1'); shutil.rmtree('b')",
    "replaced": "os.rename('a/in/1', 'b/in/1')",
    "folder-moved": "os.rename('a', 'b/in/a')",
    "files-exchanged": "exchange(b'a/in/1', b'b/in/1')",
    "folders-exchanged": "exchange(b'a', b'b')",
    "kinds-exchanged": "exchange(b'a', b'b/in/1')",
    "symbolic-link": "os.unlink('a/in/1'); os.symlink('2', 'a/in/1')",
}


@pytest.fixture
def settled(box):
    """Every file and folder has its watch."""
    box.give(FILES, modified=1_741_000_000_000_000)
    assert box.still_works()
    assert box.still_works()
    return box


def assert_manifest_is_true(box):
    listed = {
        entry.path: entry.kind is Kind.FILE
        and [entry.sha256, 0o755 if entry.executable else 0o644, entry.modified]
        for entry in box.manifest.entries
    }
    assert listed == json.loads(box.output_of(python(LOOK)))


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_among_many_files_is_listed_by_its_own_run(settled, change):
    before, sandbox = settled.manifest, settled.sandbox

    settled.output_of(python(HELPERS + change))

    assert settled.manifest != before
    assert_manifest_is_true(settled)
    assert settled.sandbox is sandbox


def test_a_change_under_a_folder_that_an_earlier_run_moved_is_listed(settled):
    settled.output_of(python(HELPERS + "exchange(b'a', b'b')"))
    assert settled.still_works()

    settled.output_of(python(HELPERS + "overwrite('a/in/1'); os.mkdir('b/in/x')"))

    assert_manifest_is_true(settled)


def test_only_a_file_that_the_run_touched_is_read(box):
    """Under relatime, each read of a file that is dated in the future moves its access time."""
    box.give(FILES, modified=4_000_000_000_000_000)
    look = python("import os; print(*(os.stat(f'a/in/{n}').st_atime_ns for n in (1, 2)))")
    assert box.still_works()
    before = box.output_of(look).split()

    box.output_of(python("import os; open('a/in/1'); os.system('cp /etc/passwd a/in/new')"))

    after = box.output_of(look).split()
    assert (after[0] != before[0], after[1] != before[1]) == (True, False)


@pytest.mark.parametrize(
    ("limits", "code"),
    [
        ({"files": 100}, "for n in range(11): open(str(n), 'w')"),
        ({"workspace_mib": 1}, "open('more', 'w').truncate(2**20)"),
    ],
    ids=["files", "size"],
)
def test_untouched_files_count_towards_the_limits(open_session, limits, code):
    session = open_session(**limits)
    session.give(FILES)
    assert session.still_works()

    outcome = session.run(python(code))

    assert (outcome.exit_code, outcome.manifest) == (0, None)
    assert "limit" in told(outcome)


@pytest.mark.slow
def test_a_change_is_listed_after_more_events_than_the_kernel_keeps(box):
    box.give({f"many/{n}": b"old" for n in range(9_000)} | {"last/file": b"old"})
    assert box.still_works()

    box.output_of(
        python(HELPERS + "for n in range(9_000): open(f'many/{n}').close()\noverwrite('last/file')")
    )

    assert box.read("last/file") == b"!ld"
