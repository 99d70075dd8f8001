"""Keeps the lists of Now current."""

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from uuid import UUID

from django.http import QueryDict
from django.template.loader import render_to_string

from approvals.db import wakeups
from approvals.queries.access import Permission, teams_where
from console.pages.activity import MAX_ROWS, Activity
from console.pages.now import reviewed_by
from console.sockets.pages import PageSocket
from console.sockets.rounds import Round
from console.visible import visible


class NowSocket(PageSocket):
    """The page says which versions of which rows it has, and is sent those that differ."""

    _said: dict[UUID, str] | None = None
    _shown: dict[UUID, str] | None = None
    _counts = ""

    def admit(self) -> list[str]:
        user = self.signed_in_user()
        self._reviewed = reviewed_by(user)
        return [wakeups.queue_group(team.id) for team in teams_where(user, Permission.READ)]

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
            versions = islice(json.loads(text_data or "")["versions"].items(), 4 * MAX_ROWS)
            self._said = {UUID(row): str(version) for row, version in versions}
            self.stale.set()

    def fragments(self, this: Round) -> list[str]:
        said, self._said = self._said, None
        if (shown := self._shown if said is None else said) is None:
            return []
        query = self.scope["query_string"]
        same = (NowSocket, self.teams, self._reviewed, query, self.zone)
        activity = this.once(same, lambda: Activity(self.teams, QueryDict(query)))
        rows, self._shown = this.once(
            (same, *shown.items()), lambda: changes(activity, self._reviewed, shown)
        )
        counts = this.once((same, "counts"), lambda: _render("counts", activity=activity))
        sent, self._counts = self._counts, counts
        return [rows] if counts == sent else [rows, counts]


def changes(
    activity: Activity, reviewed: frozenset[int], shown: Mapping[UUID, str]
) -> tuple[str, dict[UUID, str]]:
    """What to send to a page that shows these, and what it then lists.

    A row that is no longer listed is sent once more, and the page removes it when that is safe.
    """
    listed = activity.listed
    versions = activity.versions_of(listed)
    changed = [key for key in listed if key in versions and versions[key] != shown.get(key)]
    gone = [key for key in shown if key not in versions]
    if not changed and not gone:
        return "", versions
    rows = activity.rows_of([*changed, *gone])
    return _render("arrivals", activity=activity, rows=rows, gone=gone, reviewed=reviewed), versions


def _render(part: str, **context: object) -> str:
    return visible(render_to_string(f"now/{part}.html", context))
