"""The process in which a server has one long pack made, or the record verified."""

import os
import signal
import sys

from console.process import startup

COMMAND = [sys.executable, "-P", "-m", "console.process.task"]
# Agents and reviewers come first.
NICENESS = 5


def main(task_id: str, attempt: str) -> None:
    # The server stops it, and has the task done again. Unwinding removes what it was storing.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    os.nice(NICENESS)
    startup.load_django()
    from approvals.workers.tasks import carry_out_for_parent

    carry_out_for_parent(task_id, int(attempt))


if __name__ == "__main__":
    main(*sys.argv[1:])
