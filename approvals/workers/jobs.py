"""A thread that repeats one step, for work that must go on whatever a single step meets."""

import logging
import threading
from collections.abc import Callable

from django.db import connection

logger = logging.getLogger(__name__)


class Repeating:
    def __init__(
        self, step: Callable[[], object], seconds: float, wake: threading.Event | None = None
    ) -> None:
        self._step = step
        self._seconds = seconds
        self._wake = wake or threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._repeat, name=step.__name__, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join()

    def _repeat(self) -> None:
        while not self._stopping:
            try:
                self._step()
            except Exception:
                logger.exception("%s failed, and will be tried again", self._thread.name)
                connection.close()
            self._wake.wait(self._seconds)
            self._wake.clear()
        connection.close()
