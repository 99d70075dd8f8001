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

    docs/reference/packs.md states the rule, and a change to it is a new version of that format.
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
