"""Keeps open pages current, by sending htmx the fragments that changed."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import tzinfo
from functools import cached_property
from uuid import UUID

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, QueryDict, parse_cookie
from django.http.request import split_domain_port, validate_host
from django.template.loader import render_to_string
from django.urls import set_script_prefix
from django.utils import timezone

from approvals.db import wakeups
from approvals.models import User
from approvals.queries.access import Permission, readable_requests, teams_where
from approvals.text import storable
from console.pages import frame
from console.pages.inbox import MAX_ROWS, Inbox, Tab
from console.pages.request_view import RequestView
from console.sockets.live import LiveSocket, NotAllowed
from console.sockets.rounds import Round, rounds
from console.visible import visible


class PageSocket(LiveSocket):
    _rights: frozenset[tuple[int, Permission]] = frozenset()
    _access_stamp: object = None

    def fragments(self, this: Round) -> list[str]:
        raise NotImplementedError

    async def read_news(self) -> str:
        return await rounds.in_the_next(self._sign_in_key, self._news_in)

    def _news_in(self, this: Round) -> str:
        if (stamp := this.access_stamp(self._sign_in_key)) != self._access_stamp:
            self.user, self._access_stamp = self.signed_in_user(), stamp
            self.teams = tuple(teams_where(self.user, Permission.READ))
        # Django does this only for HTTP.
        set_script_prefix(settings.MAYRUN_PUBLIC_PATH)
        with timezone.override(self.zone):
            return "".join(self.fragments(this))

    def signed_in_user(self) -> User:
        """Signing out, or losing any right, ends the updates."""
        http = HttpRequest()
        http.session = SessionStore(self._sign_in_key)
        user = get_user(http)
        if not self._is_from_our_own_page() or not isinstance(user, User):
            raise NotAllowed
        held, self._rights = self._rights, _rights_of(user)
        if held - self._rights:
            raise NotAllowed
        return user

    @cached_property
    def zone(self) -> tzinfo:
        return frame.zone_in(self._cookies)

    @cached_property
    def _sign_in_key(self) -> str:
        return storable(self._cookies.get(settings.SESSION_COOKIE_NAME, ""))

    @property
    def _cookies(self) -> dict[str, str]:
        return parse_cookie(self.headers.get(b"cookie", b"").decode("latin-1"))

    def _is_from_our_own_page(self) -> bool:
        """The port counts too: other local sites share our cookies."""
        origin = self.headers.get(b"origin", b"").decode("latin-1")
        host = self.headers.get(b"host", b"").decode("latin-1")
        if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
            return False
        ours = (f"http://{host}", f"https://{host}", settings.MAYRUN_PUBLIC_ORIGIN)
        return bool(origin) and origin in ours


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


class RequestSocket(PageSocket):
    def admit(self) -> list[str]:
        self._sent: dict[str, str] = {}
        return [wakeups.request_group(self._view(self.signed_in_user()).request.id)]

    def fragments(self, this: Round) -> list[str]:
        view = self._view(self.user)
        changed = [name for name, now in view.versions.items() if self._sent.get(name) != now]
        self._sent = view.versions
        return [visible(view.render(region)) for region in changed]

    def _view(self, user: User) -> RequestView:
        request_id = self.scope["url_route"]["kwargs"]["request_id"]
        request = readable_requests(user).filter(id=request_id).first()
        if request is None:
            raise NotAllowed
        return RequestView(request, user)


def _rights_of(user: User) -> frozenset[tuple[int, Permission]]:
    roles = user.memberships.values_list("team_id", "role")
    return frozenset((team, may) for team, role in roles for may in Permission if role in may.value)
