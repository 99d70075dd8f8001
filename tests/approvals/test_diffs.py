from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.diffs import MAX_CHANGED_SPAN, diff
from sandbox.blocks import Block, Language

programs = st.lists(st.sampled_from("abcd"), min_size=1, max_size=12)


def blocks(lines):
    return [Block(Language.PYTHON, "\n".join(lines))]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(programs, programs)
def test_applying_the_diff_to_the_old_code_gives_the_new(old, new):
    patched = list(old)
    for line in diff(blocks(old), blocks(new)):
        if line.mark == "@":
            at = int(line.text.split()[-1]) - 1
        elif line.mark == "-":
            assert patched.pop(at) == line.text
        else:
            if line.mark == "+":
                patched.insert(at, line.text)
            assert patched[at] == line.text
            at += 1

    assert patched == new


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
