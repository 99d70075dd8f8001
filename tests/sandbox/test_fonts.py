"""Charts in the default image, with labels in many scripts and fonts that it does not have."""

import pytest

from sandbox.backends.base import Owner
from sandbox.backends.jupyter.backend import JupyterBackend
from sandbox.profiles import Profile
from tests.sandbox.driver import Session, python, shell

pytestmark = pytest.mark.slow

LABELS = [
    *("库存周转 臺北", "ひらがな カタカナ 売上", "부산 매출", "ยอดขายที่นี่"),
    *("מכירות", "الأرباح", "فروخت ہے"),
    *("बिक्री", "বিক্রয়", "விற்பனை", "అమ్మకాలు", "ಮಾರಾಟ", "വിൽപ്പന", "વેચાણ", "ਵਿਕਰੀ", "ବିକ୍ରୟ"),
    *("🚚 ⚠️ 🟢 🧾", "面积 $m^2$ 🚚", "-1 ≤ x"),
]  # fmt: skip
# matplotlib warns of each character that no font has, so silence means that all were drawn.
DRAW = f"""
import io
import matplotlib.pyplot as plt
from matplotlib.font_manager import FontProperties

def draw(format="png", **font):
    figure = plt.figure(figsize=(1, 1))
    figure.text(0, 0, "\\n".join({LABELS!r}), **font)
    figure.savefig(io.BytesIO(), format=format)
    plt.close(figure)
"""


def test_every_script_is_drawn_however_an_absent_font_is_named(box):
    ways = """
draw()
draw(fontname="Times New Roman", style="italic", weight="semibold")
draw(family=["Nowhere Sans", "Malgun Gothic"])
draw(fontproperties=FontProperties(family="Microsoft YaHei", weight="bold"))
draw(fontproperties=FontProperties(fname="C:/Windows/Fonts/simhei.ttf"))
for settings in ({"font.family": "Nowhere Sans"}, {"font.sans-serif": ["SimHei", "PingFang SC"]}):
    with plt.rc_context(settings):
        draw()
plt.style.use("seaborn-v0_8")
draw()
plt.rcdefaults()
draw()
"""

    assert box.output_of(python(DRAW + ways)) == ""


def test_every_script_is_drawn_in_vector_formats(box):
    formats = """
draw("svg")
with plt.rc_context({"pdf.fonttype": 42}):
    draw("pdf")

# A PDF finds each glyph by its name.
import pypdf
plt.figure().text(0, 0, "🚚📦🧾库存बिक्री").figure.savefig("labels.pdf")
for font in pypdf.PdfReader("labels.pdf").pages[0]["/Resources"]["/Font"].values():
    assert "/" not in font["/CharProcs"]
draw("pdf")
"""

    assert box.output_of(python(DRAW + formats)) == ""


def test_letters_join_and_run_in_their_own_direction(box):
    shapes = python("""
        import matplotlib.pyplot
        from matplotlib.textpath import TextPath

        def outline(text):
            return TextPath((0, 0), text).vertices.round(2).tolist()

        def first_glyph_is(letter, text):
            return outline(text)[:5] == outline(letter)[:5]

        print("Arabic joins:", outline("بب") == outline("\\ufe91\\ufe90"))
        print("Hebrew starts at the right:", first_glyph_is("ב", "אב"))
        print("a conjunct is one glyph:", not first_glyph_is("क", "क्ष"))
        print("a vowel sign moves before:", not first_glyph_is("क", "कि"))
        print("and another stays after:", first_glyph_is("क", "का"))
    """)

    assert [line for line in box.output_of(shapes).splitlines() if "True" not in line] == []


def test_a_character_that_no_font_has_is_still_reported(box):
    program = python(DRAW + "plt.title('\\U00020bb7'); plt.savefig(io.BytesIO())")

    assert "missing from font" in box.output_of(program)


def test_a_font_that_the_user_uploads_is_the_one_drawn(box):
    box.output_of(shell("cp $(find /usr/share/fonts -name LiberationMono-Regular.ttf) own.ttf"))

    assert box.output_of(python(DRAW + "print(FontProperties(fname='own.ttf').get_name())")) == (
        "Liberation Mono"
    )


def test_every_script_is_drawn_under_seaborn_and_in_a_python_of_the_codes_own(box):
    box.give(
        {"chart.py": f"{DRAW}import seaborn; seaborn.set_theme(font='SimSun'); draw()".encode()}
    )

    assert box.output_of(shell("python -I chart.py")) == ""


def test_every_script_is_drawn_in_a_kernel(store):
    session = Session(JupyterBackend(Owner("test-fonts", "runner"), host=None), Profile(), store)
    try:
        program = f"{DRAW}plt.rcParams['font.family'] = 'SimHei'\nplt.title({LABELS[0]!r})\ndraw()"
        assert "font" not in session.output_of(python(program))
    finally:
        session.close()
        session.backend.owner.background.wait(at_most=0)
