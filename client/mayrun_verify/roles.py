"""Who held which role when, worked out from events. The console's pages and packs both use it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from mayrun_verify.receipt import Event

ROLE_SET, DISABLED, ENABLED = KINDS = ("user.role_set", "user.disabled", "user.enabled")
# Only single sign-on has the console itself change a role.
_SYSTEMS = {"console": "single sign-on", "operator": "the operator"}


@dataclass(frozen=True)
class RoleSpan:
    """It includes `since` but not `until`, which is None if the user still has the role."""

    team: int
    user: int
    name: str
    role: str
    since: datetime
    until: datetime | None
    # Who set the role, or who enabled the user again.
    given_by: str
    # The number of the event that began it.
    event: int = 0
    ended_by: str = ""
    # "changed", "removed" or "disabled".
    ending: str = ""

    def overlaps(self, since: datetime | None, until: datetime | None) -> bool:
        return overlap(self.since, self.until, since, until)


@dataclass
class _Stay:
    """One user's time in one team, from joining it to leaving it."""

    is_disabled: bool
    role: str | None = None
    spans: list[RoleSpan] = field(default_factory=list)

    def follow(self, event: Event) -> None:
        if event.kind == ROLE_SET:
            if self.role == event.data["role"]:
                return
            self.role = event.data["role"]
            self._end(event, "changed" if self.role else "removed")
        elif event.kind == DISABLED:
            self.is_disabled = True
            self._end(event, "disabled")
        else:
            if not self.is_disabled:
                # They joined while disabled, which `user.role_set` did not always say.
                self.spans.clear()
            self.is_disabled = False
        if self.role and not self.is_disabled:
            team, user = event.fields["team"], event.data["user"]
            name, by = event.content.get("name", f"user {user}"), actor_of(event)
            self.spans.append(
                RoleSpan(team, user, name, self.role, time_of(event), None, by, event.number)
            )

    def _end(self, event: Event, ending: str) -> None:
        if self.spans and self.spans[-1].until is None:
            self.spans[-1] = replace(
                self.spans[-1], until=time_of(event), ended_by=actor_of(event), ending=ending
            )


def spans(events: Iterable[Event]) -> Iterator[RoleSpan]:
    """Takes events of any kinds and teams in the record's order. Gives spans as they began.

    A disabled user holds no role. Each team's spans depend only on that team's events.
    """
    latest: dict[tuple[int, int], _Stay] = {}
    stays: list[_Stay] = []
    for event in events:
        if event.kind not in KINDS or event.fields["team"] is None:
            continue
        key = event.fields["team"], event.data["user"]
        if key not in latest or not latest[key].role:
            latest[key] = _Stay(is_disabled=event.data.get("disabled", False))
            stays.append(latest[key])
        latest[key].follow(event)
    yield from sorted((span for stay in stays for span in stay.spans), key=lambda span: span.event)


def overlap(
    began: datetime, ended: datetime | None, since: datetime | None, until: datetime | None
) -> bool:
    """Of a span and a period. The period includes both of its ends, and None leaves one open."""
    return not (since and ended and ended <= since) and not (until and until < began)


def time_of(event: Event) -> datetime:
    return datetime.fromisoformat(event.fields["at"].replace("Z", "+00:00"))


def actor_of(event: Event) -> str:
    kind = event.fields["actor"]["type"]
    return str(event.content.get("actor") or _SYSTEMS.get(kind, kind))
