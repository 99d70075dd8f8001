"""Values that follow their label on one line: `ssn: 1`, `password = "x"`, "her phone is 2"."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from approvals.policy.sensitive import labelled_values
from approvals.policy.sensitive.kinds import Hit
from approvals.policy.sensitive.labels import (
    HARMLESS,
    NUMBER_STEMS,
    SECRET_STEMS,
    SECRETS,
    Label,
    Topic,
    label_of,
)
from approvals.policy.sensitive.text import BLOCK, LONGEST, Sieve, Text

# How far before its value a label may start.
_NEAR = 120

_BEFORE_NUMBER = Sieve(
    rf"(?i)(?:{NUMBER_STEMS})(?:[a-z_ ]*[0-9]\b)?"
    r"""[a-z_ \t./#'"`:=>|,*()\]\\+-]*[0-9][0-9 ()./-]{4}|(?i:cv[vc])2?["' :=]*[0-9]{3}"""
)
_NUMBER_START = re.compile(r"(?<![0-9+(])\+?\(?[0-9][0-9 ()./-]{2}")
_NUMBER = re.compile(r"\+?\(?[0-9]{1,20}(?:(?:[ ./-]|\)[ -]?| ?\()[0-9]{1,20}){0,6}")
# A bracket around the whole number, or the end of `np.int64(`.
_OPENING = re.compile(r"\((?=[0-9]{6})|(?<=[a-z])(?:32|64)\(")
_NUMBER_END = re.compile(r"(?![A-Za-z0-9]|[:,][0-9]{2,3}\b)|x[0-9]")
_AND = re.compile(r",? (?:and|or|/) |[,;] ")
# Both read backwards from the value.
_GAP = re.compile(r"""(?:['"]?\(\d{0,2}[a-z_]{3,5}\.pn)?[ \t'"`:=>|,*\]\\._(-]*""")
_NAME = re.compile(r"(?:\)[\w +]{1,20}\()?(?:[A-Za-z0-9_./#-]| (?! )|s'(?=[a-z])){1,60}")
_VERB = re.compile(r"(?: (?:is|was|are|were|now|reads))+$")
_OWNER = re.compile(
    r"(?: (?:of|for) [\w' .-]{1,40}| on (?:file|record)| (?:me|us|him|her|them))?"
    r"(?: (?:at|on|to|as))?$"
)
_ROW_END = re.compile(r"""['"]?[ |]*(?:\r|\n|$|\))""")

