"""The one rule for whether a file is the one that was asked for, in searches and in proofs."""

import re
import unicodedata

_TYPOGRAPHY = {
    **dict.fromkeys([*range(0x2018, 0x201C), 0x2032, 0x2039, 0x203A, 0x02BC, 0xFF07], "'"),
    **dict.fromkeys([*range(0x201C, 0x2020), 0x2033, 0xAB, 0xBB, 0xFF02], '"'),
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-"),
    **dict.fromkeys([0xAD, *range(0x200B, 0x2010), *range(0x202A, 0x202F), 0xFEFF], ""),
    **dict.fromkeys([0x2060, *range(0x2066, 0x206A)], ""),
    0x2026: "...",
}
_HASH = re.compile(r"(?:sha256:)?([0-9a-f]{12,64})")
_EXTENSION = re.compile(r"[^/]\.[0-9]*[a-z][a-z0-9]*\Z")
_STARS = re.compile(r"\*\*+/?")


def plain(text: str) -> str:
    """Without the differences that a word processor or a keyboard makes."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_TYPOGRAPHY))


def folded(path: str) -> str:
    """A path, or a part of one, as it is compared."""
    lower = unicodedata.normalize("NFC", plain(path).casefold())
    return " ".join(lower.replace("\\", "/").split())


class FilePattern:
    """What was typed to name a file. `upi.csv`, `upi*.csv` and `upi` all match `in/UPI.csv`.

    The typed text and the path are first *folded*, in this order:

    1. U+2018 to U+201B, U+2032, U+2039, U+203A, U+02BC and U+FF07 become `'`. U+201C to U+201F,
       U+2033, U+00AB, U+00BB and U+FF02 become `"`. U+2010 to U+2015 and U+2212 become `-`, and
       U+2026 becomes `...`. U+00AD, U+200B to U+200F, U+202A to U+202E, U+2060, U+2066 to U+2069
       and U+FEFF are dropped.
    2. Unicode NFC, full case folding, and NFC again.
    3. Each backslash becomes `/`. Each run of white space (Unicode's White_Space, and U+001C to
       U+001F) becomes one space, and is dropped at either end.

    If the typed text then starts and ends with the same one of `"`, `'` and a backtick, with
    something between, it loses that pair and any space inside it. A leading `./` becomes `/`. Each
    run of two or more `*`, with the `/` after it if there is one, becomes one `*`. Call that T.

    T gives a glob, by the first line that applies:

        T ends with `/`: a folder                          `*/` T `*`
        T starts with `/`, has a `*` or a `?`, or ends
        in an extension: a whole name, or a path's end     `*/` T
        otherwise: a part of a path                        `*` T `*`

    On the first two lines, T first loses one leading `/`. An extension is a dot that follows any
    character but `/`, and then only `a-z` and `0-9`, with at least one letter. So `upi.csv` does
    not match `old_upi.csv`, while `upi` and `*upi.csv` do.

    A file matches if the glob matches all of `/` and its folded path. In a glob, `*` is any run of
    characters, `/` among them, `?` is any one character, and every other is itself.

    If T is 12 to 64 hex digits, after an optional `sha256:`, a file also matches if its SHA-256
    starts with them. An empty T matches nothing.
    """

    def __init__(self, typed: str) -> None:
        text = folded(typed)
        if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'`":
            text = text[1:-1].strip()
        self.text = _STARS.sub("*", text[1:] if text.startswith("./") else text)
        self.digits = match[1] if (match := _HASH.fullmatch(self.text)) else ""
        self.glob = _glob_of(self.text)
        parts = [".".join(map(re.escape, part.split("?"))) for part in self.glob.split("*")]
        self._parts = [re.compile(part) for part in (*parts[:-1], parts[-1] + r"\Z")]

    def matches(self, path: str, sha256: str = "") -> bool:
        if self.digits and sha256.lower().startswith(self.digits):
            return True
        # The first place that fits a part leaves the most for the rest, so none is tried twice.
        name, at = f"/{folded(path)}", 0
        for part in self._parts:
            if not (found := part.search(name, at)):
                return False
            at = found.end()
        return bool(self.text)


def _glob_of(text: str) -> str:
    if text.endswith("/"):
        return f"*/{text.removeprefix('/')}*"
    if text.startswith("/") or "*" in text or "?" in text or _EXTENSION.search(text):
        return f"*/{text.removeprefix('/')}"
    return f"*{text}*"
