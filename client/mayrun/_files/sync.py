"""Keeps a session's workspace and the user's files in step, through the console."""

import asyncio
import tempfile
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlencode

from mayrun._connection import Connection
from mayrun._errors import MayrunError, logger
from mayrun._files.ledger import Ledger
from mayrun._files.names import listed
from mayrun._files.planning import Action, Conflicts
from mayrun._files.uploads import Upload, pack
from mayrun._models import Change, Changes, Opened, Stored, parsed

T = TypeVar("T")

# The version of the empty workspace. The changes since then list everything.
EMPTY = ""


@dataclass(frozen=True)
class Refusal:
    """A version of the workspace that work_dir would not take."""

    version: str
    # The last one that it took.
    since: str
    changes: Sequence[Change]
    message: str


class Sync:
    def __init__(self, connection: Connection, opened: Opened, ledger: Ledger) -> None:
        self._connection = connection
        self._opened = opened
        self._ledger = ledger
        self._lock = asyncio.Lock()
        # The version that work_dir has, and the console's as last heard. None if that is in doubt.
        self._version = opened.workspace
        self._latest: str | None = opened.workspace
        self._has_changed = False
        self._notes: list[str] = []
        self.refusal: Refusal | None = None
        self.instructions, self.is_confidential = opened.instructions, opened.is_confidential

    @property
    def is_behind(self) -> bool:
        tried = self.refusal.version if self.refusal else self._version
        return self._ledger.work_dir is not None and self._latest != tried

    @property
    def may_fall_behind(self) -> bool:
        """A reviewer can undo a run at any time."""
        return self.is_behind or self._has_changed

    def hear(self, version: str | None) -> None:
        """The console's version after a run, or None if that is not known."""
        self._latest = version
        self._has_changed |= self.is_behind

    def take_notes(self) -> list[str]:
        """What the model has not been told yet."""
        notes, self._notes = self._notes, []
        return notes

    async def begin(self, upload: Upload) -> None:
        await self._send("PUT", upload)

    async def has_edits(self) -> bool:
        if self._ledger.work_dir is None:
            return False
        async with self._lock:
            upload = await _in_thread(self._ledger.next_upload)
            if upload or self.refusal:
                return True
            self._mention_what_stayed()
            return False

    async def send(self, inputs: Sequence[Path] = ()) -> None:
        """Call it only while none of the session's requests is open."""
        async with self._lock:
            refused = self.refusal.changes if self.refusal else ()
            await self._send("PATCH", await _in_thread(self._ledger.next_upload, inputs, refused))

    async def undo(self) -> Sequence[Change]:
        self._latest = None
        call = {"key": uuid.uuid4().hex}
        answer = await self._connection.call("POST", f"{self._opened.path}/undo", call)
        undone = parsed(Changes, answer)
        self._latest = undone.version
        return undone.changes

    async def catch_up(self, *, ask: bool = False, patience: float | None = None) -> None:
        """Bring work_dir to the console's version, or set `refusal`. Raises if it cannot be had.

        With `ask`, it does not rely on having heard of each version.
        """
        async with self._lock:
            if not (self.may_fall_behind if ask else self.is_behind):
                return
            heard = self._latest
            path = f"{self._opened.path}/workspace?{urlencode({'since': self._version})}"
            now = parsed(Changes, await self._connection.call("GET", path, patience=patience))
            if self._latest == heard:
                self._latest = now.version
            if now.version != (self.refusal.version if self.refusal else self._version):
                await self._bring_back(now)

    async def _bring_back(self, now: Changes) -> None:
        news = self._ledger.news(now.changes, is_whole=self._version == EMPTY)
        try:
            plan = await _in_thread(self._ledger.plan, news)
            with tempfile.TemporaryFile() as archive:
                if any(step.action is Action.WRITE for step in plan.steps):
                    span = urlencode({"since": self._version, "until": now.version})
                    path = f"{self._opened.path}/workspace/files?{span}"
                    await self._connection.download(path, archive)

                def apply() -> None:
                    self._ledger.bring_back(news, plan, archive)
                    self._version, self.refusal = now.version, None

                await _in_thread(apply)
        except Conflicts as conflicts:
            self._refuse(now, news, conflicts.causes)
        except OSError as error:
            raise MayrunError(f"The download could not be stored: {error}.") from None

    def _refuse(self, now: Changes, news: Sequence[Change], causes: Sequence[str]) -> None:
        logger.warning("work_dir took none of the latest changes.")
        for cause in causes:
            logger.warning("%a", cause)
        message = (
            "None of the latest changes were kept, because the user's folder could not take these: "
            f"{listed(causes, '; ')}. The next run starts from what that folder has."
        )
        # `news` leaves out what only concerns inputs from elsewhere.
        deleted = [change for change in now.changes if change.change == "deleted"]
        since = self.refusal.since if self.refusal else self._version
        self.refusal = Refusal(now.version, since, [*news, *deleted], message)
        self._notes.append(message)

    async def _send(self, method: str, upload: Upload) -> None:
        expected = self.refusal.version if self.refusal else self._version
        if upload:
            with tempfile.TemporaryFile() as archive:
                await _in_thread(pack, upload, self._opened.limits, archive)
                path = f"{self._opened.path}/inputs"
                if self.refusal:
                    path += f"?{urlencode({'refused_since': self.refusal.since})}"
                # Unless this lands on the version expected, only a whole listing can be trusted.
                self._version, self._latest = EMPTY, None
                stored = parsed(Stored, await self._connection.upload(method, path, archive))
            self._ledger.note_sent(upload, stored.entries)
            self.instructions, self.is_confidential = stored.instructions, stored.is_confidential
            if stored.previous == expected:
                self._version = self._latest = stored.version
        else:
            self._version = expected
        self.refusal = None
        self._mention_what_stayed()

    def _mention_what_stayed(self) -> None:
        if left := self._ledger.report_left():
            self._notes.append(f"These files of the user's are not in the workspace: {left}.")


async def _in_thread(work: Callable[..., T], *arguments: object) -> T:
    """A thread cannot be cancelled, so a caller that is must wait, and keep its lock till then."""
    working = asyncio.ensure_future(asyncio.to_thread(work, *arguments))
    try:
        return await asyncio.shield(working)
    except asyncio.CancelledError:
        await asyncio.gather(asyncio.shield(working), return_exceptions=True)
        raise
