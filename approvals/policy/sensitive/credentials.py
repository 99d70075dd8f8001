"""Secrets that show what they are: keys with a known prefix, private keys, passwords in URLs."""

import re
from collections.abc import Iterator

from approvals.policy.sensitive import labelled_values
from approvals.policy.sensitive.kinds import Hit, Kind
from approvals.policy.sensitive.labels import Label, Topic
from approvals.policy.sensitive.text import LONGEST, Marks, Shape, Sieve, Text

_PREFIXES = "|".join(
    [
        "mayrun_|whsec_",
        "gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt)-",
        "sk-|gsk_|xai-|pplx-|r8_|hf_|lsv2_|nvapi-",  # OpenAI, Anthropic and other models' hosts
        "xox[abeprs]-|xapp-",  # Slack
        "[sr]k_(?:live|test)_|rzp_live_|sq0(?:atp|csp)-|shp(?:at|ss|ca)_",
        r"AIza|ya29\.|GOCSPX-",  # Google
        "npm_|pypi-|dckr_pat_|do[opr]_v1_|dapi|glsa_|lin_api_|ntn_|sbp_|ATATT",
        r"hv[sb]\.|AGE-SECRET-KEY-",
    ]
)
_AWS = "(?:AKIA|ASIA|ABIA|ACCA)"
_CUT = r"(?=\.\.\.|…)"
_REST = rf"[\w-]{{0,{LONGEST // 4}}}"
_KEY = Shape(
    rf"(?:\b|_)(?:{_PREFIXES})[\w-]{{8}}|{_AWS}[A-Z0-9]{{8}}|eyJ[\w-]{{8}}|SG\.[\w-]{{16}}"
    r"|[0-9]:AA[\w-]{30}",
    rf"""(?<![A-Za-z0-9]) (?:
        (?:{_PREFIXES}) (?P<body> [\w-]{{16}}{_REST} | [\w-]{{8,15}}{_CUT} )
      | {_AWS} (?: [A-Z0-9]{{16}}(?![A-Za-z0-9]) | [A-Z0-9]{{8,15}}{_CUT} )
      | (?<![_-]) eyJ[\w-]{{8,1000}}+
            (?: (?:\.[\w-]{{2,6000}}+) (?:\.[\w-]{{1,1000}}+){{0,3}} | {_CUT} )
      | SG\.[\w-]{{16,32}}\.[\w-]{{8,64}}                # SendGrid
      | [0-9]{{8,10}}:AA[\w-]{{30,40}}                   # Telegram
    )""",
    LONGEST,
)
_CARRIED = Shape(
    r"(?i:bearer|basic|: token) +[\w+/=.~-]{8}|[?&;](?:sig|X-Amz-Signature)="
    r"|hooks\.slack\.com/|/api/webhooks/",
    rf"""(?: \b(?P<scheme> (?i:bearer|basic) | (?<=ion:\ )[Tt]oken )\ {{1,4}}
           | [?&;](?:sig|X-Amz-Signature)=
           | hooks\.slack\.com/\w{{1,20}}/ | /api/webhooks/\d{{1,24}}/ )
        (?P<value> [\w+/%~-][\w+/%.~-]{{6,{LONGEST - 50}}}[\w+/~-]={{0,2}} )""",
    LONGEST,
)
_IN_URL = Shape(
    r"://[^\s/:]*:[^\s]+@",
    # A password may hold an @, so the host starts after the last.
    r"""://[^\s/:"'\0]{0,100}: (?![0-9]{1,5}/)
        ([^\s"'\0/]{1,200} | [^\s"'\0@]{1,200}) @(?=[\w\[{$/])""",
)
_OPTION = Shape(
    r"""[ "'](?:-[upa]|--(?:proxy-)?user|--password)[^\n]{3}""",
    r"""(?<=[ "'])
        (?: (?P<user> -u | --(?:proxy-)?user ) (?:[ =]|["'],[ ]?)? ["']? [^\s:"'\0]{0,100}+:
          | (?P<joined> -p )
          | (?P<apart> -[pa] | --password ) (?:[ ]|["'],[ ]?) )
        (?: (?P<quote>["']) (?P<quoted> [^"'\n\0]{3,200}+ ) (?P=quote)
          | (?P<bare> [^\s"'`\0,-] [^\s"'`\0]{2,200}+ ) (?!\0) )""",
)
# The programs that take a password in each way. Elsewhere -p is a port, and -u a user and a group.
_PROGRAMS = {
    "-u": "curl",
    "-p": "mysql|mysqldump|mysqladmin|mariadb|sshpass",
    "-p ": "sshpass|mongo|mongosh|mongodump|docker login",
    "-a ": "redis-cli",
    "--password ": "mysql|mysqldump|mysqladmin|mariadb|mongo|mongosh|mongodump|wget|login",
}
_ANY_PROGRAM = Sieve("|".join(_PROGRAMS.values()))
_PROGRAM = {
    option: re.compile(rf"""(?:^|[\s"'`(!]|bin/)(?:{names})[ "']""")
    for option, names in _PROGRAMS.items()
}
_COMMAND_BREAK = re.compile(r"(?<![\\,\r])\r*\n| \| |; |&&| ssh ")
_PORTS = re.compile(r"[0-9.]+(?::[0-9]+)+")
# An AWS secret key has no prefix, so its id gives it away.
_AWS_ID = Sieve(rf"{_AWS}[A-Z0-9]{{16}}")
_AWS_SECRET = Shape("[A-Za-z0-9+/]{40}", r"(?<![A-Za-z0-9+/]) [A-Za-z0-9+/]{40} (?![A-Za-z0-9+/=])")
_NEAR = 200
_IS_HEADER = re.compile(r"(?i)authorization\W{1,6}$")

