"""Puts the report together."""

import json
import weakref
from collections.abc import Iterator
from importlib.resources import files
from tempfile import SpooledTemporaryFile

from mayrun_verify.file_names import FilePattern
from mayrun_verify.report import first_page, listing, rules
from mayrun_verify.report.about import About
from mayrun_verify.report.facts import Row, Totals
from mayrun_verify.report.markup import tag

BYTES_IN_MEMORY = 4 * 1024 * 1024
_LONG_AND_UNUSED = frozenset({"files", "inputs"})
_LONG = frozenset({"code", "told", "held_for", "task", "reasons", "question", "reply"})
_OPENING = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
{title}<style>
{style}</style></head><body><main>
"""


class Report:
    """Takes the table's rows in order. They wait in a temporary file, since totals come first."""

    def __init__(self) -> None:
        self._rows = SpooledTemporaryFile(BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._rows.close)
        self._count = 0

    def add(self, row: Row) -> None:
        self._count += 1
        kept = {name: cell for name, cell in row.items() if name not in _LONG_AND_UNUSED}
        kept["told_lines"] = str(listing.lines_in(row["told"]))
        if self._count > listing.MOST_IN_FULL:
            kept |= {name: row[name][: listing.WORDS_LENGTH + 1] for name in _LONG}
        self._rows.write(json.dumps(kept).encode() + b"\n")

    def chunks(self, about: About) -> Iterator[str]:
        totals = Totals(FilePattern(about.file) if about.file else None)
        for row in self._read():
            totals.add(row)
        title = tag("title", f"Evidence pack: {', '.join(about.teams)}, {about.period}")
        style = (files(__package__) / "style.css").read_text("utf-8")
        yield _OPENING.format(title=title, style=style)
        for part in (
            first_page.parts(about, totals),
            listing.parts(about, totals, self._read()),
            rules.parts(about, totals),
        ):
            yield from (f"{each}\n" for each in part)
        yield "</main></body></html>\n"

    def _read(self) -> Iterator[Row]:
        self._rows.seek(0)
        yield from map(json.loads, self._rows)
