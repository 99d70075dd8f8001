"""The connections that a run made through its proxy, in bounded room."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any

LISTED_ONE_BY_ONE = 500
OTHER_HOSTS = "(other hosts)"


class Result(StrEnum):
    ALLOWED = "allowed"
    # Allowed, but the host did not answer.
    FAILED = "failed"
    REFUSED = "refused"


@dataclass(frozen=True)
class Connection:
    """A tunnel or a plain HTTP request. Past the limit, the total of several."""

    at: str
    host: str
    address: str
    result: Result
    sent: int
    received: int
    count: int = 1


@dataclass(frozen=True)
class Traffic:
    proxy_image: str
    connections: tuple[Connection, ...]
    # False if the proxy was lost, with whatever it had yet to report.
    is_complete: bool

    def to_json(self) -> dict[str, Any]:
        rows = [asdict(each) | {"result": each.result.value} for each in self.connections]
        return {"proxy_image": self.proxy_image, "connections": rows, "complete": self.is_complete}


class Tally:
    """No flood of other connections can push one to a granted host off the record."""

    def __init__(self, granted: Collection[str]) -> None:
        self._granted = granted
        self._listed: list[Connection] = []
        self._totals: dict[tuple[str, Result], Connection] = {}

    def add(self, new: Connection) -> None:
        if len(self._listed) < LISTED_ONE_BY_ONE:
            self._listed.append(new)
            return
        host = new.host if new.host in self._granted else OTHER_HOSTS
        none = replace(new, host=host, sent=0, received=0, count=0)
        total = self._totals.get((host, new.result), none)
        self._totals[host, new.result] = replace(
            total,
            at=min(total.at, new.at),
            sent=total.sent + new.sent,
            received=total.received + new.received,
            count=total.count + 1,
        )

    @property
    def connections(self) -> tuple[Connection, ...]:
        return tuple(sorted([*self._listed, *self._totals.values()], key=lambda each: each.at))
