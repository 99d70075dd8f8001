"""Packs that are made in the background, and kept for whoever asked to download."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import chain
from typing import IO
from zoneinfo import ZoneInfo

from django.utils import timezone
from pydantic import TypeAdapter

from approvals import limits
from approvals.actions import indexing, packs, tasks
from approvals.actions.writing import writing
from approvals.audit.checks import Progress
from approvals.audit.log import Entry, record
from approvals.errors import Conflict
from approvals.files.packs import PART_BYTES, scratch_file
from approvals.models import EventKind, Request, Task
from approvals.models.tasks import Owner
from approvals.queries.access import ensure_audits
from approvals.search.lookup import Search

LOST = "Its file is no longer stored. Make it again."
_SEARCH = TypeAdapter(Search)


def ask(search: Search, by: Owner) -> Task:
    """If the same pack is being made for them already, that is the answer."""
    ensure_audits(by, search.team_ids)
    # The hints come from the index.
    indexing.catch_up(0.5)
    asked = {
        "search": _SEARCH.dump_python(replace(search, team_ids=[*search.team_ids]), mode="json"),
        "zone": timezone.get_current_timezone_name(),
        "hints": search.hints,
    }
    kind = Task.Kind.SHORT_PACK if _is_short(search) else Task.Kind.PACK
    with writing():
        kept = list(Task.of(by).filter(kind__in=Task.PACKS, state__in=Task.KEPT))
        under_way = [each for each in kept if each.is_open]
        if same := next(
            (each for each in under_way if each.asked["search"] == asked["search"]), None
        ):
            return same
        if len(under_way) >= limits.OPEN_PACKS:
            raise Conflict(
                f"{limits.OPEN_PACKS} of your packs are being made, which is the limit. "
                "Wait for one, or cancel one."
            )
        if len(kept) >= limits.KEPT_PACKS:
            raise Conflict(
                f"You have {limits.KEPT_PACKS} packs, which is the limit. "
                "Delete one that you have downloaded."
            )
        return tasks.add(kind=kind, team_ids=[*search.team_ids], asked=asked, **Task.owned_by(by))


def ask_again(task: Task, by: Owner) -> Task:
    if not (search := search_of(task)):
        raise Conflict("Its search went with an erasure. Search again, and make a new pack.")
    with timezone.override(_zone_of(task)):
        return ask(search, by)


def search_of(task: Task) -> Search | None:
    """Its days are in the zone that they were meant in. None after an erasure."""
    if not task.asked:
        return None
    search, zone = _SEARCH.validate_python(task.asked["search"]), _zone_of(task)
    since, until = (each and each.astimezone(zone) for each in (search.since, search.until))
    return replace(search, since=since, until=until)


def make(task: Task, progress: Progress) -> None:
    search, owner = search_of(task), task.owner
    assert search
    assert owner
    ensure_audits(owner, task.team_ids)
    with scratch_file() as file, timezone.override(_zone_of(task)):
        written = packs.write(search, owner, file, progress)
        size = file.seek(0, 2)
        task.parts = math.ceil(size / PART_BYTES)
        tasks.note(task, parts=task.parts)
        try:
            made = {"bytes": size, "sha256": _store(task, file, progress)}
            tasks.finish(task, made | asdict(written))
        except tasks.Unwanted:
            # If this process was given up for dead, no row names these parts any more.
            task.file.delete()
            raise


def download(task: Task, by: Owner) -> Iterator[bytes]:
    ensure_audits(by, task.team_ids)
    _ensure_is_done(task)
    chunks = task.file.chunks()
    try:
        first = next(chunks)
    except FileNotFoundError:
        tasks.delete_pack(task, LOST)
        raise Conflict(f"The pack cannot be downloaded. {LOST}") from None
    with writing():
        _ensure_is_done(Task.objects.get(id=task.id))
        data = {"issued_in": task.result["event"], "sha256": task.result["sha256"]}
        for team_id in task.team_ids:
            record(Entry(kind=EventKind.PACK_DOWNLOADED, by=by, team=team_id, data=data))
    return chain([first], chunks)


@writing()
def discard(task: Task) -> None:
    """Cancels it or, if it is made, deletes it."""
    tasks.cancel(task)
    tasks.delete_pack(task, "You deleted it.")


def _zone_of(task: Task) -> ZoneInfo:
    return ZoneInfo(task.asked["zone"])


def _is_short(search: Search) -> bool:
    """The proof covers the whole period, however few requests match."""
    requests = Request.objects.filter(team_id__in=search.team_ids)
    if search.since:
        requests = requests.filter(submitted_at__gte=search.since)
    if search.until:
        requests = requests.filter(submitted_at__lte=search.until)
    return not requests.order_by()[limits.SHORT_PACK_REQUESTS :].exists()


def _store(task: Task, file: IO[bytes], progress: Progress) -> str:
    digest = hashlib.sha256()
    file.seek(0)
    for index in range(task.parts):
        digest.update(part := file.read(PART_BYTES))
        task.file.save_part(index, part)
        progress("parts of the file", index + 1, task.parts)
    return digest.hexdigest()


def _ensure_is_done(task: Task) -> None:
    if task.is_open:
        raise Conflict("The pack is still being made. Try again when it is done.")
    if task.state != Task.State.DONE:
        raise Conflict(f"There is no pack to download. {task.problem or 'It was cancelled.'}")
