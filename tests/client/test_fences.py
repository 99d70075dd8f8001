import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mayrun._adapters.autogen.executor import split_joined
from mayrun._adapters.fences import parse_message
from mayrun._models import Block


def code_in(text):
    return [(block.language, block.code) for block in parse_message(text).blocks]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("```py\nx\n```", [("py", "x\n")]),
        ("```Python3 \r\nx\r\ny\r\n```\r\n", [("python3", "x\ny\n")]),
        ("``` bash\nls\n```", [("bash", "ls\n")]),
        ('```python title="a.py"\nx\n```', [("python", "x\n")]),
        ("Here: ```python\nx```", [("python", "x")]),
        ("```python\nx  # note```\nDone.", [("python", "x  # note")]),
        ("```python\nx\n``` That is all.", [("python", "x\n")]),
        ("1. Run\n   ```python\n   if x:\n       y\n   ```", [("python", "if x:\n    y\n")]),
        ("```sh\na\n```\nthen\n```python\nb\n```", [("sh", "a\n"), ("python", "b\n")]),
        ("```json\n{}\n```\n```python\nb\n```", [("python", "b\n")]),
        ("```\nplain\n```\npython\n```sh\nb\n```", [("sh", "b\n")]),
        ("Use ```python```\n```python\nx\n```", [("python", "x\n")]),
        (
            "```sh\necho $((1<<3))\n```\n3\n```sh\nb\n```",
            [("sh", "echo $((1<<3))\n"), ("sh", "b\n")],
        ),
        ("```sh\ncat <<END\n```", [("sh", "cat <<END\n")]),
        ("````markdown\n```python\nx\n```\n````", []),
        ("```python\n# it's fine\nx\n```\nIt's done.", [("python", "# it's fine\nx\n")]),
        ("```python\nprint('oops\n```\nIt's done.", [("python", "print('oops\n")]),
    ],
)
def test_fences_as_models_write_them(text, expected):
    assert code_in(text) == expected


@pytest.mark.parametrize(
    ("tag", "code"),
    [
        ("python", 'print("```")\nlast()\n'),
        ("python", 'report = """\n```python\nx\n```\n"""\nlast()\n'),
        ("sh", "cat > README.md <<'END'\n```sh\nmake\n```\nEND\nlast\n"),
    ],
)
def test_a_fence_inside_a_string_does_not_cut_the_code_short(tag, code):
    assert code_in(f"```{tag}\n{code}```") == [(tag, code)]


def test_the_prose_is_what_is_left_around_the_code():
    assert parse_message("First.\n```py\nx\n```\nThen.").prose == "First.\n\nThen."


def test_a_block_with_no_end_is_noticed():
    assert parse_message("```python\nx\n```\n```python\ny = [").is_cut_off


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(
        st.builds(
            Block,
            st.sampled_from(["python", "sh"]),
            st.lists(st.sampled_from(["x", "\n", "```", "\n```\n\n```sh\n", "`"])).map("".join),
        ),
        min_size=1,
    )
)
def test_the_stock_agents_text_is_split_into_blocks_that_give_that_text_again(blocks):
    def join(blocks):
        return "\n\n".join(f"```{block.language}\n{block.code}\n```" for block in blocks)

    split = split_joined(join(blocks))

    assert join(split) == join(blocks)
    if not any("```" in block.code for block in blocks):
        assert split == blocks


def test_text_that_the_stock_agent_did_not_write_is_not_split():
    assert split_joined("print(1)") is None
