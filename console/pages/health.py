"""What a load balancer asks."""

import threading

from django.core.cache import cache
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_safe

from approvals.db import disk_full
from approvals.models import Runner

is_draining = threading.Event()


@require_safe
def healthz(http: HttpRequest) -> HttpResponse:
    """The process is up. Restarting it would not mend a database that is down."""
    return HttpResponse("ok\n", content_type="text/plain")


@require_safe
def readyz(http: HttpRequest) -> HttpResponse:
    """Reviewers can still decide without a cache or a runner, so those are only reported."""
    try:
        has_runner, has_database = Runner.live().filter(is_draining=False).exists(), True
    except DatabaseError:
        has_runner = has_database = False
    has_disk = disk_full.current() is None and disk_full.disk_has_room()
    # Processes share a disk. Were all taken out for it, nobody could read the record or erase.
    ignores_disk = http.GET.get("ignore") == "disk"
    is_ready = has_database and (has_disk or ignores_disk) and not is_draining.is_set()
    report = {
        "ready": is_ready,
        "draining": is_draining.is_set(),
        "database": has_database,
        "disk": has_disk,
        "cache": _has_cache(),
        "runner": has_runner,
    }
    return JsonResponse(report, status=200 if is_ready else 503)


def _has_cache() -> bool:
    try:
        cache.get("readyz")
    except Exception:  # noqa: BLE001
        return False
    return True
