import pytest

from approvals import limits
from approvals.code import checked_blocks
from approvals.errors import Invalid, TooLarge
from approvals.text import head_and_tail
from sandbox.blocks import Block, Language


@pytest.mark.parametrize("saved", ["a = 1\r\nb = 2\r\n", "a = 1\rb = 2\r", "\ufeffa = 1\nb = 2\n"])
def test_code_is_the_same_however_it_was_saved(saved):
    assert checked_blocks([(" Python3 ", saved)]) == (Block(Language.PYTHON, "a = 1\nb = 2\n"),)


@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        ([("mermaid", "graph LR")], "'mermaid' cannot be run"),
        ([], "empty"),
        ([("python", " \n"), ("sh", "")], "empty"),
        ([("python", "a = 1\nb = '\0'")], "Line 2 has a NUL"),
        ([("python", "'\ud800'")], "not valid Unicode"),
        ([("python", "# coding: utf-7\n")], "'utf-7'"),
        ([("python", "#!/usr/bin/python\n# -*- coding: latin-1 -*-\n")], "'latin-1'"),
    ],
)
def test_code_that_cannot_run_is_refused_with_the_cause(blocks, cause):
    with pytest.raises(Invalid, match=cause):
        checked_blocks(blocks)


@pytest.mark.parametrize(
    "code", ["# -*- coding: UTF-8 -*-\n", "# coding=utf8\n", "x = 1\n# coding: latin-1\n"]
)
def test_a_declaration_that_changes_nothing_is_accepted(code):
    assert checked_blocks([("py", code)])[0].code == code


def test_the_size_limit_counts_bytes_over_all_blocks():
    half = "é" * (limits.CODE_BYTES // 4)

    assert len(checked_blocks([("sh", half), ("sh", half)])) == 2
    with pytest.raises(TooLarge, match="1,048,577 bytes"):
        checked_blocks([("sh", half), ("sh", half + "x")])


def test_long_text_keeps_its_head_and_tail_and_counts_the_cut():
    cut = head_and_tail("H" + "x" * 9998 + "T", 100)

    assert len(cut) <= 100
    assert (cut[0], cut[-1]) == ("H", "T")
    assert f"{9998 - cut.count('x'):,} characters cut" in cut


def test_network_comments_have_a_limit_that_other_comments_do_not():
    assert checked_blocks([("sh", "# a remark\n" * 5_000)])
    with pytest.raises(TooLarge, match="20,000 characters"):
        checked_blocks([("sh", "# network: pypi.org:443\n" * 1_000)])
