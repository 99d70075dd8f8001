"""The sessions that a token has open, for an agent that comes back."""

from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from mayrun._connection import Address, Connection
from mayrun._models import Summaries, Summary, parsed


@dataclass(frozen=True)
class OpenRequest:
    """One that has not ended, or whose result nobody has collected."""

    key: str | None
    status: str
    # Approved or ended, so the same call again would get somewhere.
    is_ready: bool
    url: str


@dataclass(frozen=True)
class OpenSession:
    key: str | None
    title: str
    opened_at: datetime
    url: str
    requests: tuple[OpenRequest, ...]
    # Set if a reviewer or a limit has ended it, and it is listed only for those requests.
    end_reason: str

    @classmethod
    def of(cls, told: Summary, console_url: str) -> Self:
        requests = tuple(
            OpenRequest(each.key, each.status, each.is_ready, console_url + each.page)
            for each in told.requests
        )
        url = console_url + told.page
        return cls(told.key, told.title, told.opened_at, url, requests, told.session_end)


async def open_sessions(address: Address) -> list[OpenSession]:
    found: list[OpenSession] = []
    path = "/sessions"
    async with aclosing(await Connection.to(address)) as connection:
        while path:
            page = parsed(Summaries, await connection.call("GET", path))
            found += [OpenSession.of(each, address.url) for each in page.sessions]
            path = f"/sessions?after={page.after}" if page.after else ""
    return sorted(found, key=lambda each: each.opened_at)
