"""The report's first page: the question, the answer, and how far that is proven."""

from collections.abc import Iterable, Iterator

from mayrun_verify.claims import Scope, scope_of
from mayrun_verify.report.about import About
from mayrun_verify.report.facts import CONCERNS, EXAMPLES, OUTCOMES, Totals, Use
from mayrun_verify.report.markup import Html, aside, bullets, counted, html_of, joined, quoted, tag
from mayrun_verify.table import POLICY, REVIEWER, STANDING

_FILTERS = {"text": "Words"}
_TOLD_ELSEWHERE = ("file", "opened")
_INTRODUCTION = (
    "Mayrun stands between AI agents that write code and the sandbox that runs it. Each request to "
    "run code must be allowed by the team's policy or by a person, and every step goes on a "
    "signed record. This report is drawn from that record."
)


def parts(about: About, totals: Totals) -> Iterator[Html]:
    yield tag("header", tag("p.kicker", "Mayrun evidence pack"), tag("h1", _question(about)))
    yield tag("p.aside", _INTRODUCTION)
    yield _scope(about)
    yield tag("p.answer", _answer(about, totals))
    if gap := _gap(about):
        yield tag("p.notice", tag("strong", "Not proven complete."), " ", gap)
    if totals.requests:
        yield tag("div.columns", *_tallies(totals))
        yield _attention(totals)
    yield tag(
        "div.columns",
        tag("section", tag("h2", "What the pack proves"), bullets(about.proves)),
        tag("section", tag("h2", "What it does not prove"), bullets(about.does_not_prove)),
    )
    yield _check(about)


def _filters(about: About) -> dict[str, str]:
    typed = {name: text for name, text in about.search.items() if name not in _TOLD_ELSEWHERE}
    return {_FILTERS.get(name, name.capitalize()): text for name, text in typed.items() if text}


def _question(about: About) -> Html:
    that = "Which requests match the search" if _filters(about) else "What did agents ask to run"
    if about.file:
        verb = "opened" if about.search.get("opened") else "touched"
        what = "Which matching requests" if _filters(about) else "What"
        return html_of(f"{what} {verb} ", quoted(about.file), ", and who allowed it?")
    return html_of(that, ", and who allowed ", "them?" if _filters(about) else "it?")


def _scope(about: About) -> Html:
    facts: dict[str, str] = {
        "Team" if len(about.teams) == 1 else "Teams": joined(map(quoted, about.teams)),
        "Period": about.period,
        **{name: quoted(text, 1_000) for name, text in _filters(about).items()},
        "Times in": str(about.shown_zone),
        "Made": html_of(f"{about.when(about.made_at)}, by ", quoted(about.made_by)),
    }
    return tag("dl.scope", *(tag("div", tag("dt", k), tag("dd", v)) for k, v in facts.items()))


def _answer(about: About, totals: Totals) -> Html:
    if not totals.requests:
        return html_of("No request matches." if about.file or _filters(about) else "No requests.")
    count = tag("strong", counted(totals.requests, "request"))
    if not about.file:
        return html_of(count, f", of which {totals.runs:,} ran. {_what_left(totals)}")
    unknown = totals.uses[Use.NOT_KNOWN]
    return html_of(
        count,
        f" had the file within reach, or wrote it. Of these, {totals.runs:,} ran and ",
        tag("strong", f"{'at least ' * bool(unknown)}{totals.uses[Use.OPENED]:,} opened it."),
        f" {_what_left(totals)}",
    )


def _gap(about: About) -> Html:
    if scope_of(about.search) is Scope.SEARCH:
        return html_of("The console chose these requests, and others may match.")
    if not (ids := about.unchecked):
        return Html()
    return html_of(
        f"{counted(len(ids), 'other request')} of the period may have had the file, but the "
        "lists of files were erased or withheld: ",
        joined(tag("code", each) for each in ids[:EXAMPLES]),
        f" and {len(ids) - EXAMPLES:,} more." if len(ids) > EXAMPLES else ".",
    )


