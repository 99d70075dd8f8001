"""The host's end of the stream. Whatever arrives may be hostile, and no wait is open-ended."""

import math
import time
from collections.abc import Callable
from typing import Annotated, Literal, Protocol, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from sandbox.manifest import MAX_TIME, Kind
from sandbox.supervisor.frames import CHUNK_BYTES, HEADER, Tag

POLL_SECONDS = 0.05


class Stream(Protocol):
    """Bytes to and from a supervisor. This is all that a backend has to provide."""

    def send(self, data: memoryview, timeout: float) -> int:
        """Send some of the bytes and say how many. May raise TimeoutError or another OSError."""

    def receive(self, timeout: float) -> bytes:
        """Some bytes, or none at the end. May raise TimeoutError or another OSError."""

    def ran_out_of_memory(self) -> bool:
        """Whether the platform saw the memory limit kill something, once the stream has ended."""

    def last_words(self) -> str:
        """The end of the supervisor's own error output."""

    def close(self) -> None:
        """Start destroying the sandbox. Never raises; may be called again or from any thread."""

    def wait_until_gone(self) -> None:
        """Return once what `close` started is done."""


class Broken(Exception):
    """The sandbox can no longer be used."""


class Lost(Broken):
    """The stream ended."""


class Overdue(Broken):
    """The deadline passed."""


class Violation(Broken):
    """The other end sent what no supervisor would."""


class Channel:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._received = bytearray()
        self._deadline = self._moved_at = 0.0
        self._silence = math.inf
        self._check: Callable[[], None] = lambda: None

    def allow(
        self, seconds: float, check: Callable[[], None] = lambda: None, silence: float = math.inf
    ) -> None:
        """Set the deadline for what follows, and something to call at least once a poll.

        It is overdue sooner if one send or receive moves no byte for `silence` seconds.
        """
        self._deadline, self._check, self._silence = time.monotonic() + seconds, check, silence

    def send(self, data: bytes) -> None:
        rest, self._moved_at = memoryview(data), time.monotonic()
        while rest:
            self._keep_watch()
            try:
                rest = rest[self._stream.send(rest, POLL_SECONDS) :]
                self._moved_at = time.monotonic()
            except TimeoutError:
                continue
            except OSError as error:
                raise Lost from error

    def receive(self, *expected: Tag) -> tuple[Tag, bytes]:
        tag, length = HEADER.unpack(self._take(HEADER.size))
        if tag not in expected or not 0 < length <= CHUNK_BYTES:
            raise Violation(f"frame {tag} of {length} bytes")
        return Tag(tag), self._take(length)

    def is_quiet(self) -> bool:
        """Between runs a healthy supervisor says nothing, and its stream stays open."""
        try:
            self._stream.receive(0)
        except TimeoutError:
            return not self._received
        except OSError:
            pass
        return False

    def _take(self, count: int) -> bytes:
        self._moved_at = time.monotonic()
        while len(self._received) < count:
            self._keep_watch()
            try:
                data = self._stream.receive(POLL_SECONDS)
            except TimeoutError:
                continue
            except OSError as error:
                raise Lost from error
            if not data:
                raise Lost
            self._received += data
            self._moved_at = time.monotonic()
        taken = bytes(self._received[:count])
        del self._received[:count]
        return taken

    def _keep_watch(self) -> None:
        self._check()
        if time.monotonic() > min(self._deadline, self._moved_at + self._silence):
            raise Overdue


Count = Annotated[int, Field(ge=0, lt=2**63)]
ShortText = Annotated[str, Field(max_length=100)]
# Code can give a file any time at all, and that is no reason to lose the file.
Time = Annotated[int, Field(ge=0), AfterValidator(lambda time: min(time, MAX_TIME))]


class Reply(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    @classmethod
    def parse(cls, payload: bytes) -> Self:
        try:
            return cls.model_validate_json(payload)
        except ValidationError as error:
            raise Violation(f"a malformed {cls.__name__}") from error


class Ready(Reply):
    packages: tuple[Annotated[str, Field(max_length=300)], ...]


class Gap(Reply):
    size: Count


_Row = Annotated[tuple[Annotated[str, Field(max_length=200)], ...], Field(max_length=40)]
_Rows = Annotated[tuple[_Row, ...], Field(max_length=70)]


class ShownTable(Reply):
    head: _Rows
    body: _Rows


class Cell(Reply):
    """What became of an ipykernel in a run."""

    alive: bool
    left_early: bool
    tables: Annotated[tuple[ShownTable, ...], Field(max_length=20)]


class Ended(Reply):
    ending: Literal["finished", "timed_out", "stopped"]
    exit_code: Annotated[int, Field(ge=0, le=255)] | None
    oom_killed: bool
    forks_refused: bool
    # The memory that files take, if some process was killed for want of it.
    file_bytes: Count = 0
    cell: Cell | None = None
    # Whether the OPENED frames named every file. None if no account was kept.
    has_all_opened: bool | None = None


class Listing(Reply):
    """One file or folder."""

    path: str
    kind: Kind
    executable: bool = False
    size: Count = 0
    sha256: Annotated[str, Field(pattern="^([0-9a-f]{64})?$")] = ""
    modified: Time = 0


class Gone(Reply):
    path: str


class Refusal(Reply):
    limit: Literal["name", "files", "file_size", "workspace_size"]
    path: ShortText = ""


class Sample(Reply):
    count: Count
    examples: Annotated[tuple[ShortText, ...], Field(max_length=5)]


class Listed(Reply):
    refusal: Refusal | None
    removed: Sample
    dropped: Sample
    reusable: bool
