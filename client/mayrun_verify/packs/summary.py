"""What a verified pack says, in a few lines and for its report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from mayrun_verify import claims
from mayrun_verify.claims import Scope
from mayrun_verify.file_names import FilePattern
from mayrun_verify.notes import PublicKey
from mayrun_verify.packs.archive import Question
from mayrun_verify.packs.checks import Pack, own_events
from mayrun_verify.packs.contents import Contents, is_listed
from mayrun_verify.packs.reach import Reach
from mayrun_verify.packs.tallies import RULES
from mayrun_verify.receipt import Event
from mayrun_verify.report import About
from mayrun_verify.report.markup import counted

IDS_NAMED = 20


def about(
    question: Question, contents: Contents, made_by: str, made_at: datetime, key: PublicKey
) -> About:
    since, until = (at and datetime.fromisoformat(at) for at in (question.since, question.until))
    return About(
        teams=_team_names(question, contents),
        since=since or None,
        until=until or None,
        zone=question.zone,
        search=question.search,
        file=question.search.get("file", ""),
        made_by=made_by,
        made_at=made_at,
        key=str(key),
        proves=claims.proves(question.scope),
        does_not_prove=claims.does_not_prove(question.scope),
        rules=list(contents.of_kind(*RULES, "profile.defined")),
    )


def report_of(pack: Pack, lines: Sequence[str]) -> Iterator[str]:
    """The pack's report again, from what was checked."""
    archive, issue = pack.archive, pack.archive.issues[0]
    made_at = datetime.fromisoformat(issue.fields["at"])
    facts = about(archive.question, pack.contents, _maker(pack), made_at, archive.key)
    return pack.requests.report.chunks(
        replace(facts, checked=lines, unchecked=pack.requests.unchecked)
    )


def summary(pack: Pack) -> Iterator[str]:
    archive, requests, question = pack.archive, pack.requests, pack.archive.question
    total, names = requests.listed.total(), _team_names(question, pack.contents)
    yield (
        f"VERIFIED. {counted(total, 'request')} and {counted(pack.read.events, 'event')}, "
        f"in a signed record of {archive.head.size:,}."
    )
    made_at = _time(archive.issues[0].fields["at"])
    yield f"Made by {_maker(pack)} at {made_at}, on {archive.head.origin}."
    yield f"{'Team' if len(names) == 1 else 'Teams'}: {', '.join(names)}."
    yield f"Period: {_time(question.since) or 'the start'} to {_time(_end(pack))}."
    if (question.since or question.until) and question.zone != "UTC":
        yield f"Those times are in UTC. Its maker chose the days in {question.zone}."
    if question.until and _end(pack) < question.until:
        yield f"The pack was made before the end of the period asked for, {_time(question.until)}."
    for name, typed in question.search.items():
        # A look-alike letter would make it a search for another name.
        yield f"Filter {name}: {typed}" + ("" if typed.isascii() else f", spelled {typed!a}")
    yield from _completeness(pack)
    if requests.erased:
        yield f"ERASED: the content of {counted(requests.erased, 'request')}, on the record."
    if requests.masked:
        yield (
            f"MASKED: parts of {counted(len(requests.masked), 'request')}. These parts come with "
            "placeholders, so they were not checked and are the console's word:"
        )
        yield from _named(
            [f"{each}  {', '.join(parts)}" for each, parts in requests.masked.items()]
        )
    yield from _checkpoints(pack)
    yield from _stamps(pack)


def requests_with(pack: Pack, pattern: FilePattern, label: str) -> tuple[list[str], bool]:
    """Lines about the requests that had a file, and whether there are any."""
    had_it, lines, unchecked = Reach(pattern, pack.contents.lists), [], []
    for submitted in pack.contents.of_kind("request.submitted"):
        if pack.archive.question.includes(submitted.fields["at"]):
            found = had_it.of(own_events(pack.contents, submitted))
            unchecked += [submitted.fields["request"]] * (found is None)
            lines += [_line_about(pack.contents, submitted)] if found else []
    among = " among those listed" * (pack.archive.question.scope is Scope.SEARCH)
    first = f"{counted(len(lines), 'request')}{among} could reach or left {label}."
    return [first, *lines, *_unchecked(unchecked)], bool(lines)


