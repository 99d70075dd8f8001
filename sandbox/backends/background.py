"""What no caller should have to wait for, such as the removal that follows a stream's closing."""

import socket
import ssl
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress

from sandbox.supervisor.frames import CHUNK_BYTES

LAST_WORDS_BYTES = 500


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


class BackgroundStream(ABC):
    """A Stream whose sandbox is removed once, in the background."""

    def __init__(self, background: BackgroundTasks) -> None:
        self._background = background
        self._closing = threading.Lock()
        self._gone: threading.Event | None = None

    def ran_out_of_memory(self) -> bool:
        return False

    def close(self) -> None:
        with self._closing:
            if self._gone is None:
                with suppress(OSError):
                    self._hang_up()
                self._gone = self._background.start(self._clear_up)

    def wait_until_gone(self) -> None:
        if self._gone:
            self._gone.wait()

    def _hang_up(self) -> None:  # noqa: B027
        """Whatever can be done at once."""

    @abstractmethod
    def _clear_up(self) -> None:
        """Return once the sandbox is gone, and whatever led to it is closed."""


class SocketStream(BackgroundStream):
    def __init__(self, line: socket.socket, background: BackgroundTasks) -> None:
        super().__init__(background)
        self._socket, self._errors = line, b""

    def send(self, data: memoryview, timeout: float) -> int:
        self._socket.settimeout(timeout)
        return self._socket.send(data)

    def receive(self, timeout: float) -> bytes:
        self._socket.settimeout(timeout)
        try:
            return self._socket.recv(CHUNK_BYTES)
        except (BlockingIOError, ssl.SSLWantReadError):
            raise TimeoutError from None

    def last_words(self) -> str:
        return self._errors.decode(errors="replace")

    def _hang_up(self) -> None:
        # This alone ends a healthy supervisor, and any wait on the stream.
        self._socket.shutdown(socket.SHUT_RDWR)
