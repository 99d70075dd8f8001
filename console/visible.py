"""Shows characters that would otherwise hide, reorder or restyle the text around them."""

import re

_UNSEEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)"
    "|[\u200b\u2028-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]"
)
_CONTROL_PICTURES = 0x2400
_ORDINARY = bytes([*b"\t\n", *range(0x20, 0x7F)])


def visible(text: str) -> str:
    # A page can have megabytes, and other threads wait while a pattern is searched for.
    rest = text.encode(errors="surrogatepass").translate(None, _ORDINARY)
    if not _UNSEEN.search(rest.decode(errors="surrogatepass")):
        return text
    return _UNSEEN.sub(lambda match: symbol_for(match[0]), text)


def symbol_for(character: str) -> str:
    code = ord(character)
    return chr(_CONTROL_PICTURES + code) if code < 0x20 else f"⟨U+{code:04X}⟩"
