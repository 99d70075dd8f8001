"""Where an agent waits. It costs no thread and no database connection."""

from collections.abc import Collection
from typing import Self

from approvals import hints, outage
from approvals.actions import submissions
from approvals.models import Request, Status
from approvals.models.status import OPEN
from console.api.auth import token_in
from console.api.schemas import RequestOut
from console.sockets.live import LiveSocket, NotAllowed


class AgentSocket(LiveSocket):
    _sent_status: str | None = None

    def admit(self) -> list[str]:
        self._request = self._read()
        if self._request.is_open:
            submissions.note_waiting(self._request, self.channel_name)
        return [hints.request_group(self._request.id)]

    def news(self) -> str | None:
        request = self._read()
        if request.is_open and outage.current():
            # Its status may never change. The client then asks by HTTP, and is told why.
            raise NotAllowed
        if request.status == self._sent_status:
            return None
        self._sent_status = request.status
        return RequestOut.of(request).model_dump_json()

    def left(self) -> None:
        answered = self._sent_status == Status.APPROVED or self._sent_status not in (None, *OPEN)
        submissions.note_hang_up(self._request, self.channel_name, answered=answered)

    @classmethod
    def maybe_stale(cls, sockets: Collection[Self]) -> Collection[Self]:
        """One query for all of them."""
        if not sockets or outage.current():
            return sockets
        waiting = Request.objects.filter(status__in=OPEN, session__token__revoked_at=None)
        status = dict(waiting.values_list("id", "status"))
        return [s for s in sockets if status.get(s._request.id) != s._sent_status]

    def _read(self) -> Request:
        token = token_in(self.headers)
        request_id = self.scope["url_route"]["kwargs"]["request_id"]
        own = Request.objects.filter(id=request_id, session__token=token)
        request = token and own.select_related("session", "verdict").first()
        if not request:
            raise NotAllowed
        return request
