import re

import pytest
from django.utils.html import strip_tags

from approvals.actions import uploads
from approvals.actions.submissions import Context, submit
from approvals.files.store import TeamFiles
from approvals.queries.masks import Mask
from console.pages.previews import preview_of
from tests.rig.cast import key

TABLE = [["city", "note"], ["Málaga", "a, b; c"], ["Pune", "1,5"]]


@pytest.fixture
def preview(cast):
    def preview(name, content):
        return preview_of(
            cast.files({name: content}).files[0], TeamFiles(cast.team.id), Mask(cast.session)
        )

    return preview


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("a.csv", 'city,note\nMálaga,"a, b; c"\nPune,"1,5"\n'),
        ("A.CSV", '\ufeffcity;note\r\n\r\nMálaga;"a, b; c"\r\n;\r\nPune;1,5'),
        ("a.tsv", "city\tnote\rMálaga\ta, b; c\rPune\t1,5\r"),
    ],
)
def test_a_table_is_the_same_however_it_was_saved(preview, name, saved):
    assert preview(name, saved.encode()).rows == TABLE


def test_only_the_start_of_a_large_file_is_shown_and_it_says_so(preview):
    shown = preview("a.csv", b"n,m\n" + b"1,2\n" * 100_000)

    assert (len(shown.rows), shown.is_cut) == (30, True)


def test_a_module_is_shown_whole(preview):
    shown = preview("tools.py", b"x = 1\n" * 20_000 + b"last = 2\n")

    assert (shown.listing.line_count, shown.is_cut) == (20_001, False)


def test_a_binary_file_shows_nothing(preview):
    assert preview("a.xlsx", b"PK\x03\x04\0\0").text == ""


def lines_of(shown):
    return [strip_tags(line) for line in re.findall(r"<code>(.*?)</code>", shown.listing.html)]


@pytest.mark.parametrize(
    ("name", "saved", "lines"),
    [
        ("run.sh", "echo a\r# ; rm b\n", ["echo a␍# ; rm b"]),
        ("run.sh", "echo \\\r\nrm b\r\n", ["echo \\␍", "rm b␍"]),
        ("run.sh", "\ufeff# ; rm b\n", ["⟨U+FEFF⟩# ; rm b"]),
        ("tools.py", "\ufeffa = 1\r\nb = 2\r\n", ["a = 1", "b = 2"]),
        ("tools.py", "# note\rimport os\n", ["# note␍", "import os"]),
        ("tools.py", "a = \\\r\n1\r\n", ["a = \\␍", "1␍"]),
    ],
)
def test_code_has_the_lines_that_its_interpreter_would_run(preview, name, saved, lines):
    assert lines_of(preview(name, saved.encode())) == lines


@pytest.mark.parametrize("name", ["setup", "notes.csv", "chart.png"])
def test_a_file_that_the_code_runs_is_shown_as_code_whatever_its_name(cast, client, name):
    uploads.set_inputs(cast.session, cast.files({name: b"echo a\r# ; ls\n"}))
    request = submit(cast.session, key(), [("sh", f"bash {name}")], Context())
    client.force_login(cast.rita)

    page = client.get(f"/requests/{request.id}/workspace/0", headers={"HX-Request": "true"})

    assert "echo a␍# ; ls" in strip_tags(page.text)
