"""Files in and out of a real sandbox."""

import errno
import hashlib
import random
import tracemalloc
from dataclasses import replace

import pytest

from sandbox.jobs import Ending
from sandbox.manifest import MAX_TIME, ChangeKind, Entry, Manifest, Owner
from sandbox.profiles import MIB
from sandbox.supervisor.frames import CHUNK_BYTES
from tests.sandbox.driver import python, shell, text, told
from tests.sandbox.gvisor import on_both_runtimes

pytestmark = on_both_runtimes

MARCH = 1_741_000_000_123_456


def test_files_go_in_and_come_out_byte_for_byte(box):
    noise = random.Random(1).randbytes
    sizes = (0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 1)
    given = {f"in/naïve -\n{size}": noise(size) for size in sizes}
    box.give(given)

    box.output_of(
        python("""
            import pathlib
            for path in list(pathlib.Path("in").iterdir()):
                pathlib.Path(path.name).write_bytes(path.read_bytes()[::-1])
        """)
    )

    assert {path: box.read(path.removeprefix("in/"))[::-1] for path in given} == given


def test_only_what_the_run_touched_is_a_change(box):
    box.give({"same": b"1", "edited": b"2", "gone": b"3", "tool": b"4"})
    before = box.manifest

    box.output_of(shell("touch same; echo 5 >> edited; rm gone; chmod +x tool; mkdir new"))

    assert {change.entry.path: change.kind for change in box.manifest.changes_since(before)} == {
        "edited": ChangeKind.CHANGED,
        "gone": ChangeKind.DELETED,
        "tool": ChangeKind.CHANGED,
        "new": ChangeKind.NEW,
    }


def test_a_write_through_a_memory_map_is_noticed(box):
    box.give({"array": b"aaaa"})

    box.output_of(
        python(
            "import mmap; f = open('array', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0] = m[1] + 1"
        )
    )

    assert box.read("array") == b"baaa"


def test_files_that_the_sandbox_holds_do_not_travel_again(box, store, platform):
    box.give({"data.csv": b"1,2"})
    box.output_of(shell("echo 3 > more.csv"))
    store.opened.clear(), store.saved.clear()

    assert box.output_of(shell("cat data.csv more.csv")) == "1,23"

    assert store.saved == []
    assert len(store.opened) == (2 if platform.runtime == "runsc" else 0)


def test_times_go_in_and_an_untouched_workspace_comes_back_equal(box):
    box.give({"in/dated": b"1"}, modified=MARCH, owner=Owner.USER)
    box.give({"undated": b"2"}, owner=Owner.WRITABLE)
    before = box.manifest

    seen = box.output_of(shell("date -r in/dated +%s.%6N; find undated -newermt 2025-06-01"))

    assert seen.split() == ["1741000000.123456", "undated"]
    assert box.manifest == before


def test_times_come_back_within_bounds_and_with_no_bytes_or_owner(box, store):
    box.give({"ancient": b"1", "far": b"2", "touched": b"3"}, owner=Owner.USER)
    store.saved.clear()

    box.output_of(
        shell("touch -d @-5 ancient; touch -d 2260-01-01 far; touch -d @1741000000.123456 touched")
    )

    assert [entry.modified for entry in box.manifest.files] == [1, MAX_TIME, MARCH]
    assert ({entry.owner for entry in box.manifest.files}, store.saved) == ({Owner.SESSION}, [])


def test_a_new_time_or_owner_goes_in_with_no_bytes(box, store, platform):
    box.output_of(shell("echo 1 > dated; echo 2 > owned"))
    dated, owned = box.manifest.files
    wanted = Manifest.of([replace(dated, modified=MARCH), replace(owned, owner=Owner.USER)])
    box.manifest = wanted

    assert box.output_of(shell("date -r dated +%s.%6N")) == "1741000000.123456"

    assert box.manifest == wanted
    assert len(store.opened) == (2 if platform.runtime == "runsc" else 0)


def test_an_older_manifest_undoes_all_that_a_run_did(box):
    names = ("edited", "touched", "tool", "gone/file", "kept")
    box.give({name: name.encode() for name in names}, modified=MARCH, owner=Owner.USER)
    look = shell("find . -type f -printf '%p %m %T@ ' -exec cksum {} ';' -o -print | sort")
    before, seen = box.manifest, box.output_of(look)
    box.output_of(
        shell("echo >> edited; touch touched; chmod +x tool; rm -r gone; touch gone; mkdir -p a/b")
    )

    box.manifest = before

    assert (box.output_of(look), box.manifest) == (seen, before)


def test_going_back_needs_no_room_for_both_versions(open_session):
    box = open_session(workspace_mib=8, file_mib=8)
    box.give({"a": bytes(6 * MIB), "b": b""})
    before = box.manifest
    box.output_of(shell("mv a b; touch a"))

    box.manifest = before

    assert box.output_of(shell("wc -c < a; wc -c < b")).split() == [str(6 * MIB), "0"]


def test_a_new_sandbox_is_rebuilt_from_the_manifest(box):
    box.output_of(shell("mkdir -p a/empty; echo 'echo ran' > a/tool; chmod +x a/tool"))
    box.close()

    assert box.output_of(shell("test -d a/empty && a/tool")) == "ran"


