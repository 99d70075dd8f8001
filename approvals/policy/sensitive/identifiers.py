"""National ids and bank accounts whose shape is enough to tell them."""

import re
from collections.abc import Iterator

from approvals.policy.sensitive import checks
from approvals.policy.sensitive.context import Context
from approvals.policy.sensitive.kinds import Hit, Kind
from approvals.policy.sensitive.labels import Topic
from approvals.policy.sensitive.text import Shape, Text

_DIGITS = Shape(
    r"(?:\b|_)[0-9]{3}[ -][0-9]{2}[ -][0-9]{4}(?:\b|_)"
    r"|\b[0-9]{2}-[0-9]{2}-[0-9]{2}[ ,/]+[0-9]{8}\b",
    r"""(?<![A-Za-z0-9]) (?<!\d[.-]) (?:
        (?P<ssn> \d{3}-\d\d-\d{4} | (?<![\d\[][ ]) (?<!\[) \d{3}[ ]\d\d[ ]\d{4} (?![ ]\d) )
      | (?P<sort_code> \d\d-\d\d-\d\d ) [ ,/]{1,3} (?P<account> \d{8} )
    ) (?![A-Za-z0-9]|[.-]\d)""",
)
_LETTERED = Shape(
    r"(?:\b|_)(?:[A-Za-z]{5}[0-9]{4}[A-Za-z]|[A-Za-z]{2}(?: ?[0-9]{2}){3} ?[A-Za-z])(?:\b|_)",
    r"""(?<![A-Za-z0-9]) (?:
        (?P<pan> [A-Za-z]{5}\d{4}[A-Za-z] ) | [A-Za-z]{2} (?:[ ]?\d\d){3} [ ]?[A-Za-z]
    ) (?![A-Za-z0-9])""",
)
# A bank's code and an account, as in an IBAN without its first four characters.
_WITH_BANK = Shape(r"\b[A-Z]{4}[0-9]{10,16}\b", r"\b[A-Z]{4}\d{10,16}\b")
_IBAN = Shape(
    r"(?:\b|_)(?:[A-Z]{2}|[g-z][a-z]|[a-f][g-z])[0-9]{2}(?:[A-Za-z0-9]{11}|(?:[ -]\w{4}){2}[ -]\w)"
    r"|(?i:iban)[^\n]{1,6}[a-f]{2}[0-9]{2}",
    r"""(?<![A-Za-z0-9]) (?:[A-Z]{2}|[a-z]{2})\d\d (?:
        [A-Za-z0-9]{11,30} | (?:[ -][A-Z0-9]{4}){2,7} (?:[ -][A-Z0-9]{1,3})?
      | (?:[ -][a-z0-9]{4}){2,7} (?:[ -][a-z0-9]{1,3})?
    ) (?![A-Za-z0-9])""",
)
# The letters that HMRC gives out, and the QQ of its examples.
_NINO = re.compile(r"(?!BG|GB|KN|NK|NT|TN|ZZ)(?:[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z]|QQ)\d{6}[A-D]")
_MAY_BE_DATE = re.compile(
    r"\d\d-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])|(?:0[1-9]|[12]\d|3[01])-(?:0[1-9]|1[0-2])-\d\d"
    r"|(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])-\d\d"
)
_GROUP_END = re.compile(r"[ -]|$")


def find(text: Text, context: Context, start: int, end: int) -> Iterator[Hit]:
    for match in _DIGITS.matches(text, start, end):
        yield from _of_digits(match, context)
    for match in _LETTERED.matches(text, start, end):
        compact = match[0].replace(" ", "").upper()
        if match["pan"]:
            valid, expected = checks.is_pan(compact) or compact == "ABCDE1234F", Topic.PAN
        else:
            valid, expected = _NINO.fullmatch(compact) is not None, Topic.NINO
        topic = context.topic_at(*match.span())
        if topic in (expected, Topic.NATIONAL_ID) or (
            valid and match[0].isupper() and topic is not Topic.ORDINARY
        ):
            yield Hit(*match.span(), Kind.NATIONAL_ID, compact)
    for match in _WITH_BANK.matches(text, start, end):
        if context.topic_at(*match.span()) is Topic.ACCOUNT:
            yield Hit(*match.span(), Kind.BANK_ACCOUNT, match[0])
    for match in _IBAN.matches(text, start, end):
        yield from _iban(match, context)


def _of_digits(match: re.Match[str], context: Context) -> Iterator[Hit]:
    if match["ssn"]:
        digits = checks.digits_of(match[0])
        if checks.is_ssn(digits) and context.topic_at(*match.span()) is not Topic.ORDINARY:
            yield Hit(*match.span(), Kind.NATIONAL_ID, digits)
    elif not _MAY_BE_DATE.fullmatch(match["sort_code"]) or context.topic_at(
        *match.span("sort_code")
    ) in (Topic.SORT_CODE, Topic.ACCOUNT):
        for part in ("sort_code", "account"):
            value = checks.digits_of(match[part]).lstrip("0")
            yield Hit(*match.span(part), Kind.BANK_ACCOUNT, value)


def _iban(match: re.Match[str], context: Context) -> Iterator[Hit]:
    start, written = match.start(), match[0]
    # The last groups may be words or numbers that follow it.
    for gap in reversed(list(_GROUP_END.finditer(written, 15))):
        compact = written[: gap.start()].replace(" ", "").replace("-", "").upper()
        if checks.is_iban(compact):
            yield Hit(start, start + gap.start(), Kind.BANK_ACCOUNT, compact)
            return
    if context.topic_at(*match.span()) is Topic.ACCOUNT:
        yield Hit(*match.span(), Kind.BANK_ACCOUNT, written.replace(" ", "").upper())
