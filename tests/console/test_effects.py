"""What a reviewer sees of one changed file."""

import csv
import html
import io
from dataclasses import replace

import pytest
from django.template.loader import render_to_string
from django.utils.html import strip_tags
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.files import tables
from approvals.files.store import TeamFiles
from console.pages import effects
from console.pages.effects import effect_of
from console.pages.table_changes import compare
from sandbox.manifest import Entry, Kind

SALES = "id,city,amount\n1,Málaga,10.50\n2,Pune,20\n3,Oslo,30\n"
LONG = "id,amount\n" + "".join(f"{n},{n % 7}\n" for n in range(10_000))
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(40)


@pytest.fixture
def files(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    return TeamFiles(1)


@pytest.fixture
def entry(files):
    def entry(name, content):
        if content is None:
            return None
        data = content if isinstance(content, bytes) else content.encode()
        return Entry(name, size=len(data), sha256=files.save([data]))

    return entry


@pytest.fixture
def effect(entry, files):
    return lambda name, before, after: effect_of(
        entry(name, before), entry(name, after), files, str
    )


def page(effect, **urls):
    return render_to_string("request/effect.html", {"effect": effect, **urls})


def read(effect):
    return html.unescape(strip_tags(page(effect)))


def lines(effect):
    return [(kind, html.unescape(strip_tags(text))) for kind, text, _ in effect.lines]


@pytest.mark.parametrize(
    ("after", "summary"),
    [
        ("id,city\n2,Pune\n", "Loses 2 of 3 rows and the column `amount`"),
        ("id,city,amount\n", "Loses all 3 rows"),
        (SALES + "3,Oslo,30\n", "Adds 1 row"),
        (SALES.replace("20", "21"), "Changes `amount` in 1 of 3 rows"),
        (
            SALES.replace("Pune,20", ","),
            "Changes `city` and `amount` in 1 of 3 rows; empties 2 cells",
        ),
        (SALES.replace("3,Oslo", "4,Oslo"), "Changes `id` in 1 of 3 rows"),
        (SALES.replace("2,Pune,20", "9,Lima,5"), "Loses 1 of 3 rows; adds 1 row"),
        (SALES.replace("Pune,20", "Pune,020"), "Changes `amount` in 1 of 3 rows"),
        (SALES.replace("city", "town"), "Renames `city` to `town`"),
        (SALES.replace("city", "city\u200b`"), "Renames `city` to `city⟨U+200B⟩⟨U+0060⟩`"),
        (SALES.replace("Oslo,30", "Oslo,30,late"), "Adds 1 unnamed column"),
        (
            ",a,b,c\n0,x,y,z\n",
            "Loses all 3 rows and the columns `id`, `city` and `amount`; adds 1 row and 4 columns",
        ),
        ("Sales,,\n" + SALES, "Changes the lines above the header"),
        (
            "amount,id,city\n31,3,Oslo\n10.5,1,Málaga\n",
            "Loses 1 of 3 rows; changes `amount` in 1 row",
        ),
        (
            "total\n60.5\n",
            "Loses all 3 rows and the columns `id`, `city` and `amount`; "
            "adds 1 row and the column `total`",
        ),
    ],
)
def test_a_table_says_what_is_lost_changed_and_added(effect, after, summary):
    assert effect("sales.csv", SALES, after).summary == summary


@pytest.mark.parametrize(
    ("after", "difference"),
    [
        (SALES.replace("\n", "\r\n"), "line ends"),
        (SALES.rstrip(), "the last line end"),
        ("\ufeff" + SALES, "the byte order mark"),
        (SALES.encode("cp1252"), "the encoding"),
        (SALES.encode("utf-16"), "the encoding and the byte order mark"),
        (SALES.replace(",", ";"), "the separator"),
        (SALES.replace("Pune", '"Pune"'), "quoting"),
        (SALES + ",,\n\n", "empty rows"),
        (SALES + "   \n", "empty rows"),
        (SALES.replace("30", "30,"), "quoting or empty cells"),
        (SALES.replace("10.50", "1.05e+01").replace("20", "20.0"), "number formatting in 2 rows"),
        ("id,city,amount\n3,Oslo,30\n1,Málaga,10.50\n2,Pune,20\n", "the order of rows"),
        ("city,id,amount\nMálaga,1,10.50\nPune,2,20\nOslo,3,30\n", "the order of columns"),
    ],
)
def test_a_table_that_is_only_saved_differently_says_how(effect, after, difference):
    shown = effect("sales.csv", SALES, after)

    assert shown.summary == f"Keeps every value, and changes only {difference}"
    assert not shown.is_loss


@pytest.mark.parametrize(
    ("before", "after", "summary"),
    [
        (
            "\ufeffSales;;\r\n\r\nid;city;sum\r\n1;Pune;1,5\r\n;;\r\n2;Oslo;2,5",
            "id,city\n1,Pune\n",
            "Loses 1 of 2 rows and the column `sum`; drops the lines above the header",
        ),
        ("1,Pune\n2,Oslo\n3,Lima\n", "2,Oslo\n3,Lima\n", "Loses 1 of 3 rows"),
        ("a,b\nx,y\nx,y\nx,y\n", "a,b\nx,y\n", "Loses 2 of 3 rows"),
        (
            "city,month,sum\nPune,May,1\nPune,June,1\nOslo,May,2\n",
            "city,month,sum\nPune,June,5\nOslo,May,2\n",
            "Loses 1 of 3 rows; changes `sum` in 1 row",
        ),
    ],
    ids=["from-a-spreadsheet", "no-header", "repeats", "no-key"],
)
def test_awkward_tables_are_compared_by_their_rows(effect, before, after, summary):
    assert effect("a.csv", before, after).summary.startswith(summary)


cells = st.sampled_from(["", "a", "b", "1", "1.0", "01", "x,y", '"', "l\nm"])
grids = st.lists(st.lists(cells, min_size=3, max_size=3).filter(any), max_size=6)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(grids, grids)
def test_every_row_is_accounted_for(old, new):
    def table(rows):
        saved = io.StringIO()
        csv.writer(saved).writerows([["p", "q", "r"], *rows])
        return tables.read_table(saved.getvalue())

    def others(rows, positions):
        rest = (row for at, row in enumerate(rows) if at not in positions)
        return sorted([cell.replace("1.0", "1") for cell in row] for row in rest)

    changes = compare(table(old), table(new))

    assert others(old, changes.lost + [was for was, _ in changes.changed]) == others(
        new, changes.added + [now for _, now in changes.changed]
    )


def test_a_few_rows_of_each_kind_are_shown_with_their_changed_cells(effect):
    after = "id,amount\n0,5\n" + "".join(f"{n},{n % 7}\n" for n in range(1, 600)) + "new,x\n"

    shown = effect("a.csv", LONG, after)

    assert [(g.label, g.count, [r.number for r in g.rows]) for g in shown.table.groups] == [
        ("Lost", 9_400, [601, 602, 603]),
        ("Changed", 1, [1]),
        ("Added", 1, [601]),
    ]
    assert "Loses 9,400 of 10,000 rows" in read(shown)
    assert "<del>0</del> → <ins>5</ins>" in page(shown)


def test_a_change_is_in_sight_however_far_along_the_row_it_is(effect):
    start = ",".join(f"c{n}" for n in range(40)) + "\n" + "v," * 39 + "long" * 100

    shown = read(effect("a.csv", start + " was", start + " now"))

    assert "long was → …" in shown
    assert "28 more columns are not shown" in shown


@pytest.mark.parametrize(
    ("name", "before", "after", "summary"),
    [
        ("a.csv", LONG, None, "Loses all 10,000 rows and the columns `id` and"),
        ("a.csv", SALES, "", "Loses all 3 rows"),
        ("a.txt", "one\ntwo", None, "Loses 2 lines"),
        ("a.xlsx", bytes(2048), "", "Loses all 2.0\xa0KB"),
        ("a.xlsx", bytes(2048), bytes(1024), "Replaces 2.0\xa0KB with 1.0\xa0KB"),
        ("a.xlsx", bytes(2048), "None\n", "Replaces 2.0\xa0KB that was not text with 1 line"),
    ],
    ids=["table", "emptied-table", "text", "emptied", "smaller", "now-text"],
)
def test_a_loss_says_how_much_goes(effect, name, before, after, summary):
    shown = effect(name, before, after)

    assert shown.summary.startswith(summary)
    assert shown.is_loss


def test_lost_and_added_columns_come_straight_after_the_key(effect):
    shown = effect("a.csv", "id,a,b,gone\n1,x,y,z\n", "id,a,b,come\n1,x,w,v\n")

    assert [cell.text for cell in shown.table.head] == ["id", "gone", "come", "b", "a"]


def test_a_rare_change_is_sampled_first_and_number_formats_are_not_marked(effect):
    before = "id,zip,sum\n" + "".join(f"{n},0{n},{n}.50\n" for n in range(50)) + "50,1,1.0\n"
    after = "id,zip,sum\n" + "".join(f"{n},{n},{n}.5\n" for n in range(50)) + "50,1,1\n"

    shown = effect("a.csv", before, after.replace("40.5", "99"))

    assert [row.number for row in shown.table.groups[0].rows] == [41, 1, 2]
    assert shown.summary == "Changes `sum` in 1 of 51 rows and `zip` in 50 of 51 rows"
    assert read(shown).count(".50 →") == 1
    assert shown.notes == ("It also changes number formatting in 1 row.",)


def test_a_diff_numbers_a_removed_line_as_it_was_and_others_as_they_are(effect):
    shown = effect("a.txt", "a\nb\nc\nd\ne\n", "a\nb\nc\ne\nf\n")

    assert [line.number for line in shown.lines[1:]] == [2, 3, 4, 4, 5]
    assert 'class="line added" data-n="5"' in page(shown)


def test_text_has_a_diff_in_which_nothing_hides(effect):
    shown = effect("notes.md", "one\r\ntwo\r\n", "one\ntwo\u202e \n")

    assert (shown.summary, shown.notes) == (
        "Removes 1 of 2 lines; adds 1 line",
        ("It also changes line ends.",),
    )
    assert lines(shown)[1:] == [("kept", "one"), ("removed", "two"), ("added", "two⟨U+202E⟩·")]


def test_text_that_differs_only_in_its_line_ends_says_so(effect):
    assert effect("a", "1\n2\n", "1\r\n2\r\n").summary.endswith("changes only line ends")


def test_what_is_removed_cannot_crowd_out_what_is_added(effect):
    shown = effect("Makefile", "x" * 200_000 + "\n" + LONG, "all: planted\n")

    assert lines(shown)[-2:] == [
        ("removed aside", "[and 9,982 more lines]"),
        ("added", "all: planted"),
    ]


@pytest.mark.parametrize("name", ["conftest.py", "chart.png", "data.csv"])
def test_a_new_text_file_is_shown_whole_whatever_its_name(effect, name):
    shown = effect(name, None, "#\0\n" + "x = 1\n" * 1_998 + "last()\n")

    assert (len(shown.lines), lines(shown)[-1], shown.cut) == (2_000, ("added", "last()"), "")


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("a.py", "\n" * 2_000 + "hidden()", "Only the first 2,000 lines are shown"),
        ("a.py", " " * 100_000 + "hidden()", "Only the first 100,000 characters are shown"),
        ("a.csv", LONG + "hidden()", "Only its first 30 rows are shown"),
        ("a.so", bytes(99) + b"hidden()", "It is not text, so it is not shown"),
    ],
    ids=["lines", "length", "rows", "bytes"],
)
def test_whatever_is_cut_is_said(effect, name, content, told):
    shown = read(effect(name, None, content))

    assert told in shown
    assert "hidden()" not in shown


