"""Keeps a request's page current, region by region, and tells colleagues that it is open."""

import asyncio
from contextlib import suppress
from uuid import UUID

from channels.db import database_sync_to_async
from django.db import Error as DatabaseFault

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


class RequestSocket(PageSocket):
    _arrival: asyncio.Task[None] | None = None
    _has_arrived = False

    def admit(self) -> list[str]:
        self._sent: dict[str, str] = {}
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
        return [visible(view.render(region)) for region in changed]

    @property
    def _request_id(self) -> UUID:
        request_id: UUID = self.scope["url_route"]["kwargs"]["request_id"]
        return request_id

    def _view(self, user: User) -> RequestView:
        request = readable_requests(user).filter(id=self._request_id).first()
        if request is None:
            raise NotAllowed
        return RequestView(request, user)
