"""A scan of a range agrees with a scan of the whole, wherever the range and the values lie."""

import time
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.policy.sensitive import checks
from approvals.policy.sensitive.kinds import PLACEHOLDER, Kind
from approvals.policy.sensitive.scan import Scan
from approvals.policy.sensitive.text import BLOCK
from tests.approvals.policy.test_sensitive_values import (
    BEGIN,
    BODY,
    EXAMPLES,
    ORDINARY,
    RANDOM,
    shown,
    unmarked,
)

QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)
MARKED = [example for examples in EXAMPLES.values() for example in examples]
PIECES = [*map(unmarked, MARKED), *ORDINARY, "EMP-1234", "[secret:kqzmwhtbd]", "\x1b[0m"]
OWN = {"employee": r"EMP-\d+"}

texts = st.lists(
    st.builds(
        lambda piece, gap, times: (piece + gap) * times,
        st.sampled_from(PIECES) | st.text(st.characters(exclude_categories=[]), max_size=9),
        st.sampled_from(["", " ", ",", "\n", "\n\n", "." * 3000, "\n" * 3000]),
        st.sampled_from([1, 1, 2, 5]),
    ),
    max_size=12,
).map("".join)


def masked(text):
    for hit in reversed(Scan(text).hits()):
        text = f"{text[: hit.start]}[{hit.kind}:kqzmwhtbd]{text[hit.end :]}"
    return text


@QUICK
@given(texts, st.data())
def test_a_range_has_the_hits_that_the_whole_has_there(text, data):
    whole = Scan(text, OWN).hits()
    near_a_hit = [0, *(place for hit in whole for place in (hit.start + 1, hit.end - 1, hit.end))]
    start = data.draw(st.integers(0, len(text)) | st.sampled_from(near_a_hit))
    end = start + data.draw(st.sampled_from([1, 30, 10_000]))

    assert Scan(text, OWN).hits(start, end) == [h for h in whole if h.start < end and h.end > start]
    assert all(first.end <= second.start for first, second in pairwise(whole))
    assert all(0 <= hit.start < hit.end <= len(text) for hit in whole)


@QUICK
@given(texts)
def test_no_hit_touches_a_placeholder(text):
    once = masked(text)
    taken = {place for hit in Scan(once, OWN).hits() for place in (hit.start, hit.end - 1)}

    assert not any(taken.intersection(range(*m.span())) for m in PLACEHOLDER.finditer(once))


def test_masking_twice_changes_nothing():
    once = [masked(unmarked(example)) for example in MARKED]

    assert list(map(masked, once)) == once


@pytest.mark.parametrize("example", MARKED[::3])
def test_a_value_is_found_across_the_edge_of_a_block(example):
    for before in range(1, len(example), 1 + len(example) // 6):
        padding = "\n" * (BLOCK - before)

        assert shown(padding + unmarked(example)) == padding + example


@pytest.mark.parametrize(
    "example",
    [
        "«4111 1111 1111 1111»",
        "«asha@example.com»",
        f"«ghp_{RANDOM}»",
        "ssn: «123456789»",
        'password="«hunter2»"',
        "«+91 98765 43210»",
        "«123-45-6789»",
        "'ssn': [«123456789»]",
    ],
)
def test_a_value_is_found_anywhere_in_one_huge_line(example):
    for before in range(len(example) + 2):
        text = f"{'.' * (BLOCK - before)} {example} {'.' * BLOCK}"

        assert shown(unmarked(text)) == text


@pytest.mark.parametrize(
    ("before", "row", "after"),
    [
        ("name,ssn\n", "asha,{}\n", ""),
        ("   name        ssn\n", "0  asha  {}\n", ""),
        ("", "0    {}\n", "Name: ssn, dtype: int64"),
        ('{"ssn": [', "{}, ", "1]}"),
        ('{"columns":["n","ssn"],"data":[', "[1,{}],", "[1,1]]}"),
    ],
)
def test_a_label_counts_however_far_away_it_is(before, row, after):
    text = before + row.format(123456789) * 20_000 + after

    for start in (len(before), len(text) - len(after) - 20):
        assert {hit.value for hit in Scan(text).hits(start, start + 20)} == {"123456789"}


def test_each_of_many_small_tables_keeps_its_label():
    text = "ssn:\n«123456789»\n\norder:\n223456789\n\n" * 600

    assert shown(unmarked(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        "ssn\n" * 25_000,
        "pwd," * 25_000,
        "pwd=(" * 20_000,
        "cc," * 1000 + "cc\n" + ("1," * 1000 + "1\n") * 50,
        "cc," * 1000 + "cc\n" + "1," * 1000 + "1\n" + "123\n" * 25_000,
    ],
    ids=["headers", "cells", "keys", "wide rows", "short rows"],
)
def test_labels_do_not_each_read_the_same_text_again(text):
    start = time.process_time()

    Scan(text).hits()

    assert time.process_time() - start < 0.6


def test_the_end_of_a_private_key_is_known_by_its_beginning():
    text = "\n".join([BEGIN, *[BODY] * 300])

    (hit,) = Scan(text).hits(len(text) - 5)

    assert (hit.start, hit.end, hit.kind) == (0, len(text), Kind.SECRET)


def test_values_far_from_the_range_are_not_checked(monkeypatch):
    checked = []
    monkeypatch.setattr(checks, "passes_luhn", lambda digits: not checked.append(digits))
    text = "".join(f"{4 * 10**15 + row}\n" for row in range(100_000))

    assert len(Scan(text).hits(len(text) - 170)) == 10
    assert len(checked) < 2_000
