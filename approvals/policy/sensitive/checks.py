"""Whether digits can be a card, an id or a phone number.

The libraries load on first use. They take a tenth of a second, and most outputs need neither.
"""

import re
import string
from functools import cache

# The issuers' first digits, and how many digits follow them.
_ISSUED = re.compile(
    r"""
      4 (\d{12} | \d{15} | \d{18})                                  # Visa
    | (5[1-5]\d\d | 222[1-9] | 22[3-9]\d | 2[3-6]\d\d | 27[01]\d | 2720) \d{12}   # Mastercard
    | 3[47] \d{13}                                                  # American Express
    | (30[0-59] | 3[689]\d) (\d{11} | \d{13})                       # Diners Club
    | 35 \d{14} | (2131 | 1800) \d{11}                              # JCB, and RuPay with it
    | (6011 | 64[4-9]\d | 65\d\d | 62\d\d | 81[0-7]\d) \d{12,15}    # Discover, UnionPay
    | (60 | 81 | 82) \d{14}                                         # RuPay
    | (50 | 5[6-8] | 6[1346-9]) \d{14}                              # Maestro, RuPay's 508
    | (5018 | 5020 | 5038 | 5893 | 6304 | 6759 | 676[1-3]) \d{8,15} # Maestro's other lengths
    | 220[0-4] \d{12}                                               # Mir
    """,
    re.VERBOSE,
)
_NOT_DIGIT = re.compile("[^0-9]")
_AS_NUMBERS = {ord(letter): str(int(letter, 36)) for letter in string.ascii_uppercase}
# The US, the UK and India, whose numbers have ten digits after these.
HOME_CODES = ("1", "44", "91")
_USES = (
    *("fixed_line", "mobile", "toll_free", "premium_rate", "shared_cost", "personal_number"),
    *("voip", "pager", "uan", "voicemail"),
)


def digits_of(written: str) -> str:
    return written if written.isdigit() else _NOT_DIGIT.sub("", written)


def passes_luhn(digits: str) -> bool:
    from stdnum import luhn

    return luhn.is_valid(digits)


def is_card(digits: str) -> bool:
    return _ISSUED.fullmatch(digits) is not None and passes_luhn(digits)


def is_aadhaar(digits: str) -> bool:
    from stdnum.in_ import aadhaar

    return aadhaar.is_valid(digits)


def is_nhs_number(digits: str) -> bool:
    from stdnum.gb import nhs

    return nhs.is_valid(digits)


def is_ssn(digits: str) -> bool:
    """Or an ITIN. Not stdnum's test, which refuses the well-known numbers that were misused."""
    area, group, serial = digits[:3], digits[3:5], digits[5:]
    return len(digits) == 9 and area not in ("000", "666") and group != "00" and serial != "0000"


def is_pan(compact: str) -> bool:
    from stdnum.in_ import pan

    return pan.is_valid(compact)


def is_iban(compact: str) -> bool:
    # The checksum first, since the library is slow to refuse.
    if int((compact[4:] + compact[:4]).translate(_AS_NUMBERS)) % 97 != 1:
        return False
    from stdnum import iban

    return iban.is_valid(compact, check_country=False)


def is_phone(national: str, code: str) -> bool:
    """Whether a number, without any prefix, is in the plan of the countries with that code."""
    plan = _plan(code)
    return plan is not None and plan[0].fullmatch(national) is not None


@cache
def _plan(code: str) -> tuple[re.Pattern[str], frozenset[int]] | None:
    """The assigned numbers and the possible lengths. The library's own test is far slower."""
    from phonenumbers import PhoneMetadata, region_codes_for_country_code

    plans = [
        PhoneMetadata.metadata_for_region_or_calling_code(int(code), region)
        for region in region_codes_for_country_code(int(code))
    ]
    uses = [use for plan in plans for name in _USES if (use := getattr(plan, name))]
    if not uses:
        return None
    patterns = filter(None, (use.national_number_pattern for use in uses))
    lengths = frozenset(length for use in uses for length in use.possible_length)
    return re.compile("|".join(patterns)), lengths


def international_phone(digits: str, code: str) -> str | None:
    """The number without its country's code. `code` is the first group of digits as written."""
    for home in HOME_CODES:
        if digits.startswith(home):
            national = digits[len(home) :].removeprefix("0")
            if len(national) == 10 and (code == home or national[0] != "0"):
                return national
    for country in (digits[:1], digits[:2], digits[:3]):
        if plan := _plan(country):
            assigned, lengths = plan
            rest = digits[len(country) :]
            national = rest.removeprefix("0")
            # Made-up numbers are often unassigned. A code that is set apart shows what is meant.
            is_possible = code == country and code not in HOME_CODES and len(national) in lengths
            # In Italy, the zero is part of the number.
            is_valid = assigned.fullmatch(national) or assigned.fullmatch(rest)
            return national if is_possible or is_valid else None
    return None


def national_phone(digits: str) -> str:
    """Without the prefixes that one writer dials and another leaves out."""
    digits = digits.lstrip("0")
    for home in HOME_CODES:
        if digits.startswith(home) and len(rest := digits[len(home) :].lstrip("0")) == 10:
            return rest
    return digits
