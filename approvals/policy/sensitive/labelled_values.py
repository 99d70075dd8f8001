"""Whether what stands under a label is the value that the label promises."""

import re
from collections.abc import Callable
from itertools import pairwise

from approvals.policy.sensitive import checks
from approvals.policy.sensitive.kinds import Hit, Kind
from approvals.policy.sensitive.labels import SECRETS, Label, Topic, label_of
from approvals.policy.sensitive.text import BLANK, LONGEST, SHORTEST

# The ending is a float column's, or a phone's extension.
_NUMBER = re.compile(
    r"([0-9]{1,31}$|\+?\(?[0-9][0-9 ()./-]{0,30}?)(?:\.0+| ?(?:x|ext\.? ?)[0-9]{1,6})?"
)
_DATE_OR_FLOAT = re.compile(
    r"(?:19|20)\d\d([-/.])[01]?\d\1[0-3]?\d(?: .*)?|[0-3]?\d([-/.])[0-3]?\d\2(?:19|20)\d\d(?: .*)?"
    r"|[^.]*\.\d+(?: [^.]*)?"
)
_NO_VALUE = re.compile(
    "none|null|nil|nan|nat|n/a|true|false|yes|str|string|int|bool|bytes|object|float(64)?|int64"
    "|[if]64|category|text|varchar|any|optional|required|redacted|hidden|masked|undefined|unknown"
    "|empty|missing|unset|set|secretstr",
    re.IGNORECASE,
)
_STAND_IN = re.compile(
    r"""[\W_]* | [xX*.•-]+ | .*(?:\*{4}|x{8}|X{8}).* | [\w-]{0,8}(?:\.\.\.|…)       # blanked out
    | <.*> | \[[A-Za-z_ ]*\]+ | (?i:your|insert|enter|replace)[-_ ].*                # to fill in
    | [\w :/@.-]*\{[\w.\[\]'"() ]*\}[\w{} :/@.-]* | (?:[ :/@]*%(?:\(\w+\))?s)+\W*   # templates
    | \{\{.* | %\w+% | \$[A-Z_]+ | \$[a-z_]+ | \$[({].*
    | [0-9]{1,3} | [0-9]+\.[0-9]+                                                   # counts
    | (?:~|\.{1,2})?/[a-z_.][\w.-]*(?:/[\w.-]+)* | https?://.*                      # places
    | [\w/-]+\.(?:pem|key|json|txt|env)
    """,
    re.VERBOSE,
)
_SETTING = re.compile(r"[A-Z]+(?:_[A-Z]+)+")
_SENTENCE = re.compile(r" .*|[A-Z][a-z]* [a-z].*|.*[.:] ?|.*(?i:password).*")
_NAME = re.compile(r"[A-Za-z_ -]+")
_TOKEN = re.compile(r"[\w+/=.~:-]{16,}", re.ASCII)
_LONG_RUN = re.compile(r"[A-Za-z0-9]{10,}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEX = re.compile(r"[0-9a-f-]+", re.IGNORECASE)


def read(label: Label, start: int, written: str) -> Hit | None:
    if label.topic in SECRETS:
        if is_secret(label, written):
            return Hit(start, start + len(written), Kind.SECRET, written)
        return None
    reader = _READERS.get(label.topic)
    if reader is None or len(written) - written.count(" ") < _FEWEST_DIGITS.get(label.topic, 7):
        return None
    match = _NUMBER.fullmatch(written)
    if match is None:
        return None
    number = match[1]
    if not number.isdigit():
        dialled = label.topic is Topic.PHONE and label.firm and len(number) > 10 and "+" in number
        if _DATE_OR_FLOAT.fullmatch(number) and not dialled:
            return None
    digits = checks.digits_of(number)
    found = reader(number, digits, label.firm) if digits.strip("0") else None
    return None if found is None else Hit(start, start + len(number), *found)


def is_secret(label: Label, value: str) -> bool:
    if not SHORTEST <= len(value) <= LONGEST or BLANK in value:
        return False
    if not label.firm:
        if label.topic is Topic.KEY and _HEX.fullmatch(value):
            return False
        return looks_random(value) and not is_stand_in(value)
    if _NO_VALUE.fullmatch(value) or _SETTING.fullmatch(value) or is_stand_in(value):
        return False
    if _NAME.fullmatch(value) and (named := label_of(value)) and named.topic in SECRETS:
        # "OPENAI_API_KEY" says where the secret is. "mypassword" is one.
        if label.topic is not Topic.PASSWORD or not value.isalpha() or len(value) < 4:
            return label.topic is Topic.TOKEN and "-" in value
        return value.lower() not in ("password", "passwd")
    if label.topic is Topic.PASSWORD:
        return " " not in value or not _SENTENCE.fullmatch(value[:200])
    return len(value) >= 6 and " " not in value


def is_stand_in(value: str) -> bool:
    """Such as `****`, `${PASSWORD}`, `<your key>`, or the path of a file."""
    return _STAND_IN.fullmatch(value[:200]) is not None


def looks_random(value: str) -> bool:
    """As a generated key does, and no word, path or name of a variable."""
    if not _TOKEN.fullmatch(value):
        return False
    if _UUID.fullmatch(value):
        return True
    sample = "".join(_LONG_RUN.findall(value[:200])) or (value if value.lower() != value else "")
    if _HEX.fullmatch(sample):
        return len(sample) >= 16 and not sample.isdigit()
    capitals, small = sum(map(str.isupper, value[:200])), sum(map(str.islower, value[:200]))
    if capitals + small >= 20 and 3 * min(capitals, small) >= capitals + small:
        return True
    sorts = [c.isdigit() + 2 * c.isupper() for c in sample if c.isalnum()]
    # A capital before a small letter is how words begin, so it is no sign of chance.
    changes = sum(a != b and (a, b) != (2, 0) for a, b in pairwise(sorts))
    return changes >= (max(3, len(sorts) / 8) if 1 in sorts else max(4, len(sorts) / 5))


_Found = tuple[Kind, str] | None


def _card(number: str, digits: str, firm: bool) -> _Found:
    # Under "card number", one with a typing error is still someone's card.
    if 12 <= len(digits) <= 19 and (firm or (digits[0] != "1" and checks.passes_luhn(digits))):
        return Kind.CARD, digits
    return None


def _card_code(number: str, digits: str, firm: bool) -> _Found:
    return (Kind.CARD, digits) if number.isdigit() and len(digits) in (3, 4) else None


def _account(number: str, digits: str, firm: bool) -> _Found:
    if (5 if firm else 8) <= len(digits) <= 20 and number[0].isdigit():
        # pandas drops the zeros in front.
        return Kind.BANK_ACCOUNT, digits.lstrip("0")
    return None


def _sort_code(number: str, digits: str, firm: bool) -> _Found:
    return (Kind.BANK_ACCOUNT, digits.lstrip("0")) if len(digits) in (5, 6, 14) else None


def _ssn(number: str, digits: str, firm: bool) -> _Found:
    if checks.is_ssn(digits) or (firm and (7 if number.isdigit() else 9) <= len(digits) <= 9):
        return Kind.NATIONAL_ID, digits.zfill(9)
    return None


def _aadhaar(number: str, digits: str, firm: bool) -> _Found:
    if len(digits) == 12 and (firm or checks.is_aadhaar(digits)):
        return Kind.NATIONAL_ID, digits
    return None


def _nhs(number: str, digits: str, firm: bool) -> _Found:
    if len(digits) == 10 and (firm or checks.is_nhs_number(digits)):
        return Kind.NATIONAL_ID, digits
    return None


def _national_id(number: str, digits: str, firm: bool) -> _Found:
    return (Kind.NATIONAL_ID, digits.zfill(9)) if (7 if firm else 9) <= len(digits) <= 18 else None


def _phone(number: str, digits: str, firm: bool) -> _Found:
    if not 7 <= len(digits) <= 15:
        return None
    national = checks.national_phone(digits)
    if number[0] == "+":
        return Kind.PHONE, checks.international_phone(digits, "") or national
    # Bare digits that begin with 1 are more often a time.
    is_whole = len(national) == 10 and national[0] != "1"
    is_dialled = len(digits) >= 9 and (digits[0] == "0" or not number.isdigit())
    return (Kind.PHONE, national) if firm or is_whole or is_dialled else None


_READERS: dict[Topic, Callable[[str, str, bool], _Found]] = {
    Topic.CARD: _card,
    Topic.PAN: _card,
    Topic.CARD_CODE: _card_code,
    Topic.ACCOUNT: _account,
    Topic.SORT_CODE: _sort_code,
    Topic.SSN: _ssn,
    Topic.AADHAAR: _aadhaar,
    Topic.NHS: _nhs,
    Topic.NATIONAL_ID: _national_id,
    Topic.PHONE: _phone,
}
_FEWEST_DIGITS = {Topic.CARD_CODE: 3, Topic.ACCOUNT: 5, Topic.SORT_CODE: 5, Topic.CARD: 12}
READABLE = SECRETS | frozenset(_READERS)
