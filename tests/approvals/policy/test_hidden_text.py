import pytest

from approvals.policy.hidden_text import suspicious_characters


@pytest.mark.parametrize(
    "line",
    [
        "\tplain = 'ASCII'",
        "کتاب\u200cها",
        "क्\u200dष",
        "👩🏽\u200d💻 ⚠\ufe0f 1\ufe0f\u20e3 ❤\ufe0f\u200d🔥",
        "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "print('שלום', 'مرحبا')",
        "Δt = σ_x * μs / νmax",
        "re.sub('[a-zA-Zа-я]', '\\nа потом', с)",
        "10\u202f000\u00a0€",
        "売上\u3000ＡＢＣ",
    ],
)
def test_real_writing_is_not_suspicious(line):
    assert list(suspicious_characters(line)) == []


@pytest.mark.parametrize(
    ("line", "indexes"),
    [
        ("a\u202eb\u2066", [1, 3]),
        ("ad\u200cmin\u200d", [2, 6]),
        ("a\x1b[0m\r", [1, 5]),
        ("a\u00a0b\u3164", [1, 3]),
        ("p\u0430ss", [1]),
        ("\u0441\u043e\u0440\u0443 = 1", [0, 1, 2, 3]),
        ("e\u03bdal", [1]),
        ("\uff45val", [0]),
        ("a\u01c3=b", [1]),
        ("😀\ufe0f\ufe0f\U000e0101", [2, 3]),
        ("x\ud800", [1]),
    ],
    ids=ascii,
)
def test_hidden_and_look_alike_characters_are_located(line, indexes):
    assert list(suspicious_characters(line)) == indexes


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("x = 1\ny = 2;" + " " * 100 + "y = 3", 2),
        ("x = 1;" + "\t" * 20 + "x = 3", 1),
        ("x = '" + "-" * 400 + "'; x = 3", 1),
        ("x = 1" + "\n" * 50 + "x = 2", 51),
        ("#!/usr/bin/python\n# coding: unicode_escape\n", 2),
        ("# 売上\n\uff50rint(1)", 2),
    ],
    ids=["spaces", "tabs", "long line", "blank lines", "encoding", "wide name"],
)
def test_code_placed_or_spelt_to_be_missed_is_flagged_at_its_line(found, code, line):
    assert found(code) == [(line, "hidden-text")]
