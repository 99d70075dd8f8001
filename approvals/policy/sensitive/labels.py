"""What a name, such as a column's or a key's, says about the values that it stands for."""

import re
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple


# Of integers, which are far quicker to look up in a set.
class Topic(IntEnum):
    PASSWORD = auto()
    TOKEN = auto()
    # Just "key", which is more often a cache's or a dictionary's.
    KEY = auto()
    CARD = auto()
    CARD_CODE = auto()
    # India's tax id, or a card's primary account number.
    PAN = auto()
    ACCOUNT = auto()
    SORT_CODE = auto()
    SSN = auto()
    AADHAAR = auto()
    NHS = auto()
    NINO = auto()
    NATIONAL_ID = auto()
    PHONE = auto()
    UPI = auto()
    # Bare digits are not a value, but 123-45-6789 still is.
    ID = auto()
    # An order, a time, an amount: no number is a value.
    ORDINARY = auto()


SECRETS = frozenset({Topic.PASSWORD, Topic.TOKEN, Topic.KEY})
HARMLESS = frozenset({Topic.ID, Topic.ORDINARY})


class Label(NamedTuple):
    topic: Topic
    # False for a word with other uses, such as "mobile". Its value must then look the part.
    firm: bool


_ORDINARY = (
    "order|invoice|txn|transaction|trace|tracking|shipment|ticket|receipt|serial|sku|part|isbn|ean"
    "|upc|gtin|barcode|imei|iccid|utr|rrn|ref|reference|timestamp|time|date|epoch|nanos|micros|hash"
    "|checksum|digest|uuid|guid|seed|nonce|count|total|sum|amount|balance|price|size|bytes|offset"
    "|version|inode|seq|sequence|population|revenue"
)
# Each is matched against the last words of a name. The first to match wins.
_NAMES = [
    (Topic.PASSWORD, True, "pass ?(word|wd|phrase|code)|[a-z]{2,8}password|pwd|pswd"),
    (Topic.PASSWORD, True, "(db|user|admin|smtp|mail|ftp|root|login|mysql|redis) ?(pass|pw)"),
    (Topic.ID, True, "(public|pub|primary|foreign|cache|sort|partition|idempotency|row) key"),
    (Topic.ID, True, "(page|next|continuation|pagination) token"),
    (Topic.TOKEN, True, "(api|access|secret|private|auth|signing|encryption|master) ?key( base)?"),
    (Topic.TOKEN, True, "(account|subscription|license|licence|app|client|consumer) ?key"),
    (Topic.TOKEN, True, "(api|access|auth|refresh|bearer|session|bot|secret|private) ?token"),
    (Topic.TOKEN, True, "(client|api|app)?secret"),
    (Topic.TOKEN, False, "token|credential|auth|authorization|pass|sessionid"),
    (Topic.KEY, False, "key"),
    (Topic.CARD_CODE, True, "cvv|cvc|card security code"),
    (Topic.PAN, True, "pan ?(card( #)?|#)|permanent account #"),
    (Topic.PAN, False, "pan"),
    (Topic.AADHAAR, True, "(aadh?aa?r|adhaa?r)( card)?( ?#| id)?|uidai"),
    (Topic.AADHAAR, False, "uid( #)?"),
    (Topic.CARD, True, "(card|cc) ?#|(credit|debit|payment) ?card( ?#)?|ccn|primary account #"),
    (Topic.CARD, False, "card( id)?|cc|visa|mastercard|amex|rupay|maestro"),
    (Topic.SORT_CODE, True, "sort ?code"),
    (Topic.ACCOUNT, True, "(account|acct|acc|a c|ac) ?#|bank ?(account|acct|a c|ac)|[ib]ban( #)?"),
    (Topic.ACCOUNT, False, "account|acct|a c"),
    (Topic.SSN, True, "(ssn|itin|social ?security)( ?#)?|ss #"),
    (Topic.NHS, True, "nhs( ?#| id)?"),
    (Topic.NINO, True, "nino|ni ?#|national insurance( #)?"),
    (Topic.NATIONAL_ID, True, "(national|tax|taxpayer|government|govt) ?(id|identification)( #)?"),
    (Topic.SSN, False, "tin"),
    (Topic.PHONE, True, "(tele|cell|mobile|home|work)?phone( ?#)?|msisdn|whats ?app( #)?|tel( #)?"),
    (Topic.PHONE, True, "(mobile|mob|cell|contact|ph|fax) ?#|fax"),
    (Topic.PHONE, False, "mobile|mob|cell(?!s)|contact|ph|call(?!s)|called|dial|landline|caller"),
    (Topic.UPI, True, "(upi|vpa)( ?(id|address|handle))?|payment address"),
    (Topic.ORDINARY, True, f"({_ORDINARY})( ?(#|id|code|ms|us|ns))?|ts|(created|updated)( at)?"),
    (Topic.ID, True, "id|(user|customer|event|session|row|item)id|identifier|index|idx|pk"),
]
_NUMBER = "(?:#|no|nos|num|number|nbr|nr)"
# A word after the name that leaves its meaning as it was.
_TAIL = (
    "(?: (?:raw|str|text|values?|samples?|list|plain|clean|full|old|new|[xy]|home|work|primary"
    "|[0-9])){0,2}"
)