_STRONG = "pass(?:word|wd|phrase|code)|pwd|pswd|(?:_|db)pass|_pw|secret|[a-z][ _-]?(?:key|token)"
_SIGN = r"""(?:s|[_ ]?(?:[0-9]|value|base|raw))?["'`\\\]*]*(?: *[:=>|,\t]| is | was |  )"""
_BEFORE_SECRET = Sieve(
    rf"(?i)(?:{_STRONG}){_SIGN}|--(?:password|token|api-key|secret) |password [^ \n]*[0-9'\"]"
    r"|(?-i:_PASSWORD|_PASS|_SECRET|[A-Z]_KEY|[A-Z]_TOKEN) "
    rf"|(?:{_STRONG}) (?:for|of) [^ \n]+(?: [^ \n]+)?(?: is|:) "
    rf"""|(?:{SECRET_STEMS}){_SIGN}[ \t"'`\\*=>b]*[\w+/.~:-]{{16}}"""
)
_ASSIGNMENT = re.compile(
    r"""
    (?P<name> [A-Za-z][ _-]?(?i:key|token)\w{0,12} | [\w-]{1,30} ) ["'`\\\]*]{0,4}
    (?: \ (?:for|of) (?:\ [\w.@'-]{1,40}){1,2}? (?=\ is\ |:\ ) )?
    (?P<sign>
        (?: :\ ?[A-Za-z][\w\[\]|. ]{0,30}?\ (?==) )? \ {0,40} (?: := | => | ==? ) \ {0,40}
      | \ ?:\*{0,2}[ \t]{0,40} | > | \ (?:is|was):?\ | \ {0,40}[|,\t]\ {0,40} | \ {1,200}
    )
    (?: (?:(?:[A-Z]\w{2,12}|np\.str_)\()? [bruf]? (?P<quote> \\?["'`] ) )?
    """,
    re.VERBOSE,
)
_BARE = re.compile(
    r"""(?: [^\s\0;&,<\\"']++
          | (?! [;&,]\w{1,200}+= | </ | \\[nr] | \\?["'](?:[,;)\]}\s]|$) ) [^\s\0] )*+""",
    re.VERBOSE,
)
_SETTING = re.compile(r"[A-Z0-9]+(?:_[A-Z0-9]+)+")
# What stands before a key in a file of settings, and what follows its value.
_KEY_START = re.compile(r"[ \t]*(?:- |export )?(?!self\.|cls\.)[\w.-]+")
_SETTING_END = re.compile(r"[ \t]*(?:\r|\n|$|\\n)| +[#;]")
_WORDS = re.compile(r"[A-Za-z_-]+")
# A name as programmers write one, which a generated password rarely begins with.
_VARIABLE = r"(?:_*[a-z][a-z0-9_]*|_*(?:[A-Z][a-z]{2,}[0-9]*)+|[A-Z][A-Z_]+)"
_CODE = re.compile(
    rf"""[(\[{{*-]*{_VARIABLE}(?:(?:\.[A-Za-z_]\w*)*[(\[,].*|(?:\.[A-Za-z_]\w*)+\W*)"""
    r"""|[(\[{]+(?:["'*].*|[A-Za-z_]*(?:![rsa]\}|[)\]}]*)|[0-9]+(?:[,.)\]].*)?)"""
)
_OUTCOME = re.compile("(?i:[a-z]+ed|found|present|absent|exists|invalid|valid)")
_CALL = re.compile(r"[A-Za-z_][\w.]*[(\[]")
_LINE_END = re.compile(r" *(?:\r|\n|$|\\n)|[;&\"']| +\w+=")


def label_before(text: Text, start: int, end: int) -> Label | None:
    backwards = text.plain[max(0, start - _NEAR) : start][::-1]
    gap = _GAP.match(backwards)
    name = _NAME.match(backwards, gap.end()) if gap else None
    if gap is None or name is None:
        return None
    sign = gap[0]
    if ":" in sign or "=" in sign or ">" in sign:
        return _label_in_prose(name[0][::-1])
    if "," in sign or "|" in sign or "\t" in sign or "  " in sign:
        # Only in a row of two cells is the first a label. In a longer one it is data.
        before = backwards[name.end() :].partition("\n")[0]
        is_pair = not before.strip(" |*\"'") or before[:2] in ("'(", '"(')
        return label_of(name[0][::-1]) if is_pair and _ROW_END.match(text.plain, end) else None
    label = _label_in_prose(name[0][::-1])
    if label and ". " in sign[::-1] and len(name[0].partition(" ")[0]) > 4:
        return None  # The end of a sentence, and not "No." or "Tel."
    return label


@lru_cache(maxsize=4096)
def _label_in_prose(words: str) -> Label | None:
    words = _VERB.sub("", words.rstrip())
    label = label_of(words)
    if label is None or label.topic in HARMLESS:
        # "The phone of Asha is", but not "refund the order to".
        owned = label_of(_OWNER.sub("", words, count=1))
        if owned and owned.topic not in HARMLESS and label is None:
            return owned
    return label


def numbers(text: Text, start: int, end: int) -> Iterator[Hit]:
    plain = text.plain
    stop = text.reach(end, _NEAR)
    for low, high in _BEFORE_NUMBER.spans(text, text.line_start(start, 4 * _NEAR), stop):
        first = _NUMBER_START.search(plain, max(low, high - 7), high)
        if first is None:
            continue
        opening = _OPENING.match(plain, first.start())
        number = _NUMBER.match(plain, opening.end() if opening else first.start())
        label = number and label_before(text, *number.span())
        if number and label and label.topic not in SECRETS:
            # With a limit, since a block reads back only so far for their label.
            hits = islice(_in_a_row(plain, label, number), 20)
            yield from (hit for hit in hits if start <= hit.start < end)


