"""A pod as a sandbox: its attach WebSocket, its deadline, and a cluster's reasons to end it."""

import secrets
import socket
import time
from collections.abc import Callable

from websocket import ABNF, WebSocketException, WebSocketTimeoutException

from sandbox.backends.background import LAST_WORDS_BYTES, BackgroundTasks, SocketStream
from sandbox.backends.kubernetes.in_pod.entry import KEY_BYTES, Seal
from sandbox.backends.kubernetes.pods import End, Pod
from sandbox.backends.kubernetes.walls import REUSE_SECONDS
from sandbox.container import Progress, Sandbox
from sandbox.profiles import Profile

# The first byte of each message says which stream it belongs to.
_STDIN, _STDOUT, _STDERR, _STATUS = (bytes([number]) for number in range(4))
_MESSAGE_BYTES = 64 * 1024
_FRAMES_AT_A_TIME = 8
# With none at all, the library takes an empty socket for a broken one.
_LEAST_WAIT_SECONDS = 0.001
_PING_SECONDS = 5
_PONG_SECONDS = 1
_SILENCE_SECONDS = 20
# Under these, code cannot touch PID 1. Under any other runtime class, a pod serves one run.
_RUNTIMES_THAT_SHIELD_PID_1 = (None, "runc", "crun")


class PodStream(SocketStream):
    """It is attached once: a stream that breaks stays broken."""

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
        self._channel = b""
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


class PodSandbox(Sandbox):
    def __init__(self, pod: Pod, stream: PodStream, profile: Profile, *, preload: bool) -> None:
        self.pod, self._pod_stream = pod, stream
        self._retires_at = time.monotonic() + REUSE_SECONDS
        single_use = profile.runtime not in _RUNTIMES_THAT_SHIELD_PID_1
        super().__init__(stream, profile.limits, single_use=single_use, preload=preload)

    @property
    def usable(self) -> bool:
        return time.monotonic() < self._retires_at and super().usable

    @property
    def may_stall(self) -> bool:  # type: ignore[override]
        """Code whose node fell silent shortly before the timeout may well have finished."""
        return self._pod_stream.is_in_doubt

    def _add_cause(self, progress: Progress) -> None:
        if (end := self._pod_stream.end) and not end.out_of_memory:
            progress.notices.insert(1, end.cause)