_ARMOUR = "[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_BEGIN = Sieve(f"-{{4,5}} ?BEGIN {_ARMOUR}")
_END = Sieve(f"-{{4,5}} ?END {_ARMOUR}")
_BASE64 = "[A-Za-z0-9+/=]"
# Line breaks, and the quotes and commas that a list of lines or source code adds.
_BETWEEN = r"""(?:[\s"',\\]|\bb["'])"""
_BODY = Sieve(
    rf"(?:{_BETWEEN}+(?:Proc-Type|DEK-Info|Version|Comment): [^\n]*)*"
    rf"{_BETWEEN}*{_BASE64}{{10,}}(?:{_BETWEEN}+{_BASE64}{{20,}})*"
    rf"(?:\r*\n{_BASE64}*[0-9+/=A-Z]{_BASE64}*=)?"
)
_SOME_BODY = Sieve(f"{_BASE64}{{20}}")
_LINES_BEFORE_END = re.compile(rf"\s+{_BASE64}{{1,80}}(?:\s+{_BASE64}{{40,80}}(?!\S))+")
_NOT_BODY = re.compile(r"-{4,5}[A-Z0-9 ]+-{4,5}|[^A-Za-z0-9+/=]")
# The longest key, with a prefix on each of its lines, is shorter.
_LONGEST_KEY = 20_000


def find(text: Text, start: int, end: int) -> Iterator[Hit]:
    for match in _KEY.matches(text, start, end):
        if match["body"] is None or _is_generated(match["body"]):
            yield Hit(*match.span(), Kind.SECRET, match[0])
    for match in _CARRIED.matches(text, start, end):
        value = match["value"]
        in_header = _IS_HEADER.search(text.plain, max(0, match.start() - 20), match.start())
        if in_header:
            is_secret = labelled_values.is_secret(Label(Topic.TOKEN, True), value)
        elif match["scheme"]:
            is_secret = labelled_values.looks_random(
                value.ljust(16, "=") if "=" in value else value
            )
        else:
            is_secret = len(value) >= 20
        if is_secret:
            yield Hit(*match.span("value"), Kind.SECRET, value)
    for match in _IN_URL.matches(text, start, end):
        if not labelled_values.is_stand_in(match[1]):
            yield Hit(*match.span(1), Kind.SECRET, match[1])
    yield from _in_commands(text, start, end)
    yield from _beside_aws_ids(text, start, end)