def _in_a_row(plain: str, label: Label, number: re.Match[str]) -> Iterator[Hit]:
    """The number, and those like it that follow: "phones: 1, 2 and 3"."""
    if label.topic is Topic.PHONE and number[0].isdigit() and len(number[0]) < 9:
        return  # More often what phones sold for, or how many rows have one.
    while hit := _longest_value(plain, label, number):
        yield hit
        more = _AND.match(plain, hit.end)
        following = _NUMBER.match(plain, more.end()) if more else None
        if following is None or len(following[0]) != hit.end - hit.start:
            return
        label, number = Label(label.topic, False), following


def _longest_value(plain: str, label: Label, number: re.Match[str]) -> Hit | None:
    """Another number may follow after a space, as an expiry date follows a card."""
    groups = number[0].split(" ")
    if not _NUMBER_END.match(plain, number.end()):
        groups.pop()
    if groups and len(groups[0]) >= 10:
        del groups[1:]
    options = [" ".join(groups[:count]) for count in range(len(groups), 0, -1)]
    # One that looks the part is better than a longer one that only the label vouches for.
    for tried in (Label(label.topic, False), label) if label.firm and options[1:] else (label,):
        for option in options:
            if hit := labelled_values.read(tried, number.start(), option):
                return hit
    return None


def secrets(text: Text, start: int, end: int) -> Iterator[Hit]:
    # Not `plain`, in which a password with a backslash in it may have been changed.
    written = text.written
    done = wasted = 0
    for low, _ in _BEFORE_SECRET.spans(text, text.line_start(start, 400), text.reach(end, 400)):
        match = _ASSIGNMENT.match(written, low) if low >= done else None
        if match is None or not start <= match.end() < end:
            continue
        name_end = match.end("name")
        name = _NAME.match(text.plain[max(0, name_end - 60) : name_end][::-1])
        label = label_of(name[0][::-1]) if name else None
        if name is None or label is None or label.topic not in SECRETS:
            continue
        if _is_later_cell(text, match, name_end - name.end()):
            continue
        value = _quoted(written, match) if match["quote"] else _bare(written, match.end())
        is_value = value and _is_value(text, match, name_end - name.end(), label, value)
        if is_value and (hit := labelled_values.read(label, match.end(), value)):
            done = hit.end
            yield hit
        elif (wasted := wasted + len(value)) > BLOCK:
            # Label after label has read the same text. Those inside this value would too.
            done = match.end() + len(value)


def _is_later_cell(text: Text, match: re.Match[str], name_start: int) -> bool:
    """Only in a row of two cells, as df.iloc[0] prints, is the first a label."""
    if match["quote"] or match["sign"] == " " or match["sign"].strip(" \t,|"):
        return False
    return bool(text.plain[text.line_start(name_start, 200) : name_start].strip(" |*"))


def _quoted(written: str, match: re.Match[str]) -> str:
    start, quote = match.end(), match["quote"]
    limit = start + LONGEST
    close = written.find(quote, start, limit)
    while close > 0 and written[close - 1] == "\\" and written[close - 2] != "\\":
        close = written.find(quote, close + 1, limit)
    if close < 0 or written.find("\n", start, close) >= 0:
        # Cut short by pandas. After a space it is a prompt's closing quote: input("Password: ")
        value = _bare(written, start)
        return value if written.startswith(("...", "…"), start + len(value)) else ""
    return written[start:close]


