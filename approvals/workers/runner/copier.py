"""Gives the backend a copy of each dataset before a run needs it, and removes those that none will.

Each copy has a thread, so that a small dataset never waits for a large one.
"""

import logging
import math
import threading
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from uuid import UUID

from approvals.db import wakeups
from approvals.digests import Binding, Pinned
from approvals.files.datasets import contents_of, store
from approvals.models import Session
from approvals.queries import datasets
from sandbox.backends.base import Backend, Backends
from sandbox.channel import POLL_SECONDS
from sandbox.datasets import Source
from sandbox.jobs import SandboxUnavailable
from sandbox.manifest import InvalidManifest
from sandbox.profiles import DEFAULT_IMAGE, Profile

logger = logging.getLogger(__name__)

# After a failure, how long until a run makes it try again, and until it tries unasked.
RETRY_SECONDS, UNASKED_RETRY_SECONDS = 10, 3600


@dataclass
class _Copy:
    stop: threading.Event = field(default_factory=threading.Event)
    is_over: threading.Event = field(default_factory=threading.Event)
    problem: str = ""
    failed_at: float = -math.inf

    def failed_within(self, seconds: float) -> bool:
        return time.monotonic() - self.failed_at < seconds


class Copier:
    def __init__(self, backends: Backends) -> None:
        self._backends = backends
        # The last try at each version.
        self._copies: dict[str, _Copy] = {}
        self._may_hold_copies = True
        self._lock = threading.Lock()

    def keep_up(self, tested: Iterable[tuple[Profile, str]]) -> None:
        """`tested` has this runner's profiles, each with its image."""
        able = [each for each in tested if each[0].description.offers_datasets]
        if not able or not (self._may_hold_copies or datasets.stored().exists()):
            return
        profile, image_id = max(able, key=lambda each: each[0].image == DEFAULT_IMAGE)
        try:
            self._keep_up(self._backends.of(profile), image_id)
        except SandboxUnavailable:
            return  # the monitor reports the cause

    def wait_for(self, binding: Binding, stop: threading.Event) -> None:
        """Return once its datasets are copied or it is stopped, or raise SandboxUnavailable."""
        backend = self._backends.of(binding.profile)
        copies = {
            each.name: self._start(backend, binding.image_id, each.version)
            for each in binding.datasets
        }
        for name, copy in copies.items():
            while not copy.is_over.wait(POLL_SECONDS):
                if stop.is_set():
                    return
            if copy.problem:
                raise SandboxUnavailable(
                    f"The dataset {name!r} could not be made ready. {copy.problem}"
                )

    def is_copying(self, pinned: Iterable[Pinned]) -> bool:
        return not self._under_way().isdisjoint(each.version for each in pinned)

    def held_up(self, session_ids: Collection[UUID]) -> set[UUID]:
        """Those whose runs could only wait. Left in the queue, they take nobody's place."""
        if not session_ids or not self._under_way():
            return set()
        sessions = Session.objects.filter(id__in=session_ids).only("datasets")
        return {each.id for each in sessions if self.is_copying(each.pinned)}

    def close(self) -> None:
        with self._lock:
            copies = list(self._copies.values())
        for copy in copies:
            copy.stop.set()
        for copy in copies:
            copy.is_over.wait()

    def _keep_up(self, backend: Backend, image_id: str) -> None:
        # Before what is wanted, or a version that was just added and copied would seem unwanted.
        held, under_way = backend.copied_datasets(), self._under_way()
        newest = [each.sha256 for each in datasets.newest_versions()]
        if older := (held | under_way).difference(newest):
            unwanted = older - (_pinned_by_open_sessions() & datasets.stored_versions())
            for version in unwanted & under_way:
                self._copies[version].stop.set()
            for version in unwanted & held:
                backend.remove_dataset(version)
        self._may_hold_copies = bool(held or under_way or newest)
        for version in newest:
            last = self._copies.get(version)
            is_due = not (last and last.failed_within(UNASKED_RETRY_SECONDS))
            if version not in held and is_due and not self._under_way():
                self._start(backend, image_id, version)

    def _under_way(self) -> set[str]:
        with self._lock:
            return {key for key, copy in self._copies.items() if not copy.is_over.is_set()}

    def _start(self, backend: Backend, image_id: str, version: str) -> _Copy:
        with self._lock:
            last = self._copies.get(version)
            if last and (not last.is_over.is_set() or last.failed_within(RETRY_SECONDS)):
                return last
            copy = _Copy()
            work = partial(_make, copy, backend, image_id, version)
            threading.Thread(target=work, name="copy-dataset", daemon=True).start()
            self._copies[version] = copy
            return copy


def _make(copy: _Copy, backend: Backend, image_id: str, version: str) -> None:
    try:
        backend.copy_dataset(image_id, version, partial(_source_of, version), copy.stop)
    except SandboxUnavailable as error:
        # Stopping is no failure: if the version is wanted again, it is copied again.
        if not copy.stop.is_set():
            logger.warning("The dataset version %s was not copied. %s", version, error)
            copy.failed_at = time.monotonic()
        copy.problem = str(error)
    except Exception:
        logger.exception("The dataset version %s was not copied", version)
        copy.failed_at, copy.problem = time.monotonic(), "The runner's log has the cause."
    finally:
        copy.is_over.set()
        wakeups.wake_threads([wakeups.RUNS])


def _source_of(version: str) -> Source:
    try:
        contents = contents_of(version)
    except (OSError, InvalidManifest) as error:
        raise SandboxUnavailable(
            "Its list of files is missing or damaged. Check the console's storage."
        ) from error
    return Source(contents.folders, contents.files, store().chunks)


def _pinned_by_open_sessions() -> set[str]:
    sessions = Session.objects.filter(ended_at=None).exclude(datasets=[]).only("datasets")
    return {pin.version for session in sessions for pin in session.pinned}
