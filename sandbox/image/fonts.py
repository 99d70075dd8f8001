"""Lets matplotlib draw any script, whichever font the code names. It runs only in the image.

The build copies this file in as `mayrun_fonts` and runs it. From then on, `matplotlib.text` ends by
calling `install`, so no setting, style or way of starting Python can undo it.

matplotlib has no public way to add a fallback to every font, so this wraps private methods.
tests/sandbox/test_fonts.py fails when one of them changes.
"""

import dataclasses
import io
import logging
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.font_manager import FontManager, FontProperties, fontManager, get_font

_SCRIPTS = (
    *("Arabic", "Hebrew", "Thai", "Lao", "Khmer", "Myanmar", "Ethiopic", "Devanagari", "Bengali"),
    *("Gujarati", "Gurmukhi", "Kannada", "Malayalam", "Oriya", "Sinhala", "Tamil", "Telugu"),
)
_CJK = "WenQuanYi Micro Hei"
# A character that the named font lacks comes from the first of these that has it.
_FALLBACKS = (
    *("DejaVu Sans", _CJK, *(f"Noto Sans {script}" for script in _SCRIPTS)),
    *("Symbola", "Noto Sans Symbols2", "Unifont", "Unifont Upper"),
)
# Other absent fonts become DejaVu Sans. These have a closer match, or code checks for them.
_STAND_INS = {
    "Liberation Sans": ("Arial", "Helvetica", "Calibri"),
    "Liberation Serif": ("Times New Roman", "Times", "Cambria", "Georgia"),
    "Liberation Mono": ("Courier New", "Courier", "Consolas"),
    _CJK: ("SimHei", "Microsoft YaHei", "Noto Sans CJK SC", "Malgun Gothic", "MS Gothic"),
}

# Only those that this process's labels have needed. Each costs time and an open file.
_needed: set[str] = set()


def install(text_class: Any) -> None:
    from matplotlib._mathtext import StixFonts

    set_text, preprocess = text_class.set_text, text_class._preprocess_math
    fonts_for, get_file = FontManager._find_fonts_by_props, FontProperties.get_file
    math_glyph = StixFonts._get_glyph

    def set_noted_text(self: Any, s: object) -> None:
        set_text(self, s)
        _note(self.get_text())

    def preprocess_noted(self: Any, s: str) -> Any:
        _note(s)  # a TextPath's, or an unpickled figure's
        return preprocess(self, s)

    def fonts_with_fallbacks(self: Any, prop: Any, fontext: str = "ttf", **options: Any) -> Any:
        paths = fonts_for(self, prop, fontext, **options)
        if not _needed or fontext != "ttf":
            return paths
        # A bold face may lack what the regular one has.
        weights = (FontProperties._from_any(prop).get_weight(), "normal")
        fallbacks = [
            _path(name, each) for name in _FALLBACKS if name in _needed for each in weights
        ]
        return list(dict.fromkeys([*paths, *fallbacks]))

    def file_if_present(self: Any) -> str | None:
        file = get_file(self)
        return file if file and Path(file).exists() else None

    def math_glyph_with_fallbacks(self: Any, fontname: str, font_class: str, symbol: str) -> Any:
        """STIX is where a label with a formula looks last."""
        is_absent = len(symbol) == 1 and not self._get_font("rm").get_char_index(ord(symbol))
        if is_absent and (family := _family_with(symbol)):
            return get_font(_path(family)), ord(symbol), False
        return math_glyph(self, fontname, font_class, symbol)

    text_class.set_text, text_class._preprocess_math = set_noted_text, preprocess_noted
    FontManager._find_fonts_by_props = fonts_with_fallbacks
    FontProperties.get_file = file_if_present
    StixFonts._get_glyph = math_glyph_with_fallbacks
    # That a font or a weight is absent is no news, and nothing that the code could mend.
    logging.getLogger(font_manager.__name__).addFilter(
        lambda record: record.levelno != logging.WARNING or "findfont:" not in str(record.msg)
    )
    # Embedding Unifont in a PDF would complain of the font's dates.
    logging.getLogger("fontTools.ttLib.tables._h_e_a_d").setLevel(logging.ERROR)


def _note(text: str) -> None:
    if not text.isascii():
        _needed.update(filter(None, map(_family_with, set(text))))


@cache
def _family_with(character: str) -> str | None:
    for family in _FALLBACKS:
        if (path := _path(family)) and get_font(path).get_char_index(ord(character)):
            return family
    return None


@cache
def _path(family: str, weight: str | int = "normal") -> Any:
    """None if the base lacks the family."""
    if family not in fontManager.get_font_names():
        return None
    return fontManager.findfont(FontProperties([family], style="normal", weight=weight))


def _prepare() -> None:
    """Write the font list that runs start with, and hook into matplotlib."""
    # Each look-up scores the whole list, and Debian's package has hundreds of Noto's fonts.
    fonts = [
        font
        for font in fontManager.ttflist
        if not font.name.startswith("Noto") or font.name in _FALLBACKS or "CJK" in font.name
    ]
    present = {font.name for font in fonts}
    fontManager.ttflist = fonts + [
        dataclasses.replace(font, name=name)
        for font in fonts
        for name in _STAND_INS.get(font.name, ())
        if name not in present
    ]
    if symbola := _path("Symbola"):
        _drop_glyph_names(Path(symbola))
    (font_list,) = Path(matplotlib.get_cachedir()).glob("fontlist-*.json")
    font_manager.json_dump(fontManager, font_list)
    with Path(matplotlib.__file__).with_name("text.py").open("a") as source:
        source.write('\n\n__import__("mayrun_fonts").install(Text)\n')


def _drop_glyph_names(file: Path) -> None:
    """Symbola's are mostly empty, which leaves blanks in a PDF. matplotlib will make its own."""
    from fontTools.ttLib import TTFont

    font = TTFont(io.BytesIO(file.read_bytes()))
    font["post"].formatType = 3.0
    font.save(file)


if __name__ == "__main__":
    _prepare()
