import pytest

from tests.sandbox.driver import python, shell

pytestmark = pytest.mark.slow

DRAW = "import matplotlib.pyplot as plt\nplt.plot([1, 3, 2])\n"


@pytest.mark.parametrize(
    ("ending", "pictures"),
    [
        ("plt.show(); plt.show()", ["figure-1.png"]),
        (
            "plt.show(); plt.bar([1], [1]); plt.gcf().show(); plt.show()",
            ["figure-1.png", "figure-2.png"],
        ),
        ("plt.savefig('line.png'); plt.show()", ["line.png"]),
        ("plt.savefig('line.pdf'); plt.show()", ["figure-1.png", "line.pdf"]),
        ("plt.show(block=False); plt.title('again'); plt.show()", ["figure-1.png"]),
        ("", ["figure-1.png"]),
        ("is_drawn = True", []),
    ],
)
def test_each_figure_that_is_shown_yields_one_picture(box, ending, pictures):
    outcome = box.run(python(DRAW + ending))

    assert (box.paths, outcome.output, outcome.notices) == (pictures, b"", ())
    assert all(box.read(name)[1:4].decode().lower() == name[-3:] for name in pictures)


@pytest.mark.parametrize("saving", ["plt", "plt.tight_layout(); plt", "plt.gcf()"])
def test_saving_after_showing_saves_the_figure_and_not_a_blank(box, saving):
    box.output_of(
        python(DRAW + f"plt.savefig('/tmp/a.png'); plt.show(); {saving}.savefig('b.png')"),
        shell("cmp /tmp/a.png b.png"),
    )

    assert box.paths == ["b.png"]


def test_a_script_started_from_a_shell_shows_too_and_spares_older_pictures(box):
    script = f"import matplotlib; matplotlib.use('Agg')\n{DRAW}plt.show()"
    box.give({"figure-1.png": b"older", "draw.py": script.encode()})

    box.output_of(shell("python draw.py"))

    assert box.read("figure-1.png") == b"older"
    assert box.read("figure-2.png").startswith(b"\x89PNG")