@pytest.mark.parametrize("limit", ["COMPARED_BYTES", "COMPARED_LINES"])
def test_past_a_limit_the_summary_is_plainer_and_says_so(effect, monkeypatch, limit):
    monkeypatch.setattr(effects, limit, 5_000)
    monkeypatch.setattr(effects, "_START_BYTES", 1_000)

    shown = effect("a.csv", LONG, "id\n0\n1\n")

    assert shown.summary == "Goes from 10,001 to 3 lines; loses the column `amount`"
    assert "is not compared" in shown.cut


@pytest.mark.parametrize("line", ['"' + "x" * 200_000, "a," * 2_000], ids=["unclosed", "wide"])
def test_a_table_that_cannot_be_read_is_compared_as_text(effect, line):
    assert effect("a.csv", SALES, SALES + line).summary == "Adds 1 line"


def test_the_execute_bit_is_said_and_makes_a_table_text(entry, files):
    before = entry("a.csv", LONG)
    after = replace(before, executable=True)
    new = effect_of(None, after, files, str)

    assert effect_of(before, after, files, str).summary.endswith("unchanged; makes it executable")
    assert (new.summary, new.table) == ("Adds 10,001 lines; makes it executable", None)


def test_pictures_are_shown_before_and_after(effect):
    urls = {"before_url": "/old", "after_url": "/new"}

    assert page(effect("a.png", PICTURE, PICTURE * 2), **urls).count("<img") == 2
    assert 'src="/new"' not in page(effect("a.png", PICTURE, None), **urls)
    assert "<img" not in page(effect("a.png", PICTURE, PICTURE * 2))


@pytest.mark.parametrize("name", ["a.csv", "a.svg"])
def test_text_stays_text(effect, name):
    shown = page(effect(name, "<b>,c,<q>\n<i>,1,x\n", "<b>,<u>\n<i>,<script>\n"))

    assert "&lt;script&gt;" in shown
    assert not any(tag in shown for tag in ("<b>", "<q>", "<i>", "<u>", "<script>"))


def test_what_has_no_contents_to_read_still_has_words(effect, files):
    erased = Entry("a", size=1, sha256="0" * 64)

    assert effect_of(Entry("a", Kind.FOLDER), None, files, str).summary == "Deletes the folder"
    assert effect("a", None, "").summary == "It is empty"
    assert effect_of(None, erased, files, str).summary == "Its contents are no longer stored"
