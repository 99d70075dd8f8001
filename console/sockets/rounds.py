"""Pages that are stale at once are brought up to date together, so that they share the work."""

import asyncio
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

from channels.db import DatabaseSyncToAsync
from django.contrib.sessions.models import Session as SignIn
from django.utils import timezone

from console.sockets.live import Follower

# Long enough for one wake-up to reach all of its sockets.
GATHER_SECONDS = 0.002
MOST_SECONDS_HELD = 0.03

T = TypeVar("T")
Task = Callable[["Round"], str]


class Round:
    def __init__(self, rights_version: int, sign_ins: Mapping[str, str]) -> None:
        self._rights_version, self._sign_ins = rights_version, sign_ins
        self._made: dict[Hashable, Any] = {}

    def access_stamp(self, sign_in_key: str) -> object:
        """While this stays the same, so does what that sign-in may see."""
        return self._rights_version, self._sign_ins.get(sign_in_key)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = make()
        return cast(T, self._made[key])


class Rounds:
    def __init__(self) -> None:
        # A thread apart from the agents' sockets, which no page may hold up.
        thread = ThreadPoolExecutor(1, "live-pages")
        self._serve = DatabaseSyncToAsync(self._serve_all, thread_sensitive=False, executor=thread)
        self._asked: dict[asyncio.Future[str], tuple[str, Task]] = {}
        self._serving: asyncio.Task[None] | None = None
        self._record, self._rights_version = Follower(), 0
        self._holds: set[asyncio.Future[None]] = set()

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """For brief work that is more urgent than any page, and would share a core with them."""
        self._holds.add(hold := asyncio.get_running_loop().create_future())
        try:
            yield
        finally:
            self._holds.remove(hold)
            hold.set_result(None)

    async def in_the_next(self, sign_in_key: str, task: Task) -> str:
        answer = asyncio.get_running_loop().create_future()
        self._asked[answer] = sign_in_key, task
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve_while_asked())
        return cast(str, await answer)

    async def _serve_while_asked(self) -> None:
        while self._asked:
            await asyncio.sleep(GATHER_SECONDS)
            if self._holds:
                await asyncio.wait(self._holds, timeout=MOST_SECONDS_HELD)
            asked, self._asked = self._asked, {}
            try:
                results = await self._serve(list(asked.values()))
            except Exception as error:  # noqa: BLE001
                results = [error] * len(asked)
            for answer, result in zip(asked, results, strict=True):
                # Its socket may have closed meanwhile.
                with suppress(asyncio.InvalidStateError):
                    if isinstance(result, Exception):
                        answer.set_exception(result)
                    else:
                        answer.set_result(result)

    def _serve_all(self, asked: list[tuple[str, Task]]) -> list[str | Exception]:
        sign_ins = SignIn.objects.filter(
            session_key__in={key for key, _ in asked}, expire_date__gt=timezone.now()
        )
        if self._record.changed_requests() is None:
            self._rights_version += 1
        this = Round(self._rights_version, dict(sign_ins.values_list("pk", "session_data")))
        results: list[str | Exception] = []
        for _, task in asked:
            try:
                results.append(task(this))
            except Exception as error:  # noqa: BLE001
                results.append(error)
        return results


rounds = Rounds()
