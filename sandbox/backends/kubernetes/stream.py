"""A pod's attach WebSocket, as a Stream. It is attached once: a stream that breaks stays broken."""

import secrets
import socket
import time
from collections.abc import Callable

from websocket import ABNF, WebSocketException, WebSocketTimeoutException

from sandbox.backends.background import BackgroundTasks
from sandbox.backends.kubernetes.in_pod.entry import KEY_BYTES, Seal
from sandbox.backends.kubernetes.pods import End, Pod
from sandbox.backends.socket_stream import LAST_WORDS_BYTES, SocketStream

# The first byte of each message says which stream it belongs to.
_STDIN, _STDOUT, _STDERR, _STATUS = (bytes([number]) for number in range(4))
_MESSAGE_BYTES = 64 * 1024
_FRAMES_AT_A_TIME = 8
# With none at all, the library takes an empty socket for a broken one.
_LEAST_WAIT_SECONDS = 0.001
_PING_SECONDS = 5
_PONG_SECONDS = 1
_SILENCE_SECONDS = 20


class PodStream(SocketStream):
    def __init__(self, pod: Pod, background: BackgroundTasks, remove: Callable[[], None]) -> None:
        self._pod, self._remove = pod, remove
        self._attachment = pod.namespace.attach(pod.name)
        assert self._attachment.sock
        super().__init__(self._attachment.sock, background)
        key = secrets.token_bytes(KEY_BYTES)
        self._seal = Seal(key)
        # Whole frames wait here, so that a timeout can never split one.
        self._outgoing = bytearray(_frame(ABNF.OPCODE_BINARY, _STDIN + key))
        self._queued = 0
        self._channel = self._errors = b""
        self._heard_at = time.monotonic()
        self._pinged_at: float | None = None
        # Set once the stream has ended by itself, and the reason is known.
        self.end: End | None = None

    def send(self, data: memoryview, timeout: float) -> int:
        """After a TimeoutError, the caller must offer the same bytes again."""
        if not self._queued:
            piece = data[:_MESSAGE_BYTES]
            self._outgoing += _frame(ABNF.OPCODE_BINARY, _STDIN + piece)
            self._queued = len(piece)
        self._flush(timeout)
        sent, self._queued = self._queued, 0
        return sent

    def receive(self, timeout: float) -> bytes:
        # An idle stream's end may lie behind a pong, and must not pass for silence.
        for _ in range(_FRAMES_AT_A_TIME):
            if (output := self._take_frame(timeout)) is not None:
                return output
        raise TimeoutError

    def _take_frame(self, timeout: float) -> bytes | None:
        self._flush(timeout)
        try:
            frame = self._attachment.recv_frame()
        except WebSocketTimeoutException:
            self._keep_in_touch()
            raise TimeoutError from None
        except WebSocketException:
            return b""
        self._heard_at, self._pinged_at = time.monotonic(), None
        data = bytes(frame.data)
        if frame.opcode == ABNF.OPCODE_CLOSE:
            return b""
        if frame.opcode == ABNF.OPCODE_PING:
            self._outgoing += _frame(ABNF.OPCODE_PONG, data)
        elif frame.opcode != ABNF.OPCODE_PONG:
            if frame.opcode != ABNF.OPCODE_CONT:
                self._channel, data = data[:1], data[1:]
            if data and self._channel == _STDOUT:
                return self._seal.apply(data)
            if data and self._channel == _STATUS:
                return b""
            if self._channel == _STDERR:
                self._errors = (self._errors + data)[-LAST_WORDS_BYTES:]
        return None

    def _flush(self, timeout: float) -> None:
        self._socket.settimeout(max(timeout, _LEAST_WAIT_SECONDS))
        while self._outgoing:
            del self._outgoing[: self._socket.send(self._outgoing)]

    def _keep_in_touch(self) -> None:
        """A lost node closes nothing. It only falls silent."""
        now = time.monotonic()
        if self._pinged_at is None and now - self._heard_at > _PING_SECONDS:
            self._outgoing += _frame(ABNF.OPCODE_PING, b"")
            self._pinged_at = now
            self._flush(0)
        elif self._unanswered_seconds > _SILENCE_SECONDS:
            self.end = End(f"Its node, {self._pod.node}, stopped answering.")
            raise ConnectionAbortedError

    @property
    def is_in_doubt(self) -> bool:
        """Whether the node is late with a pong, though perhaps not yet given up for lost."""
        return self._unanswered_seconds > _PONG_SECONDS

    @property
    def _unanswered_seconds(self) -> float:
        return 0 if self._pinged_at is None else time.monotonic() - self._pinged_at

    def last_words(self) -> str:
        return self._errors.decode(errors="replace")

    def ran_out_of_memory(self) -> bool:
        self.end = self.end or self._pod.end()
        return self.end.out_of_memory

    def _hang_up(self) -> None:
        # Beneath TLS, whose state another thread may be using.
        socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def _clear_up(self) -> None:
        self._remove()
        self._socket.close()


def _frame(opcode: int, data: bytes) -> bytes:
    return ABNF.create_frame(data, opcode).format()
