"""Starts a console in the past, so that real runs have dates that a period can tell apart."""

import os
from datetime import UTC, datetime

_SITECUSTOMIZE = """
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.utils import timezone

behind = Path(__file__).with_name("seconds")
timezone.now = lambda: datetime.now(UTC) - timedelta(seconds=float(behind.read_text()))
"""


class Clock:
    """Of every process that has `environment`. Set it while the server is stopped."""

    def __init__(self, folder):
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        self._behind = folder / "seconds"
        path = filter(None, [str(folder), os.environ.get("PYTHONPATH")])
        self.environment = {"PYTHONPATH": os.pathsep.join(path)}
        self.set(None)

    def set(self, moment):
        """With None, it is right again."""
        behind = (datetime.now(UTC) - moment).total_seconds() if moment else 0
        self._behind.write_text(str(behind))
