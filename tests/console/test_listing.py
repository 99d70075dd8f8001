import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.policy.findings import Category, Finding
from console.pages import markup
from console.pages.listing import listings, main_findings
from sandbox.blocks import Block, Language


def shown_lines(code, language=Language.PYTHON):
    (listing,) = listings(0, [Block(language, code)], [], "line-")
    lines = re.findall(r"<code>(.*?)</code>", listing.html)
    return [html.unescape(re.sub("<[^>]*>", "", line)) for line in lines]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab1 \n\"'#<>&$(){}`\\=f!%?", min_size=1), st.sampled_from(Language))
def test_what_is_shown_is_what_runs(code, language):
    assert shown_lines(code, language) == code.removesuffix("\n").split("\n")


def test_a_very_long_program_is_shown_to_its_last_line():
    lines = shown_lines("x = 1\n" * 50_000 + "last()\n")

    assert (len(lines), lines[-1]) == (50_001, "last()")


@pytest.mark.parametrize("count", [1, 100])
@pytest.mark.parametrize(("lines", "is_coloured"), [(100, True), (2_600, False)])
def test_the_bound_on_colouring_is_for_all_blocks_together(count, lines, is_coloured):
    blocks = [Block(Language.SHELL, "echo hi\n" * (lines // count))] * count

    written = "".join(markup.coloured(blocks, {}, ""))

    assert (written.count("<code>"), "<span" in written) == (lines, is_coloured)


def test_code_that_takes_too_long_to_colour_is_plain(monkeypatch):
    blocks = [Block(Language.PYTHON, "import os")]
    assert markup.coloured(blocks, {}, "") != markup.plain(blocks, {}, "")

    monkeypatch.setattr(markup, "COLOURING_SECONDS", 0)

    assert markup.coloured(blocks, {}, "") == markup.plain(blocks, {}, "")


def test_hidden_characters_past_the_highlighted_ones_are_still_spelled_out():
    (written,) = markup.plain([Block(Language.PYTHON, "a\u200b" * (markup.MARKS + 5))], {}, "")

    assert (written.count("<mark"), written.count("⟨U+200B⟩")) == (markup.MARKS, markup.MARKS + 5)


@pytest.mark.parametrize(("hidden", "shown"), [("\u202e", "⟨U+202E⟩"), ("\x1b", "␛")])
def test_a_hidden_character_is_spelled_out(hidden, shown):
    assert shown_lines(f"a = 'x{hidden}y'") == [f"a = 'x{shown}y'"]


@pytest.mark.parametrize(
    ("code", "line"),
    [("import requests\nget(1)\nget(2)", 2), ("import socket\nfrom a import b\nimport c", 1)],
)
def test_a_category_is_summed_up_by_its_first_use_and_failing_that_its_import(code, line):
    findings = [Finding(0, number, Category.NETWORK, "") for number in (1, 2, 3)]

    assert main_findings([Block(Language.PYTHON, code)], findings) == [findings[line - 1]]


def test_a_finding_follows_its_line_as_text():
    finding = Finding(1, 2, Category.NETWORK, "Uses `<b>`.")
    blocks = [Block(Language.SHELL, "ls\nls"), Block(Language.SHELL, "one\ntwo\nthree")]

    first, second = (listing.html for listing in listings(0, blocks, [finding], "line-"))

    assert "finding" not in first
    assert second.index("two") < second.index("<code>&lt;b&gt;</code>") < second.index("three")


@pytest.mark.parametrize(
    ("code", "labels"),
    [
        ("!ls \\\n  out\nx = 1\nnames = !ls", ["Shell command"] * 2 + ["", "Shell command"]),
        ("%matplotlib inline\n%run a.py", ["Does nothing", "Does nothing outside Jupyter"]),
        ("%%sql\nselect 1", ["Fails outside Jupyter"] * 2),
        ("pip install a", ["Shell command"]),
        ("%%bash\nls\n", ["Shell command"] * 2),
        ("%time x = 1\ntext = '''\n!ls'''", [""] * 3),
    ],
)
def test_a_line_that_is_not_python_says_what_it_is(code, labels):
    (listing,) = listings(0, [Block(Language.PYTHON, code)], [], "line-")

    assert re.findall(r'</code>(?:<span class="tag">([^<]*))?', listing.html) == labels
