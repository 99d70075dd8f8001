"""The report's account of the policies, profiles, people and tokens in force in its period."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from mayrun_verify import roles
from mayrun_verify.receipt import Event, of_kind
from mayrun_verify.report.about import About
from mayrun_verify.report.facts import MOST_KINDS, Totals
from mayrun_verify.report.markup import Html, aside, code, grid, html_of, joined, line, quoted, tag
from mayrun_verify.roles import actor_of, time_of

_SPAN = ("From", "To")


@dataclass
class _Span:
    """From the event that began it, up to the one that ended it or took its place."""

    began: Event
    ended: Event | None = None
    # The event whose place it took.
    replaced: Event | None = None

    def overlaps(self, since: datetime | None, until: datetime | None) -> bool:
        ended = time_of(self.ended) if self.ended else None
        return roles.overlap(time_of(self.began), ended, since, until)


def parts(about: About, totals: Totals) -> Iterator[Html]:
    yield tag("h2.chapter", "The rules and people in force")
    yield tag(
        "p.aside",
        "All that held at any time in the period, with when it began and ended. The operator is "
        "whoever runs the console's server.",
    )
    teams = of_kind(about.rules, "team.created")
    for team in teams:
        own = [each for each in about.rules if each.fields["team"] == team.fields["team"]]
        if len(teams) > 1:
            yield tag("h2.team", "Team ", quoted(team.content["name"]))
        for section in (_people, _tokens, _policies, _profiles, _datasets):
            yield from section(about, own)
    yield from _sandboxes(about, totals)


def _people(about: About, events: Sequence[Event]) -> Iterator[Html]:
    yield _heading(
        "People and their roles",
        "A reviewer decides on requests, an auditor reads the record, and an admin can do both "
        "and sets the rules.",
    )
    spans = (each for each in roles.spans(events) if each.overlaps(about.since, about.until))
    rows = (
        (
            *(tag("strong", quoted(span.name)), span.role, _by(about, span.since, span.given_by)),
            _by(about, span.until, span.ended_by, span.ending),
        )
        for span in sorted(spans, key=lambda span: (span.name, span.since))
    )
    yield from grid(("Person", "Role", *_SPAN), rows, "Nobody had a role.")


def _tokens(about: About, events: Sequence[Event]) -> Iterator[Html]:
    yield _heading(
        "Tokens", "An agent is known by its token, and the token's owner answers for it."
    )
    users = of_kind(events, "user.created", "user.role_set")
    names = {each.data["user"]: each.content["name"] for each in reversed(users)}
    kinds = ("token.created", "token.revoked", "token.expired")
    rows = (
        (
            *(_name(span), span.began.data["role"]),
            quoted(names.get(span.began.data["owner"], ""))
            if span.began.data["owner"]
            else "Nobody",
            *_dates(about, span),
        )
        for span in _spans(about, events, kinds, lambda event: event.data["token"])
    )
    yield from grid(("Token", "Role", "Owner", *_SPAN), rows, "There was no token.")


def _policies(about: About, events: Sequence[Event]) -> Iterator[Html]:
    yield _heading(
        "Policies",
        "The policy says which code runs with no person, which waits for a reviewer and which is "
        "denied, and what is masked.",
    )
    spans = _spans(about, events, ["policy.adopted"], lambda _: None)
    rows = ((_name(each), str(each.began.data["version"]), *_dates(about, each)) for each in spans)
    yield from grid(("Policy", "Version", *_SPAN), rows, "There was no policy yet.")
    yield from map(_text_of, spans)


def _text_of(span: _Span) -> Html:
    lines = _lines_of(span.began)
    before = _lines_of(span.replaced) if span.replaced else lines
    new, gone = set(lines) - set(before), set(before) - set(lines)
    shown = (tag("mark", code(each)) if each in new else code(each) for each in lines)
    dropped = joined((code(each) for each in before if each in gone and each), "\n")
    return tag(
        "section.policy",
        tag("h4", _name(span), f", version {span.began.data['version']}"),
        tag("pre", joined(shown, "\n")),
        aside("The marked lines are new in this version." if new else ""),
        aside("It drops these lines. A setting left out has its default." if dropped else ""),
        tag("pre.aside", dropped) if dropped else "",
    )


def _lines_of(policy: Event) -> list[str]:
    return str(policy.content["text"]).rstrip().replace("\r\n", "\n").split("\n")


def _profiles(about: About, events: Sequence[Event]) -> Iterator[Html]:
    yield _heading("Profiles", "A profile is a kind of sandbox that the team may use.")
    spans = _spans(about, events, ("profile.allowed", "profile.disallowed"), _named)
    rows = ((_name(each), *_dates(about, each)) for each in spans)
    yield from grid(("Profile", *_SPAN), rows, "No profile was allowed.")
    kinds = ("profile.wall_waived", "profile.wall_required")
    if waivers := _spans(about, events, kinds, lambda e: (e.content["name"], e.content["wall"])):
        yield _heading("Waivers", "Each let a profile be used although that check of it failed.")
        waived = (
            (_name(w), *(quoted(w.began.content[n]) for n in ("wall", "reason")), *_dates(about, w))
            for w in waivers
        )
        yield from grid(("Profile", "Check", "Reason", *_SPAN), waived, "")


def _datasets(about: About, events: Sequence[Event]) -> Iterator[Html]:
    if spans := _spans(about, events, ("dataset.granted", "dataset.revoked"), _named):
        yield _heading("Datasets", "Shared files that the team's agents could read.")
        yield from grid(("Dataset", *_SPAN), ((_name(s), *_dates(about, s)) for s in spans), "")


def _sandboxes(about: About, totals: Totals) -> Iterator[Html]:
    allowed = {each.content["name"] for each in of_kind(about.rules, "profile.allowed")}
    spans = _spans(about, about.rules, ["profile.defined"], _named)
    if defined := [span for span in spans if span.began.content["name"] in allowed]:
        yield _heading("How the profiles were defined", "")
        rows = ((_name(s), _definition(s.began.content), *_dates(about, s)) for s in defined)
        yield from grid(("Profile", "Definition", *_SPAN), rows, "")
    if totals.sandboxes:
        is_cut = len(totals.sandboxes) == MOST_KINDS
        yield _heading("Where these requests ran", f"The first {MOST_KINDS}." * is_cut)
        used = (
            (tag("strong", quoted(profile)), backend, tag("code", image), f"{count:,}")
            for (profile, backend, image), count in totals.sandboxes.items()
        )
        yield from grid(("Profile", "Backend", "Image", "Runs"), used, "")


def _definition(content: Mapping[str, Any]) -> Html:
    definition = content["definition"]
    hosts = (definition.get("network") or {}).get("hosts")
    limits = (f"{name} {value}" for name, value in sorted(definition.get("limits", {}).items()))
    return html_of(
        line(definition["backend"], ", ", quoted(str(definition.get("image", "")))),
        line(f"A person can grant {', '.join(hosts)}" if hosts else "No hosts can be granted"),
        tag("div.aside.limits", ", ".join(limits)),
    )


def _spans(
    about: About, events: Sequence[Event], kinds: Sequence[str], key: Callable[[Event], Hashable]
) -> list[_Span]:
    """The first of `kinds` begins a span. Any of them ends the last with the same key."""
    spans: list[_Span] = []
    current: dict[Hashable, _Span] = {}
    for event in of_kind(events, *kinds):
        if last := current.pop(key(event), None):
            last.ended = event
        if event.kind == kinds[0]:
            current[key(event)] = _Span(event, replaced=last.began if last else None)
            spans.append(current[key(event)])
    return [span for span in spans if span.overlaps(about.since, about.until)]


def _named(event: Event) -> Hashable:
    return str(event.content["name"])


def _name(span: _Span) -> Html:
    return tag("strong", quoted(span.began.content["name"]))


def _dates(about: About, span: _Span) -> tuple[Html, Html]:
    since = _by(about, time_of(span.began), actor_of(span.began))
    if not (ended := span.ended):
        return since, _by(about, None, "")
    if ended.kind == "token.expired":
        return since, html_of(line(about.when(time_of(ended))), aside("expired"))
    how = "replaced" if ended.kind == span.began.kind else "ended"
    return since, _by(about, time_of(ended), actor_of(ended), how)


def _by(about: About, moment: datetime | None, actor: str, how: str = "") -> Html:
    if moment is None:
        return aside("Not ended")
    return html_of(line(about.when(moment)), aside(f"{how} by ".lstrip(), quoted(actor)))


def _heading(title: str, meaning: str) -> Html:
    return html_of(tag("h3", title), tag("p.aside.lead", meaning) if meaning else "")
