"""Runs each view, with its middleware, on one of a few threads that keep their connections.

Django's own ASGI handler changes thread at every middleware, and gives every request a new
database connection, with no cap on how many.
"""

import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.core.signals import request_started
from django.db import close_old_connections, connections, reset_queries
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from console.http.lanes import Lanes
from console.http.pool import Pool

_ARRIVED_AT = "mayrun.arrived_at"


def arrived_at(request: HttpRequest) -> float:
    """By `time.monotonic`, and before it waited for a thread."""
    return float(request.META.get(_ARRIVED_AT) or time.monotonic())


class HeldResponse(HttpResponse):
    """JSON that is awaited once the view has given its thread back."""

    def __init__(self, final: Callable[[], Awaitable[str]]) -> None:
        super().__init__(content_type="application/json")
        self.final = final


class PooledHandler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        # Django would start a thread for these, on which they have nothing to do.
        request_started.disconnect(close_old_connections)
        request_started.disconnect(reset_queries)
        self._lanes = Lanes()
        # Apart, so that agents and sign-ins hold up no reviewer, and uploads no other agent.
        self._pools = {
            name: Pool(size, name)
            for name, size in {
                "pages": 6,
                "api": 6,
                "uploads": 4,
                "sign-in": 3,
                "healthz": 1,
            }.items()
        }

    async def run_get_response(self, request: HttpRequest) -> HttpResponseBase:
        request.META[_ARRIVED_AT] = time.monotonic()
        if not (request.method == "POST" and request.path_info.endswith("/requests")):
            return await _completed(await self._on_a_thread(request))
        async with self._lanes.turn_of(request.headers.get("Authorization")) as note_running:
            response = await self._on_a_thread(request)
            note_running()
            return await _completed(response)

    async def _on_a_thread(self, request: HttpRequest) -> HttpResponseBase:
        part = "uploads" if request.method == "PUT" else request.path_info.split("/")[:2][-1]
        pool = self._pools.get("api" if part == "mcp" else part, self._pools["pages"])
        # asgiref asks for Python's own pool, and needs only `submit`.
        executor = cast(ThreadPoolExecutor, pool)
        return await sync_to_async(self._respond, thread_sensitive=False, executor=executor)(
            request
        )

    async def send_response(self, response: HttpResponseBase, send: Any) -> None:
        try:
            await super().send_response(response, send)
        finally:
            if response.streaming:
                # A stream is read on a thread that ends with its request.
                await sync_to_async(connections.close_all)()

    def _respond(self, request: HttpRequest) -> HttpResponseBase:
        close_old_connections()
        return self.get_response(request)


async def _completed(response: HttpResponseBase) -> HttpResponseBase:
    if isinstance(response, HeldResponse):
        response.content = await response.final()
        response["Content-Length"] = len(response.content)
    return response
