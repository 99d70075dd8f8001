"""Whether digits can be a card, an id or a phone number.

The libraries load on first use. They take a tenth of a second, and most outputs need neither.
"""

import re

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
# The US, the UK and India, whose numbers have ten digits after these.
HOME_CODES = ("1", "44", "91")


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
    from stdnum import iban

    return iban.is_valid(compact, check_country=False)


def is_phone(digits: str, *regions: str) -> bool:
    """Whether a number written without its country's code is in one of these countries' plans."""
    import phonenumbers

    try:
        return any(phonenumbers.is_valid_number(phonenumbers.parse(digits, r)) for r in regions)
    except phonenumbers.NumberParseException:
        return False


def international_phone(digits: str, code: str) -> str | None:
    """The number without its country's code. `code` is the first group of digits as written."""
    for home in HOME_CODES:
        if digits.startswith(home):
            national = digits[len(home) :].removeprefix("0")
            if len(national) == 10 and (code == home or national[0] != "0"):
                return national
    import phonenumbers

    try:
        number = phonenumbers.parse(f"+{digits}")
    except phonenumbers.NumberParseException:
        return None
    # Made-up numbers are often unassigned. A code that is set apart shows what is meant.
    set_apart = code == str(number.country_code) and code not in HOME_CODES
    if phonenumbers.is_valid_number(number) or (
        set_apart and phonenumbers.is_possible_number(number)
    ):
        return str(number.national_number)
    return None


def national_phone(digits: str) -> str:
    """Without the prefixes that one writer dials and another leaves out."""
    digits = digits.lstrip("0")
    for home in HOME_CODES:
        if digits.startswith(home) and len(rest := digits[len(home) :].lstrip("0")) == 10:
            return rest
    return digits
