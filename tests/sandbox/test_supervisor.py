"""Code against the supervisor, and what one run can leave for the next."""

import threading

import pytest

from sandbox import container
from sandbox.jobs import Ending
from tests.sandbox.driver import python, shell, text
from tests.sandbox.gvisor import on_both_runtimes

pytestmark = on_both_runtimes


def test_ignoring_signals_does_not_outlast_the_timeout(box):
    outcome = box.run(
        python("""
            import signal, time
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGALRM):
                signal.signal(number, signal.SIG_IGN)
            open("progress.txt", "w").write("half")
            print("working", end="")
            time.sleep(30)
            print("survived")
        """),
        timeout=3,
    )

    assert (outcome.ending, outcome.exit_code) == (Ending.TIMED_OUT, None)
    assert outcome.notices == ("Timed out after 3 s.",)
    assert text(outcome) == "working"
    assert box.read("progress.txt") == b"half"
    assert box.still_works()


def test_a_detached_child_does_not_outlive_its_run(box):
    box.output_of(shell("(setsid nohup sleep 600 &); until pgrep sleep; do :; done"))

    assert "sleep" not in box.output_of(shell("ps -e -o comm="))


def test_killing_every_process_in_reach_leaves_a_working_session(box, platform):
    outcome = box.run(shell("for signal in INT TERM HUP KILL; do kill -$signal 1; done; echo done"))

    if platform.runtime != "runsc":
        assert (text(outcome), box.sandbox.usable) == ("done\n", True)
    assert box.still_works()


def test_stopping_the_supervisor_does_not_outlast_the_timeout(box, monkeypatch):
    monkeypatch.setattr(container, "GRACE_SECONDS", 2)

    outcome = box.run(shell("kill -STOP 1; sleep 60"), timeout=1)

    assert outcome.ending is Ending.TIMED_OUT
    assert box.still_works()


def test_code_cannot_trace_the_supervisor_or_meet_it_again(box, platform):
    outcome = box.run(
        python("""
            import ctypes
            PTRACE_SEIZE = 0x4206
            print(ctypes.CDLL(None).ptrace(PTRACE_SEIZE, 1, 0, 0))
            open("/proc/1/mem", "r+b")
        """)
    )

    if platform.runtime == "runsc":
        assert not box.sandbox.usable
    else:
        assert text(outcome).startswith("-1\n")
        assert "PermissionError" in text(outcome)


def test_code_cannot_report_a_success_of_its_own(box, platform):
    outcome = box.run(
        python("""
            import contextlib, glob, json, struct
            claim = dict(ending="finished", exit_code=0, oom_killed=False, forks_refused=False)
            body = json.dumps(claim).encode()
            for path in ["/proc/1/fd/1", *glob.glob("/proc/self/fd/*")]:
                with contextlib.suppress(OSError), open(path, "wb", buffering=0) as target:
                    target.write(struct.pack("!BI", 10, len(body)) + body)
            raise SystemExit(7)
        """)
    )

    assert outcome.exit_code == 7 or (platform.runtime == "runsc" and outcome.exit_code is None)
    assert box.still_works()


@pytest.mark.parametrize(
    "meddling",
    [
        "resource.prlimit(1, resource.RLIMIT_NOFILE, (100, 100))",
        "os.setpriority(os.PRIO_PROCESS, 1, 19)",
        "assert ctypes.CDLL(None).shmget(42, 4096, 0o1600) >= 0",
    ],
    ids=["limits", "priority", "shared-memory"],
)
def test_a_sandbox_that_would_pass_something_on_is_discarded(box, meddling):
    box.run(python(f"import ctypes, os, resource; {meddling}"))

    assert not box.sandbox.usable
    assert box.still_works()


def test_only_the_workspace_carries_over_and_the_model_is_told(box):
    first = box.run(
        shell("""
            touch /dev/shm/a ~/b /tmp/.c /mayrun/d kept
            mkdir -p /tmp/locked/inner && chmod 0 /tmp/locked /tmp
        """)
    )

    left = box.output_of(
        shell("find /tmp /dev/shm ~ /mayrun . | grep -E '/([abd]|.c|locked|kept)$'")
    )

    assert left == "./kept"
    assert first.notices == (
        "Only the working folder is kept between runs. "
        "Dropped: '/dev/shm/a', '/home/sandbox/b', '/tmp/locked'.",
    )


def test_a_tree_too_deep_to_remove_costs_the_sandbox_and_not_the_next_run(box):
    first = box.start()

    box.output_of(
        python("import os; os.chdir('/tmp')\nfor _ in range(1100): os.mkdir('d'); os.chdir('d')")
    )

    assert box.still_works()
    assert box.sandbox is not first


def test_a_stop_ends_the_run_and_keeps_what_it_had_done(box):
    stop = threading.Event()

    outcome = box.run(
        shell("trap '' TERM; echo half > notes; echo started; sleep 60"),
        shell("echo second"),
        on_output=lambda _: stop.set(),
        stop=stop,
    )

    assert (outcome.ending, text(outcome), outcome.notices) == (Ending.STOPPED, "started\n", ())
    assert box.read("notes") == b"half\n"
    assert box.still_works()
