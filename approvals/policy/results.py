"""The second gate: judges what a run really did to the workspace."""

import hashlib
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from approvals.policy.findings import Category, Finding, Harm
from approvals.policy.patterns import literal, quote
from approvals.policy.planted import OwnCode, why_planted
from approvals.policy.rules import Policy, Verdict
from sandbox.blocks import Block
from sandbox.manifest import Change, ChangeKind, Kind, Manifest, Owner


class Concern(StrEnum):
    DESTRUCTIVE = "destructive"
    PLANTED = "planted-file"


@dataclass(frozen=True)
class Objection:
    """Why one change may not leave unasked."""

    path: str
    concern: Concern
    message: str


@dataclass(frozen=True)
class Shown:
    """What the people who approved the code saw. Nothing, if the policy approved it."""

    blocks: Sequence[Block] = ()
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class ResultJudgement:
    verdict: Verdict = Verdict.ALLOW
    objections: tuple[Objection, ...] = ()


def judge_result(
    policy: Policy, before: Manifest, after: Manifest, shown: Shown, *, may_reach_a_folder: bool
) -> ResultJudgement:
    changes = [each for each in after.changes_since(before) if each.entry.kind is Kind.FILE]
    rules = {
        Concern.DESTRUCTIVE: policy.verdict_for(Category.DESTRUCTIVE),
        Concern.PLANTED: policy.verdict_for_planted_files,
    }
    found = list(_uncovered(changes, covered_by(shown.findings)))
    if may_reach_a_folder and changes:
        found += _planted(changes, before, shown.blocks)
    objections = tuple(each for each in found if rules[each.concern] is not Verdict.ALLOW)
    verdicts = {Verdict.ALLOW, *(rules[each.concern] for each in objections)}
    return ResultJudgement(max(verdicts, key=list(Verdict).index), objections)


def covered_by(findings: Sequence[Finding]) -> dict[str, Harm]:
    """By path, the most that an approval lets the code do to a file of the user's."""
    by_harm = sorted(findings, key=lambda finding: finding.harm)
    return {path: finding.harm for finding in by_harm for path in finding.paths}


def _uncovered(changes: Sequence[Change], covered: dict[str, Harm]) -> Iterator[Objection]:
    for change in changes:
        if change.before and change.before.owner is Owner.USER:
            path, (harm, verb) = change.entry.path, _harm_of(change)
            if harm > covered.get(path, Harm.NONE):
                yield Objection(path, Concern.DESTRUCTIVE, f"{verb} your input {_named(path)}.")


def _harm_of(change: Change) -> tuple[Harm, str]:
    if change.kind is ChangeKind.DELETED:
        return Harm.DELETION, "Deletes"
    if change.before and change.before.sha256 == change.entry.sha256:
        return Harm.PERMISSIONS, "Changes the permissions of"
    return Harm.CONTENT, "Overwrites" if change.entry.size else "Empties"


def _planted(
    changes: Sequence[Change], before: Manifest, blocks: Sequence[Block]
) -> Iterator[Objection]:
    read = {
        (posixpath.normpath(block.filename), hashlib.sha256(block.code.encode()).hexdigest())
        for block in blocks
        if block.filename
    }
    own = OwnCode.of(before)
    for change in changes:
        entry = change.entry
        is_unread = change.kind is not ChangeKind.DELETED and (entry.path, entry.sha256) not in read
        if is_unread and (why := why_planted(change, own)):
            yield Objection(entry.path, Concern.PLANTED, f"Plants {_named(entry.path)}: {why}.")


def _named(path: str) -> str:
    return quote(literal(path))
