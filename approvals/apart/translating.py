"""Has a worker turn a job's `!` and `%` lines into Python, which takes as long as parsing it."""

import threading
from dataclasses import replace

from approvals.apart import calls
from approvals.apart.errors import Busy
from sandbox.jobs import Job
from sandbox.magics import all_as_python, may_have_escapes

TRIES = 20


def translated(team_id: int, job: Job, stop: threading.Event) -> Job:
    """The run has used its approval by now, so it is worth waiting for a worker."""
    if not any(may_have_escapes(block.code) for block in job.blocks):
        return replace(job, translation=job.blocks)
    size, tries = sum(len(block.code) for block in job.blocks), 0
    while True:
        try:
            blocks = calls.call(team_id, all_as_python, job.blocks, size=size)
            return replace(job, translation=blocks)
        except Busy:
            if (tries := tries + 1) == TRIES or stop.wait(2):
                raise
