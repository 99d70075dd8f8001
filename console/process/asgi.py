"""The application. `mayrun serve` runs it, beside the background work in `console.process.web`."""

from pathlib import Path
from typing import Any, cast

from channels.routing import ProtocolTypeRouter, URLRouter
from django.apps import apps
from django.conf import settings
from django.urls import path, re_path
from servestatic import ServeStaticASGI

from console.api.body_limit import BodyLimit
from console.http.handler import PooledHandler
from console.http.public_path import UnderPublicPath
from console.sockets.agent import AgentSocket
from console.sockets.live import NoSuchSocket
from console.sockets.now import NowSocket
from console.sockets.queue import QueueSocket
from console.sockets.request import RequestSocket

sockets: list[Any] = [
    path("api/v1/requests/<uuid:request_id>/watch", cast(Any, AgentSocket.as_asgi())),
    path("live/queue", cast(Any, QueueSocket.as_asgi())),
    path("live/now", cast(Any, NowSocket.as_asgi())),
    path("live/requests/<uuid:request_id>", cast(Any, RequestSocket.as_asgi())),
    re_path("", cast(Any, NoSuchSocket.as_asgi())),
]


def _with_static_files(pages: Any) -> Any:
    served = ServeStaticASGI(
        pages, max_age=0, allow_all_origins=False, add_headers_function=_no_sniffing
    )
    for app in apps.get_app_configs():
        if (folder := Path(app.path) / "static").is_dir():
            served.add_files(folder, prefix=settings.STATIC_URL)
    return served


def _no_sniffing(headers: Any, path: str, url: str) -> None:
    headers["X-Content-Type-Options"] = "nosniff"


application = UnderPublicPath(
    ProtocolTypeRouter(
        {
            "http": BodyLimit(_with_static_files(PooledHandler())),
            "websocket": URLRouter(sockets),
        }
    )
)
