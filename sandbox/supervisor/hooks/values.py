"""What `display` and a block's last expression show of a value."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sandbox.supervisor.hooks.pictures import Pictures

_DRAWING = ("matplotlib", "mpl_toolkits", "seaborn", "pylab")
_SHOW_THEMSELVES = (
    ("matplotlib.figure", "Figure"),
    ("PIL.Image", "Image"),
    ("plotly.basedatatypes", "BaseFigure"),
)
_BREAKS = {"td": "\t", "th": "\t", **dict.fromkeys(("tr", "p", "div", "br", "li"), "\n")}


def show(value: Any, pictures: Pictures, *, even_its_name: bool = True) -> None:
    if _is_a(value, ("seaborn.axisgrid", "Grid"), ("matplotlib.axes", "Axes")):
        value = value.figure
    if _is_a(value, *_SHOW_THEMSELVES):
        value.show()
    elif _is_a(value, ("pandas.io.formats.style", "Styler")):
        print(value.to_string(delimiter="\t", max_rows=60), end="")
    elif not _is_only_a_name(text := repr(value)) or (
        not _show_as_jupyter_would(value, pictures) and even_its_name
    ):
        print(text)


def is_noise(value: Any, receiver: object, method: str) -> bool:
    """Whether a call gave it only in passing, as `plt.title` gives a text and `plt.xlim` a pair."""
    if _is_a(value, ("matplotlib.figure", "Figure")):
        return bool(method)
    if _is_a(value, ("subprocess", "CompletedProcess")):
        return value.stdout is None
    is_success = method == "main" and type(value) is int and value == 0
    return is_success or has_drawn(value, receiver, method)


def has_drawn(value: object, receiver: object, method: str) -> bool:
    return _draws(value) or (_draws(receiver) and not method.startswith(("get", "load")))


def _is_a(value: object, *kinds: tuple[str, str]) -> bool:
    return any(isinstance(value, getattr(sys.modules.get(home), name, ())) for home, name in kinds)


def _is_only_a_name(text: str) -> bool:
    return text.startswith("<") and text.endswith(">") and (" at 0x" in text or " object>" in text)


def _draws(value: Any, depth: int = 2) -> bool:
    home = value.__name__ if isinstance(value, type(sys)) else type(value).__module__
    if str(home).partition(".")[0] in _DRAWING:
        return True
    if _is_a(value, ("numpy", "ndarray")):
        value = list(value.flat[:1])
    elif isinstance(value, dict):
        value = list(value.values())
    if not depth or not isinstance(value, (list, tuple)):
        return False
    return any(_draws(part, depth - 1) for part in value[:4])


def _show_as_jupyter_would(value: object, pictures: Pictures) -> bool:
    def rendered(kind: str) -> Any:
        data = getattr(value, f"_repr_{kind}_", lambda: None)()
        return data[0] if isinstance(data, tuple) else data  # the rest is about its size

    if isinstance(value, type):
        return False
    for kind, suffix in (("png", "png"), ("jpeg", "jpg")):
        if picture := rendered(kind):
            pictures.save(picture, suffix)
            return True
    text, html = rendered("markdown") or rendered("latex"), rendered("html")
    if text or html:
        print(text or _text_of(html))
    return bool(text or html)


def _text_of(html: str) -> str:
    from html.parser import HTMLParser

    pieces: list[str] = []

    class Reader(HTMLParser):
        is_code = False

        def handle_starttag(self, tag: str, attrs: object) -> None:
            self.is_code = tag in ("script", "style")
            pieces.append("\n" if tag[1:].isdecimal() else _BREAKS.get(tag, ""))

        def handle_endtag(self, tag: str) -> None:
            self.is_code = False

        def handle_data(self, data: str) -> None:
            if not self.is_code and (data == " " or data.strip()):
                pieces.append(data)

    reader = Reader()
    reader.feed(html)
    reader.close()
    return "\n".join(line.removeprefix("\t") for line in "".join(pieces).split("\n") if line)