def _in_commands(text: Text, start: int, end: int) -> Iterator[Hit]:
    if not _ANY_PROGRAM.first(text, max(0, start - _NEAR), end):
        return
    for match in _OPTION.matches(text, start, end):
        part = "quoted" if match["quote"] else "bare"
        option = "-u" if match["user"] else match["joined"] or f"{match['apart']} "
        before = text.plain[max(0, match.start() - _NEAR) : match.start()]
        if not _PROGRAM[option].search(_COMMAND_BREAK.split(before)[-1]):
            continue
        if not labelled_values.is_stand_in(match[part]) and not _PORTS.fullmatch(match[part]):
            yield Hit(*match.span(part), Kind.SECRET, match[part])


def _beside_aws_ids(text: Text, start: int, end: int) -> Iterator[Hit]:
    if not _AWS_ID.first(text, max(0, start - _NEAR), end + _NEAR):
        return
    for match in _AWS_SECRET.matches(text, start, end):
        key, low, high = match[0], max(0, match.start() - _NEAR), match.end() + _NEAR
        # Not a commit's hash, or a path.
        is_mixed = min(sum(map(str.isupper, key)), sum(map(str.islower, key))) >= 6
        if is_mixed and _AWS_ID.first(text, low, high):
            yield Hit(*match.span(), Kind.SECRET, key)


def _is_generated(body: str) -> bool:
    """Not `hf_hub_download_timeout`, or `sk-learn-compatible-model`."""
    longest = max(body[:200].replace("_", "-").split("-"), key=len)
    if len(set(body[:200])) < 5:
        return False
    if any(c.isdigit() for c in longest) and len(longest) >= 10:
        return True
    if len(body) >= 30 and min(sum(map(str.isupper, body)), sum(map(str.islower, body))) >= 7:
        return True
    return len(longest) >= 20 or labelled_values.looks_random(body.ljust(16, "-"))


class PrivateKeys:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._begins = Marks(text, lambda start, end: self._find(_BEGIN, start, end))
        self._ends = Marks(text, lambda start, end: self._find(_END, start, end))
        self._keys: dict[int, Hit | None] = {}
        self._any = "PRIVATE KEY" in text.plain

    def overlapping(self, block: int) -> Iterator[Hit]:
        if not self._any:
            return
        start, end = self._text.span(block)
        keys = [self._from_begin(mark) for mark in self._begins.around(block)]
        closing = [*self._ends.within(block), self._ends.after(end - 1)]
        keys += [self._from_end(mark) for mark in closing if mark and mark < end + _LONGEST_KEY]
        yield from (key for key in keys if key and key.start < end and key.end > start)

    def _find(self, armour: Sieve, start: int, end: int) -> list[int]:
        spans = armour.spans(self._text, max(0, start - 1), self._text.reach(end, 80))
        return [low for low, _ in spans if start <= low < end]

    def _from_begin(self, start: int) -> Hit | None:
        if start not in self._keys:
            text = self._text
            limit = self._begins.after(start) or text.size
            body = _BEGIN.end_from(text, start, text.size)
            end = _BODY.end_from(text, body, limit)
            closing = _END.first(text, end, min(limit, end + _LONGEST_KEY))
            # Right after the body, or after lines that each have a prefix, as in a log.
            if closing and (
                (end > body and closing[0] - end < 100) or self._is_mostly_body(end, closing[0])
            ):
                self._keys[start] = self._hit(start, closing[1])
            else:
                has_body = _SOME_BODY.first(text, body, end) or text.plain.startswith("...", end)
                self._keys[start] = self._hit(start, end) if end > body and has_body else None
        return self._keys[start]

    def _is_mostly_body(self, start: int, end: int) -> bool:
        runs = re.findall(f"{_BASE64}{{40,}}", self._text.plain[start:end])
        return 4 * sum(map(len, runs)) > end - start

    def _from_end(self, mark: int) -> Hit | None:
        """The last lines of a key, as `tail` shows them."""
        text = self._text
        limit = max(0, mark - _LONGEST_KEY, self._ends.before(mark - 1) or 0)
        lines = _LINES_BEFORE_END.match(text.plain[limit:mark][::-1])
        return lines and self._hit(mark - lines.end(), _END.end_from(text, mark, text.size))

    def _hit(self, start: int, end: int) -> Hit:
        return Hit(start, end, Kind.SECRET, _NOT_BODY.sub("", self._text.plain[start:end]))
