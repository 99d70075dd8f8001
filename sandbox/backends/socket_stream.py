"""What the streams share whose supervisor ends when their socket does."""

import socket
import threading
from abc import ABC, abstractmethod
from contextlib import suppress

from sandbox.backends.background import BackgroundTasks

LAST_WORDS_BYTES = 500


class SocketStream(ABC):
    def __init__(self, line: socket.socket, background: BackgroundTasks) -> None:
        self._socket, self._background = line, background
        self._closing = threading.Lock()
        self._gone: threading.Event | None = None

    def send(self, data: memoryview, timeout: float) -> int:
        self._socket.settimeout(timeout)
        return self._socket.send(data)

    def close(self) -> None:
        with self._closing:
            if self._gone is None:
                # This alone ends a healthy supervisor, and any wait on the stream.
                with suppress(OSError):
                    self._hang_up()
                self._gone = self._background.start(self._clear_up)

    def wait_until_gone(self) -> None:
        if self._gone:
            self._gone.wait()

    def _hang_up(self) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)

    @abstractmethod
    def _clear_up(self) -> None:
        """Return once the sandbox is gone and the socket is closed."""
