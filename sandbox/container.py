"""One live sandbox, driven over a byte stream. Every backend shares this."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sandbox import bootstrap, notices, transfer
from sandbox.channel import Broken, Channel, Ended, Gap, Lost, Overdue, Ready, Stream, Violation
from sandbox.jobs import Ending, FileStore, Job, Opened, Outcome, SandboxUnavailable
from sandbox.magics import all_as_python
from sandbox.manifest import MAX_PATH_BYTES, Manifest
from sandbox.profiles import MIB, Limits
from sandbox.supervisor.frames import MOST_OPENED, Tag, frame, message

START_SECONDS = 60
# How long past a timeout or a stop the supervisor has to answer, before the host ends it.
GRACE_SECONDS = 5.0
TRANSFER_SECONDS = 30.0
# With its memory full of files, a supervisor can hang for minutes before the kernel kills it.
SILENCE_SECONDS = 15.0


class _StoppedEarly(Exception):
    """The stop came while the files were still going in."""


@dataclass
class Progress:
    """What is known of a run so far, so that any break in it still has a truthful outcome."""

    ending: Ending = Ending.UNKNOWN
    exit_code: int | None = None
    output: bytearray = field(default_factory=bytearray)
    manifest: Manifest | None = None
    notices: list[str] = field(default_factory=list)
    stop_sent: bool = False
    opened: Opened | None = None


class Sandbox:
    # Whether the supervisor is in no container of Mayrun's, so that no limit of one applies.
    is_containerless = False
    # Whether the stream itself can stall, so that silence says nothing of the code.
    may_stall = False
    keeps_variables = False

    def __init__(
        self,
        stream: Stream,
        limits: Limits,
        *,
        single_use: bool = False,
        preload: bool = False,
        has_own_datasets: bool = False,
    ) -> None:
        """Start the supervisor on the stream's other end, or raise SandboxUnavailable."""
        self._stream = stream
        self._channel = Channel(stream)
        self._limits = limits
        self.single_use = single_use
        # Where code can reach the supervisor, it could choose what that says of it.
        self._tracks_opens = not (single_use or self.is_containerless)
        self._has_own_datasets = has_own_datasets
        self._held = Manifest()
        self._closed = False
        self._busy = threading.Lock()
        try:
            self._channel.allow(START_SECONDS)
            self._channel.send(self._opening(preload=preload))
            self.packages = Ready.parse(self._channel.receive(Tag.READY)[1]).packages
        except Broken as error:
            self.close(wait=True)
            raise SandboxUnavailable(
                "The sandbox did not start. Check the profile's limits, and that its image has "
                f"Python 3.9 or later as `python3`. {stream.last_words()}".strip()
            ) from error

    def _opening(self, *, preload: bool) -> bytes:
        return bootstrap.opening(
            self._limits,
            single_use=self.single_use,
            preload=preload,
            more_modules=("containerless",) if self.is_containerless else (),
            tracks_opens=self._tracks_opens,
            has_own_datasets=self._has_own_datasets,
        )

    @property
    def usable(self) -> bool:
        if not self._closed and self._busy.acquire(blocking=False):
            try:
                if not self._channel.is_quiet():
                    self.close()
            finally:
                self._busy.release()
        return not self._closed

    def close(self, *, wait: bool = False) -> None:
        """The container is removed in the background, unless the caller asks to wait."""
        self._closed = True
        self._stream.close()
        if wait:
            self._stream.wait_until_gone()

    def run(
        self,
        job: Job,
        files: FileStore,
        *,
        on_output: Callable[[bytes], None] | None = None,
        stop: threading.Event | None = None,
    ) -> Outcome:
        """Bring the workspace to the job's manifest, run its blocks, and collect the files."""
        timeout = min(job.timeout, self._limits.max_timeout)
        if refusal := transfer.past_limits(job.manifest, self._limits):
            return _refusal(notices.refused(refusal, self._limits), job.manifest)
        if not self.is_containerless and job.manifest.size >= self._limits.memory_mib * MIB:
            return _refusal(notices.files_past_memory(self._limits), job.manifest)
        try:
            order = _order(job, timeout)
        except transfer.Unrunnable as error:
            return _refusal(str(error), job.manifest)

        progress, stop, reusable = Progress(), stop or threading.Event(), False
        with self._busy:
            try:
                if self._deliver(job.manifest, order, files, stop, progress):
                    reusable = self._watch(timeout, on_output, stop, progress) and self._collect(
                        job.manifest, files, progress
                    )
                    if progress.manifest is None:
                        progress.notices.append(notices.CHANGES_DROPPED)
            finally:
                if self.single_use or not reusable:
                    # Without a listing, only removal shows that the code no longer runs.
                    self.close(wait=progress.manifest is None)
        self._add_cause(progress)
        return Outcome(
            progress.ending,
            progress.exit_code,
            bytes(progress.output),
            progress.manifest,
            tuple(progress.notices),
            opened=progress.opened,
        )

    def _add_cause(self, progress: Progress) -> None:
        """Add to the notices what only the platform knows of how a run ended."""

    def _deliver(
        self,
        manifest: Manifest,
        order: bytes,
        files: FileStore,
        stop: threading.Event,
        progress: Progress,
    ) -> bool:
        def give_up_if_stopped() -> None:
            if stop.is_set():
                raise _StoppedEarly

        seconds = TRANSFER_SECONDS + transfer.seconds_to_move(manifest.size, manifest.count)
        self._channel.allow(seconds, give_up_if_stopped, self._silence())
        if_lost = notices.LOST_BEFORE
        try:
            transfer.send_changes(self._channel, self._held, manifest, files)
            self._channel.send(order)
            if_lost = notices.LOST
            # Files may still be in the stream's buffers, and must not use up the run's time.
            self._channel.receive(Tag.STARTED)
        except _StoppedEarly:
            progress.ending = Ending.STOPPED
        except OSError as error:
            progress.notices += [notices.store_failed(error), notices.NOTHING_RAN]
        except Broken:
            if not self._blame_memory(progress):
                progress.notices.append(if_lost)
        else:
            return True
        return False

    def _watch(
        self,
        timeout: int,
        on_output: Callable[[bytes], None] | None,
        stop: threading.Event,
        progress: Progress,
    ) -> bool:
        def pass_on_stop() -> None:
            if stop.is_set():
                progress.stop_sent = True
                self._channel.allow(GRACE_SECONDS)
                self._channel.send(frame(Tag.STOP))

        self._channel.allow(timeout + GRACE_SECONDS, pass_on_stop)
        try:
            ended, opened = self._receive_output(progress.output, on_output)
            self._record(ended, timeout, progress)
            progress.opened = opened if self._tracks_opens else None
        except Violation:
            progress.notices.append(notices.MISBEHAVED)
        except (Lost, Overdue) as error:
            if stop.is_set():
                progress.ending = Ending.STOPPED
            elif isinstance(error, Overdue) and not self.may_stall:
                progress.ending = Ending.TIMED_OUT
                progress.notices.append(notices.timed_out(timeout))
            elif not self._blame_memory(progress):
                progress.notices.append(notices.LOST)
                if self.single_use and not self._closed:
                    progress.notices.append(notices.may_have_ended_itself(self._limits))
        else:
            return True
        return False

    def _receive_output(
        self, output: bytearray, on_output: Callable[[bytes], None] | None
    ) -> tuple[Ended, Opened | None]:
        expected = [Tag.OUTPUT, Tag.ENDED, Tag.GAP, Tag.OPENED]
        opened: list[str] = []
        while (reply := self._channel.receive(*expected))[0] is not Tag.ENDED:
            tag, chunk = reply
            if tag is Tag.OPENED:
                opened += _paths_in(chunk, room=MOST_OPENED - len(opened))
                continue
            if tag is Tag.GAP:
                expected.remove(Tag.GAP)
                chunk = f"\n[… {Gap.parse(chunk).size:,} bytes of output left out …]\n".encode()
            if len(output) + len(chunk) > self._limits.output_mib * MIB:
                raise Violation("output past the cap")
            output += chunk
            if on_output:
                on_output(chunk)
        ended = Ended.parse(reply[1])
        if ended.has_all_opened is None:
            return ended, None
        return ended, Opened(frozenset(opened), ended.has_all_opened)

    def _record(self, ended: Ended, timeout: int, progress: Progress) -> None:
        ending = Ending(ended.ending)
        if (ending is Ending.FINISHED) == (ended.exit_code is None):
            raise Violation("an exit status that does not fit its ending")
        if ending is Ending.STOPPED and not progress.stop_sent:
            raise Violation("a stop that nobody asked for")
        progress.ending, progress.exit_code = ending, ended.exit_code
        if ending is Ending.TIMED_OUT:
            progress.notices.append(notices.timed_out(timeout))
        last_words = bytes(progress.output[-4096:])
        progress.notices += notices.about_habits(last_words, keeps_variables=self.keeps_variables)
        if self.is_containerless:
            return  # its counters are the machine's, and may tell of other people's programs
        if ended.oom_killed:
            progress.notices.append(notices.out_of_memory(self._limits))
            progress.notices += notices.about_memory(ended.file_bytes, self._limits)
            if ended.exit_code:
                progress.ending = Ending.OUT_OF_MEMORY
        progress.notices += notices.about_failure(ended, last_words, self._limits, self.packages)

    def _collect(self, before: Manifest, files: FileStore, progress: Progress) -> bool:
        """Return whether the sandbox is fit for another run."""
        limits = self._limits
        try:
            # Hashing is silent too, so it is hurried only once memory has run out.
            hashing = (
                limits.memory_mib / 64 if progress.ending is Ending.OUT_OF_MEMORY else math.inf
            )
            seconds = TRANSFER_SECONDS + transfer.seconds_to_list(limits)
            self._channel.allow(seconds, silence=self._silence(hashing))
            manifest, new, listed = transfer.receive_listing(self._channel, before, limits)
            progress.notices += notices.about_files(listed, limits)
            if listed.refusal:
                return False
            seconds = transfer.seconds_to_move(sum(entry.size for entry in new), len(new))
            self._channel.allow(TRANSFER_SECONDS + seconds, silence=self._silence())
            transfer.receive_contents(self._channel, new, files)
        except OSError as error:
            progress.notices.append(notices.store_failed(error))
        except Violation:
            progress.ending, progress.exit_code, progress.opened = Ending.UNKNOWN, None, None
            progress.notices.append(notices.MISBEHAVED)
        except Broken:
            progress.notices.append(notices.LOST_AFTER)
        else:
            progress.manifest = self._held = manifest
            return listed.reusable
        return False

    def _silence(self, work_seconds: float = 0) -> float:
        if self.is_containerless:
            return math.inf
        return (SILENCE_SECONDS + work_seconds) / min(self._limits.cpus, 1)

    def _blame_memory(self, progress: Progress) -> bool:
        if self._closed or not self._stream.ran_out_of_memory():
            return False
        progress.ending = Ending.OUT_OF_MEMORY
        progress.notices += [notices.out_of_memory(self._limits), notices.FILES_TAKE_MEMORY]
        return True


def _order(job: Job, timeout: int) -> bytes:
    """The sandbox runs the translation that the policy read."""
    blocks = job.translation or all_as_python(job.blocks)
    order = transfer.run_order(replace(job, blocks=blocks), timeout)
    if blocks == job.blocks:
        return order
    texts = [None if own == new else own.code for own, new in zip(job.blocks, blocks, strict=True)]
    return message(Tag.AS_WRITTEN, texts=texts) + order


def _paths_in(payload: bytes, room: int) -> list[str]:
    paths = payload.split(b"\0", room)
    # A dataset's paths are longer than the workspace's, by its folder.
    if len(paths) > room or max(map(len, paths)) > 2 * MAX_PATH_BYTES:
        raise Violation("opened files past the cap")
    return [path.decode(errors="replace") for path in paths]


def _refusal(reason: str, manifest: Manifest) -> Outcome:
    told = (reason, notices.NOTHING_RAN)
    return Outcome(Ending.FINISHED, 1, b"", manifest, told, opened=Opened(frozenset(), True))
