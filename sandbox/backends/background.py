"""Calls to a platform, such as removals, that no caller should have to wait for."""

import threading
from collections.abc import Callable


class BackgroundTasks:
    def __init__(self, whole: "BackgroundTasks | None" = None) -> None:
        """Each task counts among those of `whole` too."""
        self._whole = whole
        self._pending = 0
        self._changed = threading.Condition()

    def start(self, task: Callable[[], None]) -> threading.Event:
        """The event is set when the task is done."""
        done = threading.Event()

        def work() -> None:
            try:
                task()
            finally:
                done.set()
                self._count(-1)

        self._count(1)
        try:
            # Not a daemon, so that a process that exits finishes its tasks first.
            threading.Thread(target=work, name="sandbox-task", daemon=False).start()
        except RuntimeError:  # the interpreter is already shutting down
            work()
        return done

    def wait(self, *, at_most: int) -> None:
        """Return once no more than that many are pending."""
        with self._changed:
            self._changed.wait_for(lambda: self._pending <= at_most)

    def _count(self, step: int) -> None:
        with self._changed:
            self._pending += step
            self._changed.notify_all()
        if self._whole:
            self._whole._count(step)
