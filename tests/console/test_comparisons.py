import re

import pytest
from django.utils.html import strip_tags

from approvals.actions import questions, submissions
from approvals.actions.submissions import Context
from tests.rig.cast import FLAGGED, key


@pytest.fixture
def shown(cast, client):
    """The panel that compares a request with the attempt before it, as text."""

    def shown(request):
        client.force_login(cast.rita)
        page = client.get(f"/requests/{request.id}/").text
        return strip_tags(
            re.search(r'<details class="panel comparison.*?</details>', page, re.S)[0]
        )

    return shown


@pytest.mark.parametrize(
    ("before", "after", "told"),
    [
        ([("python", "id\n")], [("sh", "id\n")], "Block 1, shell"),
        ([("sh", "cd a\nrm b\n")], [("sh", "cd a\n"), ("sh", "rm b\n")], "Block 2, shell"),
        ([("sh", "a\nb\n"), ("sh", "c\n")], [("sh", "a\n"), ("sh", "b\nc\n")], "Block 2, shell"),
        ([("sh", "a\n"), ("sh", "b\nc\n")], [("sh", "a\n"), ("sh", "b\nd\n")], "block 2, line 1"),
        ([("sh", "echo \\\nrm b\n")], [("sh", "echo \\ \nrm b\n")], "echo \\·"),
        ([("sh", "    a\n")], [("sh", "\ta\n")], "→a"),
        ([("sh", "a\n")], [("sh", "a")], "No line end"),
    ],
)
def test_every_difference_can_be_seen(cast, shown, before, after, told):
    submissions.withdraw(submissions.submit(cast.session, key(), before, Context()))

    panel = shown(submissions.submit(cast.session, key(), after, Context()))

    assert told in panel
    assert "the same code" not in panel


def test_the_same_code_on_other_files_says_so(cast, shown):
    cast.finished(files={"tools.py": b"x = 1"})
    second = cast.finished()

    assert "the same code, on files that have changed" in shown(second)
    assert "files that have changed" not in shown(cast.submit())


def test_an_error_that_was_cut_says_so(cast, shown):
    cast.rejected(reason="Start. " + "word " * 400 + "The point.")
    after_a_reason = cast.finished(FLAGGED + "1", output=b"Error: " + b"x" * 3000, exit_code=1)

    assert re.search(r"Start\..*cut.*The point\.", shown(after_a_reason), re.S)
    assert "…xxx" in shown(cast.submit(FLAGGED + "2"))


def test_a_question_is_not_shown_as_an_error(cast, shown):
    asked = cast.submit()
    questions.ask(asked, cast.rita, asked.verdict.digest, "Why the host?")

    panel = shown(cast.submit())

    assert ("Question asked" in panel, "Why the host?" in panel) == (True, False)
