"""Holds a pack's events against its teams' tallies, to show that nothing was left out."""

from collections.abc import Sequence
from dataclasses import dataclass

from mayrun_verify import require
from mayrun_verify.claims import Scope
from mayrun_verify.packs.archive import Question
from mayrun_verify.packs.contents import Contents
from mayrun_verify.packs.tallies import NEVER, TALLY, Tally, is_current, is_needed
from mayrun_verify.receipt import Event


@dataclass(frozen=True)
class Tallied:
    """Of one team."""

    # Where the first tally that was counted again starts. None if none was.
    first: int | None
    # The tallies that covered all before them, in order.
    current: list[Event]

    def until(self, size: int) -> str:
        """The time up to which the record's first `size` events fix all that the team did.

        It is the last tally's, since an earlier one may be from a clock that was ahead.
        """
        return next((e.fields["at"] for e in reversed(self.current) if e.number <= size), "")


def check_tallies(
    contents: Contents, question: Question, team: int, busy: Sequence[int]
) -> Tallied:
    """`busy` is the first and last number at which a request of the period was open, if any was."""
    tallies = [each for each in contents.of_kind(TALLY) if each.fields["team"] == team]
    require(
        tallies and is_current(tallies[-1].fields), f"The last tally of team {team} is missing."
    )
    through, first = 0, None
    for event in tallies:
        data = event.data
        require(
            through == data["after"] <= data["through"] < event.number,
            f"The tally before the one in event {event.number} is missing.",
        )
        tally, through = Tally(through), data["through"]
        for kind, at, leaf_hash in contents.counted(team, tally.after, through):
            tally.add(kind, at, leaf_hash)
        days = f"{data['earliest'][:10]} to {data['latest'][:10]}"
        require(tally.rules == data["rules"], f"A change of rules or roles of {days} is left out.")
        if question.scope is not Scope.SEARCH and is_needed(
            data, question.since, question.until, busy
        ):
            require(
                tally.data(through) == data,
                f"An event of {days} is left out. The tally in event {event.number} counts "
                f"{data['events']:,}, and the pack has {tally.events:,}.",
            )
            first = tally.after if first is None else first
    late = next(contents.counted(team, tallies[-1].number, NEVER), None)
    require(not late, f"Team {team} has events after its last tally.")
    return Tallied(first, [each for each in tallies if is_current(each.fields)])
