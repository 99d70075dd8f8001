"""A team's own patterns."""

import pytest

from approvals.policy.sensitive.own_patterns import LONGEST_MATCH, check_pattern
from approvals.policy.sensitive.scan import Scan
from approvals.policy.sensitive.text import BLOCK


def found(pattern, text):
    return [text[hit.start : hit.end] for hit in Scan(text, {"own": pattern}).hits()]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("EMP-(", "not valid"),
        (r"(?<=EMP-)\d+", "look ahead or behind"),
        (r"EMP(?!X)", "look ahead or behind"),
        (r"(a)\1", "refer back"),
        (r"\d*", "empty text"),
        (r"a|\b", "empty text"),
        ("a" * 501, "longer than 500"),
        (r"\pL{50}", "too large"),
        ("\ud800", "broken character"),
    ],
)
def test_a_pattern_that_cannot_be_used_is_refused_with_its_cause(pattern, cause, capfd):
    with pytest.raises(ValueError, match=cause):
        check_pattern(pattern)

    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"EMP-\d+", "é\ud800 EMP-12 and 😀 EMP-345", ["EMP-12", "EMP-345"]),
        (r"EMP-\d+", "EMP-\x1b[1m12\x1b[0m", ["EMP-\x1b[1m12"]),
        (r"\bEMP-\d+", r"'a\nEMP-12'", ["EMP-12"]),
        (r"CORP\\\w+", r"CORP\nina", [r"CORP\nina"]),
        (r"^\d+$", "12\r\n3a\n45", ["12", "45"]),
        (r"(?s)a.*", "ab\ncd", ["ab"]),
        (r"\S+", "ab[secret:kqzmwhtbd]", ["ab"]),
    ],
)
def test_a_match_lies_in_one_line_and_outside_placeholders(pattern, text, expected):
    assert found(pattern, text) == expected


def test_a_teams_own_name_comes_before_a_built_in_kind():
    (hit,) = Scan("4111111111111111", {"loyalty": "41111"}).hits()

    assert (hit.start, hit.end, hit.kind) == (0, 16, "loyalty")


def test_the_longest_match_is_found_whole_anywhere_in_a_line():
    value = f"<{'x' * (LONGEST_MATCH - 2)}>"

    for before in [*range(0, 600, 37), *range(BLOCK - 300, BLOCK + 9, 37)]:
        assert found("<x+>", f"<x>{'.' * before}{value}{'.' * 600}") == ["<x>", value]


def test_a_pattern_that_is_slow_to_repeat_masks_the_rest_of_the_line_at_once():
    text = "a" * 4 * BLOCK

    matches = found("a*b|a", text)

    assert "".join(matches) == text
    assert len(matches) < len(text) / 3


def test_the_masked_rest_of_a_huge_line_does_not_make_a_range_read_all_of_it():
    hits = Scan("a" * 100 * BLOCK, {"own": "a[ab]{200}c|a"}).hits(0, BLOCK)

    assert hits[-1].end < 2 * BLOCK
