"""Which files a run opened, as real sandboxes tell it."""

import ctypes
import mmap
import os
import sqlite3
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

import docker
import pytest

from sandbox.backends.docker import volumes
from sandbox.backends.jupyter.backend import JupyterBackend
from sandbox.jobs import Ending, Opened
from sandbox.profiles import Limits, Profile
from sandbox.supervisor import opens as opens_module
from sandbox.supervisor.frames import HEADER, MOST_OPENED, Settings
from sandbox.supervisor.opens import Opens
from sandbox.supervisor.watches import Watches
from tests.sandbox.driver import Session, python, shell, text
from tests.sandbox.test_datasets import Engine, source_of

FILES = {"upi.csv": b"amount\n4\n", "old/cards.csv": b"amount\n5\n"}
APRIL = "datasets/sales/months/april.csv"


def just(*paths):
    return Opened(frozenset(paths), is_complete=True)


def opened_by(session, *blocks):
    outcome = session.run(*blocks)
    assert outcome.exit_code == 0, text(outcome)
    return outcome.opened


@pytest.fixture(params=[0, 60], ids=["few files", "many files"])
def given(request, box):
    """With many files, the listing after a run passes over those that it left alone."""
    box.give(FILES | {f"more/{number}": b"x" for number in range(request.param)})
    return box


@pytest.mark.parametrize(
    "block",
    [
        shell("cat upi.csv"),
        shell("echo 5 >> upi.csv"),
        shell("ln -s upi.csv link; cat link"),
        shell("mkdir new; mv upi.csv new/other; cat new/other"),
        shell("mv upi.csv a; mv old/cards.csv upi.csv; cat a"),
        shell("cat upi.csv; rm upi.csv"),
        shell("sed -i s/4/5/ upi.csv"),
        python("import subprocess; subprocess.run(['cat', 'upi.csv'])"),
        python("import ctypes, mmap; mmap.mmap(ctypes.CDLL(None).open(b'upi.csv', 2), 0)[:]"),
        *(
            pytest.param(block, marks=pytest.mark.slow)
            for block in (
                shell("ln upi.csv link; rm upi.csv; cat link"),
                python("import pandas; pandas.read_csv('upi.csv')"),
                python("import pyarrow.csv; pyarrow.csv.read_csv('upi.csv')"),
                python("import duckdb; duckdb.sql(\"select * from 'upi.csv'\").fetchall()"),
            )
        ),
    ],
)
def test_an_open_is_seen_however_it_is_made(given, block):
    assert opened_by(given, block) == just("upi.csv")


def test_a_database_that_is_queried_is_opened(box):
    with closing(sqlite3.connect(":memory:")) as made:
        made.execute("create table t (a)")
        box.give(FILES | {"books.db": made.serialize()})

    query = python("import sqlite3; sqlite3.connect('books.db').execute('select * from t')")

    assert opened_by(box, query) == just("books.db")


def test_to_list_move_or_make_files_opens_none(given):
    block = shell("ls -lR; du .; chmod +x upi.csv; mv old older; echo 1 > new; cat new")

    assert opened_by(given, block) == just()


def test_each_run_in_a_sandbox_has_only_its_own_opens(given):
    assert opened_by(given, shell("cat upi.csv; mv old older; echo 1 > new")) == just("upi.csv")
    assert opened_by(given, python("print(1)")) == just()
    assert opened_by(given, shell("cat upi.csv new older/*")) == just(
        "upi.csv", "new", "older/cards.csv"
    )
    given.manifest = given.manifest.with_changes([given.store.entry("upi.csv", b"other")])
    assert opened_by(given, python("print(1)")) == just()
    assert opened_by(given, shell("cat upi.csv")) == just("upi.csv")


def test_a_file_that_was_deleted_unopened_leaves_the_list_in_doubt(given):
    """Its watch ends with its last name, and it can be reached for a while longer."""
    outcome = given.run(
        python("""
        import os
        os.link("upi.csv", "link")
        handle = os.open("link", os.O_PATH)
        os.remove("link"), os.remove("upi.csv")
        print(open(f"/proc/self/fd/{handle}").read())
        """)
    )

    assert "amount" in text(outcome)
    assert "upi.csv" in outcome.opened.paths or not outcome.opened.is_complete
    assert opened_by(given, shell("rm old/cards.csv")) == Opened(frozenset(), is_complete=False)
    assert opened_by(given, shell("true")) == just()


def test_a_script_that_is_saved_again_leaves_no_doubt(box):
    box.give({"plot.py": b"print(0)\n"})

    assert opened_by(box, python("# filename: plot.py\nprint(1)")) == just()


