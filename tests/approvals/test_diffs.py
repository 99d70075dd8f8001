from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.diffs import MAX_CHANGED_SPAN, TextDiff, diff
from sandbox.blocks import Block, Language

programs = st.lists(st.sampled_from("abcd"), min_size=1, max_size=12)


def blocks(lines):
    return [Block(Language.PYTHON, "\n".join(lines))]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(programs, programs)
def test_applying_the_diff_to_the_old_code_gives_the_new(old, new):
    assert patch(old, diff(blocks(old), blocks(new))) == new


texts = st.lists(st.sampled_from("aabbcdefgh"), max_size=12)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(texts, texts, texts, texts)
def test_the_diff_of_a_long_text_is_true_and_keeps_what_lies_between_changes(a, b, c, d):
    middle = [str(number) for number in range(MAX_CHANGED_SPAN + 1)]
    old, new = a + middle + b, c + middle + d

    changes = TextDiff(old, new)

    assert patch(old, changes.lines()) == new
    assert changes.removed == [line.mark for line in changes.lines()].count("-") <= len(a + b)


def patch(old, lines):
    patched = list(old)
    for line in lines:
        if line.mark == "@":
            at = int(line.text.split()[-1]) - 1
        elif line.mark == "-":
            assert patched.pop(at) == line.text
        else:
            if line.mark == "+":
                patched.insert(at, line.text)
            assert patched[at] == line.text
            at += 1
    return patched


several = st.lists(
    st.builds(Block, st.sampled_from(Language), st.text("a \n", max_size=3)), min_size=1, max_size=2
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(several, several)
def test_only_the_same_blocks_have_no_difference(old, new):
    assert (diff(old, new) == []) == (old == new)


def test_long_programs_with_nothing_in_common_are_not_compared():
    lines = range(MAX_CHANGED_SPAN + 1)

    assert diff(blocks(f"a{n}" for n in lines), blocks(f"b{n}" for n in lines)) is None
