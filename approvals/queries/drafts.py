"""What the agent would be told of a run: its output, notices and file names, with values masked."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from approvals.attributions import nameless
from approvals.file_api.replies import Replied
from approvals.models import Request
from approvals.policy.rules import Treatment
from approvals.policy.sensitive.kinds import CONTACTS
from approvals.policy.sensitive.masking import Piece, Value, joined, values_in, without_loose_end
from approvals.policy.sensitive.readable import readable
from approvals.queries.masks import Mask, for_ends
from approvals.text import storable
from sandbox.jobs import Outcome

VERSION = 1
NOTICES_LENGTH = 4_000


class Mark(NamedTuple):
    """A sensitive value in a draft."""

    # The position of its line, or the path whose name holds it.
    place: int | str
    kind: str
    placeholder: str
    treatment: Treatment


@dataclass(frozen=True)
class Draft:
    # The output, then the notices. A value that is held is here in clear.
    text: str
    # By path, each name that holds a masked value.
    names: Mapping[str, str]
    marks: Sequence[Mark]

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        marks = [
            Mark(place, kind, tag, Treatment(how)) for place, kind, tag, how in stored["marks"]
        ]
        return cls(stored["text"], stored["names"], marks)

    def to_json(self) -> dict[str, Any]:
        marks = [[*mark[:-1], mark.treatment.value] for mark in self.marks]
        return {"version": VERSION, "text": self.text, "names": dict(self.names), "marks": marks}

    @property
    def lines(self) -> list[str]:
        return self.text.removesuffix("\n").split("\n") if self.text else []

    @property
    def held_kinds(self) -> list[str]:
        return sorted(self.counts(Treatment.HOLD))

    @property
    def contacts_in_clear(self) -> list[str]:
        in_clear = (each for each in self.marks if each.treatment is not Treatment.MASK)
        return sorted({each.placeholder for each in in_clear if each.kind in CONTACTS})

    def counts(self, *treatments: Treatment) -> dict[str, int]:
        """By kind, how many different values are treated so."""
        values = {
            each.placeholder: each.kind for each in self.marks if each.treatment in treatments
        }
        return dict(Counter(values.values()))

    def without(self, struck: Collection[int], *, paths: Collection[str]) -> "Draft":
        """What is left once these lines are struck, and only these paths are kept."""
        names = {path: name for path, name in self.names.items() if path in paths}
        marks = [
            each
            for each in self.marks
            if (each.place in paths if isinstance(each.place, str) else each.place not in struck)
        ]
        text = "".join(_unstruck(self.lines, struck)) if struck else self.text
        return Draft(text, names, marks)


def draft_of(
    request: Request, mask: Mask, outcome: Outcome, paths: Sequence[str], room: int
) -> Draft:
    """Output is made readable, then values are found, and only then is it cut to fit `room`."""
    masker = mask.knowing(request).masker
    notices = masker.ends(storable(nameless("\n".join(outcome.notices))), NOTICES_LENGTH)
    if notices:
        room -= sum(len(joined(notices, hides)) for hides in (_always, _never)) + 1
    if isinstance(outcome, Replied):
        printed = list(outcome.pieces)
    else:
        output = readable(outcome.output).output
        printed = for_ends(masker, outcome.output, output, room).of_output(output, room)
    if outcome.exit_code is None:
        printed = without_loose_end(printed)
    if printed and notices and not joined(printed[-1:], _never).endswith("\n"):
        printed.append("\n")
    named = dict(zip(paths, masker.each(paths), strict=True))
    text = [*printed, *notices]
    treat = _treatments(mask, values_in([*text, *(p for name in named.values() for p in name)]))

    def hides(value: Value) -> bool:
        return treat(value) is Treatment.MASK

    places: list[tuple[int | str, Value]] = [*_with_lines(text)]
    places += [(path, value) for path, name in named.items() for value in values_in(name)]
    return Draft(
        storable(joined(text, hides)),
        {
            path: joined(name, hides).replace("\0", "\n")
            for path, name in named.items()
            if any(map(hides, values_in(name)))
        },
        [Mark(place, value.kind, value.placeholder, treat(value)) for place, value in places],
    )


def _treatments(mask: Mask, values: Sequence[Value]) -> Callable[[Value], Treatment]:
    """New contact details pass all together or not at all, so a list uses up no allowance."""
    policy, allowed = mask.policy, set()
    guarded = {kind for kind in CONTACTS if policy.treatment_of(kind) is not Treatment.PASS}
    if contacts := {each.placeholder for each in values if each.kind in guarded}:
        earlier = {each for each in mask.contacts if each[1:].partition(":")[0] in guarded}
        allowed = (
            earlier | contacts if len(earlier | contacts) <= policy.contact_allowance else earlier
        )
    return lambda value: (
        Treatment.PASS if value.placeholder in allowed else policy.treatment_of(value.kind)
    )


def _with_lines(pieces: Iterable[Piece]) -> Iterator[tuple[int, Value]]:
    line = 0
    for piece in pieces:
        if isinstance(piece, Value):
            yield line, piece
        line += (piece if isinstance(piece, str) else piece.text).count("\n")


def _unstruck(lines: Sequence[str], struck: Collection[int]) -> Iterator[str]:
    """It does not say how many went, since code could choose that number."""
    for index, line in enumerate(lines):
        if index not in struck:
            yield f"{line}\n"
        elif index - 1 not in struck:
            yield "[struck by a reviewer]\n"


def _always(value: Value) -> bool:
    return True


def _never(value: Value) -> bool:
    return False
