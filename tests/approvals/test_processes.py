import os
import uuid
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.actions import deadlines, processes, scrubbing
from approvals.errors import Conflict
from approvals.models import Runner, WebProcess
from console.process import joining
from tests.rig.cast import fresh

LONG_AGO = timezone.now() - timedelta(hours=2)


@pytest.mark.parametrize(
    ("silent", "status"), [([Runner], "unknown"), ([Runner, WebProcess], "running")]
)
def test_a_run_is_lost_with_its_runner_but_not_to_a_database_outage(cast, silent, status):
    processes.renew_web_lease(uuid.uuid4())
    request = cast.running()
    for kind in silent:
        kind.objects.update(renewed_at=LONG_AGO)

    deadlines.enforce()

    assert fresh(request).status == status


def test_a_process_without_redis_does_not_take_over_from_several(cast):
    Runner.objects.update(is_shared=True)

    with pytest.raises(Conflict, match="REDIS_URL"), joining.joined(is_web=True):
        pass

    assert Runner.objects.exists()


def test_what_a_killed_process_left_half_written_is_removed(cast, settings, tmp_path):
    settings.MAYRUN_DATA = tmp_path
    settings.MEDIA_ROOT.mkdir(exist_ok=True)
    (backup := tmp_path / f"{scrubbing.BACKUP_SCRATCH}x").mkdir()
    old, new = (settings.MEDIA_ROOT / f"partial-{age}_1a2b" for age in ("old", "new"))
    theirs = settings.MEDIA_ROOT / "partial-data.csv"
    for path in (old, new, theirs, backup / "snapshot"):
        path.touch()
    for path in (old, theirs):
        os.utime(path, (LONG_AGO.timestamp(),) * 2)

    scrubbing.delete_leftovers()

    assert [path.exists() for path in (backup, old, new, theirs)] == [False, False, True, True]
