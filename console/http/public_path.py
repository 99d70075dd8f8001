"""Serves the console under the path of MAYRUN_PUBLIC_URL.

In a request or a page's socket, `reverse` gives addresses with that path. Anywhere else it gives
them without, to be added to the public URL.
"""

from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.urls import get_script_prefix, reverse


class UnderPublicPath:
    """Also answers without the path, which a proxy may strip and a local caller may omit."""

    def __init__(self, application: Any) -> None:
        self._application = application

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if root := settings.MAYRUN_PUBLIC_PATH:
            path = scope["path"]
            if f"{path}/".startswith(f"{root}/"):
                path = path.removeprefix(root) or "/"
            scope = scope | {"root_path": root, "path": root + path}
        await self._application(scope, receive, send)


def console_url(http: HttpRequest) -> str:
    """What an agent's MAYRUN_URL should be."""
    return http.build_absolute_uri(reverse("queue")).rstrip("/")


def page_path(name: str, *args: object) -> str:
    """To be added to a URL of the console, which has the public path already."""
    return "/" + reverse(name, args=args).removeprefix(get_script_prefix())
