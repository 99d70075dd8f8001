"""What one change does to a file."""

from approvals.store import TeamFiles
from sandbox.manifest import Entry


def effect_of(before: Entry | None, after: Entry | None, files: TeamFiles) -> object:
    return None
