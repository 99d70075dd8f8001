"""A pack's report: one HTML page for someone who has never seen Mayrun."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from html import escape

from mayrun_verify.receipt import Event


@dataclass(frozen=True, kw_only=True)
class About:
    teams: Sequence[str]
    # The period includes both ends.
    since: datetime | None
    until: datetime | None
    # The time zone in which the days were chosen.
    zone: str
    # What was typed, by the filter's name.
    search: Mapping[str, str] = field(default_factory=dict)
    made_by: str
    made_at: datetime
    key: str
    proves: Sequence[str]
    does_not_prove: Sequence[str]
    # What the verifier found. Empty if the console wrote the report.
    checked: Sequence[str] = ()
    file: str = ""
    # Events about teams, policies, profiles, people, tokens and datasets, from the start, in order.
    rules: Sequence[Event] = ()


class Report:
    def __init__(self) -> None:
        self._outcomes = Counter[str]()

    def add(self, row: Mapping[str, str]) -> None:
        self._outcomes[row["status"]] += 1

    def chunks(self, about: About) -> Iterator[str]:
        yield f"<!doctype html><title>Evidence pack</title><h1>{escape(', '.join(about.teams))}</h1>"
        yield from (f"<p>{escape(name)}: {count:,}" for name, count in self._outcomes.items())
