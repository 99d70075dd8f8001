"""The second gate: judges what a run really did to the workspace."""

import hashlib
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from approvals.policy.findings import Category, Finding, Harm
from approvals.policy.patterns import literal, quote
from approvals.policy.planted import OwnCode, why_planted
from approvals.policy.rules import Policy, Verdict
from approvals.policy.sensitive.kinds import noun_for
from sandbox.blocks import Block
from sandbox.manifest import Change, ChangeKind, Kind, Manifest, Owner

# Of a user's file. Code that nobody read and that leaves less has probably slipped.
LEAST_KEPT_UNREAD = 0.5


class Concern(StrEnum):
    DESTRUCTIVE = "destructive"
    PLANTED = "planted-file"
    SENSITIVE = "sensitive"
    CONFIDENTIAL = "confidential"


# These hold all that the agent would be told, and not only the files.
ABOUT_OUTPUT = frozenset({Concern.SENSITIVE, Concern.CONFIDENTIAL})


@dataclass(frozen=True)
class Objection:
    """Why one change or, with no path, the whole result may not leave unasked."""

    path: str
    concern: Concern
    message: str


@dataclass(frozen=True)
class Shown:
    """What the people who approved the code saw. Nothing, if the policy approved it."""

    blocks: Sequence[Block] = ()
    findings: Sequence[Finding] = ()
    # They saw these findings on other code, and their standing approval covered this.
    is_other_code: bool = False


@dataclass(frozen=True)
class ResultJudgement:
    verdict: Verdict = Verdict.ALLOW
    objections: tuple[Objection, ...] = ()

    def with_output(self, held_kinds: Sequence[str], *, is_confidential: bool) -> Self:
        found = [Objection("", Concern.SENSITIVE, f"Prints {noun_for(k)}.") for k in held_kinds]
        if is_confidential:
            found.append(Objection("", Concern.CONFIDENTIAL, "The session is confidential."))
        verdict = Verdict.REVIEW if found and self.verdict is Verdict.ALLOW else self.verdict
        return replace(self, verdict=verdict, objections=(*found, *self.objections))


def judge_result(
    policy: Policy,
    before: Manifest,
    after: Manifest,
    shown: Shown,
    *,
    may_reach_a_folder: bool,
    has_succeeded: bool = True,
    masked_names: Mapping[str, str] | None = None,
) -> ResultJudgement:
    def named(path: str) -> str:
        return quote(literal((masked_names or {}).get(path, path)))

    changes = [each for each in after.changes_since(before) if each.entry.kind is Kind.FILE]
    rules = {
        Concern.DESTRUCTIVE: policy.verdict_for(Category.DESTRUCTIVE),
        Concern.PLANTED: policy.verdict_for_planted_files,
    }
    covered = covered_by(shown.findings)
    for change in changes if shown.is_other_code else ():
        if change.before and change.entry.size < change.before.size * LEAST_KEPT_UNREAD:
            covered[change.entry.path] = covered.get(change.entry.path, Harm.NONE) & ~Harm.CONTENT
    found = list(_uncovered(changes, covered, named, has_succeeded=has_succeeded))
    if may_reach_a_folder and changes:
        found += _planted(changes, before, shown.blocks, named)
    objections = tuple(each for each in found if rules[each.concern] is not Verdict.ALLOW)
    verdicts = {Verdict.ALLOW, *(rules[each.concern] for each in objections)}
    return ResultJudgement(max(verdicts, key=list(Verdict).index), objections)


def covered_by(findings: Sequence[Finding]) -> dict[str, Harm]:
    """By path, all that an approval lets the code do to a file of the user's."""
    covered: dict[str, Harm] = {}
    for finding in findings:
        for path in finding.paths:
            covered[path] = covered.get(path, Harm.NONE) | finding.harm
    return covered


def moves_in(changes: Sequence[Change]) -> dict[str, str]:
    """By its old path, where the run put the very bytes of a file that it deleted or replaced."""
    arrivals: dict[tuple[str, str], str] = {}
    for change in changes:
        entry = change.entry
        if change.kind is not ChangeKind.DELETED and not _keeps_its_bytes(change):
            arrivals[entry.sha256, ""] = entry.path
            arrivals[entry.sha256, posixpath.basename(entry.path)] = entry.path
    return {
        was.path: arrivals.get((was.sha256, posixpath.basename(was.path)), anywhere)
        for change in changes
        if (was := change.before) and not _keeps_its_bytes(change)
        if (anywhere := arrivals.get((was.sha256, "")))
    }


def _keeps_its_bytes(change: Change) -> bool:
    was = change.before
    return bool(was and change.kind is ChangeKind.CHANGED and was.sha256 == change.entry.sha256)


def _uncovered(
    changes: Sequence[Change],
    covered: dict[str, Harm],
    named: Callable[[str], str],
    *,
    has_succeeded: bool,
) -> Iterator[Objection]:
    moves = moves_in(changes)
    has_written = any(each.entry.size for each in changes if each.kind is not ChangeKind.DELETED)
    for change in changes:
        if not change.before or change.before.owner is not Owner.USER:
            continue
        path, (harm, verb) = change.entry.path, _harm_of(change)
        allowed, rest = covered.get(path, Harm.NONE), ""
        if not has_succeeded and Harm.DELETION not in allowed:
            # Code that stopped half-way may have left half a file.
            allowed &= ~Harm.CONTENT
        if Harm.REPACKING in allowed and has_succeeded and has_written:
            allowed |= Harm.DELETION
        if path in moves and harm is Harm.DELETION:
            verb, rest = "Moves", f" to {named(moves[path])}"
        if not allowed & (harm | Harm.MOVE if path in moves else harm):
            yield Objection(path, Concern.DESTRUCTIVE, f"{verb} your input {named(path)}{rest}.")


def _harm_of(change: Change) -> tuple[Harm, str]:
    if change.kind is ChangeKind.DELETED:
        return Harm.DELETION, "Deletes"
    if _keeps_its_bytes(change):
        return Harm.PERMISSIONS, "Changes the permissions of"
    return (Harm.CONTENT, "Overwrites") if change.entry.size else (Harm.EMPTYING, "Empties")


def _planted(
    changes: Sequence[Change],
    before: Manifest,
    blocks: Sequence[Block],
    named: Callable[[str], str],
) -> Iterator[Objection]:
    read = {
        (posixpath.normpath(block.filename), hashlib.sha256(block.code.encode()).hexdigest())
        for block in blocks
        if block.filename
    }
    own = OwnCode(before, changes)
    for change in changes:
        entry = change.entry
        is_unread = change.kind is not ChangeKind.DELETED and (entry.path, entry.sha256) not in read
        if is_unread and (why := why_planted(change, own)):
            yield Objection(entry.path, Concern.PLANTED, f"Plants {named(entry.path)}: {why}.")
