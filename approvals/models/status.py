from django.db import models


class Status(models.TextChoices):
    """Where a request stands, from its submission to the end of its execution."""

    HELD = "held", "Awaiting its turn"
    PENDING = "pending", "Needs review"
    APPROVED = "approved", "Approved"
    QUEUED = "queued", "Queued"
    RUNNING = "running", "Running"

    REJECTED = "rejected", "Rejected"
    DENIED = "denied", "Denied by policy"
    REFUSED = "refused", "Refused"
    EXPIRED = "expired", "Expired"
    WITHDRAWN = "withdrawn", "Withdrawn"
    LAPSED = "lapsed", "Approval lapsed"

    FINISHED = "finished", "Finished"
    TIMED_OUT = "timed_out", "Timed out"
    OUT_OF_MEMORY = "out_of_memory", "Out of memory"
    STOPPED = "stopped", "Stopped"
    UNKNOWN = "unknown", "Outcome unknown"


# A session has one such request at a time, so its workspace cannot change under a reviewer.
LIVE = (Status.PENDING, Status.APPROVED, Status.QUEUED, Status.RUNNING)
NOT_STARTED = (Status.HELD, Status.PENDING, Status.APPROVED, Status.QUEUED)
OPEN = (Status.HELD, *LIVE)
