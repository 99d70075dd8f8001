"""What a run did to one file, as a reviewer sees it before releasing the result."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, islice

from django.template.defaultfilters import filesizeformat
from django.utils.text import capfirst, get_text_list

from approvals.diffs import Line, TextDiff, numbered
from approvals.files.encodings import UTF16_MARKS, decoded
from approvals.files.store import TeamFiles
from approvals.files.tables import NotATable, Table, is_table, read_table
from approvals.queries.masks import LITERAL
from console.http.downloads import picture_type
from console.pages import table_effects
from console.pages.comparisons import DrawnLine, drawn
from console.pages.previews import with_lines_as_python_reads_them
from console.pages.table_changes import compare
from console.pages.table_effects import Sample
from console.templatetags.mayrun import counted
from sandbox.manifest import Entry, Kind
from sandbox.profiles import MIB

# Past either of these, two versions are measured and not compared.
COMPARED_BYTES = 16 * MIB
COMPARED_LINES = 150_000
SHOWN_LINES = 2_000
SHOWN_LENGTH = 100_000
# What goes is cut sooner, so that it cannot crowd out what comes.
REMOVED_LINES = 20
REMOVED_LENGTH = 500
NEW_TABLE_ROWS = 30

_START_BYTES = 4 * (SHOWN_LENGTH + 1)
_CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32)])
_PLACEHOLDERS = "The code wrote placeholders into it, and not the values that they stand for."
_DOWNLOAD = "Download the file to read the rest."


@dataclass(frozen=True)
class Effect:
    # In these two, backticks set off a name.
    summary: str
    notes: tuple[str, ...] = ()
    is_loss: bool = False
    # What the reviewer is not shown, and might take for granted.
    cut: str = ""
    table: Sample | None = None
    lines: list[DrawnLine] = field(default_factory=list)
    had_picture: bool = False
    has_picture: bool = False


@dataclass(frozen=True)
class _Version:
    """One side of a change. A file that is not there reads as an empty one."""

    entry: Entry | None = None
    # None if it is not text. Only its start, unless it `is_whole`.
    text: str | None = ""
    is_whole: bool = True
    encoding: str = "UTF-8"
    has_mark: bool = False
    line_count: int = 0

    @property
    def size(self) -> int:
        return self.entry.size if self.entry else 0

    @property
    def is_picture(self) -> bool:
        return bool(self.entry and self.text is None and picture_type(self.entry.path))

    @property
    def lines(self) -> list[str]:
        text = with_lines_as_python_reads_them(self.text or "")
        return text.removesuffix("\n").split("\n") if text else []

    @cached_property
    def table(self) -> Table | None:
        # A file that can be run is read as the shell would read it, whatever its name.
        if self.text and self.entry and is_table(self.entry.path) and not self.entry.executable:
            with suppress(NotATable):
                return read_table(self.text if self.is_whole else self.text.rpartition("\n")[0])
        return None

    @property
    def form(self) -> dict[str, object]:
        """All that can differ between two files which read the same."""
        text = self.text or ""
        both = text.count("\r\n")
        form: dict[str, object] = {
            "line ends": (both > 0, text.count("\r") > both, text.count("\n") > both),
            "the last line end": text.endswith(("\r", "\n")),
            "the encoding": self.encoding,
            "the byte order mark": self.has_mark,
        }
        return form | ({"the separator": self.table.separator} if self.table else {})


def effect_of(
    before: Entry | None, after: Entry | None, files: TeamFiles, hide: Callable[[str], str]
) -> Effect:
    """`before` is None for a new file, and `after` for a deleted one.

    Both are masked before they are compared. A value has the same placeholder in each.
    """
    if not any(entry and entry.kind is Kind.FILE for entry in (before, after)):
        return Effect("Makes a folder") if after else Effect("Deletes the folder", is_loss=True)
    permission = _permission(before, after)
    if before and after and before.sha256 == after.sha256:
        return Effect("; ".join(filter(None, ["Its contents are unchanged", permission.lower()])))
    try:
        old, new = _read(before, files, hide), _read(after, files, hide)
    except FileNotFoundError:
        effect = Effect("Its contents are no longer stored")
    else:
        effect = _of_contents(old, new)
        if (new.text or "").count(LITERAL) > (old.text or "").count(LITERAL):
            effect = replace(effect, is_loss=True, cut=f"{_PLACEHOLDERS} {effect.cut}".strip())
    return replace(effect, summary="; ".join(filter(None, [effect.summary, permission.lower()])))


def _permission(before: Entry | None, after: Entry | None) -> str:
    if after is None or after.executable == bool(before and before.executable):
        return ""
    return "Makes it executable" if after.executable else "Makes it no longer executable"


def _read(entry: Entry | None, files: TeamFiles, hide: Callable[[str], str]) -> _Version:
    if entry is None or not entry.size:
        return _Version(entry)
    with files.open(entry.sha256) as stored:
        data = stored.read(_START_BYTES)
        # A few control characters must not be enough to keep a script from being read.
        controls = len(data) - len(data.translate(None, _CONTROLS))
        if controls > 2 + len(data) // 20 and not data.startswith(UTF16_MARKS):
            return _Version(entry, text=None)
        if entry.size <= COMPARED_BYTES:
            data += stored.read()
    text, encoding = decoded(data, is_whole=len(data) == entry.size)
    has_mark, text = text.startswith("\ufeff"), text.removeprefix("\ufeff")
    if len(data) == entry.size:
        ends = text.count("\n") + text.count("\r") - text.count("\r\n")
        count = ends + (not text.endswith(("\r", "\n")))
    else:
        count = _count_lines(files.chunks(entry.sha256))
    is_whole = len(data) == entry.size and count <= COMPARED_LINES
    text = hide(text) if is_whole else hide(text[: 2 * SHOWN_LENGTH])[: SHOWN_LENGTH + 1]
    return _Version(entry, text, is_whole, encoding, has_mark, count)


def _count_lines(chunks: Iterable[bytes]) -> int:
    feeds, returns, last = 0, 0, b""
    for last in chunks:
        feeds += last.count(b"\n")
        returns += 0 if feeds else last.count(b"\r")
    return (feeds or returns) + (not last.rstrip(b"\0").endswith((b"\r", b"\n")))


def _of_contents(old: _Version, new: _Version) -> Effect:
    if not new.size:
        return _of_removal(old)
    if not old.size:
        return _of_arrival(new, "Fills the empty file with" if old.entry else "Adds")
    if new.text is None:
        return _of_bytes(old, new)
    if old.text is None:
        replaced = f"Replaces {filesizeformat(old.size)} that was not text with"
        return replace(_of_arrival(new, replaced), is_loss=True, had_picture=old.is_picture)
    if not (old.is_whole and new.is_whole):
        return _of_large(old, new)
    if old.table and new.table:
        return _of_tables(old, new, old.table, new.table)
    return _of_texts(old, new)


def _of_removal(old: _Version) -> Effect:
    if not old.size:
        return Effect("It was empty" if old.entry else "It is empty")
    if old.text is None:
        lost = f"Loses all {filesizeformat(old.size)}"
        return Effect(lost, is_loss=True, had_picture=old.is_picture)
    if old.is_whole and old.table:
        changes = compare(old.table, None)
        lost = f"Loses {' and '.join(table_effects.losses(changes))}"
        return Effect(lost, is_loss=True, table=table_effects.sample_of(changes))
    lines = list(numbered("-", [text[:REMOVED_LENGTH] for text in old.lines[:REMOVED_LINES]]))
    is_cut = not old.is_whole or [line.text for line in lines] != old.lines
    lost = f"Loses {counted(old.line_count, 'line')}"
    return Effect(lost, ("This is how it starts.",) * is_cut, is_loss=True, lines=drawn(lines))


def _of_arrival(new: _Version, verb: str) -> Effect:
    if new.is_picture:
        return Effect(f"{verb} a picture", has_picture=True)
    if new.text is None:
        cut = "It is not text, so it is not shown here. Open After to preview or download it."
        return Effect(f"{verb} {filesizeformat(new.size)}", cut=cut)
    notes = (f"It is read here as {new.encoding}.",) * (new.encoding != "UTF-8")
    # A short table is shown as text, where nothing of it is left out.
    if new.is_whole and new.table and len(new.table.rows) > NEW_TABLE_ROWS:
        changes = compare(None, new.table)
        added = f"{verb} a table of {' and '.join(table_effects.additions(changes))}"
        sample = table_effects.sample_of(changes, NEW_TABLE_ROWS)
        cut = f"Only its first {NEW_TABLE_ROWS} rows are shown. {_DOWNLOAD}"
        return Effect(added, notes, cut=cut, table=sample)
    lines, cut = _shown(numbered("+", new.lines))
    if not new.is_whole:
        cut = cut or f"Only its start is shown. {_DOWNLOAD}"
    if not new.table and "\r\n" in new.text:
        notes += ("It has Windows line ends.",)
    return Effect(f"{verb} {counted(new.line_count, 'line')}", notes, cut=cut, lines=lines)


def _of_bytes(old: _Version, new: _Version) -> Effect:
    if new.is_picture:
        return Effect(
            "Replaces it with another picture", had_picture=old.is_picture, has_picture=True
        )
    sizes = [filesizeformat(version.size) for version in (old, new)]
    if sizes[0] == sizes[1]:
        sizes = [counted(version.size, "byte") for version in (old, new)]
    summary = f"Replaces {sizes[0]} with {sizes[1]}"
    if old.size == new.size:
        summary = "Replaces its contents with others of the same size"
    cut = "It is not text, so what differs is not shown. Open Before and After to compare them."
    return Effect(summary, is_loss=new.size < old.size, cut=cut)


def _of_large(old: _Version, new: _Version) -> Effect:
    was, now = old.line_count, new.line_count
    said = [f"goes from {was:,} to {counted(now, 'line')}"]
    if was == now:
        said = [f"changes its contents, and still has {counted(now, 'line')}"]
    lost = []
    if old.table and new.table:
        lost = table_effects.lost_columns(compare(old.table, new.table))
    cut = (
        f"A file over {COMPARED_BYTES // MIB} MiB or {COMPARED_LINES:,} lines is not compared, so "
        "any of its lines may have changed. Download both versions to compare them."
    )
    summary = capfirst("; ".join(said + [f"loses {columns}" for columns in lost]))
    return Effect(summary, is_loss=now < was or bool(lost), cut=cut)


def _of_tables(old: _Version, new: _Version, before: Table, after: Table) -> Effect:
    changes = compare(before, after)
    said = table_effects.clauses(changes)
    titles = [[" ".join(t.cells(row)).rstrip() for row in t.titles] for t in (before, after)]
    lines, cut = _shown(_abridged(TextDiff(*titles).lines()))
    if before.titles != after.titles:
        said.append(f"{'changes' if after.titles else 'drops'} the lines above the header")
    forms = table_effects.rearrangements(changes) + _forms_that_differ(old, new)
    if not said:
        spare = [v.line_count - len(t.rows) for v, t in ((old, before), (new, after))]
        quotes = [(version.text or "").count('"') for version in (old, new)]
        forms += ["quoting"] * (quotes[0] != quotes[1]) + ["empty rows"] * (spare[0] != spare[1])
        forms = forms or ["quoting or empty cells"]
    is_loss = bool(table_effects.losses(changes) or changes.emptied_cells)
    sample = table_effects.sample_of(changes)
    return Effect(*_worded(said, forms, "value"), is_loss, cut, sample, lines)


def _of_texts(old: _Version, new: _Version) -> Effect:
    diff = TextDiff(old.lines, new.lines)
    said = [f"removes {diff.removed:,} of {counted(old.line_count, 'line')}"] * bool(diff.removed)
    said += [f"adds {counted(diff.added, 'line')}"] * bool(diff.added)
    forms = _forms_that_differ(old, new) or ["line ends"] * (not said)
    lines, cut = _shown(_abridged(diff.lines()))
    return Effect(*_worded(said, forms, "line"), diff.removed > diff.added, cut, lines=lines)


def _forms_that_differ(old: _Version, new: _Version) -> list[str]:
    was, now = old.form, new.form
    return [name for name in was if now.get(name, was[name]) != was[name]]


def _worded(said: list[str], forms: list[str], unit: str) -> tuple[str, tuple[str, ...]]:
    listed = get_text_list(list(forms), "and")
    if not said:
        return f"Keeps every {unit}, and changes only {listed}", ()
    return capfirst("; ".join(said)), (f"It also changes {listed}.",) * bool(forms)


def _abridged(lines: Iterable[Line]) -> Iterator[Line]:
    for mark, run in groupby(lines, lambda line: line.mark):
        if mark == "+":
            yield from run
            continue
        for line in islice(run, REMOVED_LINES):
            yield replace(line, text=line.text[:REMOVED_LENGTH])
            if (more := len(line.text) - REMOVED_LENGTH) > 0:
                yield Line(mark, f"[and {counted(more, 'more character')}]", is_note=True)
        if more := sum(1 for _ in run):
            yield Line(mark, f"[and {counted(more, 'more line')}]", is_note=True)


def _shown(lines: Iterable[Line]) -> tuple[list[DrawnLine], str]:
    """As many as fit, and what to say if some do not."""
    shown: list[Line] = []
    room = SHOWN_LENGTH
    for line in lines:
        if len(shown) == SHOWN_LINES:
            return drawn(shown), f"Only the first {SHOWN_LINES:,} lines are shown. {_DOWNLOAD}"
        shown.append(replace(line, text=line.text[:room]))
        if (room := room - len(line.text)) < 0:
            cut = f"Only the first {SHOWN_LENGTH:,} characters are shown. {_DOWNLOAD}"
            return drawn(shown), cut
    return drawn(shown), ""
