"""Where an agent waits. It costs no thread and no database connection."""

import asyncio
from collections.abc import Collection
from contextlib import nullcontext
from typing import Self

from channels.db import database_sync_to_async
from django.http import Http404, HttpResponse

from approvals.actions import submissions
from approvals.db import disk_full, wakeups
from approvals.errors import Refusal
from approvals.models import Request, Status, Token
from approvals.models.status import OPEN, WAITING
from console.api import problems, rate
from console.api.auth import caller, secret_in
from console.api.schemas import RequestOut
from console.sockets.live import Follower, LiveSocket, NotAllowed
from console.sockets.rounds import rounds

HANG_UP_RETRY_SECONDS = 1


class AgentSocket(LiveSocket):
    _sent_status: str | None = None
    _record, _doubts_all = Follower(), False

    async def connect(self) -> None:
        """A refused handshake gets the same answer as any other call."""
        try:
            await super().connect()
        except Refusal as refusal:
            await self._deny(problems.refused(refusal))
        except Http404:
            await self._deny(problems.not_found())
        except problems.DATABASE_FAULTS as error:
            await self._deny(problems.database_failed(error))

    async def disconnect(self, code: int) -> None:
        """Until its leaving is stored the agent counts as waiting, and its code could start."""
        while True:
            try:
                return await super().disconnect(code)
            except problems.DATABASE_FAULTS:
                await asyncio.sleep(HANG_UP_RETRY_SECONDS)

    def admit(self) -> list[str]:
        token = caller(secret_in(self.headers), Token.Role.AGENT)
        request = self._read(token)
        rate.admit(token, lambda: request.status if request else None)
        if request is None:
            raise Http404
        # Not the request itself, since thousands may wait, each with its code.
        self._request_id, self._is_durable = request.id, request.is_durable
        if request.is_open:
            submissions.note_waiting(request, self.channel_name)
        return [wakeups.request_group(request.id)]

    async def read_news(self) -> str | None:
        may_resume = self._sent_status in WAITING
        with rounds.held_back() if may_resume else nullcontext():
            return await self._news()

    @database_sync_to_async
    def _news(self) -> str | None:
        token = Token.holding(secret_in(self.headers))
        request = self._read(token) if token else None
        if request is None:
            raise NotAllowed
        if request.is_open and disk_full.current():
            # Its status may never change. The client then asks by HTTP, and is told why.
            raise NotAllowed
        if request.status == self._sent_status:
            return None
        self._sent_status = request.status
        return RequestOut.of(request).model_dump_json()

    def left(self) -> None:
        is_final = self._sent_status not in (None, *OPEN)
        # A durable request's agent is called back, unless it goes on to collect its answer.
        if self._is_durable or not is_final:
            answered = is_final or self._sent_status == Status.APPROVED
            submissions.note_hang_up(self._request_id, self.channel_name, answered=answered)

    @classmethod
    def maybe_stale(cls, sockets: Collection[Self]) -> Collection[Self]:
        if disk_full.current():
            return sockets
        changed = cls._record.changed_requests()
        # Kept until its query has been answered, since the record tells of a change only once.
        cls._doubts_all |= changed is None
        if changed is not None and not cls._doubts_all:
            return (
                [socket for socket in sockets if socket._request_id in changed] if changed else []
            )
        waiting = Request.objects.filter(status__in=OPEN, session__token__revoked_at=None)
        status = dict(waiting.values_list("id", "status"))
        cls._doubts_all = False
        return [s for s in sockets if status.get(s._request_id) != s._sent_status]

    async def _deny(self, answer: HttpResponse) -> None:
        await problems.send_raw(answer, self.base_send, "websocket.http")

    def _read(self, token: Token) -> Request | None:
        request = Request.whole(self.scope["url_route"]["kwargs"]["request_id"])
        return request if request and request.session.token_id == token.id else None
