import gc
from concurrent.futures import ThreadPoolExecutor

import pytest

from approvals.policy.analysis import analyse, collector_paused
from benchmarks.policy import labelled


def test_an_overlapping_pause_does_not_prolong_the_first():
    first, second = collector_paused(), collector_paused()
    first.__enter__()
    with second:
        assert not gc.isenabled()
        first.__exit__(None, None, None)
        assert gc.isenabled()

    assert gc.isenabled()


def test_an_error_ends_the_pause():
    with pytest.raises(RecursionError), collector_paused():
        raise RecursionError

    assert gc.isenabled()


def test_a_collector_that_was_off_stays_off():
    gc.disable()
    try:
        with collector_paused():
            pass
        assert not gc.isenabled()
    finally:
        gc.enable()


def test_threads_that_judge_at_once_agree_with_one_and_leave_the_collector_on():
    def judge(snippet):
        return analyse([snippet.block], None)

    snippets = labelled.load("tuning-idioms")
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(judge, snippets))

    assert gc.isenabled()
    assert together == list(map(judge, snippets))
