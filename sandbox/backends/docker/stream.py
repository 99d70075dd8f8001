"""A container's attach socket, as a Stream."""

import struct
import time
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from http import HTTPStatus
from typing import Any

from docker.errors import APIError, NotFound
from docker.models.containers import Container

from sandbox.backends.background import LAST_WORDS_BYTES, BackgroundTasks, SocketStream
from sandbox.engine import ENGINE_ERRORS

# The engine puts this before each piece: which stream it is from, and its length.
_PIECE = struct.Struct("!BxxxI")
_STDOUT = 1
_OOM_EVENT_SECONDS = 1.0
_REMOVAL_SECONDS = 10.0


class AttachStream(SocketStream):
    def __init__(self, container: Container, background: BackgroundTasks) -> None:
        """Attach before the container starts, so that it can never run unattached."""
        self._container = container
        attachment: Any = container.attach_socket(
            params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        )
        self._attachment = attachment
        super().__init__(getattr(attachment, "_sock", attachment), background)
        self._unread = bytearray()

    def receive(self, timeout: float) -> bytes:
        if not (data := super().receive(timeout)):
            return b""
        self._unread += data
        if output := self._take_pieces():
            return output
        raise TimeoutError

    def _take_pieces(self) -> bytes:
        output = []
        while len(self._unread) >= _PIECE.size:
            source, length = _PIECE.unpack_from(self._unread)
            end = _PIECE.size + length
            if len(self._unread) < end:
                break
            piece = self._unread[_PIECE.size : end]
            del self._unread[:end]
            if source == _STDOUT:
                output.append(piece)
            else:
                self._errors = (self._errors + piece)[-LAST_WORDS_BYTES:]
        return b"".join(output)

    def has_ended(self) -> bool:
        try:
            self._container.reload()
        except ENGINE_ERRORS as error:
            return isinstance(error, NotFound)
        return self._container.status not in ("running", "paused")

    def ran_out_of_memory(self) -> bool:
        # The container has removed itself by now, but the engine remembers its recent events.
        client: Any = self._container.client
        filters = {"container": self._container.id, "event": "oom"}
        with suppress(*ENGINE_ERRORS):
            # By the engine's clock, since a virtual or remote machine's can be far from ours.
            now = datetime.fromisoformat(client.info()["SystemTime"]).timestamp()
            with closing(client.events(1, f"{now + _OOM_EVENT_SECONDS:.3f}", filters)) as events:
                return any(events)
        return False

    def _clear_up(self) -> None:
        with suppress(*ENGINE_ERRORS):
            remove(self._container)
        with suppress(OSError):
            # docker-py hangs the HTTP response on the socket, and it owns the descriptor.
            getattr(self._attachment, "_response", self._attachment).close()
            self._socket.close()


def attach_and_start(container: Container, background: BackgroundTasks) -> AttachStream:
    """If that fails, the container is removed."""

    def clear_up() -> None:
        with suppress(*ENGINE_ERRORS):
            remove(container)

    with ExitStack() as undo:
        undo.callback(clear_up)
        stream = AttachStream(container, background)
        undo.callback(stream.close)
        container.start()
        undo.pop_all()
    return stream


def remove(container: Container) -> None:
    """Return once the container is gone, whether we or the engine's own clean-up removed it."""
    with suppress(NotFound):
        try:
            container.remove(force=True, v=True)
        except APIError as error:
            if error.status_code != HTTPStatus.CONFLICT:
                raise
            # Waiting for "removed" can miss the event, so look instead.
            deadline = time.monotonic() + _REMOVAL_SECONDS
            while time.monotonic() < deadline:
                container.reload()
                time.sleep(0.01)
