"""Keeps a session's workspace and the user's files in step, through the console."""

import asyncio
import tempfile
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlencode

from mayrun._connection import Connection
from mayrun._errors import MayrunError, Refused, logger
from mayrun._files.ledger import Agreed, Ledger
from mayrun._files.names import listed
from mayrun._files.planning import Action, Conflicts
from mayrun._files.rejoining import History, Listing, Merge, Offer, do_without
from mayrun._files.saved import Saved, SavedLedger
from mayrun._files.uploads import Upload, pack
from mayrun._models import Change, Changes, Opened, Report, Stored, parsed

T = TypeVar("T")

# The version of the empty workspace. The changes since then list everything.
EMPTY = ""
# How often an upload is tried while other processes keep moving the workspace.
SEND_ATTEMPTS = 5
_REFUSED_EARLIER = "None of this run's changes were kept: the user's folder could not take them."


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
        self._offer = Offer()
        self._is_erased = False
        self._saved: SavedLedger | None = None
        if opened.is_keyed and ledger.work_dir:
            self._saved = SavedLedger(connection.address.url, opened.id, ledger.work_dir)
        self.refusal: Refusal | None = None
        self.instructions, self.is_confidential = opened.instructions, opened.is_confidential

    @property
    def is_behind(self) -> bool:
        return bool(self._ledger.work_dir) and self._latest != self._tried and not self._is_erased

    @property
    def may_fall_behind(self) -> bool:
        """A reviewer can undo a run at any time, and a key lets other processes in."""
        return self.is_behind or self._has_changed or self._saved is not None

    def hear(self, version: str | None) -> None:
        """The console's version after a run, or None if that is not known."""
        self._latest = version
        self._has_changed |= self.is_behind

    def take_notes(self) -> list[str]:
        """What the model has not been told yet."""
        notes, self._notes = self._notes, []
        return notes

    def why_refused(self, report: Report) -> str:
        """Empty unless work_dir could not take that run's changes, in any process."""
        changes = report.changes
        if self.refusal and self._opened.is_keyed:
            # It may be the stored result of an earlier run.
            refused = {(each.path, each.sha256) for each in self.refusal.changes}
            changes = [each for each in changes if (each.path, each.sha256) in refused]
        if self.refusal and changes:
            return self.refusal.message
        return _REFUSED_EARLIER if report.is_refused else ""

    async def begin(self, upload: Upload) -> None:
        """Sends the first upload or, if another process came first, rejoins and sends nothing."""
        if not self._opened.is_keyed:
            await self._send("PUT", upload)
            return
        async with self._turn(is_first=True) as was_saved:
            if not await self._is_first_to_send():
                await self._rejoin(upload, self._version if was_saved else EMPTY)

    async def has_edits(self) -> bool:
        if self._ledger.work_dir is None and not self._offer:
            return False
        async with self._turn():
            edits = await self._edits()
            # They may be what another process has just brought back, or sent.
            if self._opened.is_keyed and (edits or self._offer) and await self._follow():
                edits = await self._edits()
            if edits or self._offer or self.refusal:
                return True
            self._mention_what_stayed()
            return False

    async def send(self, inputs: Sequence[Path] = ()) -> None:
        """Call it only while none of the session's requests is open."""
        async with self._turn():
            if not self._opened.is_keyed:
                upload = await _in_thread(self._ledger.next_upload, inputs, self._refused)
                await self._send("PATCH", upload)
                return
            earlier, given = self._offer, await _in_thread(self._ledger.given, inputs)
            self._offer = await _in_thread(earlier.plus, given)
            try:
                await self._send_over_the_latest()
            except BaseException:
                self._offer = earlier
                raise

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
        async with self._turn():
            if self.may_fall_behind if ask else self.is_behind:
                await self._follow(patience)

    @property
    def _tried(self) -> str:
        """The last version that work_dir took, or refused."""
        return self.refusal.version if self.refusal else self._version

    @property
    def _refused(self) -> Sequence[Change]:
        return self.refusal.changes if self.refusal else ()

    @asynccontextmanager
    async def _turn(self, *, is_first: bool = False) -> AsyncIterator[bool]:
        """For one task and, with a key, one process at a time. Gives whether another had saved."""
        async with self._lock:
            if self._saved is None:
                yield False
                return
            async with self._saved.locked():
                saved = await _in_thread(self._saved.first_read if is_first else self._saved.read)
                if saved:
                    self._ledger.take_over(saved.agreed)
                    if saved.version != self._version:
                        self._version, self._latest, self.refusal = saved.version, None, None
                yield saved is not None
                # After a fault the saved one is only behind, which `Merge` sees.
                await _in_thread(self._saved.write, Saved(self._version, self._ledger.agreed))

    async def _is_first_to_send(self) -> bool:
        opened = self._opened
        if opened.has_begun or opened.session_end or self._version != opened.workspace:
            return False
        # By now work_dir may hold what another process has brought back.
        if self._ledger.work_dir and (await self._listing(self._version)).version != self._version:
            return False
        try:
            await self._send("PUT", await _in_thread(self._ledger.everything))
        except Refused as refusal:
            if refusal.code not in ("conflict", "session_ended"):
                raise
            return False
        return self._version != EMPTY

    async def _rejoin(self, inputs: Upload, version: str) -> None:
        self._ledger.is_rejoined, self._version = True, version
        self._offer = await _in_thread(Offer().plus, inputs)
        try:
            has_looked = await self._follow()
        except Refused as refusal:
            if refusal.code != "not_found" or version == EMPTY:
                raise
            # The console was restored from a backup that is older than the saved ledger.
            self._ledger.take_over(Agreed())
            await self._rejoin(inputs, EMPTY)
            return
        if not has_looked:
            await self._edits()
        self._mention_what_stayed()

    async def _edits(self) -> Upload:
        return await _in_thread(self._ledger.edits_with, Upload({}, {}, named=self._offer.named))

    async def _follow(self, patience: float | None = None) -> bool:
        """Returns whether the workspace had moved."""
        tried = self._tried
        if self._is_erased:
            return False
        try:
            if self._ledger.work_dir is None:
                await self._check_offer(None)
                self._version = self._offer.checked_at or tried
                return self._version != tried
            heard, now = self._latest, await self._listing(self._version, patience)
            if self._latest == heard:
                self._latest = now.version
            await self._check_offer(now.version)
            if now.version == tried:
                return False
            await (self._merge(now) if self._opened.is_keyed else self._take_or_refuse(now))
        except Refused as refusal:
            if refusal.code != "session_ended":
                raise
            self._is_erased = True
            logger.warning("%s Your own files stay as they are.", refusal)
        return not self._is_erased

    async def _check_offer(self, version: str | None) -> None:
        """Against all that any process has sent by that version, or by now."""
        if not self._offer:
            return
        agreed = self._ledger.agreed
        self._offer.drop_known(agreed)
        self._ledger.take_over(agreed)
        if self._offer and (version is None or version != self._offer.checked_at):
            history = await self._history(EMPTY, version or "")
            self._offer.drop_sent(agreed, history, has_work_dir=bool(self._ledger.work_dir))
            self._ledger.take_over(agreed)

    async def _take_or_refuse(self, now: Listing) -> None:
        news = self._ledger.news(now.changes, is_whole=self._version == EMPTY)
        try:
            await self._bring_back(news, self._version, now.version)
        except Conflicts as conflicts:
            self._refuse(now, news, conflicts.causes)

    async def _merge(self, now: Listing) -> None:
        """Brings back changes that another process may have made, or applied in part."""
        root, since, edits = self._ledger.work_dir, self._version, await self._edits()
        assert root is not None
        before, agreed = self._ledger.agreed, self._ledger.agreed
        history = await self._history(since, now.version)
        merge = await _in_thread(Merge, agreed, edits, history)
        if since == EMPTY and not before.known and merge.is_another_project():
            raise MayrunError(
                f"{root} looks like another project: its files would replace the session's, and "
                "none is the same. Give the session's own folder or an empty one, or use a new key."
            )
        # A refusal reverses all the changes, and another folder may have accepted all but the last.
        is_one_run = history.runs <= 1 or self.refusal is not None
        may_refuse = is_one_run and since != EMPTY and not history.uploads
        is_by_file = not may_refuse or (merge.has_arrived and not self.refusal)
        if is_by_file:
            merge.restore_missing()
        if since != EMPTY and merge.behind - {change.path for change in now.changes}:
            # These were changed and changed back, so only a whole listing has them.
            since, now = EMPTY, await self._listing(EMPTY)
        kept = []
        if is_by_file:
            kept = merge.keep_edits(now)
            await _in_thread(merge.leave_alone, root, self._ledger.stayed, now)
        lacking, version = do_without(agreed, now), self._version
        self._ledger.take_over(agreed)
        news = self._ledger.news(now.changes, is_whole=since == EMPTY)
        try:
            if since == EMPTY and history.inputs and await self._has_all(history.inputs, now, news):
                since = history.inputs
            await self._bring_back(news, since, now.version)
        except Conflicts as conflicts:
            if not may_refuse:
                raise MayrunError(
                    f"{root} cannot take the session's files: {listed(conflicts.causes, '; ')}. "
                    "Nothing was changed. Mend each, or give the session another work_dir."
                ) from None
            self._refuse(now, news, conflicts.causes)
            return
        finally:
            # What was noted above holds only together with the changes.
            if self._version == version:
                self._ledger.take_over(before)
        # To a folder with no ledger, what no run has touched is a plain edit.
        clashes = [e.path for e in kept if version != EMPTY or e.written or e.deleted_by == "run"]
        self._mention_merge(clashes, lacking)

    async def _has_all(self, since: str, now: Listing, news: Sequence[Change]) -> bool:
        """Whether the archive since that version is enough, as it is for a fresh checkout."""
        needed = {each.path for each in news if each.kind == "file" and each.change != "deleted"}
        later = await self._listing(since) if needed else now
        return later.version == now.version and needed <= later.written.keys()

    async def _bring_back(self, news: Sequence[Change], since: str, until: str) -> None:
        """Raises Conflicts."""
        try:
            plan = await _in_thread(self._ledger.plan, news)
            with tempfile.TemporaryFile() as archive:
                if any(step.action is Action.WRITE for step in plan.steps):
                    span = urlencode({"since": since, "until": until})
                    path = f"{self._opened.path}/workspace/files?{span}"
                    await self._connection.download(path, archive)

                def apply() -> None:
                    self._ledger.bring_back(news, plan, archive)
                    self._version, self.refusal = until, None

                await _in_thread(apply)
        except OSError as error:
            raise MayrunError(f"The download could not be stored: {error}.") from None

    async def _listing(self, since: str, patience: float | None = None) -> Listing:
        path = f"{self._opened.path}/workspace?{urlencode({'since': since})}"
        return parsed(Listing, await self._connection.call("GET", path, patience=patience))

    async def _history(self, since: str, until: str) -> History:
        span = urlencode({"since": since, "until": until})
        answer = await self._connection.call("GET", f"{self._opened.path}/workspace/history?{span}")
        history = parsed(History, answer)
        if history.uploads:
            self.instructions, self.is_confidential = history.instructions, history.is_confidential
        return history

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

    async def _send_over_the_latest(self) -> None:
        """The console takes it only over the version that it was compared with."""
        await self._follow()
        for attempts_left in reversed(range(SEND_ATTEMPTS)):
            upload = await _in_thread(self._ledger.edits_with, self._offer.upload, self._refused)
            try:
                await self._send("PATCH", upload)
                break
            except Refused as refusal:
                if not (refusal.code == "conflict" and attempts_left and await self._follow()):
                    raise
        self._offer.drop_all()

    async def _send(self, method: str, upload: Upload) -> None:
        expected = self._tried
        if upload:
            query = {"refused_since": self.refusal.since} if self.refusal else {}
            if self._opened.is_keyed and method == "PATCH":
                query["over"] = expected
            path = f"{self._opened.path}/inputs" + (f"?{urlencode(query)}" if query else "")
            with tempfile.TemporaryFile() as archive:
                await _in_thread(pack, upload, self._opened.limits, archive)
                self._latest = None
                if not self._opened.is_keyed:
                    # Until it lands on the version expected, only a whole listing can be trusted.
                    self._version = EMPTY
                stored = parsed(Stored, await self._connection.upload(method, path, archive))
            self._ledger.note_sent(upload, stored.entries)
            self.instructions, self.is_confidential = stored.instructions, stored.is_confidential
            if stored.previous == expected:
                self._version = self._latest = stored.version
            else:
                self._version = EMPTY
        else:
            self._version = expected
        self.refusal = None
        self._mention_what_stayed()

    def _mention_merge(self, clashes: Sequence[str], lacking: Sequence[str]) -> None:
        if clashes:
            message = (
                "These were changed both in the user's folder and in the workspace: "
                f"{listed(clashes)}. The user's copies stay, and the next run starts from them."
            )
            logger.warning("%s", message)
            self._notes.append(message)
        if lacking:
            logger.warning(
                "A confidential session gives no upload back, so work_dir lacks the workspace's "
                "version of these: %s.",
                listed(lacking),
            )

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