def test_a_run_that_is_stopped_has_its_opens(box):
    box.give(FILES)
    stop = threading.Event()

    outcome = box.run(shell("cat upi.csv; sleep 60"), stop=stop, on_output=lambda _: stop.set())

    assert (outcome.ending, outcome.opened) == (Ending.STOPPED, just("upi.csv"))


@pytest.mark.slow
def test_a_run_that_times_out_or_passes_a_limit_has_its_opens(open_session):
    session = open_session(files=3)
    session.give(FILES)

    late = session.run(shell("cat upi.csv; sleep 60"), timeout=2)
    full = session.run(shell("cat old/*; touch a b c d"))

    assert (late.ending, late.opened) == (Ending.TIMED_OUT, just("upi.csv"))
    assert (full.manifest, full.opened) == (None, just("old/cards.csv"))


@pytest.mark.slow
def test_a_list_past_the_cap_says_so_and_the_next_is_whole(open_session):
    session = open_session(files=MOST_OPENED + 1)
    session.give({f"{number % 50}/{number}": b"" for number in range(MOST_OPENED + 1)})

    opened = opened_by(session, shell("cat */*"))

    assert (len(opened.paths), opened.is_complete) == (MOST_OPENED, False)
    assert opened_by(session, shell("cat 7/7")) == just("7/7")


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["runsc"], indirect=True, scope="module")
@pytest.mark.timeout(600)
def test_nothing_is_known_where_code_could_reach_the_supervisor(box):
    box.give(FILES)

    assert opened_by(box, shell("cat upi.csv")) is None


@pytest.fixture(scope="module")
def stocked(engine, platform):
    with closing(Engine(engine, platform)) as made:
        made.copy(source_of({"months/april.csv": b"4\n", "months/may.csv": b"5\n", "a": b"1"}))
        yield made


@pytest.mark.slow
def test_a_datasets_opens_are_of_this_sandbox_alone(stocked):
    with stocked.session() as mine, stocked.session() as theirs:
        stop, seen = threading.Event(), []

        def meanwhile(_):
            if not stop.is_set():
                seen.append(opened_by(theirs, shell("cat datasets/sales/months/may.csv")))
                stop.set()

        block = shell(f"ls -R datasets > /dev/null; cat {APRIL}; sleep 60")
        outcome = mine.run(block, stop=stop, on_output=meanwhile)

        assert [outcome.opened, *seen] == [just(APRIL), just("datasets/sales/months/may.csv")]
        assert opened_by(mine, shell("true")) == just()
        assert opened_by(mine, shell(f"ln -s {APRIL} link; cat link")) == just(APRIL)


def overlays_of(engine):
    return [each for each in engine.volumes() if not each.name.startswith("mayrun-dataset-")]


@pytest.mark.slow
def test_an_overlay_goes_with_its_sandbox(stocked):
    with stocked.session() as session:
        session.start()
        assert len(overlays_of(stocked)) == 1

    assert overlays_of(stocked) == []


@pytest.mark.slow
def test_a_dataset_cannot_be_reached_round_its_overlay(stocked):
    with stocked.session() as session:
        found = session.output_of(
            shell("find /mayrun* /workspace -name april.csv 2> /dev/null || true")
        )
        mounted = session.output_of(shell("grep -c ' /mayrun-layers/' /proc/mounts"))

    assert (found, mounted) == (f"/workspace/{APRIL}", "2")


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"type": "overlay", "device": "overlay", "o": "wrong"}])
def test_an_engine_with_no_overlays_gives_a_list_that_is_not_complete(
    stocked, store, monkeypatch, options
):
    monkeypatch.setattr(
        volumes, "DriverConfig", lambda name, _: docker.types.DriverConfig(name, options)
    )
    with stocked.session(store) as session:
        session.give(FILES)

        opened = opened_by(session, shell(f"cat upi.csv {APRIL}"))

    assert opened == Opened(frozenset({"upi.csv"}), is_complete=False)
    assert overlays_of(stocked) == []


@pytest.mark.slow
def test_a_cell_has_what_an_earlier_one_left_open(stocked, store):
    backend = stocked.another_runner("runner", JupyterBackend)
    profile = Profile(backend="jupyter", limits=Limits(memory_mib=512))
    with closing(Session(backend, profile, store, datasets={"sales": "1" * 64})) as session:
        session.give(FILES)
        keep = python(f"""
            import ctypes, os
            libc = ctypes.CDLL(None)
            libc.mmap.restype = ctypes.c_void_p
            file = open("upi.csv")
            with open("{APRIL}") as april:
                address = libc.mmap(None, 2, 1, 1, april.fileno(), 0)
            open("old/cards.csv").close()
            """)
        let_go = python("file.close(); libc.munmap(ctypes.c_void_p(address), 2)")

        assert opened_by(session, keep) == just("upi.csv", APRIL, "old/cards.csv")
        assert opened_by(session, python("ctypes.string_at(address, 2)")) == just("upi.csv", APRIL)
        assert opened_by(session, let_go) == just("upi.csv", APRIL)
        assert opened_by(session, python("1")) == just()


