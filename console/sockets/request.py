"""Keeps a request's page current, region by region, and tells colleagues that it is open."""

import asyncio
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from uuid import UUID

from asgiref.sync import sync_to_async
from channels.db import database_sync_to_async
from django.db import Error as DatabaseFault
from django.db import connections
from django.http import QueryDict

from approvals.actions import presence
from approvals.db import wakeups
from approvals.models import User
from approvals.queries.access import readable_requests
from console.pages.request_view import RequestView
from console.sockets.live import NotAllowed
from console.sockets.pages import PageSocket
from console.sockets.rounds import Round
from console.visible import visible

# Whoever only steps past a request writes nothing.
LINGER_SECONDS = 1
RETRY_SECONDS = 1
# For each team. Each has a thread, and a connection to the database.
CODE_UPDATES_AT_ONCE = 4

_code_updates: dict[int, asyncio.Semaphore] = defaultdict(
    lambda: asyncio.Semaphore(CODE_UPDATES_AT_ONCE)
)


class RequestSocket(PageSocket):
    _arrival: asyncio.Task[None] | None = None
    _has_arrived = False
    _put_off: tuple[RequestView, list[str]] | None = None

    def admit(self) -> list[str]:
        # The page names the version of the code that it has, which can be megabytes.
        self._sent = {"code": QueryDict(self.scope["query_string"]).get("code", "")}
        self.user = self.signed_in_user()
        return [wakeups.request_group(self._view(self.user).request.id)]

    async def connect(self) -> None:
        await super().connect()
        if self._is_admitted:
            self._arrival = asyncio.create_task(self._arrive())

    async def _arrive(self) -> None:
        await asyncio.sleep(LINGER_SECONDS)
        self._has_arrived = True
        # The page can be read without it.
        with suppress(DatabaseFault):
            arrive = database_sync_to_async(presence.arrive)
            await arrive(self._request_id, self.user, self.channel_name)

    async def disconnect(self, code: int) -> None:
        if self._arrival:
            self._arrival.cancel()
        while True:
            try:
                return await super().disconnect(code)
            except DatabaseFault:
                await asyncio.sleep(RETRY_SECONDS)

    def left(self) -> None:
        if self._has_arrived:
            presence.leave(self._request_id, self.channel_name)

    def fragments(self, this: Round) -> list[str]:
        view = self._view(self.user)
        changed = [name for name, now in view.versions.items() if self._sent.get(name) != now]
        self._sent = view.versions
        if "code" in changed:
            # It may wait for a worker, and every open page shares this thread. The other regions
            # wait with it, so that no button decides on code that is not yet shown.
            self._put_off = view, changed
            return []
        return _rendered(view, changed)

    async def read_news(self) -> str:
        news = await super().read_news()
        if self._put_off is None:
            return news
        (view, regions), self._put_off = self._put_off, None
        async with _code_updates[view.request.team_id]:
            thread = ThreadPoolExecutor(1, "live-code")
            try:
                render = sync_to_async(self._render_alone, thread_sensitive=False, executor=thread)
                return await render(view, regions)
            finally:
                thread.shutdown(wait=False)

    def _render_alone(self, view: RequestView, regions: list[str]) -> str:
        try:
            with self.as_a_page():
                return "".join(_rendered(view, regions))
        finally:
            connections.close_all()

    @property
    def _request_id(self) -> UUID:
        request_id: UUID = self.scope["url_route"]["kwargs"]["request_id"]
        return request_id

    def _view(self, user: User) -> RequestView:
        request = readable_requests(user).filter(id=self._request_id).first()
        if request is None:
            raise NotAllowed
        return RequestView(request, user)


def _rendered(view: RequestView, regions: list[str]) -> list[str]:
    return [visible(view.render(region)) for region in regions]
