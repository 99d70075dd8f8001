"""What code can use up. Each program is bounded, so a missing limit fails the test and no more."""

import re
import threading

import pytest

from sandbox.backends.docker import backend as docker_backend
from sandbox.jobs import Ending
from sandbox.profiles import MIB
from tests.sandbox.driver import python, shell, text, told
from tests.sandbox.gvisor import on_both_runtimes
from tests.sandbox.waiting import wait_until

pytestmark = on_both_runtimes


@pytest.fixture(autouse=True)
def bystander(box):
    """Another session, which must not notice."""
    sandbox = box.start()
    yield
    assert sandbox.usable


def test_a_memory_hog_is_killed_and_told_the_limit(open_session):
    session = open_session(memory_mib=128)

    outcome = session.run(python("print('loading'); hoard = b'x' * 400 * 2**20"))

    assert outcome.ending is Ending.OUT_OF_MEMORY
    assert "Out of memory at 128 MiB." in outcome.notices
    assert text(outcome) == "loading\n"
    assert session.still_works()


def test_filling_memory_with_files_is_also_out_of_memory(open_session):
    session = open_session(memory_mib=128)

    outcome = session.run(shell("head -c 200M /dev/zero > /tmp/ballast"))

    assert outcome.ending is Ending.OUT_OF_MEMORY
    assert "/tmp count as memory" in " ".join(outcome.notices)
    assert session.still_works()


def test_code_dies_before_the_supervisor_wherever_the_engine_ranks_that(open_session, monkeypatch):
    walls = docker_backend.walls
    monkeypatch.setattr(docker_backend, "walls", lambda *of: walls(*of) | {"oom_score_adj": 600})

    scores = open_session().run(
        python("""
        for process in ("1", "self"):
            print(open(f"/proc/{process}/oom_score_adj").read())
    """)
    )

    supervisor, code = map(int, text(scores).split())
    assert code > supervisor


def test_a_flood_of_processes_is_cut_off(open_session):
    session = open_session(processes=32)

    outcome = session.run(
        python("""
            import os, signal
            for _ in range(200):
                os.fork() or signal.pause()
            print("all started")
        """)
    )

    assert "all started" not in text(outcome)
    assert "limit of 32 processes" in told(outcome)
    assert session.still_works()


def test_busy_code_gets_only_its_share_of_a_core(open_session, engine):
    session = open_session(cpus=0.5)
    session.start()
    (container,) = session.containers(engine)

    def is_throttled():
        return container.stats(stream=False)["cpu_stats"]["throttling_data"]["throttled_periods"]

    def await_the_kernels_count(_):
        # On a busy machine it can take a while to get as much as the quota.
        wait_until(is_throttled, seconds=50)
        stop.set()

    stop = threading.Event()
    outcome = session.run(
        shell("for _ in 1 2 3 4; do (while :; do :; done) & done; echo busy; wait"),
        on_output=await_the_kernels_count,
        stop=stop,
    )

    assert outcome.ending is Ending.STOPPED


@pytest.mark.parametrize("folder", [".", "/tmp", "/dev/shm", "$HOME"])
def test_no_folder_takes_more_than_its_cap(open_session, folder):
    session = open_session(workspace_mib=4, temporary_mib=4, files=100)
    session.give({"input.csv": b"kept"})

    outcome = session.run(shell(f"head -c 30M /dev/zero > {folder}/big"))

    assert "No space left on device" in text(outcome)
    assert "4 MiB" in told(outcome)
    assert session.paths == ["input.csv"]
    assert session.still_works()


def test_a_full_workspace_says_so_and_keeps_the_old_files(open_session):
    session = open_session(workspace_mib=4, files=100)
    session.give({"input.csv": b"kept"})

    outcome = session.run(shell("rm input.csv; head -c 30M /dev/zero > big"))

    assert "Workspace full: the limit is 4 MiB." in outcome.notices
    assert outcome.manifest is None
    assert session.output_of(shell("cat input.csv")) == "kept"


def test_a_flood_of_files_is_refused(open_session, platform):
    session = open_session(files=50)

    outcome = session.run(python("for n in range(1000): open(f'f{n}', 'w').close()"))

    assert "the limit is 50 files" in told(outcome)
    assert session.paths == []
    # gVisor has no cap on inodes. There, the memory limit stops the code itself.
    assert outcome.exit_code == (0 if platform.runtime == "runsc" else 1)
    assert session.still_works()


def test_a_file_cannot_grow_past_its_limit(open_session):
    session = open_session(file_mib=2)

    outcome = session.run(python("open('dump.bin', 'wb').write(bytes(5 * 2**20))"))

    assert outcome.exit_code != 0
    assert "'dump.bin' is over the limit of 2 MiB for a file." in outcome.notices
    assert session.still_works()


def test_open_files_are_capped_and_the_cap_cannot_be_raised(open_session):
    session = open_session(open_files=64)

    outcome = session.run(
        python("""
            import contextlib, resource
            with contextlib.suppress(ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (500, 500))
            held = [open("/dev/null") for _ in range(200)]
        """)
    )

    assert "A process may have 64 files open." in outcome.notices
    assert session.still_works()


def test_a_flood_of_output_keeps_its_head_and_tail(open_session):
    session, live = open_session(output_mib=1), []

    outcome = session.run(
        shell("echo first; head -c 50000000 /dev/zero; echo last"), on_output=live.append
    )

    head, left_out, tail = re.split(r"\n\[… ([\d,]+) bytes of output left out …\]\n", text(outcome))
    assert head.startswith("first\n")
    assert tail.endswith("last\n")
    assert len(head) + int(left_out.replace(",", "")) + len(tail) == 50_000_011
    assert 0.99 * MIB < len(outcome.output) <= MIB
    assert b"".join(live) == outcome.output
    assert session.still_works()


def test_endless_output_does_not_outrun_the_timeout(open_session):
    outcome = open_session(output_mib=1).run(shell("yes"), timeout=1)

    assert outcome.ending is Ending.TIMED_OUT
    assert outcome.manifest is not None