def opens_here(*datasets):
    """The supervisor's part alone, since a sandbox cannot be made to fall behind."""
    chosen = {"tracks_opens": True, "has_own_datasets": True, "path_bytes": 1024}
    values = dict.fromkeys(Settings._fields) | chosen | {"workspace": str(Path.cwd())}
    return Opens(Settings(**values), datasets)


@pytest.fixture
def opens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = opens_here()
    for name in "ab":
        Path(name).write_bytes(b"1")
        made.add(name)
    return made


@pytest.fixture
def sales(tmp_path, monkeypatch):
    """A dataset of four folders, with a file in each of the three below its top."""
    monkeypatch.chdir(tmp_path)
    files = [f"sales/{month}/a" for month in range(3)]
    for file in map(Path, files):
        file.parent.mkdir(parents=True)
        file.write_bytes(b"1")
    return files


@pytest.fixture
def queue_length():
    room = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if room > 100_000:
        pytest.skip("This machine's queue takes too long to fill.")
    return room


def reading(opens, *paths, resident=None):
    opens.begin(resident)
    for path in paths:
        Path(path).read_bytes()
    return told_by(opens)


def told_by(opens):
    frames, is_complete = opens.end(replaced=None)
    return [name for each in frames for name in each[HEADER.size :].split(b"\0")], is_complete


def test_reading_a_datasets_files_in_small_pieces_leaves_the_list_complete(sales, queue_length):
    (opens := opens_here("sales")).begin(resident=None)

    with Path(sales[0]).open("rb") as one, Path(sales[1]).open("rb") as other:
        for file in [one, other] * queue_length:
            os.pread(file.fileno(), 1, 0)

    assert told_by(opens) == ([b"sales/0/a", b"sales/1/a"], True)


def test_a_dataset_of_too_many_folders_takes_no_more_watches(sales, monkeypatch):
    monkeypatch.setattr(opens_module, "_MOST_FOLDERS", 3)

    names, is_complete = reading(opens_here("sales"), *sales)

    assert (len(names), is_complete) == (2, False)


def test_a_run_does_not_wait_long_for_a_datasets_folders_and_the_next_has_them(sales, monkeypatch):
    opens = opens_here("sales")
    with monkeypatch.context() as patch:
        patch.setattr(opens_module, "_SEARCH_SECONDS", -1)
        assert reading(opens, sales[0]) == ([], False)

    assert reading(opens, sales[0]) == ([b"sales/0/a"], True)


def test_a_list_is_not_complete_where_code_can_go_round_an_overlay(sales, monkeypatch, tmp_path):
    monkeypatch.setattr(opens_module, "LAYERS", str(tmp_path))

    assert reading(opens_here("sales")) == ([], False)


@pytest.mark.parametrize("is_mapped", [False, True])
def test_a_file_that_a_kernel_holds_under_a_deleted_name_is_opened(opens, is_mapped):
    os.link("a", "link")
    with Path("link").open("rb") as file:
        Path("link").unlink()
        libc = ctypes.CDLL(None)
        libc.mmap.restype = ctypes.c_void_p
        # Python's own maps keep a descriptor.
        address = libc.mmap(None, 1, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0)
        unmap = partial(libc.munmap, ctypes.c_void_p(address), 1)
        let_go_first, let_go_last = (file.close, unmap) if is_mapped else (unmap, file.close)
        let_go_first()

        told = reading(opens, resident=os.getpid())
        let_go_last()

    assert told == ([b"a"], True)


def test_a_list_is_not_complete_while_the_kernel_has_no_watch_to_give(opens, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Watches, "add", lambda *_: None)
        assert reading(opens, "a") == ([], False)

    assert reading(opens, "a") == ([b"a"], True)


@pytest.mark.slow
def test_a_list_is_not_complete_if_the_kernel_dropped_events_and_the_next_is(opens, queue_length):
    # Each makes two events: its open, and the end of its watch.
    for name in (many := [str(number) for number in range(queue_length // 2)]):
        Path(name).touch()
        opens.add(name)

    assert reading(opens, *many, "a")[1] is False
    assert reading(opens, "a") == ([b"a"], True)
