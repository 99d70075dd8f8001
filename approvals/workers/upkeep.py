"""The record's upkeep inside a server: index, sign, send and erase, each when due."""

import logging
import time

from django.conf import settings
from django.db import DatabaseError, connection

from approvals.actions import checkpoints, indexing, retention, scrubbing
from approvals.db import locks
from approvals.errors import Refusal
from approvals.models import Checkpoint

logger = logging.getLogger(__name__)

SCRUB_SECONDS = 3
RESEND_SECONDS = 30
RETENTION_SECONDS = 600


class Upkeep:
    def __init__(self) -> None:
        self._signing_due = self._retention_due = self._scrub_due = 0.0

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
            logger.error("No checkpoint was made or sent. %s", error)
            connection.close()

    def _sign(self) -> None:
        try:
            checkpoints.sign()
            self._signing_due = time.monotonic() + settings.MAYRUN_CHECKPOINT_SECONDS
        except Refusal as refusal:
            logger.error("No checkpoint was made. %s", refusal)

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
