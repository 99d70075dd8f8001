import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mayrun._adapters.autogen.executor import split_joined
from mayrun._adapters.fences import parse_message, unwrapped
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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("~~~python\nx\n~~~", ["x\n"]),
        ("~~~~ py\nx\n```\n~~~\n~~~~\nDone.", ["x\n```\n~~~\n"]),
        ("Plan\n~~~~\n```python\nx\n```", ["x\n"]),
        ("~~~~~~~~~\n```python\nx\n```\n~~~~~~~~~", ["x\n"]),
        ("    ~~~~^^^\n```python\nx\n```", ["x\n"]),
        ("- ```python\n  if x:\n      y\n  ```", ["if x:\n    y\n"]),
        ("1. A\n   - Then: ```python\n     x\n     ```\n2. ```sh\n   y\n   ```", ["x\n", "y\n"]),
        ("1. A\n   ```python\nif x:\n    y\n   ```", ["if x:\n    y\n"]),
        ('* A\n\n  ```python\n  s = """\nb\n"""\n  y\n  ```', ['s = """\nb\n"""\ny\n']),
        ("\t```python\n\tif x:\n\t\ty\n\t```", ["if x:\n\ty\n"]),
        ("<details>\n```python\nx\n```\n</details>", ["x\n"]),
        ("I'll use a ```python block for it.\n```python\nx\n```", ["x\n"]),
        ("```sh\na\n``` and then ```python\nb\n```", ["a\n", "b\n"]),
        ("```sh\necho a \\\n> out\n```", ["echo a \\\n> out\n"]),
        ("```python\n'\0\r'\n```", ["'\0\r'\n"]),
    ],
)
def test_tildes_lists_and_other_markdown(text, expected):
    assert [code for _, code in code_in(text)] == expected


DRAFT, FINAL = "```python\ndraft\n```", "```python\nfinal\n```"


@pytest.mark.parametrize(
    "text",
    [
        f"<think>\n{DRAFT}\n</think>\n{FINAL}",
        f"<Thinking>{DRAFT}</Thinking>{FINAL}",
        f"{FINAL}\n<reasoning>\n- Or:\n{DRAFT}\n</reasoning>",
        f"<think>\n{DRAFT}\n</think>\n{FINAL}\n<think>\n{DRAFT}\n</think>",
        f"Perhaps\n{DRAFT}\nNo.\n</think>\n{FINAL}",
        f"Perhaps\n```python\ndraft(\n</think>\n{FINAL}",
        f"<think>\n```sh\ndraft, no wait</think>\n{FINAL}",
        f"{FINAL}\n<think>\nOr rather\n{DRAFT}",
        f"<think>\n```python\nprint('</think>')\n```\n{DRAFT}\n</think>\n{FINAL}",
        f"<think></think>\n{FINAL}\n</think>",
        f"I strip `<think>` tags.\n{FINAL}\nAnd ``</think>`` too.",
        f"I strip the <think> tags.\n{FINAL}",
        f"{FINAL}\nIt drops all up to </think> in each answer.",
        f"{FINAL}\n- <think>...</think> is dropped.",
        f"<think> Hm. </think> Here:\n{FINAL}",
        f"<think>\nI end with </think> later.\n{DRAFT}\nNo.</think>Here:\n{FINAL}",
        f"```xml\n<think>\n```\n{FINAL}\n```xml\n</think>\n```",
        f"> ```python\n> draft\n> ```\n{FINAL}",
        f"1. You wrote:\n   > > ~~~sh\n   > > draft\n\n{FINAL}",
    ],
)
def test_code_in_reasoning_or_in_a_block_quote_is_skipped(text):
    message = parse_message(text)

    assert (message.blocks, message.is_cut_off) == ([Block("python", "final\n")], False)


def test_reasoning_tags_inside_code_are_code():
    code = 'a = "<think>"\nb = """\n</think>\n"""  # </think>\n'

    assert code_in(f"```python\n{code}```") == [("python", code)]


def test_reasoning_is_not_among_the_words_for_the_reviewer():
    assert parse_message(f"<think>Hm.</think>Here.\n{FINAL}").prose == "Here."


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (("python", "\n```python\nx\n```\n"), [("python", "x\n")]),
        (("sh", "```\nls\n```"), [("sh", "ls\n")]),
        (("python", "~~~bash\nls\n~~~\nIt lists them."), [("bash", "ls\n")]),
        (("python", "Here is the code:\n```py\nx\n```"), [("py", "x\n")]),
        (("python", "```sh\na\n```\n```python\nb\n```"), [("sh", "a\n"), ("python", "b\n")]),
        (("python", "`print(1)`"), [("python", "print(1)")]),
        (("python", "```python print(1)```"), [("python", "print(1)")]),
        (("python", "x\n```"), [("python", "x\n")]),
    ],
)
def test_a_fenced_argument_is_unwrapped(given, expected):
    assert unwrapped([Block(*given)]) == [Block(*each) for each in expected]


@pytest.mark.parametrize(
    "given",
    [
        ("python", 'readme = """\n```sh\nmake\n```\n"""'),
        ("sh", "cat <<END\n```sh\nmake\n```\nEND"),
        ("sh", "`which ls`"),
        ("python", "```python\nx\n```\n```python\ny = ["),
        ("python", "```json\n{}\n```"),
    ],
)
def test_any_other_argument_is_left_as_it_is(given):
    assert unwrapped([Block(*given)]) == [Block(*given)]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            [*"\n\n\t >x`", "```", "~~~", "python\n", "- ", "1. ", '"""', "<think>", "</think>"]
        )
    ).map("".join)
)
def test_any_message_is_read_and_no_code_is_made_up(text):
    for block in parse_message(text).blocks:
        assert all(line.strip() in text for line in block.code.splitlines())
