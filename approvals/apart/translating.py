"""Has a worker turn a job's `!` and `%` lines into Python, which takes as long as parsing it."""

import threading
from dataclasses import replace

from approvals.apart import calls
from approvals.apart.errors import Busy
from sandbox.jobs import Job
from sandbox.magics import all_as_python, may_have_escapes

# In characters. This much is quick to translate, so ordinary code never waits for a worker.
QUICK_LENGTH = 10_000
TRIES = 5
RETRY_SECONDS = 2


def translated(team_id: int, job: Job, stop: threading.Event) -> Job | None:
    """None if it was stopped while it waited for a worker.

    The run has used its approval by now. So if no worker comes free, this thread does the work.
    """
    size = sum(len(block.code) for block in job.blocks)
    if size > QUICK_LENGTH and any(may_have_escapes(block.code) for block in job.blocks):
        for _ in range(TRIES):
            try:
                blocks = calls.call(team_id, all_as_python, job.blocks, size=size)
                return replace(job, translation=blocks)
            except Busy:
                if stop.wait(RETRY_SECONDS):
                    return None
    return replace(job, translation=all_as_python(job.blocks))
