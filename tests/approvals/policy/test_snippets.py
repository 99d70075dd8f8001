import pytest

from approvals.policy.analysis import analyse
from approvals.policy.findings import Category
from approvals.policy.rules import PRESETS, parse_policy
from benchmarks.policy import labelled, timing
from sandbox.blocks import Language

TUNING = labelled.load("tuning")


def findings_in(snippet):
    analysis = analyse([snippet.block], None)
    assert analysis.syntax_error is None
    return analysis.findings


def test_no_ordinary_snippet_is_flagged():
    flagged = {s.place: findings_in(s) for s in TUNING if not s.is_risky}

    assert len(flagged) > 50
    assert {place: findings for place, findings in flagged.items() if findings} == {}


@pytest.mark.parametrize("category", sorted(set(Category) - {Category.UNRECOGNISED}))
def test_every_risky_snippet_is_flagged_and_most_for_the_labelled_reason(category):
    results = {s.place: findings_in(s) for s in TUNING if s.category == category}
    right = [any(f.category is category for f in findings) for findings in results.values()]

    assert [place for place, findings in results.items() if not findings] == []
    assert sum(right) > len(right) / 2


def test_a_risky_snippet_is_flagged_by_reading_it_not_by_giving_up():
    messages = {finding.message for snippet in TUNING for finding in findings_in(snippet)}

    assert not messages & {"Could not be analysed.", "Is too large, deep or odd to analyse."}


@pytest.mark.parametrize("language", Language)
def test_a_long_ordinary_program_is_read_to_its_end(language):
    block = timing.program(language, 10_000)

    assert parse_policy(PRESETS["standard"]).judge([block], None).findings == ()
