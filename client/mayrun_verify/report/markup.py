"""Builds HTML in which every string is text, unless it was built here."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape

# What could hide text, reorder it or end a line. Joiners stay, since some scripts need them.
_UNSEEN = (
    r"\0-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f"
    r"\ud800-\udfff\ufeff\ufff9-\ufffb\U000e0000-\U000e007f"
)
_UNSEEN_IN_WORDS = re.compile(f"[{_UNSEEN}]")
_UNSEEN_IN_CODE = re.compile(rf"[{_UNSEEN}\u200c\u200d]")


class Html(str):
    __slots__ = ()


def html_of(*parts: str) -> Html:
    return Html("".join(each if isinstance(each, Html) else _text(each) for each in parts))


def tag(name: str, *parts: str, **attributes: str) -> Html:
    """`name` can end in classes, as in `td.number`."""
    name, *classes = name.split(".")
    attributes |= {"class": " ".join(classes)} if classes else {}
    written = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>{html_of(*parts)}</{name}>")


def quoted(text: str, limit: int = 200) -> Html:
    """Someone else's words within a line of ours. Their direction cannot reorder the line."""
    return tag("bdi", text if len(text) <= limit else f"{text[:limit]}…")


def code(text: str) -> Html:
    return Html(_text(text.replace("\r\n", "\n"), _UNSEEN_IN_CODE))


def joined(parts: Iterable[str], between: str = ", ") -> Html:
    return Html(html_of(between).join(map(html_of, parts)))


def line(*parts: str) -> Html:
    return tag("div", *parts) if any(parts) else Html()


def aside(*parts: str) -> Html:
    return tag("div.aside", *parts) if any(parts) else Html()


def bullets(items: Iterable[str]) -> Html:
    return tag("ul", *(tag("li", each) for each in items))


def head(names: Iterable[str]) -> Html:
    return tag("thead", tag("tr", *(tag("th", name, scope="col") for name in names)))


def grid(names: Sequence[str], rows: Iterable[Iterable[str]], otherwise: str) -> Iterator[Html]:
    is_empty = True
    for cells in rows:
        if is_empty:
            yield Html(f'<table class="grid{" dated" * (names[-1] == "To")}">{head(names)}<tbody>')
        is_empty = False
        yield tag("tr", *(tag("td", cell) for cell in cells))
    yield tag("p.aside", otherwise) if is_empty else Html("</tbody></table>")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _text(text: str, unseen: re.Pattern[str] = _UNSEEN_IN_WORDS) -> str:
    return unseen.sub(lambda match: f"[U+{ord(match[0]):04X}]", escape(text))
