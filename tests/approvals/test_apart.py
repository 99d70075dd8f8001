import os
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from approvals import apart
from approvals.apart import calls, threads
from approvals.apart.lanes import Lane
from approvals.apart.worker import Limits
from tests.rig import chores

LARGE = 1024 * 1024
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="It watches a pidfd.")


@contextmanager
def call_under_way(team_id, size):
    started, may_end = threading.Event(), threading.Event()
    hold = apart.Callback(lambda: started.set() or may_end.wait(60))
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(apart.call, team_id, chores.process_after, hold, size=size)
        assert started.wait(60)
        try:
            yield call
        finally:
            may_end.set()


@contextmanager
def ending(pid):
    watched = os.pidfd_open(pid)
    yield
    assert select.select([watched], [], [], 20)[0]
    os.close(watched)


def test_small_calls_share_a_process_that_is_not_the_console():
    first, second = apart.call(1, os.getpid), apart.call(2, os.getpid)

    assert first == second != os.getpid()


def test_a_worker_has_neither_django_nor_the_consoles_environment():
    environment, modules = apart.call(1, chores.what_it_has)

    assert not {"PATH", "HOME", "DJANGO_SETTINGS_MODULE"} & set(environment)
    assert "django" not in modules


def test_the_functions_own_error_reaches_the_caller():
    with pytest.raises(ValueError, match="invalid literal"):
        apart.call(1, int, "one")


def test_a_workers_log_names_the_error_and_quotes_no_code(caplog):
    apart.call(1, chores.log_a_failure, "the code")

    assert "It failed. ValueError at tests.rig.chores:" in caplog.text
    assert "the code" not in caplog.text


def test_a_call_past_its_time_fails_and_the_next_one_works(monkeypatch):
    monkeypatch.setattr(calls, "LIMITS", Limits(cpu_seconds=0.1))

    with pytest.raises(apart.Failed, match=r"more than 0\.1 s"):
        apart.call(1, chores.spin_in_c)
    assert apart.call(1, abs, -1) == 1


def test_a_call_past_its_memory_fails_even_if_it_catches_the_error(monkeypatch):
    monkeypatch.setattr(calls, "LIMITS", Limits(memory_mib=150))

    with pytest.raises(apart.Failed, match="150 MiB"):
        apart.call(1, chores.hoard, 2000)


def test_a_worker_that_has_grown_is_not_kept():
    _, pid = apart.call(1, chores.hoard, 2 * calls.KEPT_MIB)

    assert apart.call(1, os.getpid) != pid


def test_a_callbacks_error_cannot_be_swallowed_by_the_worker():
    with pytest.raises(ZeroDivisionError):
        apart.call(1, chores.swallowing, apart.Callback(lambda: 1 / 0))


def test_a_callback_works_at_the_recursion_limit():
    assert apart.call(1, chores.at_every_depth, apart.Callback(lambda: "answer")) == "answer"


def test_a_small_call_does_not_wait_for_a_large_one():
    with call_under_way(1, LARGE) as large:
        assert apart.call(1, abs, -1) == 1
        assert not large.done()


@pytest.mark.parametrize(("size", "fetched"), [(LARGE, ""), (0, "x" * LARGE)], ids=["is", "grows"])
def test_a_large_call_runs_at_low_priority_in_a_process_that_is_not_kept(size, fetched):
    fetch = apart.Callback(lambda: fetched, size_of=len)

    pid, niceness = apart.call(1, chores.process_after, fetch, size=size)

    assert niceness > os.getpriority(os.PRIO_PROCESS, 0)
    assert apart.call(1, os.getpid) != pid


def test_a_thread_is_replaced_once_for_large_calls():
    replaced = []

    with threads.replaceable(lambda: replaced.append(True)):
        apart.call(1, abs, -1, size=LARGE)
        apart.call(1, abs, -1, size=LARGE)

    assert replaced == [True]


def test_a_team_that_comes_later_is_served_before_anothers_second_call():
    lane = Lane(0, at_once=1, at_once_for_a_team=1, waiting_for_a_team=5)
    _, second, later = lane.join(1), lane.join(1), lane.join(2)

    lane.leave(1)

    assert (later.is_set(), second.is_set()) == (True, False)


def test_one_team_cannot_fill_a_lane_or_its_line():
    lane = Lane(0, at_once=2, at_once_for_a_team=1, waiting_for_a_team=1)
    lane.join(1), lane.join(1)

    with pytest.raises(apart.Busy):
        lane.join(1)
    assert lane.join(2).is_set()


@linux_only
def test_a_call_works_after_its_processes_were_killed_while_idle():
    for pid in apart.call(1, os.getppid), apart.call(1, os.getpid):
        with ending(pid):
            os.kill(pid, signal.SIGKILL)

    assert apart.call(1, abs, -1) == apart.call(1, abs, -1, size=LARGE) == 1


@linux_only
def test_a_busy_worker_ends_when_its_console_is_killed():
    program = (
        "from approvals import apart; from tests.rig import chores\n"
        "apart.call(1, chores.spin_in_c, apart.Callback(lambda pid: print(pid, flush=True)))"
    )
    with (
        subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as console,
        ending(int(console.stdout.readline())),
    ):
        console.kill()
