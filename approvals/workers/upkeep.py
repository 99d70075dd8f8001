"""The record's upkeep inside a server: index, sign, send and erase, each when due."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import DatabaseError, connection

from approvals.actions import checkpoints, indexing, retention, scrubbing, tasks
from approvals.db import locks
from approvals.errors import Refusal
from approvals.models import Checkpoint

logger = logging.getLogger(__name__)

SCRUB_SECONDS = 3
RESEND_SECONDS = 30
RETENTION_SECONDS = 600


class Upkeep:
    def __init__(self) -> None:
        self._signing_due = self._stamp_due = self._retention_due = self._scrub_due = 0.0

    def index(self) -> None:
        """A little at a time. A search catches up by itself."""
        indexing.catch_up(seconds=3)

    def sign_and_send(self) -> None:
        """The latest is sent and stamped whoever signed it, and even if no more can be signed."""
        with _logged():
            latest = self._deliver_latest()
            # While the authority is slow, another thread has this job, and goes on delivering.
            if latest and _wants_a_stamp(latest) and time.monotonic() >= self._stamp_due:
                with locks.exclusive("stamping", wait=False) as is_ours:
                    if is_ours:
                        self._stamp_due = time.monotonic() + sending_seconds()
                        _stamp(latest, checkpoints.STAMP_SECONDS)

    def sign_last(self) -> None:
        self._signing_due = 0
        with _logged():
            if (latest := self._deliver_latest()) and _wants_a_stamp(latest):
                _stamp(latest, checkpoints.LAST_STAMP_SECONDS)

    def _deliver_latest(self) -> Checkpoint | None:
        """None if another process is doing that."""
        if time.monotonic() >= self._signing_due:
            self._sign()
        with locks.exclusive("sending-checkpoints", wait=False) as is_ours:
            if not (is_ours and (latest := Checkpoint.objects.last())):
                return None
            checkpoints.deliver(latest)
        if latest.delivery_problem:
            logger.warning("A checkpoint was not sent. %s", latest.delivery_problem)
        return latest

    def _sign(self) -> None:
        try:
            checkpoints.sign()
            self._signing_due = time.monotonic() + settings.MAYRUN_CHECKPOINT_SECONDS
        except Refusal as refusal:
            logger.error("No checkpoint was made. %s", refusal)

    def erase(self) -> None:
        if time.monotonic() >= self._retention_due:
            tasks.expire()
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


def sending_seconds() -> float:
    return float(min(RESEND_SECONDS, settings.MAYRUN_CHECKPOINT_SECONDS))


def _wants_a_stamp(checkpoint: Checkpoint) -> bool:
    return bool(settings.MAYRUN_STAMP_URL and not checkpoint.stamp)


def _stamp(checkpoint: Checkpoint, seconds: float) -> None:
    checkpoints.stamp_delivered(checkpoint, seconds)
    if checkpoint.stamp_problem:
        logger.warning("A checkpoint was not stamped. %s", checkpoint.stamp_problem)


@contextmanager
def _logged() -> Iterator[None]:
    try:
        yield
    except (Refusal, DatabaseError) as error:
        logger.error("No checkpoint was made or sent. %s", error)
        connection.close()
