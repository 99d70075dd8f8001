"""What a row says of its request: the task, what is at stake, and the line that matters most.

One rendering serves every viewer, so it is masked as for someone who need not decide.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.utils.safestring import SafeString

from approvals.models import Request, Status
from approvals.policy.findings import Category, Finding, Harm
from approvals.policy.results import Concern, Objection
from approvals.policy.sensitive.masking import Piece, joined, values_in
from approvals.queries.masks import Mask
from console.pages import gravity
from console.pages.gravity import Gravity
from console.pages.listing import length_of, marked_up
from console.pages.operation_view import shown_operation
from console.templatetags.mayrun import category_label

# In characters. It is more than a row has room for.
SHOWN_LENGTH = 160
# A line can be masked only with the rest of its block, so none is quoted from a longer one.
QUOTED_BLOCK_LENGTH = 50_000
# Of all the blocks in which a finding's targets are looked for.
SCANNED_LENGTH = QUOTED_BLOCK_LENGTH
LINES_JOINED = 6
NAMED = 2

# The worst first.
_VERBS = {
    Harm.DELETION: ("Deletes", "May delete"),
    Harm.EMPTYING: ("Empties", "May empty"),
    Harm.REPACKING: ("Replaces", "May replace"),
    Harm.CONTENT: ("Changes", "May change"),
    Harm.MOVE: ("Moves", "May move"),
    Harm.NONE: ("Changes the details of", "May change the details of"),
}
_IS_UNSURE = re.compile(r"^May |, line \d+: may ")
_QUOTED = re.compile(r"`([^`]+)`")
_SAYS_LITTLE = re.compile(r"\s*($|#|import\s|from\s)")
_GOES_ON = ("(", "[", "{", ",", "\\")
_IN_THE_FOLDER = " in the user's folder"


@dataclass(frozen=True)
class Stake:
    gravity: Gravity
    words: str
    # The category or concern, where the words do not say it.
    kind: str = ""


class Gist:
    def __init__(self, request: Request, mask: Mask, *, has_work_dir: bool) -> None:
        self._request, self._mask, self._has_work_dir = request, mask, has_work_dir
        self._pieces: dict[int, list[Piece]] = {}

    @cached_property
    def task(self) -> str:
        task = _on_one_line(self._mask.words(self._request.task))
        return "" if task == self._request.session.title else task

    @cached_property
    def stakes(self) -> list[Stake]:
        """One of each kind, the worst first. At the second gate, only what that is about."""
        held = getattr(self._request, "held_result", None)
        found = list(self._of_result(held.objections)) if held else []
        if self._request.status != Status.AWAITING_RELEASE:
            # What a run did says more than what it might have done.
            known = {each.kind for each in found if each.kind}
            found += [each for each in self._of_code() if each.kind not in known]
        return sorted(found, key=lambda each: each.gravity)

    @property
    def is_flagged(self) -> bool:
        return bool(self._findings)

    @cached_property
    def line(self) -> SafeString | None:
        """That of the worst finding or, with none, the first that does something."""
        if operation := shown_operation(self._request, self._mask):
            return marked_up(operation.title[:SHOWN_LENGTH])
        blocks = self._request.revision.blocks
        index, number = (
            (self._findings[0].block, self._findings[0].line) if self._findings else (0, 0)
        )
        if index >= len(blocks) or len(blocks[index].code) > QUOTED_BLOCK_LENGTH:
            return None
        lines = joined(self._pieces_of(index), self._mask.hides_in_words).split("\n")
        telling = (n for n, text in enumerate(lines, 1) if not _SAYS_LITTLE.match(text))
        start = min(number or next(telling, 1), len(lines)) - 1
        statement = ""
        for text in lines[start : start + LINES_JOINED]:
            is_inside = statement.endswith(("(", "[", "{"))
            statement += ("" if is_inside else " ") + text.strip(" \t\r")
            if not statement.endswith(_GOES_ON):
                break
        # Only plain spaces go: any other blank is shown for what it is.
        return marked_up(re.sub(r"[ \t]+", " ", statement).strip(" ")[:SHOWN_LENGTH])

    @cached_property
    def _findings(self) -> list[Finding]:
        verdict = self._request.verdict
        return sorted(verdict.findings if verdict else (), key=_worst_first)

    def _may_scan(self, index: int) -> bool:
        blocks = self._request.revision.blocks
        return length_of(blocks[each] for each in {*self._pieces, index}) <= SCANNED_LENGTH

    def _pieces_of(self, index: int) -> list[Piece]:
        if index not in self._pieces:
            code = self._request.revision.blocks[index].code
            self._pieces[index] = self._mask.masker.pieces(code)
        return self._pieces[index]

    def _of_code(self) -> Iterator[Stake]:
        verdict = self._request.verdict
        if verdict is None or self._request.is_file_operation:
            return
        if verdict.self_test.profile.profile.has_no_walls:
            yield Stake(Gravity.NO_SANDBOX, "No sandbox")
        if verdict.network:
            yield Stake(Gravity.GRANT, f"Grant: {_some(self._mask.names(verdict.network))}")
        for category in verdict.categories:
            if category is not Category.NETWORK or not verdict.network:
                yield self._of_findings([f for f in self._findings if f.category is category])

    def _of_findings(self, findings: list[Finding]) -> Stake:
        """They are of one category, the worst first."""
        worst = findings[0]
        rank, label = gravity.of_finding(worst), category_label(worst.category)
        alike = [each for each in findings if gravity.of_finding(each) is rank]
        if worst.paths:
            return Stake(rank, self._harm([f for f in alike if _verb(f) == _verb(worst)]), label)
        if worst.category is Category.DESTRUCTIVE:
            return Stake(rank, _plain(self._mask.words(worst.message)), label)
        targets = dict.fromkeys(target for each in alike for target in self._targets(each))
        return Stake(rank, f"{label}: {_some(list(targets))}" if targets else label)

    def _harm(self, findings: list[Finding]) -> str:
        paths = list(dict.fromkeys(path for each in findings for path in each.paths))
        names = _some(self._mask.names(paths[:NAMED]), len(paths))
        if self._has_work_dir:
            return f"{_verb(findings[0])} {names}{_IN_THE_FOLDER}"
        return f"{_verb(findings[0])} the input{'s' * (len(paths) > 1)} {names}"

    def _targets(self, finding: Finding) -> Iterator[str]:
        """If only a run could tell them, or the code is too long, what the finding names."""
        targets = [each for each in finding.targets or () if each != "*"]
        if not targets or not self._may_scan(finding.block):
            yield from _QUOTED.findall(self._mask.words(finding.message))[:1]
            return
        # A password is known by the code around it. A host's name has been put in lower case.
        pieces = self._pieces_of(finding.block)
        hidden = filter(self._mask.hides_in_words, values_in(pieces))
        for value in sorted(set(hidden), key=lambda each: -len(each.text)):
            spelt = re.compile(re.escape(value.text), re.IGNORECASE)
            targets = [value.placeholder.join(spelt.split(each)) for each in targets]
        shown = joined(pieces, self._mask.hides_in_words)
        yield from (each if each in shown else self._mask.words(each) for each in targets)

    def _of_result(self, objections: list[Objection]) -> Iterator[Stake]:
        for concern in dict.fromkeys(each.concern for each in objections):
            found = [each for each in objections if each.concern is concern]
            worst = min(found, key=gravity.of_objection)
            rank, label = gravity.of_objection(worst), category_label(concern)
            if concern is Concern.CONFIDENTIAL:
                yield Stake(rank, label)
                continue
            words = _plain(self._mask.data(worst.message))
            if concern is Concern.DESTRUCTIVE and self._has_work_dir:
                words = words.replace("the input ", "", 1) + _IN_THE_FOLDER
            more = f", and {len(found) - 1:,} more" if len(found) > 1 else ""
            yield Stake(rank, words + more, label)


def _worst_first(finding: Finding) -> tuple[object, ...]:
    return gravity.of_finding(finding), -finding.harm, not finding.targets, finding


def _verb(finding: Finding) -> str:
    surely, perhaps = next(verbs for harm, verbs in _VERBS.items() if harm in finding.harm)
    return perhaps if _IS_UNSURE.search(finding.message) else surely


def _some(names: Sequence[str], total: int = 0) -> str:
    rest = (total or len(names)) - NAMED
    shown = ", ".join(map(_on_one_line, names[:NAMED]))
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def _plain(message: str) -> str:
    return message.replace("your input", "the input", 1).replace("`", "").removesuffix(".")


def _on_one_line(text: str) -> str:
    return " ".join(text.split())[:SHOWN_LENGTH]
