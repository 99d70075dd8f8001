"""The record's upkeep inside a server: index, sign, send, erase and verify, each when due."""

import logging
import subprocess
import time
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db import DatabaseError, connection
from django.utils import timezone

from approvals.actions import checkpoints, indexing, retention, scrubbing
from approvals.db import locks
from approvals.errors import Refusal
from approvals.models import Checkpoint, Event, Verification

logger = logging.getLogger(__name__)

SCRUB_SECONDS = 3
RESEND_SECONDS = 30
RETENTION_SECONDS = 600


class Upkeep:
    def __init__(self, verify_command: Sequence[str]) -> None:
        self._verify_command = verify_command
        self._verifying: subprocess.Popen[bytes] | None = None
        self._signing_due = self._retention_due = self._scrub_due = self._verifying_due = 0.0

    def index(self) -> None:
        """A little at a time. A search catches up by itself."""
        indexing.catch_up(seconds=3)

    def sign_now(self) -> None:
        self._signing_due = 0
        self.sign_and_send()

    def sign_and_send(self) -> None:
        """The latest is sent and stamped whoever signed it, and even if no more can be signed."""
        try:
            if time.monotonic() >= self._signing_due:
                self._sign()
            with locks.exclusive("sending-checkpoints", wait=False) as is_ours:
                if is_ours and (latest := Checkpoint.objects.last()):
                    checkpoints.send(latest)
                    if latest.delivery_problem:
                        logger.warning("A checkpoint was not sent. %s", latest.delivery_problem)
                    if latest.stamp_problem and settings.MAYRUN_STAMP_URL:
                        logger.warning("A checkpoint was not stamped. %s", latest.stamp_problem)
        except (Refusal, DatabaseError) as error:
            logger.error("No checkpoint was sent. %s", error)
            connection.close()

    def _sign(self) -> None:
        try:
            checkpoints.sign()
            self._signing_due = time.monotonic() + settings.MAYRUN_CHECKPOINT_SECONDS
        except (Refusal, DatabaseError) as error:
            logger.error("No checkpoint was made. %s", error)
            connection.close()

    def erase(self) -> None:
        if time.monotonic() >= self._retention_due:
            if retention.enforce():
                return
            self._retention_due = time.monotonic() + RETENTION_SECONDS
        if time.monotonic() >= self._scrub_due:
            pause = SCRUB_SECONDS
            try:
                scrubbing.scrub()
            except Refusal as refusal:
                logger.error("%s", refusal)
                pause = RESEND_SECONDS
            self._scrub_due = time.monotonic() + pause

    def verify(self) -> None:
        """In a process of its own: on a thread, minutes of hashing would slow every page."""
        period = timedelta(hours=settings.MAYRUN_VERIFY_HOURS)
        is_running = self._verifying and self._verifying.poll() is None
        if not period or is_running or time.monotonic() < self._verifying_due:
            return
        last, first = Verification.objects.last(), Event.objects.first()
        since = last.verified_at if last else first and first.at
        if since and since + period <= timezone.now() and _nobody_is_verifying():
            self._verifying_due = time.monotonic() + period.total_seconds()
            self._verifying = subprocess.Popen(self._verify_command, stdout=subprocess.DEVNULL)

    def stop_verifying(self) -> None:
        if self._verifying:
            self._verifying.terminate()
            self._verifying.wait()


def _nobody_is_verifying() -> bool:
    with locks.exclusive(locks.STORED_FILES, wait=False) as is_free:
        return is_free