def test_a_sandbox_is_brought_to_whatever_manifest_the_job_has(box):
    box.output_of(shell("mkdir -p a/b; touch a/b/c d; chmod 0 a/b/c a/b a d ."))
    assert box.paths == ["a", "a/b", "a/b/c", "d"]
    box.manifest = Manifest()
    box.give({"a": b"file", "d/e": b"inner"})

    assert box.output_of(shell("find . | sort; cat a d/e")).split() == [
        *(".", "./a", "./d", "./d/e", "fileinner")
    ]


def test_links_and_special_files_are_removed_and_reported(box):
    outcome = box.run(shell("ln -s /etc/passwd link; ln -s / root; mkfifo pipe; echo x > real"))

    assert box.paths == ["real"]
    assert "Removed: 'link', 'pipe', 'root'." in told(outcome)
    assert box.output_of(shell("echo *")) == "real"


def test_hard_links_become_separate_files(box):
    box.output_of(shell("echo one > a; ln a b"))

    assert box.output_of(shell("echo two > a; cat b")) == "one"


@pytest.mark.parametrize(
    "code",
    [
        "for n in 1 2 3; do truncate -s 250M hollow$n; done",
        "truncate -s 250M hollow; for n in 1 2 3; do ln hollow again$n; done",
    ],
    ids=["sparse", "hard-linked"],
)
def test_files_count_as_what_they_would_cost_the_host(box, store, code):
    outcome = box.run(shell(code))

    assert "Workspace full" in told(outcome)
    assert (outcome.manifest, store.saved) == (None, [])


@pytest.mark.parametrize(
    "code",
    ["open(b'caf\\xe9', 'w')", "import os; os.makedirs('deep/' * 300)"],
    ids=["latin-1", "deep"],
)
def test_a_name_that_no_manifest_can_hold_is_refused(box, code):
    outcome = box.run(python(code))

    assert (outcome.exit_code, outcome.manifest) == (0, None)
    assert "is not UTF-8, or is over 1024 bytes" in told(outcome)


@pytest.mark.slow
def test_the_largest_file_streams_in_and_out(box, store):
    piece = random.Random(2).randbytes(MIB)
    box.manifest = Manifest.of([Entry("big", size=256 * MIB, sha256=store.save([piece] * 256))])
    expected = hashlib.sha256(b"!" + piece[1:])
    for _ in range(255):
        expected.update(piece)

    tracemalloc.start()
    box.output_of(python("open('big', 'r+b').write(b'!')"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert store.saved[-1] == box.manifest.files[0].sha256 == expected.hexdigest()
    assert peak < 10 * MIB
    for stored in store.folder.iterdir():
        stored.unlink()


@pytest.mark.slow
def test_the_most_files_come_out_and_go_in_again(box):
    box.output_of(
        python("""
            import os
            for n in range(10_000):
                os.makedirs(f"{n % 50}", exist_ok=True)
                with open(f"{n % 50}/{n}", "w") as file:
                    file.write(str(n))
        """)
    )
    box.close()

    total = box.output_of(
        python("import glob; print(sum(int(open(p).read()) for p in glob.glob('*/*')))")
    )

    assert (len(box.manifest.files), int(total)) == (10_000, sum(range(10_000)))


def test_a_manifest_past_a_limit_is_refused_before_anything_moves(box, store):
    box.manifest = Manifest.of([Entry("huge", size=256 * MIB + 1, sha256="0" * 64)])

    outcome = box.run(python("print('ran')"))

    assert outcome.notices == ("'huge' is over the limit of 256 MiB for a file.", "Nothing ran.")
    assert (outcome.exit_code, store.opened) == (1, [])


def test_a_full_disk_on_the_host_keeps_the_old_manifest(box, store, monkeypatch):
    def no_room(chunks):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(store, "save", no_room)

    outcome = box.run(shell("echo result | tee out"))

    assert (outcome.ending, text(outcome), outcome.manifest) == (Ending.FINISHED, "result\n", None)
    assert "file store failed: No space left on device" in told(outcome)
    assert not box.sandbox.usable


@pytest.mark.parametrize("damage", [b"tampered", b"cut"])
def test_code_does_not_run_on_a_damaged_input(box, store, damage):
    box.give({"input": b"approved"})
    (store.folder / box.manifest.files[0].sha256).write_bytes(damage)

    outcome = box.run(shell("cat input"))

    assert (outcome.output, outcome.exit_code, outcome.manifest) == (b"", None, None)
    assert "'input' is damaged" in told(outcome)


def test_the_newest_file_by_ctime_is_the_one_modified_last(open_session):
    session = open_session()
    for name, later in {"a.csv": 1, "b.csv": 2, "c.csv": 0}.items():
        session.give({name: b"1"}, modified=MARCH + later * 10**6)
    code = """
        import glob, os, pathlib
        print(*sorted(glob.glob("*.csv"), key=os.path.getctime))
        print(*sorted(pathlib.Path().glob("*.csv"), key=lambda path: path.stat().st_ctime_ns))
    """

    printed = session.output_of(python(code), shell(f"python - <<'END'\n{python(code).code}\nEND"))

    assert printed.splitlines() == ["c.csv a.csv b.csv"] * 4