def _bare(written: str, start: int) -> str:
    match = _BARE.match(written, start, start + LONGEST)
    if match is None or written.startswith("\0", match.end()):
        return ""
    value = match[0].rstrip(".,;:…`")
    if value[-1:] in (")", "]", "}") and not any(opening in value for opening in "([{"):
        before = written[max(0, start - 200) : start].rpartition("\n")[2]
        # The bracket closes a call that began on this line, or on one above.
        if not value[:-1].strip(string.ascii_letters + "_.") or any(
            before.count(opening) > before.count(closing) for opening, closing in ("()", "[]", "{}")
        ):
            value = value.rstrip(")]},")
    return value


def _is_value(text: Text, match: re.Match[str], name_start: int, label: Label, value: str) -> bool:
    """Tells a value from the code or the prose that may follow the same label."""
    written, sign, end = text.written, match["sign"], match.end() + len(value)
    is_random = labelled_values.looks_random(value)
    if match["quote"]:
        name_is_quoted = written[match.end("name")] in "\"'\\"
        # In input("Password: ") the quote closes the label's own string.
        closes = value[0] in "),;" and written[name_start - 1 : name_start] == match["quote"]
        if "," in sign or (sign == " " and name_is_quoted):
            # Otherwise the next name in a list, but for ("DB_PASSWORD", "x").
            is_pair = written.endswith("(", 0, name_start - 1) and written[end + 1 : end + 2] == ")"
            return is_random or (is_pair and _is_setting(written, name_start, match))
        return name_is_quoted or not closes
    if (_CODE.fullmatch(value[:200]) and not is_random) or ("= " in sign and _CALL.match(value)):
        return False
    is_word = _WORDS.fullmatch(value) is not None and not is_random
    if sign == ">":
        return written.startswith("</", end)
    if sign.strip(" :") in ("is", "was") or sign == " ":
        is_flag = " --" in f" {written[name_start:end]}"
        is_last = _LINE_END.match(written, end) or written.startswith(" -", end)
        is_option = bool(is_flag and is_last and not value.isupper())
        is_printed = sign == " " and _is_setting(written, name_start, match)
        is_printed = is_printed and _fills_line(text, match, end) and not _OUTCOME.fullmatch(value)
        return is_option or is_printed or is_random or _has_digit_or_sign(value)
    if "=" in sign or ":" in sign:
        is_variable = value.isidentifier() and "_" in value and value.islower()
        return _is_assigned_word(text, match, label, value) if is_word or is_variable else True
    if sign == ", " or not _ROW_END.match(written, end + 3 * written.startswith("...", end)):
        return False
    return not is_word or (sign.startswith("   ") and written[name_start] != " ")


def _is_assigned_word(text: Text, match: re.Match[str], label: Label, word: str) -> bool:
    """And not a variable, a type or the start of a sentence."""
    written, sign, end = text.written, match["sign"], match.end() + len(word)
    named = label_of(word)
    if written[end : end + 1] in (",", ")", ":") or word.lower() == match["name"].lower():
        return False
    if named and named.topic in SECRETS and not word.isalpha():
        return False
    if sign == "=":
        return True
    if sign.strip() == "=":
        # A line of an ini file. It may as well be code, but a password is the greater loss.
        return label.topic is Topic.PASSWORD and _fills_line(text, match, end)
    if "=" in sign or " :" in sign:
        return False
    if label.topic is Topic.PASSWORD and _LINE_END.match(written, end):
        return True
    return _fills_line(text, match, end) and word.islower() and not _OUTCOME.fullmatch(word)


def _fills_line(text: Text, match: re.Match[str], end: int) -> bool:
    """Whether the key and its value are all that their line holds."""
    key = _KEY_START.fullmatch(text.plain, text.line_start(match.start(), 100), match.end("name"))
    return key is not None and _SETTING_END.match(text.written, end) is not None


def _is_setting(written: str, name_start: int, match: re.Match[str]) -> bool:
    return _SETTING.fullmatch(written, name_start, match.end("name")) is not None


def _has_digit_or_sign(value: str) -> bool:
    return len(value) >= 6 and not value.isdigit() and any(c in "0123456789!@#$%^&" for c in value)
