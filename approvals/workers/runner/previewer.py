"""Reads files for previews, one at a time, each in a sandbox that is then thrown away.

Like a self-test's, that sandbox is not the pool's. So a preview never takes a run's place or
its warm sandbox, and never crowds out a session's.
"""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from uuid import UUID

from django.db import DatabaseError, connection

from approvals.actions import previews
from approvals.db import wakeups
from approvals.files.store import TeamFiles
from approvals.queries.previews import RUNNER_LOST
from sandbox import sheets
from sandbox.backends.base import Backends
from sandbox.jobs import SandboxUnavailable
from sandbox.manifest import Entry

logger = logging.getLogger(__name__)


class Previewer:
    def __init__(self, runner_id: UUID, backends: Backends) -> None:
        self._runner_id = runner_id
        self._backends = backends
        self._stop = threading.Event()
        self._thread = ThreadPoolExecutor(1, "preview")
        self._is_busy = False

    def start_next(self) -> None:
        if not self._is_busy and (started := previews.start_next(self._runner_id)):
            self._is_busy = True
            self._thread.submit(self._carry_out, started)

    def close(self) -> None:
        self._stop.set()
        self._thread.shutdown()

    def _carry_out(self, started: previews.Started) -> None:
        try:
            self._read(started)
        except Exception:
            logger.exception("The preview %s failed", started.preview.id)
            with suppress(DatabaseError):
                previews.abandon(started.preview.id, "The runner failed. Its log has the cause.")
        finally:
            self._is_busy = False
            wakeups.wake_threads([wakeups.PREVIEWS])
            connection.close()

    def _read(self, started: previews.Started) -> None:
        preview, image_id = started.preview, started.self_test.image_id
        profile = started.self_test.profile.profile
        entry = Entry("", size=preview.size, sha256=preview.sha256)
        files = TeamFiles(preview.request.team_id)
        try:
            backend = self._backends.of(profile)
            reading = sheets.read(backend, profile, image_id, entry, files, self._stop)
        except SandboxUnavailable as error:
            previews.abandon(preview.id, str(error))
            return
        if self._stop.is_set():
            previews.abandon(preview.id, RUNNER_LOST)
        else:
            previews.finish(preview.id, reading)
