from django.db import models


class Status(models.TextChoices):
    """Where a request stands, from its submission until its result is kept or not."""

    HELD = "held", "Awaiting its turn"
    PENDING = "pending", "Needs review"
    APPROVED = "approved", "Approved"
    QUEUED = "queued", "Queued"
    RUNNING = "running", "Running"
    AWAITING_RELEASE = "awaiting_release", "Needs release"

    REJECTED = "rejected", "Rejected"
    ASKED = "asked", "Question asked"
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
    DISCARDED = "discarded", "Discarded"


# A session has one such request at a time, so its workspace cannot change under a reviewer.
LIVE = (Status.PENDING, Status.APPROVED, Status.QUEUED, Status.RUNNING, Status.AWAITING_RELEASE)
# The two gates at which a request waits for a person.
WAITING = (Status.PENDING, Status.AWAITING_RELEASE)
# It ran, and neither the workspace nor the agent has its changes.
WITHHELD = (Status.AWAITING_RELEASE, Status.DISCARDED)
NOT_STARTED = (Status.HELD, Status.PENDING, Status.APPROVED, Status.QUEUED)
OPEN = (Status.HELD, *LIVE)
_RAN = (Status.FINISHED, Status.TIMED_OUT, Status.OUT_OF_MEMORY, Status.STOPPED, Status.UNKNOWN)
_JUDGED = (Status.PENDING, Status.APPROVED, Status.REJECTED)
_CALLED_OFF = (Status.WITHDRAWN, Status.REFUSED)

# Where a request can go from each state. A state that is not here is final. A move to the same
# state stores a verdict.
MOVES = {
    Status.HELD: {Status.HELD, Status.DENIED, *_JUDGED, *_CALLED_OFF},
    Status.PENDING: {Status.EXPIRED, Status.ASKED, *_JUDGED, *_CALLED_OFF},
    Status.APPROVED: {Status.QUEUED, Status.LAPSED, *_CALLED_OFF},
    Status.QUEUED: {Status.RUNNING, Status.LAPSED, *_CALLED_OFF},
    # Refused only when it is certain that no code reached a sandbox.
    Status.RUNNING: {*_RAN, *WITHHELD, Status.REFUSED},
    Status.AWAITING_RELEASE: {*_RAN, Status.DISCARDED},
}
