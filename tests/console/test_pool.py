import threading

from approvals import apart
from console.http.pool import Pool
from tests.rig import chores


def test_a_thread_that_waits_for_a_worker_holds_up_no_other_task():
    pool, may_end = Pool(1, "test"), threading.Event()
    hold = apart.Callback(lambda: may_end.wait(60))

    waiting = pool.submit(apart.call, 1, chores.process_after, hold, size=1_000_000)
    pool.submit(may_end.set).result(30)

    assert waiting.result(60)


def test_the_pool_is_back_to_its_size_afterwards():
    pool = Pool(1, "test")
    first = pool.submit(threading.current_thread).result(30)

    pool.submit(apart.call, 1, abs, -1, size=1_000_000).result(60)
    first.join(30)

    assert not first.is_alive()
    assert len({pool.submit(threading.current_thread).result(30) for _ in range(5)}) == 1
