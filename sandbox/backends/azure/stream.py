"""A supervisor in an Azure session, as a Stream. Each exchange of bytes is one short execution."""

import base64
import hashlib
import logging
import time
from collections.abc import Callable
from typing import Annotated, TypeVar

from pydantic import Base64Bytes, BaseModel, Field, ValidationError

from sandbox import bootstrap
from sandbox.backends.azure import relay
from sandbox.backends.azure.api import AzureFailed, PoolSession, Unanswered
from sandbox.backends.background import BackgroundStream, BackgroundTasks

logger = logging.getLogger(__name__)

# Azure ends a session that has been idle for the pool's cooldown, which is 300 s or more.
IDLE_SECONDS = 240.0
PAUSES = (0.5, 2.0)
_FILES = "/mnt/data"

_OPEN = """
mayrun_scope = {{"__name__": "mayrun_relay"}}
exec({source!r}, mayrun_scope)
mayrun_relay = mayrun_scope["Relay"]({arguments!r}, {files!r})
"""
# A session that Azure has ended comes back, empty, under the same identifier.
_EXCHANGE = """
print(mayrun_relay.exchange{!r} if "mayrun_relay" in globals() else '{{"lost": "It was reset."}}')
"""

T = TypeVar("T")


class _Answer(BaseModel):
    inline: Base64Bytes = b""
    size: Annotated[int, Field(ge=0, le=relay.PIECE_BYTES)] = 0
    lost: Annotated[str, Field(max_length=500)] = ""


class SessionStream(BackgroundStream):
    def __init__(self, session: PoolSession, background: BackgroundTasks) -> None:
        super().__init__(background)
        self._session = session
        self._unsent = bytearray()
        self._number = 0
        self._used_at = time.monotonic()
        self._failure = ""
        # Why Azure did not end the session, if it did not.
        self.still_open = ""

    def send(self, data: memoryview, timeout: float) -> int:
        if len(self._unsent) >= relay.PIECE_BYTES:
            self._exchange(listen=False)
        taken = data[: relay.PIECE_BYTES - len(self._unsent)]
        self._unsent += taken
        return len(taken)

    def receive(self, timeout: float) -> bytes:
        """A call cannot be cut short, so any timeout but 0 waits for one."""
        if not timeout:
            if time.monotonic() - self._used_at > IDLE_SECONDS:
                return b""
        elif heard := self._exchange(listen=True):
            return heard
        raise TimeoutError

    def last_words(self) -> str:
        return self._failure

    def _exchange(self, *, listen: bool) -> bytes:
        if self._gone:
            raise AzureFailed("The session was ended.")
        data, self._unsent = bytes(self._unsent), bytearray()
        try:
            if not self._number:
                self._open()
            self._number += 1
            heard = self._fetch(self._deliver(data, listen))
        except AzureFailed as error:
            self._failure = str(error)
            raise
        self._used_at = time.monotonic()
        return heard

    def _open(self) -> None:
        source = bootstrap.source_of("relay", __package__)
        arguments = [*bootstrap.COMMAND[1:], "mayrun."]
        self._session.execute(_OPEN.format(source=source, arguments=arguments, files=_FILES))

    def _deliver(self, data: bytes, listen: bool) -> str:
        inline = uploaded = ""
        if len(data) > relay.INLINE_BYTES:
            name = relay.file_name(self._number, "in")
            _persistently(lambda: self._session.upload(name, data))
            uploaded = hashlib.sha256(data).hexdigest()
        else:
            inline = base64.b64encode(data).decode()
        try:
            return self._session.execute(_EXCHANGE.format((self._number, inline, uploaded, listen)))
        except Unanswered:
            # Bytes may hold a run, so they are never sent twice. Only their answer is asked for.
            again = _EXCHANGE.format((self._number, None if data else "", "", listen))
            return _persistently(lambda: self._session.execute(again))

    def _fetch(self, printed: str) -> bytes:
        try:
            answer = _Answer.model_validate_json(printed)
        except ValidationError:
            raise AzureFailed("The Azure session's answer made no sense.") from None
        if answer.lost:
            raise AzureFailed(f"The Azure session failed. {answer.lost}")
        if not answer.size:
            return answer.inline
        name = relay.file_name(self._number, "out")
        heard = _persistently(lambda: self._session.download(name, answer.size))
        if len(heard) != answer.size:
            raise AzureFailed("A download from Azure was cut short.")
        return heard

    def _clear_up(self) -> None:
        try:
            _persistently(self._session.end)
        except AzureFailed as error:
            self.still_open = str(error)
            logger.warning("An Azure session is left to its pool's cooldown. %s", error)


def _persistently(call: Callable[[], T]) -> T:
    """Only for calls that do no harm if they take effect twice."""
    for pause in PAUSES:
        try:
            return call()
        except Unanswered:
            time.sleep(pause)
    return call()
