import re

import pytest
from django.utils.html import strip_tags

from approvals.actions import uploads
from approvals.actions.submissions import Context, submit
from approvals.files.store import TeamFiles
from approvals.queries.masks import Mask
from console.pages.previews import preview_of
from tests.rig.cast import key
from tests.rig.values import CARD, KEY, placeholders

TABLE = [["city", "note"], ["Málaga", "a, b; c"], ["Pune", "1,5"]]


@pytest.fixture
def preview(cast):
    def preview(name, content):
        return preview_of(
            cast.files({name: content}).files[0], TeamFiles(cast.team.id), Mask(cast.session)
        )

    return preview


def cells_of(shown):
    (sheet,) = shown.sheets
    return [sheet.header, *sheet.rows]


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("a.csv", 'city,note\nMálaga,"a, b; c"\nPune,"1,5"\n'),
        ("A.CSV", '\ufeffcity;note\r\n\r\nMálaga;"a, b; c"\r\n;\r\nPune;1,5'),
        ("a.tsv", "city\tnote\rMálaga\ta, b; c\rPune\t1,5\r"),
    ],
)
def test_a_table_is_the_same_however_it_was_saved(preview, name, saved):
    assert cells_of(preview(name, saved.encode())) == TABLE


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_table_is_the_same_in_each_encoding_that_excel_saves(preview, encoding):
    saved = "city\tnote\r\nMálaga\ta, b; c\r\nPune\t1,5\r\n".encode(encoding)

    assert cells_of(preview("a.csv", saved)) == TABLE


def test_a_declared_separator_outranks_a_guess(preview):
    shown = preview("a.csv", b"sep=;\r\nlast, first, title;n\r\nRao, A, Dr;1\r\n")

    assert cells_of(shown) == [["last, first, title", "n"], ["Rao, A, Dr", "1"]]


@pytest.mark.parametrize(
    ("saved", "titles", "header"),
    [
        ("Sales;;\nMay 2026;;\n;;\na;b;c\n1;2;3\n4;5;6", ["Sales", "May 2026"], ["a", "b", "c"]),
        (",total\n0,5\n1,6\n", [], ["", "total"]),
        ("a,b,\n1,2,3\n4,5,6\n", [], ["a", "b", ""]),
        ("a\n1\n2\n", [], ["a"]),
    ],
)
def test_a_title_is_told_from_the_header(preview, saved, titles, header):
    (sheet,) = preview("a.csv", saved.encode()).sheets

    assert (sheet.titles, sheet.header) == (titles, header)


def test_a_cell_of_several_lines_is_one_cell(preview):
    (sheet,) = preview("a.csv", b"n,note\r\n" + b'1,"one\r\ntwo"\r\n' * 40).sheets

    assert (sheet.rows[0], sheet.extent) == (["1", "one\ntwo"], "First 30 of 40 rows, 2 columns")


def test_a_table_in_utf16_is_masked(preview):
    shown = preview("a.csv", f"id,card\n1,{CARD}\n".encode("utf-16"))

    assert placeholders(cells_of(shown)[1][1])


def test_a_title_does_not_keep_a_column_from_being_masked(preview):
    table = f"user;password;card\nbob;hunter2xyz;{CARD}\nann;{KEY};\n"

    plain, titled = (
        cells_of(preview("a.csv", f"{title}{table}".encode())) for title in ("", "Staff;;\n")
    )

    assert titled == plain
    assert "hunter2xyz" not in titled[1]


def test_a_row_that_is_cut_short_is_not_shown(preview):
    (sheet,) = preview("a.csv", (b"x" * 99 + b",") * 99 + b"end\n" + b"y" * 100_000).sheets

    assert (sheet.rows, sheet.extent) == ([], "First 0 of 1 row, first 50 of 100 columns")


def test_only_the_start_of_a_large_file_is_shown_and_it_says_so(preview):
    shown = preview("a.csv", b"n,m\n" + b"1,2\n" * 100_000)

    assert shown.sheets[0].extent == "First 30 of 100,000 rows, 2 columns"


def test_a_module_is_shown_whole(preview):
    shown = preview("tools.py", b"x = 1\n" * 20_000 + b"last = 2\n")

    assert (shown.listing.line_count, shown.is_cut) == (20_001, False)


def test_a_binary_file_shows_nothing(preview):
    assert preview("a.zip", b"PK\x03\x04\0\0").text == ""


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
