"""A team's policies, profiles, datasets, roles and tokens over time, read from its events alone."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.utils import timezone

from approvals.models import Content, EventKind
from approvals.models import Event as Row
from mayrun_verify import roles
from mayrun_verify.receipt import Event
from mayrun_verify.roles import RoleSpan, actor_of, time_of

# What the pages show of each event. A policy's text and a self-test's packages are long.
_BRIEF = ("actor", "name", "definition", "wall", "reason", "version")
_PROFILE_KINDS = (
    EventKind.PROFILE_ALLOWED,
    EventKind.PROFILE_DISALLOWED,
    EventKind.PROFILE_WALL_WAIVED,
    EventKind.PROFILE_WALL_REQUIRED,
)
_DATASET_KINDS = (EventKind.DATASET_GRANTED, EventKind.DATASET_REVOKED)
_TOKEN_KINDS = (EventKind.TOKEN_CREATED, EventKind.TOKEN_REVOKED)


@dataclass(frozen=True)
class Span:
    """Something that was in force from `since` up to, but not at, `until`."""

    # "allowed", "definition" or "waiver" of a profile; "granted", "version" or "confidential" of a
    # dataset.
    what: str
    since: datetime
    by: str
    event: int
    facts: Mapping[str, Any]
    until: datetime | None = None
    ended_by: str = ""


@dataclass
class History:
    """Of one profile or dataset, while the team might use it."""

    name: str
    spans: list[Span] = field(default_factory=list)
    _open: dict[tuple[str, str], int] = field(default_factory=dict)

    @property
    def is_granted(self) -> bool:
        return bool(self._open)

    def begin(self, event: Event, what: str, key: str = "", /, **facts: Any) -> None:
        self.end(event, what, key)
        self._open[what, key] = len(self.spans)
        self.spans.append(Span(what, time_of(event), actor_of(event), event.number, facts))

    def end(self, event: Event, what: str, key: str = "") -> None:
        if (index := self._open.pop((what, key), None)) is not None:
            ended = replace(self.spans[index], until=time_of(event), ended_by=actor_of(event))
            self.spans[index] = ended

    def end_all(self, event: Event) -> None:
        for what, key in list(self._open):
            self.end(event, what, key)


@dataclass(frozen=True)
class PolicySpan:
    team: int
    version: int
    name: str
    since: datetime
    by: str
    event: int
    until: datetime | None
    # The number of the event that adopted the next version.
    next_event: int | None

    def text(self) -> str:
        return str(json.loads(bytes(Content.objects.get(event=self.event, name="text").value)))

    def judged(self) -> int:
        """How many requests it was the first to judge. Each edit is judged once more."""
        events = Row.objects.filter(team_id=self.team, number__gt=self.event)
        if self.next_event:
            events = events.filter(number__lt=self.next_event)
        verdicts = events.filter(kind=EventKind.REQUEST_JUDGED).count()
        return verdicts - events.filter(kind=EventKind.REQUEST_EDITED).count()


@dataclass(frozen=True)
class TokenSpan:
    team: int
    name: str
    role: str
    owner: str
    since: datetime
    given_by: str
    event: int
    expires: datetime | None
    until: datetime | None = None
    ended_by: str = ""
    # "revoked" or "expired".
    ending: str = ""


def policies(team_id: int) -> list[PolicySpan]:
    """Oldest first."""
    adopted = _briefly(_of_team(team_id, EventKind.POLICY_ADOPTED))
    return [
        PolicySpan(
            team_id,
            event.data["version"],
            event.content["name"],
            time_of(event),
            actor_of(event),
            event.number,
            time_of(following) if following else None,
            following.number if following else None,
        )
        for event, following in zip(adopted, [*adopted[1:], None], strict=False)
    ]


def profiles(team_id: int) -> list[History]:
    histories: dict[str, History] = {}
    definitions: dict[str, Any] = {}
    defined = (part.filter(kind=EventKind.PROFILE_DEFINED) for part in Row.of_granted([team_id]))
    for event in _briefly(_of_team(team_id, *_PROFILE_KINDS), *defined):
        name = event.content["name"]
        history = histories.setdefault(name, History(name))
        match event.kind:
            case EventKind.PROFILE_DEFINED:
                definitions[name] = event.content["definition"]
                if history.is_granted:
                    history.begin(event, "definition", definition=definitions[name])
            case EventKind.PROFILE_ALLOWED:
                history.begin(event, "allowed")
                definition = event.content.get("definition") or definitions[name]
                history.begin(event, "definition", definition=definition, at_grant=True)
            case EventKind.PROFILE_DISALLOWED:
                # Its waivers go with it.
                history.end_all(event)
            case EventKind.PROFILE_WALL_WAIVED:
                wall, reason = event.content["wall"], event.content["reason"]
                history.begin(event, "waiver", wall, wall=wall, reason=reason)
            case EventKind.PROFILE_WALL_REQUIRED:
                history.end(event, "waiver", event.content["wall"])
    return [histories[name] for name in sorted(histories) if histories[name].spans]


def datasets(team_id: int) -> list[History]:
    histories: dict[str, History] = {}
    shared = (part.filter(kind__startswith="dataset.") for part in Row.of_granted([team_id]))
    for event in _briefly(_of_team(team_id, *_DATASET_KINDS), *shared):
        name, data = event.content["name"], event.data
        history = histories.setdefault(name, History(name))
        at_grant = event.kind == EventKind.DATASET_GRANTED
        if at_grant:
            history.begin(event, "granted")
        elif event.kind == EventKind.DATASET_REVOKED:
            history.end_all(event)
        elif event.kind == EventKind.DATASET_UNMARKED:
            history.end(event, "confidential")
        if event.kind == EventKind.DATASET_MARKED or data.get("confidential"):
            history.begin(event, "confidential", at_grant=at_grant)
        if version := event.content.get("version"):
            size = {"files": data["files"], "bytes": data["bytes"]}
            history.begin(event, "version", version=version, at_grant=at_grant, **size)
    return [histories[name] for name in sorted(histories)]


def roles_during(
    team_ids: Sequence[int], since: datetime | None, until: datetime | None
) -> list[RoleSpan]:
    """By name, and then as they began."""
    events = _briefly(*(_of_team(team_id, *roles.KINDS) for team_id in team_ids))
    return sorted(during(roles.spans(events), since, until), key=_by_name)


def tokens_during(
    team_ids: Sequence[int], since: datetime | None, until: datetime | None
) -> list[TokenSpan]:
    tokens = (token for team_id in team_ids for token in _tokens(team_id))
    return sorted(during(tokens, since, until), key=_by_name)


def _by_name(span: RoleSpan | TokenSpan) -> tuple[str, int]:
    return span.name, span.event


def _tokens(team_id: int) -> list[TokenSpan]:
    names: dict[int, str] = {}
    found: dict[int, TokenSpan] = {}
    for event in _briefly(_of_team(team_id, EventKind.USER_ROLE_SET, *_TOKEN_KINDS)):
        data, name = event.data, event.content["name"]
        if event.kind == EventKind.USER_ROLE_SET:
            names[data["user"]] = name
        elif event.kind == EventKind.TOKEN_CREATED:
            owner = names.get(data["owner"], f"user {data['owner']}") if data["owner"] else ""
            expires = data.get("expires_at") and datetime.fromisoformat(data["expires_at"])
            since, by = time_of(event), actor_of(event)
            found[data["token"]] = TokenSpan(
                team_id, name, data["role"], owner, since, by, event.number, expires
            )
        elif event.kind == EventKind.TOKEN_REVOKED:
            found[data["token"]] = replace(
                found[data["token"]],
                until=time_of(event),
                ended_by=actor_of(event),
                ending="revoked",
            )
    return [_or_expired(token) for token in found.values()]


_Dated = TypeVar("_Dated", Span, PolicySpan, TokenSpan, RoleSpan)


def during(spans: Iterable[_Dated], since: datetime | None, until: datetime | None) -> list[_Dated]:
    return [span for span in spans if roles.overlap(span.since, span.until, since, until)]


def _or_expired(token: TokenSpan) -> TokenSpan:
    """A token stops working at its time, however much later the console records that."""
    if token.expires and token.expires <= (token.until or timezone.now()):
        return replace(token, until=token.expires, ended_by="", ending="expired")
    return token


def _of_team(team_id: int, *kinds: str) -> QuerySet[Row]:
    return Row.objects.filter(team_id=team_id, kind__in=kinds)


def _briefly(*parts: QuerySet[Row]) -> list[Event]:
    """In the record's order, with only their short content."""
    found = []
    for part in parts:
        rows = list(part.order_by().values_list("number", "body"))
        content: dict[int, dict[str, Any]] = defaultdict(dict)
        values = Content.objects.filter(event__in=part.values("number"), name__in=_BRIEF)
        for number, name, value in values.values_list("event_id", "name", "value"):
            content[number][name] = json.loads(bytes(value))
        found += [Event(json.loads(bytes(body)), content[number]) for number, body in rows]
    return sorted(found, key=lambda event: event.number)
