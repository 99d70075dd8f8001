"""What a report says besides its requests, and how it tells the time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, tzinfo
from functools import cached_property
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from mayrun_verify.receipt import Event

# `strftime` would follow the reader's locale.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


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
    # The ids of unlisted requests that may have had the file.
    unchecked: Sequence[str] = ()
    # Events about teams, policies, profiles, people, tokens and datasets, from the start, in order.
    rules: Sequence[Event] = ()

    @cached_property
    def shown_zone(self) -> tzinfo:
        """UTC if this machine does not know the zone. Windows has no list of its own."""
        try:
            return ZoneInfo(self.zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            return UTC

    @property
    def period(self) -> str:
        since = self.since and self._edge(self.since, time.min)
        until = self.until and self._edge(self.until, time(23, 59, 59))
        if since and until:
            return since if since == until else f"{since} to {until}"
        if since or until:
            return f"From {since}" if since else f"Up to {until}"
        return "All of the record"

    def day(self, moment: datetime | str) -> str:
        local = self._local(moment)
        return f"{local.day} {_MONTHS[local.month - 1]} {local.year}"

    def clock(self, moment: datetime | str) -> str:
        return self._local(moment).time().isoformat("seconds")

    def when(self, moment: datetime | str) -> str:
        return f"{self.day(moment)}, {self.clock(moment)}"

    def _edge(self, moment: datetime, of_a_day: time) -> str:
        is_whole_day = self.clock(moment) == of_a_day.isoformat()
        return self.day(moment) if is_whole_day else self.when(moment)

    def _local(self, moment: datetime | str) -> datetime:
        moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        try:
            return moment.astimezone(self.shown_zone)
        except OverflowError:  # A period can end with the year 9999.
            return moment
