"""The report's list of requests."""

from collections.abc import Iterable, Iterator

from mayrun_verify.report import facts
from mayrun_verify.report.about import About
from mayrun_verify.report.facts import Row, Totals, Use
from mayrun_verify.report.markup import (
    Html,
    aside,
    code,
    counted,
    grid,
    head,
    html_of,
    joined,
    line,
    quoted,
    tag,
)
from mayrun_verify.table import POLICY, REVIEWER, STANDING
from mayrun_verify.table_files import NOT_KNOWN, is_note

MOST_LISTED = 2_000
# A pack of so few also shows each one's code and answer.
MOST_IN_FULL = 30
WORDS_LENGTH = 160
CODE_LINES, ANSWER_LINES, LINE_LENGTH = 40, 12, 120
FILES_NAMED = 3

_COLUMNS = ("Request", "Who asked, and what for", "Decision", "Outcome", "What came out")
_TERMS = (
    "A standing approval is one that a reviewer gave once for later requests of the same kind. "
    "A held result waits until a person releases or discards it. A masked value was replaced by "
    "a placeholder before the agent saw it. The pack withholds any list of files that is "
    "confidential or has such a value."
)
_FATES = {
    "held": "These changes are still held.",
    "discarded": "These changes were discarded.",
    "undone": "These changes were later undone.",
    "refused": "The agent's folder refused these changes.",
}
_USES = {
    Use.OPENED: tag("span.flag.used", "Opened the file"),
    Use.NOT_OPENED: aside("Did not open the file"),
    Use.NOT_KNOWN: aside("Not known if it opened the file"),
    Use.NOT_RUN: Html(),
}


def parts(about: About, totals: Totals, rows: Iterable[Row]) -> Iterator[Html]:
    if not totals.requests:
        return
    yield tag("h2.chapter", "The requests")
    yield _preface(totals)
    yield tag("p.aside", _TERMS)
    yield Html(f'<table class="requests">{head(_COLUMNS)}')
    for number, row in _chosen(totals, rows):
        cells = [_which(about, number, row), _origin(about, row), _decision(about, row)]
        cells += [_outcome(totals, row), _result(row)]
        details = _details(row) if totals.requests <= MOST_IN_FULL else ""
        summary = tag("tr", *(tag("td", cell) for cell in cells))
        yield tag("tbody", summary, details, id=f"request-{number}")
    yield Html("</table>")
    if totals.versions:
        yield from _versions(totals)


def _preface(totals: Totals) -> Html:
    table = "Each number is a row of requests.csv, which has every detail, with times in UTC."
    if totals.requests <= MOST_LISTED:
        return tag("p.aside", f"Oldest first. {table}")
    first = "opened or changed the file, or deserve" if totals.file else "deserve"
    return tag(
        "p.notice",
        tag("strong", f"This list is cut to {MOST_LISTED:,} of {totals.requests:,} requests. "),
        f"It prefers those that {first} attention, and then the oldest. The totals count them all, "
        f"and the table lists them all. {table}",
    )


def _chosen(totals: Totals, rows: Iterable[Row]) -> Iterator[tuple[int, Row]]:
    if totals.requests <= MOST_LISTED:
        yield from enumerate(rows, 1)
        return
    linked = {number for numbers in totals.examples.values() for number in numbers}
    # For notable requests and for the others.
    room = {True: MOST_LISTED - len(linked), False: MOST_LISTED - totals.notable}
    for number, row in enumerate(rows, 1):
        if number in linked:
            yield number, row
        elif room[is_notable := totals.is_notable(row)] > 0:
            room[is_notable] -= 1
            yield number, row


def _which(about: About, number: int, row: Row) -> Html:
    return html_of(
        line(tag("strong", f"#{number}"), " ", tag("code.aside", row["request"][:8])),
        line(about.day(row["submitted"])),
        line(about.clock(row["submitted"])),
    )


def _origin(about: About, row: Row) -> Html:
    owner = html_of(", owner ", quoted(row["token_owner"])) if row["token_owner"] else ""
    team = html_of(", in ", quoted(row["team"])) if len(about.teams) > 1 else ""
    return html_of(
        line(tag("strong", quoted(row["title"], WORDS_LENGTH)) if row["title"] else ""),
        line(quoted(row["task"], WORDS_LENGTH) if row["task"] else ""),
        aside("A file operation, with no code" if row["type"] != "code" else ""),
        aside("Agent ", quoted(row["agent"]), owner, team),
        aside("For ", quoted(row["on_behalf_of"])) if row["on_behalf_of"] else "",
    )


def _steps(about: About, row: Row, step: str) -> Html:
    """Who took each decision of that kind, and when."""
    taken = zip(row[f"{step}_by"].split("\n"), row[f"{step}_at"].split("\n"), strict=True)
    return html_of(
        *(
            html_of(
                line(f"{step.capitalize()} by ", tag("strong", quoted(by))), _at(about, row, at)
            )
            for by, at in taken
            if by
        )
    )


def _at(about: About, row: Row, moment: str) -> Html:
    is_that_day = about.day(moment) == about.day(row["submitted"])
    return aside(f"at {about.clock(moment)}" if is_that_day else f"on {about.when(moment)}")


