"""Keeps the list of requests current."""

import json
from collections.abc import Mapping
from contextlib import suppress
from uuid import UUID

from django.http import QueryDict
from django.template.loader import render_to_string

from approvals.db import wakeups
from approvals.queries.access import Permission, teams_where
from console.pages.inbox import MAX_ROWS, Inbox, Tab
from console.sockets.pages import PageSocket
from console.sockets.rounds import Round
from console.visible import visible


class QueueSocket(PageSocket):
    """The page says which rows it has. Those are updated in place, and new ones go last."""

    _shown: dict[UUID, str] | None = None
    _summary = ""

    def admit(self) -> list[str]:
        teams = teams_where(self.signed_in_user(), Permission.READ)
        return [wakeups.queue_group(team.id) for team in teams]

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
            said = json.loads(text_data or "")
            self._tab = Tab(said["tab"])
            self._shown = {UUID(row): "" for row in said["rows"][: 2 * MAX_ROWS]}
            self.stale.set()

    def fragments(self, this: Round) -> list[str]:
        if (shown := self._shown) is None:
            return []
        query = self.scope["query_string"]
        same_list = (self.teams, self._tab, query, self.zone)
        inbox = this.once(same_list, lambda: Inbox(self.teams, self._tab, QueryDict(query)))
        changes = this.once((same_list, *shown.items()), lambda: _changes(inbox, shown))
        fragments, self._shown = list(changes[0]), changes[1]
        summary = this.once((same_list, "summary"), lambda: _render("summary", inbox=inbox))
        if summary != self._summary:
            self._summary = summary
            fragments.append(summary)
        return fragments


def _changes(inbox: Inbox, shown: Mapping[UUID, str]) -> tuple[list[str], dict[UUID, str]]:
    """What to send to a page that shows these, and what it then shows that can still change."""
    standings = inbox.standings_among(shown)
    changed = [each.id for each in standings if shown.get(each.id) != each.version]
    fragments = [
        _render("row" if row.request.id in shown else "new_row", row=row)
        for row in inbox.rows_of(changed)
    ]
    return fragments, {each.id: each.version for each in standings if each.can_change}


def _render(part: str, **context: object) -> str:
    return visible(render_to_string(f"queue/{part}.html", context))
