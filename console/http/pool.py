"""A few threads that keep their database connections, and that no team's waiting can use up."""

import itertools
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from queue import SimpleQueue
from typing import Any

from django.db import connection

from approvals.apart import threads


class Pool(Executor):
    """A thread that waits for a worker process is replaced, and ends with its task."""

    def __init__(self, size: int, name: str) -> None:
        self._name = name
        self._size = size
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._started = itertools.count()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._tasks.put((future, partial(fn, *args, **kwargs)))
        if not self._idle.acquire(blocking=False) and next(self._started) < self._size:
            self._add_thread()
        return future

    def _add_thread(self) -> None:
        threading.Thread(target=self._serve, name=self._name, daemon=True).start()

    def _serve(self) -> None:
        replaced = threading.Event()

        def replace() -> None:
            self._add_thread()
            replaced.set()
            if not connection.in_atomic_block:
                connection.close()

        with threads.replaceable(replace):
            while True:
                _carry_out(*self._tasks.get())
                if replaced.is_set():
                    break
                self._idle.release()
        connection.close()


def _carry_out(future: Future[Any], task: Callable[[], Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(task())
        except BaseException as error:  # noqa: BLE001
            future.set_exception(error)
