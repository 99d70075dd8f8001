"""Health, readiness and metrics. These read the database, so any process reports the whole."""

import hmac
import threading
from collections.abc import Iterator

from django.conf import settings
from django.core.cache import cache
from django.db import DatabaseError
from django.db.models import Count, Min, Sum
from django.db.models.functions import Coalesce
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector

from approvals.audit.proofs import record_size
from approvals.db import disk_full
from approvals.models import (
    Decision,
    Event,
    EventKind,
    Execution,
    Request,
    Runner,
    Team,
    WebProcess,
)
from approvals.models.status import OPEN, WAITING

DECISION_SECONDS = (2, 5, 10, 30, 60, 120, 300, 900, 3600)
RUN_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 180, 600)

is_draining = threading.Event()


class Queue(Collector):
    def collect(self) -> Iterator[Metric]:
        depth = GaugeMetricFamily("mayrun_requests", "Open requests.", labels=["team", "status"])
        oldest = GaugeMetricFamily(
            "mayrun_oldest_wait_seconds",
            "The longest present wait for a reviewer.",
            labels=["team"],
        )
        groups = Request.objects.filter(status__in=OPEN).values_list("team_id", "status")
        found = {
            (team_id, status): (count, since)
            for team_id, status, count, since in groups.annotate(
                Count("id"), since=Min(Coalesce("held_result__held_at", "verdict__judged_at"))
            )
        }
        now = timezone.now()
        for team in Team.objects.all():
            for status in OPEN:
                depth.add_metric([team.name, status], found.get((team.id, status), (0, now))[0])
            since = min(found.get((team.id, status), (0, now))[1] for status in WAITING)
            oldest.add_metric([team.name], (now - since).total_seconds())
        yield from (depth, oldest)


class Processes(Collector):
    def collect(self) -> Iterator[Metric]:
        runners = Runner.live().aggregate(
            count=Count("id"), live=Sum("sandboxes", default=0), cap=Sum("capacity", default=0)
        )
        yield GaugeMetricFamily("mayrun_runners", "Live runners.", runners["count"])
        yield GaugeMetricFamily("mayrun_sandboxes", "Live sandboxes.", runners["live"])
        yield GaugeMetricFamily("mayrun_sandbox_capacity", "The cap on them.", runners["cap"])
        yield GaugeMetricFamily("mayrun_web_processes", "Live ones.", WebProcess.live().count())


class Times(Collector):
    """Follows the record from this process's first scrape on."""

    def __init__(self) -> None:
        self._seen: int | None = None
        self._lock = threading.Lock()
        self._decisions = Histogram(
            "mayrun_decision_seconds",
            "From being put up for review to a reviewer's decision.",
            ["team"],
            buckets=DECISION_SECONDS,
            registry=None,
        )
        self._runs = Histogram(
            "mayrun_run_seconds",
            "From a run's start to its outcome.",
            ["team", "status"],
            buckets=RUN_SECONDS,
            registry=None,
        )

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            size = record_size()
            if self._seen is not None:
                self._observe(self._seen, size)
            self._seen = size
        yield from (*self._decisions.collect(), *self._runs.collect())

    def _observe(self, after: int, last: int) -> None:
        events = Event.objects.filter(number__gt=after, number__lte=last)
        decided = events.filter(kind__in=[EventKind.REQUEST_APPROVED, EventKind.REQUEST_REJECTED])
        decisions = Decision.objects.filter(
            request__in=decided.values("request_id"), decided_at__in=decided.values("at")
        )
        for team, start, end in decisions.values_list(
            "request__team__name", "verdict__judged_at", "decided_at"
        ):
            self._decisions.labels(team).observe((end - start).total_seconds())
        ended = events.filter(kind=EventKind.EXECUTION_ENDED).values("request_id")
        for run in Execution.objects.filter(request__in=ended).select_related("request__team"):
            self._runs.labels(run.request.team.name, run.request.status).observe(run.seconds or 0)


_registry = CollectorRegistry()
for _collector in (Queue(), Processes(), Times()):
    _registry.register(_collector)


@require_safe
def metrics(http: HttpRequest) -> HttpResponse:
    if not settings.MAYRUN_METRICS_TOKEN:
        raise Http404
    expected = f"Bearer {settings.MAYRUN_METRICS_TOKEN}"
    if not hmac.compare_digest(http.headers.get("Authorization", "").encode(), expected.encode()):
        message, challenge = "Send MAYRUN_METRICS_TOKEN as a bearer token.\n", "Bearer"
        return HttpResponse(message, "text/plain", 401, headers={"WWW-Authenticate": challenge})
    return HttpResponse(generate_latest(_registry), CONTENT_TYPE_PLAIN_0_0_4)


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
