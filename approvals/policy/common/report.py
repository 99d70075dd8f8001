"""Collects findings at the line being read, and bounds the work that one request may cost."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby

from approvals.policy.findings import Category, Finding, Harm, Lack
from approvals.policy.patterns import quote

MAX_FINDINGS = 100


class TooComplex(Exception):
    """Analysis gave up. The code is then unrecognised, never ordinary."""


@dataclass(frozen=True)
class Origin:
    """Whose lines are being read: a block's own, or those of a file that it imports or runs."""

    block: int
    file: str | None = None
    entry_line: int = 0  # the line of the block that leads to the file


class Report:
    def __init__(self, steps: int) -> None:
        self.origin = Origin(0)
        self.line = 1
        self.steps_left = steps
        # In the order in which they were met.
        self.lacks: dict[Lack, None] = {}
        # The findings that cannot happen, and what each lacks.
        self.futile: dict[Finding, Lack] = {}
        self._findings: set[Finding] = set()
        self._lack: Lack | None = None
        # Whether the code calls `pip` through Python, as with `subprocess.run`.
        self.has_called_pip = False
        self._mentions: set[Finding] = set()

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise TooComplex

    def finding(self, category: Category, message: str) -> Finding:
        origin = self.origin
        if origin.file is None:
            return Finding(origin.block, self.line, category, message)
        message = f"In {quote(origin.file)}, line {self.line}: {message[0].lower()}{message[1:]}"
        return Finding(origin.block, origin.entry_line, category, message)

    def flag(self, category: Category, message: str, *, runs_unread: bool = False) -> None:
        finding = self.finding(category, message)
        self.add(replace(finding, runs_unread=True) if runs_unread else finding)

    def flag_mention(self, category: Category, message: str) -> None:
        """For naming a way to start a program. It is dropped if all that is started is `pip`."""
        finding = self.finding(category, message)
        is_new = finding not in self._findings
        if is_new or finding in self._mentions:
            self.add(finding)
            self._mentions.add(finding)

    def add(self, finding: Finding) -> None:
        self._mentions.discard(finding)
        if self._lack is None:
            self.futile.pop(finding, None)
        elif finding not in self._findings:
            self.futile[finding] = self._lack
        self._findings.add(finding)

    def note(self, lack: Lack | None) -> None:
        if lack and self.origin.block >= 0:
            self.lacks[lack] = None

    @contextmanager
    def for_want_of(self, lack: Lack | None) -> Iterator[None]:
        """What is found meanwhile cannot happen."""
        outer, self._lack = self._lack, self._lack or lack
        self.note(None if outer else lack)
        try:
            yield
        finally:
            self._lack = outer

    def origin_of(self, file: str) -> Origin:
        return Origin(self.origin.block, file, self.origin.entry_line or self.line)

    @contextmanager
    def inside(self, origin: Origin) -> Iterator[None]:
        outer = self.origin, self.line
        self.origin = origin
        try:
            yield
        finally:
            self.origin, self.line = outer

    def findings(self) -> tuple[Finding, ...]:
        standing = self._findings - self._mentions
        if not self.has_called_pip or any(each.category is Category.PROCESS for each in standing):
            standing = self._findings
        by_line = groupby(sorted(standing), key=lambda each: (each.block, each.line))
        ordered = [kept for _, line in by_line for kept in _without_repeats(list(line))]
        if len(ordered) <= MAX_FINDINGS:
            return tuple(ordered)
        # Every category keeps its first finding, so a flood of one cannot hide a denied one.
        kept = set({finding.category: finding for finding in reversed(ordered)}.values())
        rest = sorted((each for each in ordered if each not in kept), key=self.futile.__contains__)
        room = MAX_FINDINGS - len(kept) - 1
        cut = rest[room]
        note = f"{len(rest) - room} more findings, from here on, are not listed."
        runs_unread = any(finding.runs_unread for finding in rest[room:])
        last = Finding(cut.block, cut.line, cut.category, note, runs_unread=runs_unread)
        return tuple(sorted({*kept, *rest[:room], last}))


def _without_repeats(line: list[Finding]) -> list[Finding]:
    """A line is read more than once, and may name the same harm to the same files each time."""
    if len(line) == 1:
        return line
    named: defaultdict[str, Harm] = defaultdict(lambda: Harm.NONE)
    repeats = set()
    for finding in sorted(line, key=lambda each: (-each.harm, -len(each.paths))):
        if finding.paths and all(finding.harm in named[path] for path in finding.paths):
            repeats.add(finding)
        for path in finding.paths:
            named[path] |= finding.harm
    return [finding for finding in line if finding not in repeats]
