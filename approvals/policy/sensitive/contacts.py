"""Mail addresses, UPI addresses, and phone numbers that are written as such."""

import re
from collections.abc import Iterator

from approvals.policy.sensitive import checks
from approvals.policy.sensitive.context import Context
from approvals.policy.sensitive.kinds import Hit, Kind
from approvals.policy.sensitive.labels import Topic
from approvals.policy.sensitive.text import Shape, Text

_ADDRESS = Shape(
    r"[\w?+-](?:@|%40)[A-Za-z0-9?][\w?.-]",
    r"""(?<![\w.%+-]) [.+-]{0,4}
    (?P<name> (?u:\w) (?u:[\w.+-]|%(?!40)|(?<=[A-Za-z])'(?=[A-Za-z]{2})){0,100}+ ) (?:@|%40)
    (?P<host> (?u:[^\W_]|-){1,63}+ (?:\.(?u:[^\W_]|-){1,63}+){0,8} )""",
)
_TOP_LEVEL = re.compile(r"[^\W\d_]{2,24}")
# File types, and what follows the dot in `a@b.T` or `x@self.weights`.
_NOT_TOP_LEVEL = re.compile(
    "png|jpe?g|gif|svg|webp|js|css|json|csv|txt|pdf|html|xlsx|zip|log|eml|py|service|socket|timer"
    "|values|weights?|transpose|conj|shape|dot"
)
_MODULES = frozenset({"self", "np", "numpy", "torch", "df", "scipy", "linalg"})
_IN_URL = re.compile(r"://[^\s/\"',;]*$")
# What banks and payment apps put after the @.
_UPI_HANDLE = re.compile(
    r"""ok(?:hdfcbank|icici|sbi|axis|bizaxis) | [yia]bl | axl | y?apl | rapl | upi | paytm
    | pt(?:yes|axis|hdfc|sbi|ys|ybl) | wa(?:icici|axis|sbi|hdfcbank) | [a-z]{2,14}bank
    | sbi | hdfc | icici | axis[b]? | kotak(?:811)? | kmbl? | pnb | boi | bob | cnrb | cbin | idbi
    | uboi | uco | iob | rbl | dbs | hsbc | citi(?:gold)? | federal | fbl | indus | idfc | kbl | kvb
    | sib | mahb | barodampay | airtel | jio | freecharge | ikwik | mbk | postbank | pingpay | slc
    | jupiteraxis | fam | naviaxis | superyes | yesg | yespop | abfspay | amazonpay | phonepe | gpay
    | bhim | payzapp | pz | timecosmos | tapicici | sliceaxis | fifederal | aubank | equitas""",
    re.VERBOSE,
)
_INDIAN_MOBILE = re.compile(r"(?:91)?[6-9]\d{9}(?:-\d)?")

_PHONE = Shape(
    r"\+\(?[1-9][0-9 ().-]{7}|[0-9]{3}(?:\) ?|[.-])[0-9]{3}[ .-][0-9]{4}(?:\b|x|_)"
    r"|\b0[0-9]{2,5}(?:\) ?|[ -])[0-9]{3}|\b[6-9][0-9]{4}-[0-9]{5}\b",
    r"""(?=[+(\d]) (?<![A-Za-z0-9+]) (?<!\d[.-]) (?:
        (?P<international> (?<![)\]]) \(?\+\(?[1-9]\d{0,14}
            (?:(?:[ .-]|\)[ -]?|[ ]?\()\d{1,12}){0,7} )
      | (?P<american> (?:(?:00)?1[ .-]?)?
            (?: \(\d{3}\)[ ]?\d{3}[ .-] | \d{3}-\d{3}- | \d{3}\.\d{3}\. ) \d{4} )
      | (?P<indian> (?:0|91[ -])?[6-9]\d{4}-\d{5} )
      | (?<!\d[ :/]) (?: \(0\d{2,4}\)[ ]? | 0\d{2,5}[ -] ) (?: \d{3,4}[ -]\d{3,4} | \d{5,8} )
    ) (?: (?=x\d) | (?![A-Za-z0-9]|[.-]\d) )""",
)
_FLOAT = re.compile(r"(?:^|[ +])\d+\.\d+(?: |$)")
_GROUP = re.compile(r"\d+")


def find(text: Text, context: Context, start: int, end: int) -> Iterator[Hit]:
    for match in _ADDRESS.matches(text, start, end):
        if hit := _address(text, context, match):
            yield hit
    for match in _PHONE.matches(text, start, end):
        hit = _international(match) if match["international"] else _national(context, match)
        if hit:
            yield hit


def _address(text: Text, context: Context, match: re.Match[str]) -> Hit | None:
    start, name = match.start("name"), match["name"].lower()
    parts = match["host"].lower().rstrip("-").split(".")
    if _IN_URL.search(text.plain, max(0, start - 100), start):
        return None  # A user or a password, and a host.
    while len(parts) > 2 and _NOT_TOP_LEVEL.fullmatch(parts[-1]):
        parts.pop()  # a file named after the address
    host = ".".join(parts)
    end = match.start("host") + len(host)
    after = text.plain[end : end + 2]
    if after[:1] in ("(", "_") or after in (":~", ":/") or (name == "git" and after[:1] in ":/"):
        return None
    if len(parts) > 1 and not _NOT_TOP_LEVEL.fullmatch(parts[-1]):
        is_product = parts[0] in _MODULES or (len(parts[0]) == 1 and len(parts[1]) > 3)
        if is_product or not _TOP_LEVEL.fullmatch(parts[-1]):
            return None
        return Hit(start, end, Kind.EMAIL, f"{name}@{host}")
    handle, end = parts[0], match.start("host") + len(parts[0])
    if len(name) < 2:
        return None
    if _UPI_HANDLE.fullmatch(handle) or (
        handle.isalpha()
        and len(handle) > 1
        and (_INDIAN_MOBILE.fullmatch(name) or context.topic_at(start, end) is Topic.UPI)
    ):
        return Hit(start, end, Kind.UPI, f"{name}@{handle}")
    if text.plain.startswith(("...", "…"), end) and end - start > 20:
        return Hit(start, end, Kind.EMAIL, f"{name}@{handle}")  # cut short by pandas
    return None


def _international(match: re.Match[str]) -> Hit | None:
    written = match[0]
    groups = list(_GROUP.finditer(written))
    start = match.start() + (written[0] == "(" and ")" not in written)
    # The last groups may be numbers that follow it.
    for last in reversed(groups):
        part = written[: last.end()]
        digits = checks.digits_of(part)
        if len(digits) < 8:
            break
        if len(digits) > 15 or (
            "." in written and _FLOAT.search(part if " " in written else written)
        ):
            continue
        if national := checks.international_phone(digits, groups[0][0]):
            return Hit(start, match.start() + last.end(), Kind.PHONE, national)
    return None


def _national(context: Context, match: re.Match[str]) -> Hit | None:
    digits = checks.digits_of(match[0])
    if not match["american"] and not match["indian"]:
        # Not only the assigned ones: the UK's mobile numbers for fiction are not.
        is_british = len(digits) == 11 and digits[1] in "1237" and digits[:2] != "00"
        is_assigned = checks.is_phone(digits[1:], "44") or checks.is_phone(digits[1:], "91")
        if not is_british and not (len(digits) >= 10 and is_assigned):
            return None
    topic = context.topic_at(*match.span())
    if topic is Topic.ORDINARY or (topic is Topic.ID and not match["american"]):
        return None
    return Hit(*match.span(), Kind.PHONE, checks.national_phone(digits))