def _what_left(totals: Totals) -> str:
    masked, clear = totals.masked, totals.concerns["Values in clear"]
    if not (masked or clear):
        return ""
    said = f"Sensitive values were masked in {counted(masked, 'answer')} to agents"
    if not clear:
        return f"{said}, and none that Mayrun found went in clear."
    return f"{said}, and went in clear in {counted(clear, 'answer')}."


def _tallies(totals: Totals) -> Iterator[Html]:
    if totals.file:
        uses = [(use.value, totals.uses[use]) for use in Use]
        opened = totals.uses[Use.OPENED]
        yield _tally(
            "The file",
            uses,
            html_of("Opened by ", _links(totals, Use.OPENED, opened), ".") if opened else "",
            f"Written or deleted by {counted(totals.changed, 'run')}." if totals.changed else "",
        )
    statuses = [*OUTCOMES, *sorted(totals.outcomes.keys() - OUTCOMES.keys())]
    outcomes = [(OUTCOMES.get(each, each), n) for each in statuses if (n := totals.outcomes[each])]
    released = f"A person released {counted(totals.released, 'held result')}."
    yield _tally("Outcome", outcomes, released if totals.released else "")
    order = (REVIEWER, STANDING, POLICY, "")
    allowed = sorted(totals.allowed.items(), key=lambda it: (order.index(it[0][0]), -it[1], it[0]))
    jointly = f"{totals.jointly:,} needed several people, and count for each."
    allowers = [(_allower(*key, totals.allowed_to_open[key]), count) for key, count in allowed]
    yield _tally("Allowed by", allowers, jointly if totals.jointly else "")


def _allower(how: str, name: str, opened: int) -> Html:
    who = {
        REVIEWER: quoted(name),
        STANDING: html_of(quoted(name), ", by standing approval"),
        POLICY: "The policy alone",
    }
    note = tag("span.aside.unbroken", f"({opened:,} opened it)") if opened else ""
    return html_of(who.get(how, "Not allowed"), " ", note)


def _tally(title: str, counts: Iterable[tuple[str, int]], *notes: str) -> Html:
    rows = (tag("tr", tag("th", k, scope="row"), tag("td.number", f"{n:,}")) for k, n in counts)
    return tag("section", tag("h2", title), tag("table.tally", *rows), *map(aside, notes))


def _attention(totals: Totals) -> Html:
    rows, absent = [], []
    for label, meaning, _ in CONCERNS:
        if not (count := totals.concerns[label]):
            absent.append(label.lower())
            continue
        which = tag("td", meaning, " See ", _links(totals, label, count), ".")
        cells = tag("td.number", f"{count:,}"), which
        rows.append(tag("tr", tag("th", tag("span.flag", label), scope="row"), *cells))
    return tag(
        "section",
        tag("h2", "What deserves attention"),
        tag("table.attention", *rows) if rows else "",
        aside(f"Not found among these requests: {', '.join(absent)}." if absent else ""),
    )


def _links(totals: Totals, label: str, count: int) -> Html:
    links = [tag("a", f"#{n}", href=f"#request-{n}") for n in totals.examples[label]]
    more = f" and {count - len(links):,} more" if count > len(links) else ""
    return html_of(joined(links), more)


def _check(about: About) -> Html:
    key = tag("p.aside", "Signed with the key ", tag("code", about.key))
    if about.checked:
        title = tag("h2", "Checked by mayrun-verify, which wrote this report")
        return tag("section.check", title, bullets(about.checked), key)
    return tag(
        "section.check",
        tag("h2", "Check this report before you rely on it"),
        tag(
            "p",
            "The console that keeps the record wrote it. To check the pack offline, and get this "
            "report again from what was checked, run ",
            tag("code", "mayrun-verify PACK.zip --key KEY --report checked.html"),
            ". Use a key that you got from the console yourself, not the one printed here.",
        ),
        key,
    )
