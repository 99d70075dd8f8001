"""Keeps open pages current, by sending htmx the fragments that changed."""

from datetime import tzinfo
from functools import cached_property

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, parse_cookie
from django.http.request import split_domain_port, validate_host
from django.urls import set_script_prefix
from django.utils import timezone

from approvals.models import User
from approvals.queries.access import Permission, teams_where
from approvals.text import storable
from console.pages import frame
from console.sockets.live import LiveSocket, NotAllowed
from console.sockets.rounds import Round, rounds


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
        with self.as_a_page():
            return "".join(self.fragments(this))

    def as_a_page(self) -> timezone.override:
        # Django does this only for HTTP.
        set_script_prefix(settings.MAYRUN_PUBLIC_PATH)
        return timezone.override(self.zone)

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


def _rights_of(user: User) -> frozenset[tuple[int, Permission]]:
    roles = user.memberships.values_list("team_id", "role")
    return frozenset((team, may) for team, role in roles for may in Permission if role in may.value)
