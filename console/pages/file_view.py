"""Puts a file's lineage into words, with every name masked as its session's pages mask it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from typing import Any
from uuid import UUID

from django.core.paginator import Paginator

from approvals.models import Session
from approvals.policy.rules import Policy
from approvals.queries.masks import Mask, policy_in_force
from approvals.search.lineage import changes, onward, people
from approvals.search.lineage.onward import Reader
from approvals.search.lineage.report import Lineage
from approvals.search.lineage.runs import Fate, runs_of
from approvals.search.lineage.sightings import UNKNOWN, Use
from approvals.search.lineage.versions import Version
from console.templatetags.mayrun import Look, counted
from mayrun_verify.file_names import FilePattern

RUNS_A_PAGE = 50
ROWS_SHOWN = 50
VERSIONS_A_RUN = 3
_WHY_UNKNOWN = {
    Use.UNRECORDED: "no list of opened files",
    Use.INCOMPLETE: "an incomplete list of opened files",
    Use.CONFIDENTIAL: "a confidential session, whose lists of opened files are not shown",
    Use.RUNNING: "no result yet",
    Use.ERASED: "no list of opened files since an erasure",
}
_FATES = {
    Fate.KEPT: (Look("good", "✓"), "Kept"),
    Fate.UNDONE: (Look("quiet", "↶"), "Kept, then undone"),
    Fate.HELD: (Look("warn", "◆"), "Held"),
    Fate.STRUCK: (Look("bad", "✕"), "Struck"),
    Fate.DISCARDED: (Look("bad", "✕"), "Discarded"),
}


@dataclass(frozen=True)
class Rows:
    """The start of a list."""

    shown: Sequence[dict[str, Any]]
    total: int

    @property
    def more(self) -> int:
        return self.total - len(self.shown)


class FileView:
    limits = {
        "runs_compared": changes.RUNS_COMPARED,
        "updates_compared": changes.UPDATES_COMPARED,
        "files": onward.MOST_FILES,
        "runs": onward.MOST_RUNS,
        "steps": onward.MOST_STEPS,
        "requests_a_step": onward.REQUESTS_A_STEP,
        "events_read": people.EVENTS_READ,
        "events_resolved": people.EVENTS_RESOLVED,
    }

    def __init__(self, lineage: Lineage, page: str | None) -> None:
        self.lineage = lineage
        self.page = Paginator(lineage.leads, RUNS_A_PAGE).get_page(page)
        self.trail = lineage.trail_from(list(self.page))
        self._is_by_hash = bool(FilePattern(lineage.search.file).digits)
        self._masks: dict[UUID, Mask] = {}
        self._policies: dict[int, Policy] = {}

    @property
    def answer(self) -> str:
        uses = self.lineage.uses
        if not (total := uses.total() - uses[Use.MADE]):
            return "No request could reach it."
        opened, unknown = uses[Use.OPENED], sum(uses[each] for each in UNKNOWN)
        parts = [
            f"{count:,} {words}"
            for count, words in ((opened, "opened it"), (total - opened - unknown, "did not"))
            if count
        ]
        if parts and not opened:
            parts[0] += " open it"
        if unknown:
            parts.append(
                f"for {unknown:,} it is not known" + " whether it was opened" * (not parts)
            )
        listed = ", and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
        return f"{counted(total, 'request')} could reach it; {listed}."

    @property
    def details(self) -> Iterator[str]:
        uses = self.lineage.uses
        if made := uses[Use.MADE]:
            yield f"{counted(made, 'other run' if uses.total() > made else 'run')} made it."
        if not_run := uses[Use.NOT_RUN]:
            yield f"Of those that did not open it, {not_run:,} had not run at all."
        for use, words in _WHY_UNKNOWN.items():
            if count := uses[use]:
                yield f"{counted(count, 'run')} {'has' if count == 1 else 'have'} {words}."
        if any(each.moved_to for each in self.lineage.edits) and not self._is_by_hash:
            yield "A run moved it. To count runs that opened it under other names, click its hash."
        if cells := sum(each.use is None for each in self.lineage.leads):
            yield f"A Jupyter kernel may still have held it for {counted(cells, 'later cell')}."
        if trials := self.lineage.rehearsals:
            yield (
                f"Reviewers ran {counted(trials, 'rehearsal')} of these requests. What a rehearsal "
                "opens is not recorded, and nothing of it reaches a model."
            )
        yield from self.lineage.hints

    @cached_property
    def versions(self) -> Rows:
        tallies = self.lineage.tallies
        sessions = Session.objects.in_bulk({each.session_id for each in tallies[:ROWS_SHOWN]})
        shown = [
            {"tally": each, "file": self._file(sessions[each.session_id], *each.version)}
            for each in tallies[:ROWS_SHOWN]
        ]
        return Rows(shown, len(tallies))

    @cached_property
    def readers(self) -> list[dict[str, Any]]:
        """This page's runs, then those that read what they made."""
        opened = {each.request_id: each.opened for each in self.page}
        return [self._reader(e, opened.get(e.run.request.id, ())) for e in self.trail.readers]

    @property
    def openers(self) -> list[dict[str, Any]]:
        return [each for each in self.readers[: len(self.page)] if each["is_opened"]]

    @property
    def others(self) -> list[dict[str, Any]]:
        return [each for each in self.readers[: len(self.page)] if not each["is_opened"]]

    @cached_property
    def made(self) -> list[dict[str, Any]]:
        return [
            {
                "made": each,
                "by": self._reader(each.by, ()),
                "file": self._written(each),
                "fate": _FATES[each.effect.fate],
            }
            for each in self.trail.made
        ]

    @cached_property
    def edits(self) -> Rows:
        edits = self.lineage.edits[:ROWS_SHOWN]
        runs, shown = runs_of({each.request_id for each in edits if each.request_id}), []
        for edit in edits:
            run, change = edit.request_id and runs[edit.request_id], edit.change
            if run:
                fate = next(_FATES[each.fate] for each in run.effects if each.change == change)
                session, row = run.request.session, {"item": run.request, "fate": fate}
            else:
                assert edit.update
                session, row = edit.update.session, {"fate": _FATES[Fate.KEPT]}
            verb = "Deleted" if not change.after else "Changed" if change.before else "Added"
            file = self._file(session, edit.version.name, change.after or change.before)
            moved_to = self._mask(session).data(edit.moved_to)
            own = {"edit": edit, "verb": verb, "file": file, "moved_to": moved_to}
            shown.append(row | own | {"session": session, "mask": self._mask(session)})
        return Rows(shown, len(self.lineage.edits))

    @cached_property
    def looks(self) -> list[dict[str, Any]]:
        return [
            {"look": e, "file": self._file(e.request.session, *e.version)}
            for e in self.lineage.looks
        ]

    @cached_property
    def outlines(self) -> Rows:
        found = self.lineage.outlines()
        shown = [
            {"session": session, "name": name, "outline": outline, "mask": self._mask(session)}
            for session, name, outline in islice(found, ROWS_SHOWN)
        ]
        return Rows(shown, len(shown) + sum(1 for _ in found))

    def _reader(self, reader: Reader, opened: Sequence[Version]) -> dict[str, Any]:
        request, use = reader.run.request, reader.use
        return {
            "reader": reader,
            "run": reader.run,
            "item": request,
            "session": request.session,
            "mask": self._mask(request.session),
            "is_opened": use is Use.OPENED,
            "why": use and _WHY_UNKNOWN.get(use),
            "through": reader.through and self._written(reader.through),
            "opened": [self._file(request.session, *each) for each in opened[:VERSIONS_A_RUN]],
            "more_opened": len(opened[VERSIONS_A_RUN:]),
        }

    def _written(self, made: onward.Made) -> Version:
        change = made.effect.change
        return Version(self._names_made[made.by.run.request.id, change.path], change.after)

    @cached_property
    def _names_made(self) -> dict[tuple[UUID, str], str]:
        """A run's are masked together, as on its page, since one name can label the others."""
        names: dict[tuple[UUID, str], str] = {}
        for request, made in groupby(self.trail.made, lambda each: each.by.run.request):
            paths = [each.effect.change.path for each in made]
            masked = self._mask(request.session).names(paths)
            names |= {(request.id, path): name for path, name in zip(paths, masked, strict=True)}
        return names

    def _file(self, session: Session, path: str, sha256: str) -> Version:
        """The index masked a name by the policy of its day. Today's may mask more."""
        return Version(self._mask(session).data(path), sha256)

    def _mask(self, session: Session) -> Mask:
        if session.id not in self._masks:
            if session.team_id not in self._policies:
                self._policies[session.team_id] = policy_in_force(session.team_id)
            self._masks[session.id] = Mask(session, self._policies[session.team_id])
        return self._masks[session.id]
