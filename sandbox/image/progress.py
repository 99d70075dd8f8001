"""Tells whoever waits for a build what it is doing."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str], None]

QUIET_SECONDS = 10.0


class Progress:
    """Stamps each line with the time so far. Steps may run side by side, in threads."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._start = time.monotonic()
        self._turn = threading.Lock()

    def say(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        with self._turn:
            self._report(f"{minutes}:{seconds:02} {text}")

    @contextmanager
    def step(self, doing: str) -> Iterator[None]:
        """Says what it is doing, and says so again for as long as it lasts."""
        done = threading.Event()

        def remind() -> None:
            while not done.wait(QUIET_SECONDS):
                self.say(f"  still {doing[0].lower()}{doing[1:]}")

        self.say(doing)
        (reminder := threading.Thread(target=remind, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            reminder.join()
