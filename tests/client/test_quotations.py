import pytest

from mayrun._adapters.fences import parse_message
from mayrun._adapters.quotations import Said, Sent, meant

PROGRAM = "rows = [1, 2]\ntotal = 0\nfor row in rows:\n    total += row\nprint(total)\n"
BETTER = PROGRAM.replace("[1, 2]", "[3, 4]")


def chosen(*turn, sent=()):
    """Each message is its source and then its blocks."""
    said = [
        Said(source, parse_message("".join(f"```python\n{c.rstrip()}\n```\n" for c in blocks)))
        for source, *blocks in turn
    ]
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
        ([PROGRAM.replace("print", "    print")], [PROGRAM.replace("print", "    print")]),
        ([PROGRAM.replace("total = 0\n", "")], [PROGRAM.replace("total = 0\n", "")]),
        (["print(("], ["print((\n"]),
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


def test_a_coder_can_take_up_one_of_a_critics_suggestions():
    turn = [("critic", "print(0)", BETTER), ("coder", BETTER)]

    assert chosen(*turn, sent=[("coder", PROGRAM)]) == ("coder", BETTER)


def test_a_coder_can_repeat_the_code_in_the_task():
    assert chosen(("user", PROGRAM), ("coder", PROGRAM)) == ("coder", PROGRAM)
    assert chosen(("user", PROGRAM), ("coder",)) is None
