"""Times the auditor's pages over HTTP, on a real console."""

import hashlib
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from random import Random
from statistics import median, quantiles

import httpx
from django.conf import settings
from django.test import Client
from django.utils import timezone

from approvals.actions import people
from approvals.audit.proofs import record_size
from approvals.models import Role, SearchEntry, Team, User
from approvals.queries.access import System
from benchmarks.audit import texts

ROUNDS = 20


def questions(chance: Random, size: int, requests: int) -> dict[str, tuple[str, dict[str, object]]]:
    day: date = timezone.localdate() - timedelta(days=chance.randrange(90, 360))
    quarter = {"since": day, "until": day + timedelta(days=90)}
    name, column = texts.file_name(chance), chance.choice(texts.COLUMNS)
    topic = chance.choice(texts.TOPICS)
    searches: dict[str, dict[str, object]] = {
        "Any page of requests": {"before": chance.randrange(1, size)},
        "A quarter, a reviewer and an outcome": quarter | {"reviewer": "risk-1", "outcome": "ran"},
        "A small team and a finding": {"team": "tiny", "finding": "network"},
        "Filters that match nothing": {"agent": "agent-1", "finding": "install"},
        "A word in every request": {"q": "pandas", "before": chance.randrange(1, size)},
        "A rare phrase": {"q": f'"case {chance.randrange(requests // 10):07}"'},
        "Two common words in a quarter": quarter | {"q": f"{column} subprocess"},
        "A common word, and a filter that matches nothing": {"q": column, "outcome": "expired"},
        "A common word, and a narrow filter": {"q": column, "team": "tiny", "outcome": "failed"},
        "A file by name in a quarter": quarter | {"file": name},
        "A file by hash": {"file": hashlib.sha256(name.encode()).hexdigest()},
        "Two characters, common": {"q": "df"},
        "A word in the middle of a long output": {"q": texts.IN_THE_MIDDLE},
        "A phrase in curly quotes": {"q": "\u201cthe local copy\u201d"},
        "A reviewer's name": {"q": "risk-1"},
        "Prefixes": {"q": f"file:{name} agent:agent-1 outcome:succeeded"},
        "A glob in the box": {"q": f"{topic}_1*.csv"},
        "A glob that fits every file": {"file": "*.csv"},
        "Part of a file's name": {"file": topic},
        "Runs that opened a file, in a quarter": quarter | {"file": name, "opened": "on"},
        "Either of two common words": {"q": f"{column} OR subprocess"},
        "One word without another": {"q": f"subprocess NOT {column}"},
    }
    return {label: ("/audit/", query) for label, query in searches.items()} | {
        "Any page of events": ("/audit/events/", {"before": chance.randrange(1, size)}),
        "Events of a rare kind": ("/audit/events/", {"kind": "token.created"}),
        "Events of a topic in a quarter": ("/audit/events/", quarter | {"kind": "runs"}),
        "Events since a day": ("/audit/events/", {"since": day}),
        "Events up to a day": ("/audit/events/", {"until": day}),
    }


def measure() -> None:
    chance, size, requests = Random(5), record_size(), SearchEntry.objects.count()
    timings: dict[str, list[float]] = {}
    with _auditors_browser() as browser:
        for _ in range(ROUNDS):
            for label, asked in questions(chance, size, requests).items():
                timings.setdefault(label, []).append(_milliseconds(browser, *asked))
        timings["All of these"] = [each for times in timings.values() for each in times]
        for label, times in timings.items():
            p95 = quantiles(times, n=20, method="inclusive")[-1]
            print(f"{label:52} median {median(times):5.0f} ms, p95 {p95:5.0f} ms")
        request_id = SearchEntry.objects.latest("number").request_id
        for label, path, query in [
            ("Two characters that occur nowhere", "/audit/", {"q": "zq"}),
            ("The exact total of a common word", "/audit/", {"q": "amount", "count": "all"}),
            ("The oversight report for 30 days", "/audit/oversight/", {}),
            ("A request's receipt", f"/requests/{request_id}/receipt", {}),
        ]:
            times = [_milliseconds(browser, path, query) for _ in range(3)]
            print(f"{label:52} median {median(times):5.0f} ms")


def _milliseconds(browser: httpx.Client, path: str, query: dict[str, object]) -> float:
    start = time.perf_counter()
    answer = browser.get(path, params={name: str(value) for name, value in query.items()})
    elapsed = time.perf_counter() - start
    if '_error" role="alert"' in answer.raise_for_status().text or "not indexed yet" in answer.text:
        raise SystemExit(f"{answer.url} was not answered in full.")
    return 1000 * elapsed


@contextmanager
def _auditors_browser() -> Iterator[httpx.Client]:
    auditor = User.objects.get_or_create(name="auditor")[0]
    for team in Team.objects.all():
        people.set_role(auditor, team, Role.AUDITOR, System.OPERATOR)
    signed_in = Client()
    signed_in.force_login(auditor)
    cookie = signed_in.cookies[settings.SESSION_COOKIE_NAME]
    command = [sys.executable, "-m", "console", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
            with httpx.Client(base_url=url, cookies={cookie.key: cookie.value}, timeout=60) as http:
                yield http
        finally:
            server.terminate()