def _decision(about: About, row: Row) -> Html:
    policy = html_of(quoted(row["policy"]), f", version {row['policy_version']}")
    if row["allowed_by"] == POLICY or row["status"] == "denied":
        said = [line("Allowed" if row["allowed_by"] else "Denied", " by the policy")]
        said += [_at(about, row, row["judged_at"]), aside(policy)] if row["judged_at"] else []
    elif row["allowed_by"] == STANDING:
        said = [line("Standing approval of ", tag("strong", quoted(row["standing_by"])))]
        said += [aside(f"given {about.when(row['standing_at'])}")] if row["standing_at"] else []
    else:
        said = [_steps(about, row, step) for step in ("edited", "approved", "rejected", "asked")]
    if row["group_size"]:
        said.append(aside(f"in a group of {row['group_size'].split()[-1]} with the same code"))
    if row["standing"] and row["allowed_by"] == REVIEWER:
        said.append(aside(f"with a standing approval for {row['standing_for']}"))
    said += [_steps(about, row, step) for step in ("released", "discarded")]
    findings = ", ".join(row["findings"].split("\n"))
    return html_of(
        *said if any(said) else [aside("None")], aside(findings and f"Flagged: {findings}")
    )


def _outcome(totals: Totals, row: Row) -> Html:
    outcome, file = facts.outcome_of(row), totals.file
    flags = [each for each in facts.concerns_of(row) if each != facts.OUTCOMES.get(outcome)]
    words = facts.OUTCOMES.get(outcome, outcome)
    return html_of(
        line(tag("span.flag", words) if outcome == "unknown" else words),
        line(_USES[facts.use_of(row, file)]) if file else "",
        line(tag("span.flag.used", "Changed the file"))
        if file and facts.has_changed(row, file)
        else "",
        *(line(tag("span.flag", each)) for each in flags),
    )


def _result(row: Row) -> Html:
    if not facts.has_run(row):
        return aside("Nothing ran")
    notes = {"In clear": "in_clear", "Masked": "masked", "Struck out": "struck", "Hosts": "network"}
    said = [
        line(f"{label}: ", quoted(row[name].replace("\n", ", ")))
        for label, name in notes.items()
        if row[name]
    ]
    if row["erased"] or not row["ended_at"]:
        return html_of(*said, aside("Erased" if row["erased"] else "Nothing yet"))
    if lines := int(row["told_lines"]):
        said.insert(0, line(f"An answer of {counted(lines, 'line')}"))
    return html_of(*said, *_changes(row))


def lines_in(text: str) -> int:
    return text.rstrip("\n").count("\n") + bool(text)


def _changes(row: Row) -> Iterator[Html]:
    # What was withheld or struck of a run's changes is no part of what came out.
    cell = row["files_given"] or row["files_changed"]
    named = facts.named_in(cell)
    for how, _, path in (each.split("  ", 2) for each in named[:FILES_NAMED]):
        yield line(f"{how.capitalize()} ", tag("code", quoted(path, 80)))
    if len(named) > FILES_NAMED:
        more = "over " if is_note(cell.rpartition("\n")[2]) else ""
        yield aside(f"and {more}{counted(len(named) - FILES_NAMED, 'more file')}")
    if not named:
        unnamed = "No change was kept" if cell == NOT_KNOWN else f"Changes not listed {cell}"
        yield aside(unnamed if cell else "No file changed")
    yield aside(_FATES.get(row["changes"], ""))


def _details(row: Row) -> Html:
    opened = [each.partition("  ")[2] for each in facts.named_in(row["files_opened"])]
    more = f" and {len(opened) - 10:,} more" if len(opened) > 10 else ""
    words = {"Question": "question", "Reply": "reply", "Held for": "held_for", "Notes": "reasons"}
    shown = {
        "Edited code" if row["edited_by"] else "Code": _excerpt(row["code"], CODE_LINES),
        "Opened": html_of(joined(tag("code", quoted(each)) for each in opened[:10]), more),
        **{label: row[name] and quoted(row[name], 600) for label, name in words.items()},
        "Answer": _answer(row),
    }
    items = [html_of(tag("dt", label), tag("dd", text)) for label, text in shown.items() if text]
    return tag("tr.details", tag("td", tag("dl", *items), colspan="5")) if items else Html()


def _answer(row: Row) -> Html:
    """A pack masks even what a reviewer released, which could be taken for what the agent saw."""
    note = "The agent got the values listed as in clear, even where a placeholder stands here."
    told = _excerpt(row["told"], ANSWER_LINES)
    return html_of(told, aside(note if told and row["in_clear"] else ""))


def _excerpt(text: str, most_lines: int) -> Html:
    whole = text.rstrip("\n")
    start = "\n".join(whole[: most_lines * LINE_LENGTH].split("\n")[:most_lines])
    cut = f"and {counted(len(whole) - len(start), 'more character')}"
    return html_of(tag("pre", code(start)), aside(cut * (start != whole))) if whole else Html()


def _versions(totals: Totals) -> Iterator[Html]:
    yield tag("h3", "The versions of the file that were opened")
    if len(totals.versions) == facts.MOST_KINDS:
        yield tag("p.aside", f"The first {facts.MOST_KINDS}. Any others are in requests.csv.")
    rows = (
        (quoted(path), tag("code", sha256), f"{count:,}")
        for (path, sha256), count in totals.versions.items()
    )
    yield from grid(("Path", "SHA-256", "Runs"), rows, "")