# For sieves. Every name above holds one of these, in some letter case.
SECRET_STEMS = (
    r"pass(?:\b|.?(?:word|wd|phrase|code))|pwd|pswd|_pw|secret|token|key(?:s?\b|[_0-9])|credential"
    r"|auth(?:\b|orization)|sessionid"
)
NUMBER_STEMS = (
    r"card|(?:\b|_)(?:cc|pan|ac|ss|tin|tel|ph|mob|uid)(?:\b|_|n|s\b)|cvv|cvc|visa|amex|rupay"
    r"|maestro|aadh?aa?r|adhaa?r|uidai|sort.?code|account|acct|\bacc\b|acc[_n]|a/c|[ib]ban|ssn|itin"
    r"|social.?sec|nhs|national|tax.?(?:id|payer)|gov[a-z]*.?id|phone|mobile|cell|msisdn|whats.?app"
    r"|contact|fax|\bcall(?:e[dr])?\b|dial|landline"
)
STEMS = (
    rf"{SECRET_STEMS}|{NUMBER_STEMS}|nino|\bni.?n|upi|vpa|payment.address|{_ORDINARY}"
    r"|(?:\b|_)(?:ts|pk|idx)\b|ids?\b|identifier|index|created|updated"
)

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|#")
_ASIDE = re.compile(r" ?\([^()]*\)$")
# `has_password` and `avg_tokens` say something about a value, and do not hold one.
_ABOUT = re.compile(r"(?:^| )(?:n|num|max|min|avg|mean|total|count|len|(has|is|use|require|show))$")


@lru_cache(maxsize=1)
def _names() -> re.Pattern[str]:
    names = (re.sub(r"\((?!\?)", "(?:", name).replace("#", _NUMBER) for _, _, name in _NAMES)
    return re.compile("(?:{})s?{}$".format("|".join(f"({name})" for name in names), _TAIL))


@lru_cache(maxsize=4096)
def label_of(name: str) -> Label | None:
    if len(name) > 80:
        return None
    words = [word.lower() for word in _WORD.findall(_ASIDE.sub("", name) or name)]
    # The longest ending first: "tax id" before "id".
    for first in range(max(0, len(words) - 5), len(words)):
        if match := _names().match(" ".join(words[first:])):
            topic, firm, _ = _NAMES[(match.lastindex or 1) - 1]
            about = _ABOUT.search(" ".join(words[:first]))
            # In a sentence, "Asha has phone" does lead to a value.
            if about and topic not in HARMLESS and not (about[1] and " " in name):
                return None
            return Label(topic, firm)
    return None
