"""Made-up values of each kind, with the names and spacings that people give them."""

import base64
import string
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from stdnum import iban, luhn, verhoeff
from stdnum.gb import nhs

from approvals.policy.sensitive.kinds import Kind

NAMES = ["Asha Rao", "Tom Hill", "Mei Chen", "Luis Ortiz", "Priya Nair", "Sam Okafor", "Eve Stone"]
_SIXTEEN_DIGITS = ["4", "4", "51", "55", "2221", "6011", "6521", "508", "607", "62", "6759", "3530"]
_ALPHANUMERIC = string.ascii_letters + string.digits


class Sort(NamedTuple):
    kind: Kind
    labels: list[str]
    make: Callable[[Random], str]
    # Each # takes one character of the value, and * takes the rest.
    spacings: list[str]
    # The spacings in which the value must be found with no label.
    distinctive: list[str]


def spaced(value: str, spacing: str) -> str:
    rest, written = list(value), ""
    for mark in spacing:
        if not rest:
            break
        written += rest.pop(0) if mark == "#" else "".join(rest) if mark == "*" else mark
    return written


def _some(random: Random, count: int, alphabet: str = string.digits) -> str:
    return "".join(random.choices(alphabet, k=count))


def card(random: Random) -> str:
    prefix, length = random.choice(
        [(prefix, 16) for prefix in _SIXTEEN_DIGITS]
        + [("34", 15), ("37", 15), ("36", 14), ("62", 19)]
    )
    body = prefix + _some(random, length - len(prefix) - 1)
    return body + luhn.calc_check_digit(body)


def _iban(random: Random) -> str:
    country, account = random.choice(
        [
            ("GB", "NWBK" + _some(random, 14)),
            ("DE", _some(random, 18)),
            ("FR", _some(random, 23)),
            ("NL", "ABNA" + _some(random, 10)),
            ("ES", _some(random, 20)),
        ]
    )
    return country + iban.calc_check_digits(f"{country}00{account}") + account


def _ssn(random: Random) -> str:
    return f"{random.randint(1, 665):03}{random.randint(1, 99):02}{random.randint(1, 9999):04}"


def _aadhaar(random: Random) -> str:
    body = str(random.randint(2 * 10**10, 10**11 - 1))
    return body + verhoeff.calc_check_digit(body)


def _pan(random: Random) -> str:
    letters = _some(random, 5, string.ascii_uppercase)
    return f"{letters[:3]}P{letters[3]}{random.randint(1, 9999):04}{letters[4]}"


def _nino(random: Random) -> str:
    return random.choice(["AB", "JK", "PX", "SN", "WL"]) + _some(random, 6) + random.choice("ABCD")


def _nhs(random: Random) -> str:
    while not nhs.is_valid(number := random.choice("467") + _some(random, 9)):
        pass
    return number


def _key(random: Random) -> str:
    prefix, length, alphabet = random.choice(
        [
            ("AK" + "IA", 16, string.ascii_uppercase + "234567"),
            ("gh" + "p_", 36, _ALPHANUMERIC),
            ("sk-" + "proj-", 120, _ALPHANUMERIC + "-_"),
            ("sk-" + "ant-api03-", 95, _ALPHANUMERIC + "-_"),
            ("xox" + f"b-{_some(random, 12)}-", 24, _ALPHANUMERIC),
            ("sk_" + "live_", 24, _ALPHANUMERIC),
            ("AI" + "za", 35, _ALPHANUMERIC + "-_"),
            ("h" + "f_", 34, string.ascii_letters),
            ("mayrun" + "_", 43, _ALPHANUMERIC + "-_"),
        ]
    )
    return prefix + _some(random, length, alphabet)


def _jwt(random: Random) -> str:
    parts = [b'{"alg":"HS256"}', b'{"sub":"%d"}' % random.getrandbits(32), random.randbytes(32)]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def _password(random: Random) -> str:
    word = random.choice(["tiger", "Summer", "monsoon", "Blue"]) + _some(random, 3)
    return random.choice([word, f"{word}!", _some(random, 13, _ALPHANUMERIC + "!@#$%&*") + "7"])


def _mail(random: Random) -> str:
    name = random.choice(NAMES).lower().replace(" ", random.choice([".", "_", ""]))
    host = random.choice(["example.com", "mail.example.org", "example.co.uk", "example.in"])
    return f"{name}{_some(random, 2)}@{host}"


def _upi(random: Random) -> str:
    name = random.choice([_indian(random), random.choice(NAMES).lower().replace(" ", ".")])
    return f"{name}@{random.choice(['okhdfcbank', 'oksbi', 'ybl', 'paytm', 'upi', 'axl'])}"


def _american(random: Random) -> str:
    return random.choice(["415", "212", "312", "617"]) + f"555{_some(random, 4)}"


def _indian(random: Random) -> str:
    return random.choice("6789") + _some(random, 9)


def _sort(kind: Kind, labels: str, make: Callable[[Random], str], *spacings: str) -> Sort:
    """A spacing that starts with ? needs a label."""
    distinctive = [spacing for spacing in spacings if spacing[0] != "?"]
    return Sort(kind, labels.split(","), make, [s.lstrip("?") for s in spacings], distinctive)


_FOURS = " ".join(["####"] * 8)
_PHONE = "phone,Phone Number,mobile,contact_no,phoneNumber"
SORTS = [
    _sort(Kind.SECRET, "api_key,token,Secret", _key, "*"),
    _sort(Kind.SECRET, "access_token,jwt", _jwt, "*"),
    _sort(Kind.SECRET, "password,Password,db_passwd", _password, "?*"),
    _sort(Kind.SECRET, "apiKey,client_secret,token", lambda r: _some(r, 32, _ALPHANUMERIC), "?*"),
    _sort(Kind.CARD, "card,card_number,Card No,ccNum", card, "*", _FOURS, _FOURS.replace(" ", "-")),
    _sort(Kind.BANK_ACCOUNT, "iban,IBAN,account", _iban, "*", _FOURS),
    _sort(
        Kind.BANK_ACCOUNT,
        "account_number,Account No,acctNo,bank account",
        lambda random: _some(random, random.choice([8, 10, 11, 12, 14, 16])),
        "?*",
    ),
    _sort(Kind.BANK_ACCOUNT, "sort_code,Sort Code", lambda r: "4" + _some(r, 5), "?##-##-##", "?*"),
    _sort(Kind.NATIONAL_ID, "ssn,SSN,Social Security Number", _ssn, "###-##-####", "?*"),
    _sort(Kind.NATIONAL_ID, "aadhaar,Aadhaar No,aadhar_number", _aadhaar, _FOURS, "?*"),
    _sort(Kind.NATIONAL_ID, "pan,PAN,pan_number", _pan, "*"),
    _sort(Kind.NATIONAL_ID, "nino,NI Number", _nino, "*", "## ## ## ## #"),
    _sort(Kind.NATIONAL_ID, "nhs_number,NHS No", _nhs, "?### ### ####", "?*"),
    _sort(Kind.EMAIL, "email,E-mail,contact", _mail, "*"),
    _sort(Kind.PHONE, _PHONE, _american, "(###) ###-####", "###-###-####", "+1 ### ### ####", "?*"),
    _sort(Kind.PHONE, _PHONE, _indian, "+91 ##### #####", "+91-*", "+91*", "##### #####", "?*"),
    _sort(Kind.PHONE, _PHONE, lambda r: "77009" + _some(r, 5), "+44 #### *", "0#### *", "?0*"),
    _sort(Kind.UPI, "upi_id,VPA,payee", _upi, "*"),
]
