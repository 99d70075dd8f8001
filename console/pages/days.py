"""Days, months, quarters and years, as people write them and as pages name them."""

import re
from calendar import monthrange
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from django.utils.dates import MONTHS

from approvals.errors import Invalid

_MONTHS = {number: str(name) for number, name in MONTHS.items()}
_YEAR, _SMALL, _NAME = r"(?P<year>\d{4})", r"\d{1,2}", r"(?P<name>[a-z]{3,9})"
_DAY = rf"(?P<day>{_SMALL})(?:st|nd|rd|th)?"
# Whatever stood between the parts is one space by now.
_FORMS = [
    re.compile(form, re.ASCII)
    for form in (
        rf"{_YEAR}(?: (?P<month>{_SMALL})(?: {_DAY}(?:[t ]00:00(?::00)?z?)?)?)?",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_YEAR} ?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4]) {_YEAR}",
        rf"(?:{_DAY} ?)?{_NAME} ?{_YEAR}",
        rf"{_NAME} {_DAY} {_YEAR}",
        rf"{_YEAR} {_NAME}(?: {_DAY})?",
        rf"(?P<one>{_SMALL}) (?P<other>{_SMALL}) {_YEAR}",
    )
]


@dataclass(frozen=True)
class Days:
    first: date
    last: date

    @classmethod
    def months(cls, year: int, month: int, count: int = 1) -> "Days":
        end = month + count - 1
        return cls(date(year, month, 1), date(year, end, monthrange(year, end)[1]))

    @classmethod
    def around(cls, day: date, months: int) -> "Days":
        """The month, the quarter or the year that has this day."""
        return cls.months(day.year, day.month - (day.month - 1) % months, months)

    @classmethod
    def latest(cls, today: date, months: int, count: int) -> list["Days"]:
        """This month, quarter or year, and those before it."""
        found = [cls.around(today, months)]
        while len(found) < count:
            found.append(cls.around(found[-1].first - timedelta(days=1), months))
        return found

    @property
    def name(self) -> str:
        """`read` takes that of a day, a month, a quarter or a year."""
        first = self.first
        whole = {
            Days(first, first): in_words(first),
            Days.around(first, 1): f"{_MONTHS[first.month]} {first.year}",
            Days.around(first, 3): f"Q{(first.month + 2) // 3} {first.year}",
            Days.around(first, 12): str(first.year),
        }
        return whole.get(self, f"{in_words(first)} to {in_words(self.last)}")


def in_words(day: date) -> str:
    return f"{day.day} {_MONTHS[day.month]} {day.year}"


def read(typed: str) -> Days:
    """It never guesses, since a wrong guess would be a search of other days."""
    text = re.sub(r"[\s,./-]+", " ", typed.lower()).strip()
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    parts = {name: part for name, part in match.groupdict().items() if part} if match else {}
    if name := parts.pop("name", ""):
        month = next((n for n, full in _MONTHS.items() if full.lower().startswith(name)), None)
        parts = parts | {"month": str(month)} if month else {}
    if not parts:
        raise Invalid("Write a day with its whole year, such as 2026-03-01 or 1 March 2026.")
    readings = _readings(**{name: int(part) for name, part in parts.items()})
    if not readings:
        raise Invalid(f"The calendar has no {typed}. Write the day as year-month-day.")
    if len(readings) > 1:
        one, other = sorted(each.first for each in readings)
        raise Invalid(
            f"{typed} can mean {in_words(one)} or {in_words(other)}. Write {one} or {other}."
        )
    return readings.pop()


def _readings(year: int, **parts: int) -> set[Days]:
    found = set()
    if "one" in parts:
        one, other = parts["one"], parts["other"]
        return _readings(year, month=one, day=other) | _readings(year, month=other, day=one)
    with suppress(ValueError):
        if "day" in parts:
            day = date(year, parts["month"], parts["day"])
            found.add(Days(day, day))
        elif "month" in parts:
            found.add(Days.months(year, parts["month"]))
        elif "quarter" in parts:
            found.add(Days.months(year, 3 * parts["quarter"] - 2, 3))
        else:
            found.add(Days.months(year, 1, 12))
    return found
