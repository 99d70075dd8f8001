"""Text that a reviewer would see differently from how it runs."""

import re
import unicodedata
from collections.abc import Iterator
from typing import TypeAlias

import regex

Scripts: TypeAlias = list["regex.Pattern[str]"]

MAX_GAP_COLUMNS = 80
MAX_INDENT_COLUMNS = 120
MAX_BLANK_LINES = 30

_PLAIN = re.compile(r"[\t\n\x20-\x7e]*")
_INVISIBLE = regex.compile(
    r"[[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]--[\t\n ]]", regex.V1
)
_JOINING = (
    r"[[\p{L}\p{M}]&&[\p{scx=Arab}\p{scx=Syrc}\p{scx=Deva}\p{scx=Beng}\p{scx=Guru}\p{scx=Gujr}"
    r"\p{scx=Orya}\p{scx=Taml}\p{scx=Telu}\p{scx=Knda}\p{scx=Mlym}\p{scx=Sinh}\p{scx=Mymr}]]"
)
_RIGHT_TO_LEFT = r"[[\p{Bidi_Class=R}\p{Bidi_Class=AL}]&&\p{L}]"
_EAST_ASIAN = regex.compile(r"(?!\p{DI})[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_UNSPACED = r"[\p{Thai}\p{Khmer}\p{Lao}\p{Myanmar}]"
# The places where writing systems, emoji and typography need an invisible character.
_LEGITIMATE = regex.compile(
    "|".join(
        [
            rf"(?<={_JOINING})[\u200c\u200d]",
            rf"(?<={_UNSPACED})\u200b(?={_UNSPACED})",
            rf"(?<={_RIGHT_TO_LEFT}[.:!?]?)[\u200e\u200f]|\u200f(?={_RIGHT_TO_LEFT})",
            r"(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)\u200d"
            r"(?=\p{Extended_Pictographic})",
            r"(?<=\p{Extended_Pictographic})[\ufe0e\ufe0f]|(?<=[0-9#*])\ufe0f(?=\u20e3)",
            # The flags of England, Scotland and Wales.
            r"(?<=\U0001f3f4)\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f",
            r"(?<=\p{Han})[\ufe00-\ufe02\U000e0100-\U000e0110]",
            r"(?<=[\d\u00ab}])[\u00a0\u2009\u202f](?=[\w%\u00b0{\p{Sc}])",
            r"[\u00a0\u202f](?=[:;!?%\u00bb\p{Sc}])",
            r"[\u0600-\u0605\u06dd]",
        ]
    ),
    regex.V1,
)
_CYRILLIC_TWINS = (
    r"[\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0455\u0456\u0458\u04bb\u04cf\u0501\u051b\u051d"
    r"\u0405\u0406\u0408\u0410\u0412\u0415\u041a\u041c\u041d\u041e\u0420\u0421\u0422\u0425]"
)
# Greek letters that mathematics uses beside Latin ones (mu, nu, rho, alpha) are left out.
_OTHER_TWINS = (
    r"[\u03bf\u03f2\u03f3\u0391\u0392\u0395\u0396\u0397\u0399\u039a\u039c\u039d\u039f\u03a1"
    r"\u03a4\u03a5\u03a7\u0585\u057d\u0578\u0570\u13a0-\u13f5\ua4d0-\ua4f7\u0251\u0261\u1d0f]"
)
_TWIN = regex.compile(f"{_CYRILLIC_TWINS}|{_OTHER_TWINS}")
_SCRIPTS = [
    _EAST_ASIAN,
    *(regex.compile(rf"\p{{{name}}}") for name in ("Cyrillic", "Greek", "Armenian", "Cherokee")),
]
# A Greek letter deep in a Latin word, styled Latin letters, and would-be ASCII punctuation.
_IMPOSTOR = regex.compile(
    r"(?<=[a-z])[\u03b1\u03b9\u03bd\u03c1\u03c5](?=[a-z]{2})|"
    r"[\U0001d400-\U0001d6a3\u017f\u212a\u01c0\u01c3\u02ba\u02ee\u037e\u2024\u2215]"
)
_WIDE = regex.compile(r"[\uff21-\uff3a\uff41-\uff5a\u3000]")
# Escapes, format codes and regular-expression ranges touch a word without being part of it.
_WORD = regex.compile(r"\\[a-zA-Z]|%[\d.]*[a-zA-Z]|[a-zA-Z]-[zZ]|(\p{L}(?:(?!-[zZ])\p{L})*)")

_GAP = re.compile(rf"\S {{{MAX_GAP_COLUMNS},}}+[^\s#]|^ {{{MAX_INDENT_COLUMNS},}}+\S")


def suspicious_characters(line: str) -> Iterator[int]:
    """Indexes, in order, of the hidden and look-alike characters in one line."""
    if _PLAIN.fullmatch(line):
        return iter(())
    return iter(_suspicious(line, _scripts_in(line)))


def hidden_text(code: str) -> Iterator[tuple[int, str]]:
    """Each line number that hides something, with a sentence that says what."""
    plain = _PLAIN.fullmatch(code) is not None
    if plain and not _has_wide_gap(code):
        return
    scripts = [] if plain else _scripts_in(code)
    blank_lines = 0
    for number, line in enumerate(code.split("\n"), start=1):
        if not plain and not _PLAIN.fullmatch(line) and (found := _suspicious(line, scripts)):
            yield number, _describe(line[found[0]])
        if not line.strip():
            blank_lines += 1
            continue
        if blank_lines > MAX_BLANK_LINES:
            yield number, f"Comes after {blank_lines} blank lines, where it is easy to miss."
        blank_lines = 0
        spaced = line.expandtabs()
        if len(spaced) > MAX_GAP_COLUMNS and _GAP.search(spaced):
            yield number, "A long run of spaces pushes part of this line out of sight."


def _has_wide_gap(code: str) -> bool:
    """May say yes in vain. It spares most code a look at each line."""
    spaced = code.expandtabs()
    return " " * MAX_GAP_COLUMNS in spaced or "\n" * MAX_BLANK_LINES in spaced.replace(" ", "")


def _scripts_in(text: str) -> Scripts:
    """The scripts that the text really writes in, going by letters that have no Latin twin."""
    distinctive = _TWIN.sub("", text)
    return [script for script in _SCRIPTS if script.search(distinctive)]


def _suspicious(line: str, scripts: Scripts) -> list[int]:
    found = {match.start() for match in _INVISIBLE.finditer(line)}
    if found:
        found -= {index for match in _LEGITIMATE.finditer(line) for index in range(*match.span())}
    wide = {match.start() for match in _WIDE.finditer(line)}
    found = found - wide if _EAST_ASIAN in scripts else found | wide
    found.update(match.start() for match in _IMPOSTOR.finditer(line))
    if _TWIN.search(line):
        found.update(_look_alikes(line, scripts))
    return sorted(found)


def _look_alikes(line: str, scripts: Scripts) -> Iterator[int]:
    """Letters that make a word pass for one written in ASCII."""
    for match in _WORD.finditer(line):
        word = match[1] or ""
        foreign = [index for index, letter in enumerate(word) if not letter.isascii()]
        if not foreign or not all(_TWIN.match(word[index]) for index in foreign):
            continue
        is_mixed = len(foreign) < len(word)
        if is_mixed or not any(script.match(word) for script in scripts):
            yield from (match.start() + index for index in foreign)


def _describe(character: str) -> str:
    label = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
    kind = "an invisible" if _INVISIBLE.match(character) else "a look-alike"
    return f"Contains {kind} character, {label}."
