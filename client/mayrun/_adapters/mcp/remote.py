"""The session of `mayrun-mcp`, which it reaches through a gateway."""

import asyncio
import os
import platform
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from mayrun._adapters.mcp.dialogue import RENEWED, Unread, request_id_in
from mayrun._background import call_in
from mayrun._errors import Unreachable
from mayrun._models import Block, Call, Context, Settings
from mayrun._on_demand import SeriesGateway
from mayrun._results import File, Result


class Series:
    """The server's present session, and what its calls share."""

    def __init__(self, settings: Settings, *, shows_pictures: bool) -> None:
        self._is_lasting = settings.key is not None
        # Always keyed, so that a call that is cancelled only lets go.
        self._settings = replace(settings, key=settings.key or uuid.uuid4().hex)
        # With no key, one user's command line is one agent. Several people may share a token.
        agent = ascii((platform.node(), os.path.expanduser("~"), settings))  # noqa: PTH111
        self._name = settings.key or uuid.uuid5(uuid.NAMESPACE_OID, agent).hex
        self._renewing = asyncio.Lock()
        self.gateway = self._new_gateway()
        self.shows_pictures = shows_pictures
        # The URL of the session whose instructions the model has had.
        self._told: str | None = None
        self.latest: str | None = None
        # Each call that is under way, and the request that it waits for, once that is known.
        self.attended: dict[object, str] = {}

    async def renew(self, ended: SeriesGateway) -> bool:
        """Ask for a new session. Whether there is one is for the console to say."""
        async with self._renewing:
            if self.gateway is ended:
                await ended.leave().result()
                self.gateway = self._new_gateway()
            await self.gateway.open().result()
            if self.gateway.url != ended.url:
                self.latest = None
        return not self.gateway.end_reason

    def take_news(self) -> str:
        """The session's instructions, if the model has not had them."""
        gateway, told = self.gateway, self._told
        if gateway.url in (None, told) or gateway.end_reason:
            return ""
        self._told = gateway.url
        return f"{RENEWED}\n" * bool(told) + gateway.instructions

    def _new_gateway(self) -> SeriesGateway:
        return SeriesGateway(self._settings, self._name, is_lasting=self._is_lasting)


@dataclass(eq=False)
class RemoteSession:
    series: Series
    on_progress: Callable[[str], None]

    @property
    def shows_pictures(self) -> bool:
        return self.series.shows_pictures and not self.series.gateway.is_confidential

    async def unread(self) -> Sequence[Unread]:
        requests = (await self.series.gateway.summary().result()).requests
        if requests:
            self.series.latest = requests[-1].id
        attended = self.series.attended.values()
        return [Unread(each.id, each.is_open, each.id in attended) for each in requests]

    async def latest(self) -> str | None:
        return self.series.latest

    async def run(self, blocks: Sequence[Block], explanation: str, seconds: float) -> Result:
        gateway = self.series.gateway
        context, call = Context(explanation=explanation), Call(wait=seconds, joins=True)
        result = await self._result(blocks, context, call)
        is_turned_away = result.url is None and gateway.end_reason
        if is_turned_away and await self.series.renew(gateway):
            return await self._result(blocks, context, call)
        return result

    async def collect(self, request_id: str, seconds: float) -> Result:
        return await self._result((), Context(), Call(wait=seconds, request_id=request_id))

    async def withdraw(self) -> int:
        return await self.series.gateway.withdraw().result()

    async def read(self, file: File) -> bytes:
        return await file.read()

    async def _result(self, blocks: Sequence[Block], context: Context, call: Call) -> Result:
        with self._attending(call.request_id) as note:
            job = self.series.gateway.run(blocks, context, on_progress=note, call=call)
            result = await job.result()
        self.series.latest = request_id_in(result.url) or self.series.latest
        if cause := result._passing_fault:  # noqa: SLF001
            raise Unreachable(cause)
        return result

    @contextmanager
    def _attending(self, request_id: str) -> Iterator[Callable[[str], None]]:
        loop, attended = asyncio.get_running_loop(), self.series.attended

        def note(stage: str) -> None:
            if self in attended:
                # It ends with the request's URL.
                attended[self] = self.series.latest = request_id_in(stage)
                self.on_progress(stage)

        attended[self] = request_id
        try:
            yield partial(call_in, loop, note)
        finally:
            del attended[self]