def _line_about(contents: Contents, submitted: Event) -> str:
    start = f"  {_time(submitted.fields['at'])}  {submitted.fields['request']}"
    if not is_listed(submitted):
        return f"{start}  not listed in this pack"
    row = contents.row_of(contents.story_of(submitted))
    by = f", approved by {', '.join(row['approved_by'].splitlines())}" if row["allowed_by"] else ""
    return f"{start}  {row['agent']}: {row['status']}{by}"


def _completeness(pack: Pack) -> Iterator[str]:
    requests, scope = pack.requests, pack.archive.question.scope
    if scope is Scope.SEARCH:
        yield "NOT PROVEN COMPLETE. The console chose these requests, and others may match."
    elif scope is Scope.PERIOD:
        yield "COMPLETE. No request of the period is left out."
    elif not requests.unchecked:
        others = counted(requests.without, "other request")
        yield f"COMPLETE. Of the period's {others}, none had the file."
    else:
        yield f"NOT PROVEN COMPLETE. {counted(requests.without, 'other request')} lacked the file."
        yield from _unchecked(requests.unchecked)


def _unchecked(ids: Sequence[str]) -> Iterator[str]:
    if ids:
        yield (
            f"It is not known of {counted(len(ids), 'request')}, whose lists of files were erased "
            "or withheld:"
        )
        yield from _named(ids)


def _named(ids: Sequence[str]) -> Iterator[str]:
    yield from (f"  {each}" for each in ids[:IDS_NAMED])
    if len(ids) > IDS_NAMED:
        yield f"  and {len(ids) - IDS_NAMED:,} more"


def _checkpoints(pack: Pack) -> Iterator[str]:
    """What keeps the key's holder from having rewritten the record, or added to it."""
    read, later = pack.read, pack.requests.later
    if not read.agreed:
        yield "To rule out a rewrite by whoever holds the key, add --checkpoint FILE."
        return
    yield f"It agrees with {counted(len(read.agreed), 'checkpoint')} that you kept."
    until = min(each.until(max(read.agreed)) for each in pack.tallied)
    if until >= _end(pack):
        yield "They cover the whole period" + (", but for these requests." if later else ".")
    elif until < (pack.archive.question.since or "0"):
        yield "They cover no tally of the period, so that it is whole is the console's word."
    else:
        yield f"They cover the tallies up to {_time(until)}. The rest is the console's word."
    if later:
        yield f"ADDED OR CHANGED after your last checkpoint: {counted(len(later), 'request')}."
        yield from _named(later)
    if read.longer and (later or until < _end(pack)):
        yield (
            f"NOT COMPARED: {counted(read.longer, 'checkpoint')} of a longer record. "
            "If you had one before the pack was made, the record was rewritten."
        )


def _stamps(pack: Pack) -> Iterator[str]:
    if timeline := pack.timeline:
        yield f"It agrees with {counted(timeline.stamps, 'time stamp')}. {timeline.summary}"
    elif pack.read.stamps:
        yield f"To check its {counted(pack.read.stamps, 'time stamp')}, add --authority FILE."
    if pack.unstamped:
        yield (
            f"NOT STAMPED: the last {counted(pack.unstamped, 'event')}. "
            "Their times are the console's word."
        )


def _end(pack: Pack) -> str:
    """Of the period, or of what had been tallied when the pack was made."""
    tallied = min(each.until(pack.archive.head.size) for each in pack.tallied)
    return min(tallied, pack.archive.question.until or tallied)


def _maker(pack: Pack) -> str:
    issue = pack.archive.issues[0]
    return str(issue.content.get("actor") or f"the {issue.fields['actor']['type']}")


def _team_names(question: Question, contents: Contents) -> list[str]:
    """Only a team's first name counts, so that a later event cannot pass it off as another."""
    names: dict[int, str] = {}
    for created in contents.of_kind("team.created"):
        names.setdefault(created.fields["team"], created.content["name"])
    return [names[team] for team in question.teams]


def _time(at: str | None) -> str:
    return f"{at[:19]}Z" if at else ""
