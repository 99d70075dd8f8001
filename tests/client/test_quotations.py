import pytest

from mayrun._adapters.fences import parse_message
from mayrun._adapters.quotations import Said, Sent, meant

PROGRAM = "rows = [1, 2]\ntotal = 0\nfor row in rows:\n    total += row\nprint(total)\n"
BETTER = PROGRAM.replace("[1, 2]", "[3, 4]")
TIDY = """import os.path
def main(n):
    return [helper(x) for x in range(n)]
helper = lambda x: os.sep * x
try:
    print({k: v for k, v in enumerate(main(2))})
except OSError as error:
    print(error)
"""
LOAD = "import pandas as pd\ndf = pd.read_csv('a.csv')\n"
HEAD = "print(df.head())\n"


def fenced(code):
    tag = "sh" if code.startswith("$ ") else "python"
    return f"```{tag}\n{code.removeprefix('$ ').rstrip()}\n```\n"


def chosen(*turn, sent=()):
    """Each message is its source and then its blocks."""
    said = [Said(source, parse_message("".join(map(fenced, blocks)))) for source, *blocks in turn]
    found = meant(said, [Sent(*each) for each in sent])
    return found and (found.source, *(block.code for block in found.message.blocks))


@pytest.mark.parametrize(
    "feedback",
    [
        [],
        [PROGRAM],
        [PROGRAM.replace("= 0", "= 0  # good")],
        ["rows = [1, 2]"],
        ["total = 0\n...\nprint(total)"],
        ["    total += row"],
        ["for row in sorted(rows):"],
        ["return total"],
        ["print(total)", "print(total / len(rows))"],
        ["rows = sorted(rows)\nprint(rows)"],
        ["import numpy as np"],
        ["LIMIT = 0.5"],
        ["def load(p):\n    return pd.read_csv(p)"],
        ["def mean():\n    return total / 2\nprint(mean())"],
        ["plt.savefig('a.png')"],
        ["print(np.mean(rows))"],
        ["import matplotlib\nmatplotlib.use('Agg')"],
        ["sep=';',"],
        ["print(("],
        [PROGRAM.replace("total = 0\n", "")],
        ["$ pip install pandas"],
        ["$ cd work && python sum.py"],
    ],
)
def test_feedback_does_not_take_the_place_of_the_coders_program(feedback):
    assert chosen(("coder", PROGRAM), ("critic", *feedback)) == ("coder", PROGRAM)


@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        ([BETTER], [BETTER]),
        ([PROGRAM, BETTER], [BETTER]),
        (["rows = [1, 2]", BETTER], [BETTER]),
        ([PROGRAM, "print('done')"], [PROGRAM, "print('done')\n"]),
        ([TIDY], [TIDY]),
        (["$ wc -l a.csv"], ["wc -l a.csv\n"]),
    ],
)
def test_a_later_program_does(blocks, expected):
    assert chosen(("coder", PROGRAM), ("critic", *blocks)) == ("critic", *expected)


@pytest.mark.parametrize("quoted", [PROGRAM, "total += row"])
def test_a_quotation_of_code_that_has_run_does_not_run(quoted):
    assert chosen(("critic", quoted), ("coder",), sent=[("coder", PROGRAM)]) is None


def test_its_author_can_send_it_again_and_so_can_whoever_says_so():
    sent, again = [("coder", PROGRAM)], f"{PROGRAM}# run again\n"

    assert chosen(("critic", PROGRAM), ("coder", PROGRAM), sent=sent) == ("coder", PROGRAM)
    assert chosen(("user", PROGRAM), sent=sent) == ("user", PROGRAM)
    assert chosen(("critic", again), sent=sent) == ("critic", again)


def test_a_coder_who_quotes_a_faulty_line_runs_only_the_new_program():
    turn = ("coder", "total += row", BETTER)

    assert chosen(turn, sent=[("coder", PROGRAM)]) == ("coder", BETTER)


@pytest.mark.parametrize("earlier", [PROGRAM, "rows = [1, 2]\n", BETTER + "print(nope)\n"])
def test_of_earlier_code_and_its_correction_only_the_correction_runs(earlier):
    assert chosen(("coder", earlier, BETTER), sent=[("coder", earlier)]) == ("coder", BETTER)


@pytest.mark.parametrize("source", ["coder", "plotter"])
@pytest.mark.parametrize(
    "blocks",
    [
        [LOAD.replace("a.csv", "b.csv"), HEAD],
        [LOAD.replace("a.csv", "b.csv"), HEAD, "print(df.shape)\n"],
        [LOAD, "df.plot()\n"],
        [*LOAD.splitlines(keepends=True), "df.plot()\n"],
    ],
)
def test_a_known_block_that_shares_names_with_a_new_one_runs_with_it(source, blocks):
    assert chosen((source, *blocks), sent=[("coder", LOAD + HEAD)]) == (source, *blocks)


def test_a_mended_script_is_started_by_the_same_command():
    script = "# filename: a.py\nprint(2)\n"
    found = chosen(("coder", script, "$ python a.py"), sent=[("coder", "python a.py")])

    assert found == ("coder", script, "python a.py\n")


@pytest.mark.parametrize("advice", ["$ pip install pandas", "    return total", "import os"])
def test_advice_that_does_nothing_gives_way_even_to_a_faulty_program(advice):
    assert chosen(("planner", advice), ("coder", HEAD)) == ("coder", HEAD)


def test_an_example_of_its_use_does_not_take_the_place_of_a_function():
    function = "def double(n):\n    return 2 * n\n"

    assert chosen(("coder", function), ("critic", "print(double(1))")) == ("coder", function)


def test_its_author_can_repeat_what_has_just_succeeded():
    sent = [("coder", PROGRAM, True), ("coder", TIDY, True)]

    assert chosen(("coder", TIDY), sent=sent) == ("coder", TIDY)
    assert chosen(("coder", PROGRAM), sent=sent) == ("coder", PROGRAM)


def test_a_coder_can_take_up_one_of_a_critics_suggestions():
    turn = [("critic", "print(0)", BETTER), ("coder", BETTER)]

    assert chosen(*turn, sent=[("coder", PROGRAM)]) == ("coder", BETTER)


def test_a_coder_can_repeat_the_code_in_the_task():
    assert chosen(("user", PROGRAM), ("coder", PROGRAM)) == ("coder", PROGRAM)
    assert chosen(("user", PROGRAM), ("coder",)) is None
