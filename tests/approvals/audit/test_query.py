"""How the search box is read."""

from contextlib import suppress
from random import Random

import pytest

from approvals.errors import Invalid
from approvals.search.hints import about_words
from approvals.search.lookup import Search
from approvals.search.query import Group, Query


def read(typed):
    return str(Group("AND", Query(typed).conditions))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("a b OR c", '(("a" AND "b") OR "c")'),
        ("a (b OR c) NOT d", '"a" AND ("b" OR "c") AND NOT "d"'),
        ("NOT(a AND b)", 'NOT ("a" AND "b")'),
        ('(f(x) OR "g y")', '("f(x)" OR "g y")'),
        ("(f(a, b) OR c)", '(("f(a," AND "b)") OR "c")'),
        ("\u201cnet total\u201d \u201eab c\u201c", '"net total" AND "ab c"'),
        ("\u2018it\u2019s\u2019 \u00abb c\u00bb 'd e'", '"it\'s" AND "b c" AND "d e"'),
        ("a\u00a0b\u200bc\u2013d", '"a" AND "bc-d"'),
        ('a "b OR c', '"a" AND "b OR c"'),
        ('"print("hi")"', '"print("hi")"'),
        ('File:"a b.csv" OR opened: c', '(file:"a b.csv" OR opened:c)'),
        ("(agent:x OR agent:y)", "(agent:x OR agent:y)"),
        ('"file:a" "OR"', '"file:a" AND "OR"'),
    ],
)
def test_it_is_read_as_people_mean_it(typed, meant):
    assert read(typed) == meant


@pytest.mark.parametrize(
    "code",
    [
        *("a or not b", "rm -rf /", "SELECT * FROM t", "http://a.example/b", "a:b", "f(x)", "OR"),
        *("(a, b)", "file:///etc", "with f() as file:", "df['a']", "'a'", '{"a": 1}', "x)", '"'),
        *('"""', '""" a """'),
    ],
)
def test_code_stays_text(code):
    assert [term.text for term in Query(code).conditions] == code.split()


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("a OR", "word is missing"),
        ("AND a", "word is missing"),
        ("(a OR b", "not closed"),
        ("(" * 500 + "a OR b", "deep at most"),
        ("a " * 13, "12 words"),
        ("\u200b", "invisible"),
        ("outcome:fine", "Choose from: ran"),
        ("a OR finding:x", "Choose from:"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_reason(typed, reason):
    with pytest.raises(Invalid, match=reason):
        Search(team_ids=[1], text=typed)


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("a or b", "write OR in capitals"),
        ("a -draft", "put NOT before it"),
        ("status:failed", "is no filter"),
        ('"a b", c', "quote marks"),
        ('"a b', "not closed"),
        ("file: str", "read as a filter"),
        ("file:q[12].csv", "Brackets do not"),
        ("file:a.csv,b.csv", "takes one name"),
        ("file:/workspace/a.csv", "leave out /workspace"),
        ("R&D*.xlsx", "as a pattern"),
        ("\u092c\u093f\u0915\u094d\u0930\u0940*", "as a pattern"),
        ("IS NOT NULL", 'Read as "IS" AND NOT "NULL".'),
    ],
)
def test_what_could_be_meant_otherwise_gets_a_hint(typed, hint):
    query = Query(typed)

    assert hint in " ".join([*query.notes, *about_words(query.terms)])


def test_a_prefix_alone_is_the_same_search_as_its_field():
    def search(**asked):
        return Search(team_ids=[1], **asked)

    assert search(text="file:upi.csv") == search(file="upi.csv")
    assert search(text="opened:\u201ca b\u201d") == search(file="a b", opened=True)
    assert search(text='agent:Bot outcome:"timed out"') == search(agent="bot", outcome="timed_out")
    for text in ("NOT file:a", "NOT NOT file:a", "file:a opened:b", "file:a OR agent:b"):
        assert search(text=text).text == text
    assert search(text="file:a", file="b").filters == ["text", "file"]


def test_nothing_that_is_typed_is_dropped_or_breaks_the_reader():
    chance, bits = Random(3), ["(", ")", " ", " ", '"', "'", "OR", "NOT", "AND", "file:", "*", "x"]
    for _ in range(3000):
        typed = "".join(chance.choices(bits, k=chance.randint(1, 10)))
        with suppress(Invalid):
            query = Query(typed)
            assert read(typed).count("x") == typed.count("x"), typed
            assert all(str(term) not in ('""', "file:") for term in query.terms), typed
