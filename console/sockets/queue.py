"""Keeps the list of requests current."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from uuid import UUID

from django.http import QueryDict
from django.template.loader import render_to_string

from approvals.db import wakeups
from approvals.models import Status
from approvals.queries.access import Permission, teams_where
from console.pages.inbox import MAX_ROWS, Inbox, Tab
from console.pages.waiting import Group, Member, waiting_in
from console.sockets.pages import PageSocket
from console.sockets.rounds import Round
from console.visible import visible

# A row stays while it waits, even once others rank above it. So a page can outgrow MAX_ROWS.
MOST_ROWS_KEPT = 5 * MAX_ROWS


class Place(NamedTuple):
    """A row as a page has it. Rows are known by the request that they open."""

    group_key: str = ""
    version: str = ""


Shown = Mapping[UUID, Place]


class QueueSocket(PageSocket):
    """The page says which rows it has. Those are updated in place, and new ones go last."""

    _shown: Shown | None = None
    _summary = ""

    def admit(self) -> list[str]:
        teams = teams_where(self.signed_in_user(), Permission.READ)
        return [wakeups.queue_group(team.id) for team in teams]

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
            said = json.loads(text_data or "")
            rows, groups = said["rows"][: 2 * MOST_ROWS_KEPT], said.get("groups", {})
            self._tab = Tab(said["tab"])
            versions = said.get("versions", {})
            self._shown = {
                UUID(row): Place(str(groups.get(row, "")), str(versions.get(row, "")))
                for row in rows
            }
            self.stale.set()

    def fragments(self, this: Round) -> list[str]:
        if (shown := self._shown) is None:
            return []

        def read_waiting(team_id: int) -> list[Member]:
            return this.once(("waiting", team_id), lambda: waiting_in(team_id))

        query = self.scope["query_string"]
        viewer = self.user.name if "for" in QueryDict(query) else ""
        same_list = (self.teams, self._tab, query, self.zone, viewer)
        inbox = this.once(
            same_list, lambda: Inbox(self.teams, self._tab, QueryDict(query), viewer, read_waiting)
        )
        changes = this.once((same_list, *shown.items()), lambda: changes_to(inbox, shown))
        fragments, self._shown = list(changes[0]), changes[1]
        summary = this.once((same_list, "summary"), lambda: _render("summary", inbox=inbox))
        if summary != self._summary:
            self._summary = summary
            fragments.append(summary)
        return fragments


def changes_to(inbox: Inbox, shown: Shown) -> tuple[list[str], Shown]:
    """What to send to a page that shows these, and what it then shows that can still change."""
    groups, replaced, needless = _rows_for(inbox, shown)
    standings = inbox.standings_of([key for key, group in groups.items() if group is None])
    places = {
        key: Place(group.key, group.version) if group else Place("", standings[key].version)
        for key, group in groups.items()
        if group or key in standings
    }
    changed = {key: groups[key] for key, place in places.items() if shown.get(key) != place}
    fragments = [_render("needless_row", id=each) for each in needless]
    for row in inbox.rows_of(changed):
        old = replaced.get(row.request.id)
        fragments.append(_render("row" if old else "new_row", row=row, replaces=old))
    # History gains no rows, so it can afford to watch each for an erasure.
    ended = {key for key, each in standings.items() if not each.can_change}
    # Approvals can wait all day for their agents, long after the page has cleared their rows away.
    approved = [k for k in places if k in standings and standings[k].status == Status.APPROVED]
    forgotten = set() if inbox.tab is Tab.HISTORY else {*ended, *approved[:-MAX_ROWS]}
    return fragments, {key: place for key, place in places.items() if key not in forgotten}


def _rows_for(
    inbox: Inbox, shown: Shown
) -> tuple[dict[UUID, Group | None], dict[UUID, UUID], list[UUID]]:
    """The rows to show, the row whose place each takes, and the rows that a group makes needless.

    A row stays with its group for as long as that has a member. Then it follows its last request.
    """
    unplaced = {group.key: group for group in inbox.groups}
    kept = {old: unplaced.pop(place.group_key, None) for old, place in shown.items()}
    strays = {old for old, group in kept.items() if group is None}
    joined = {old: group for group in inbox.groups if strays for old in group.ids & strays}
    rows: dict[UUID, Group | None] = {}
    replaced, needless = {}, []
    for old, group in kept.items():
        if old in joined and not (group := unplaced.pop(joined[old].key, None)):
            needless.append(old)
            continue
        opens = group.first.id if group and old not in group.ids else old
        rows[opens], replaced[opens] = group, old
    for opens, group in inbox.due.items():
        is_new = group.key in unplaced if group else opens not in rows
        if is_new and len(rows) < MOST_ROWS_KEPT:
            rows[opens] = group
    return rows, replaced, needless


def _render(part: str, **context: object) -> str:
    return visible(render_to_string(f"queue/{part}.html", context))
