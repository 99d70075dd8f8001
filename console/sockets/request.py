"""Keeps a request's page current, region by region."""

from approvals.db import wakeups
from approvals.models import User
from approvals.queries.access import readable_requests
from console.pages.request_view import RequestView
from console.sockets.live import NotAllowed
from console.sockets.pages import PageSocket
from console.sockets.rounds import Round
from console.visible import visible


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
