"""The application. `mayrun serve` runs it, beside the background work in `console.server`."""

from typing import Any, cast

from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.asgi import get_asgi_application
from django.urls import path, re_path

from console.body_limit import BodyLimit
from console.sockets.agent import AgentSocket
from console.sockets.live import NoSuchSocket
from console.sockets.pages import QueueSocket, RequestSocket

sockets: list[Any] = [
    path("api/v1/requests/<uuid:request_id>/watch", cast(Any, AgentSocket.as_asgi())),
    path("live/queue", cast(Any, QueueSocket.as_asgi())),
    path("live/requests/<uuid:request_id>", cast(Any, RequestSocket.as_asgi())),
    re_path("", cast(Any, NoSuchSocket.as_asgi())),
]

application = ProtocolTypeRouter(
    {"http": BodyLimit(cast(Any, get_asgi_application())), "websocket": URLRouter(sockets)}
)
