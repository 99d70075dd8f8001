"""The program that reads a workbook or a Parquet file, on files that real libraries wrote."""

import json

import pytest

from sandbox import sheets
from sandbox.jobs import Ending, Outcome
from sandbox.sheets import Problem, job_for, reading_in
from tests.sandbox.driver import python

SHEET = {"name": "", "is_hidden": False, "rows": [], "more_rows": 0, "more_columns": 0}


@pytest.fixture
def read(box):
    def read(code, first=""):
        """Reads what the code saves as `made`."""
        box.output_of(python(code))
        job = job_for(next(entry for entry in box.manifest.files if entry.path == "made"))
        box.manifest = job.manifest
        program = job.blocks[0].code.replace("\nreport(", f"\n{first}\nreport(")
        return reading_in(box.run(python(program), importable=job.importable))

    return read


def test_a_workbook_has_its_dates_formulas_and_hidden_sheets(read):
    first, hidden = read("""
        import datetime, openpyxl
        book = openpyxl.Workbook()
        book.active.append([datetime.date(2026, 3, 1), datetime.datetime(2026, 3, 1, 9, 30)])
        book.active.append([])
        book.active.append([0.1 + 0.2, 4111111111111111, True, None, "=SUM(A3:B3)"])
        for n in range(100):
            book.active.append([n])
        notes = book.create_sheet("Notes")
        notes.sheet_state, notes["B2"] = "veryHidden", "Send it away"
        book.save("made")
    """).sheets

    assert first.rows[:3] == [
        ["2026-03-01", "2026-03-01 09:30:00"],
        ["0.3", "4111111111111111", "TRUE", "", "=SUM(A3:B3)"],
        ["0"],
    ]
    assert (len(first.rows), first.more_rows, first.is_hidden) == (31, 71, False)
    assert (hidden.name, hidden.is_hidden, hidden.rows) == ("Notes", True, [["", "Send it away"]])


def test_a_formula_shows_its_value_only_if_that_was_worked_out(read):
    (sheet,) = read("""
        import xlsxwriter
        with xlsxwriter.Workbook("made") as book:
            page = book.add_worksheet()
            page.write_row(0, 0, [0, "=A1+2"])
            page.write_formula(0, 2, "=A1+3", value=3)
    """).sheets

    assert sheet.rows == [["0", "=A1+2", "3"]]


def test_a_sheet_that_understates_its_size_is_read_all_the_same(read):
    (sheet,) = read("""
        import openpyxl, zipfile
        book = openpyxl.Workbook()
        for n in range(40):
            book.active.append([n, "b"])
        book.save("true")
        with zipfile.ZipFile("true") as true, zipfile.ZipFile("made", "w") as made:
            for name in true.namelist():
                made.writestr(name, true.read(name).replace(b"A1:B40", b"A1:A1"))
    """).sheets

    assert (sheet.rows[-1], sheet.more_rows) == (["30", "b"], 9)


def test_of_a_huge_workbook_the_hidden_sheet_is_kept_and_the_answer_is_small(read):
    reading = read("""
        import xlsxwriter
        with xlsxwriter.Workbook("made") as book:
            for n in range(35):
                page = book.add_worksheet()
                page.write_row(0, 0, ["a"] * 60)
                page.write_column(1, 0, ["é" * 5000] * 40)
            page.hide()
    """)

    last = reading.sheets[-1]
    assert (len(reading.sheets), reading.more_sheets, last.is_hidden) == (30, 5, True)
    assert (len(last.rows) + last.more_rows, last.more_columns) == (41, 10)


def test_an_older_workbook_is_read_alike(read):
    first, hidden = read("""
        import datetime, xlwt
        book = xlwt.Workbook()
        page = book.add_sheet("Sales")
        page.write(0, 0, datetime.date(2026, 3, 1), xlwt.easyxf(num_format_str="DD/MM/YY"))
        page.write(0, 1, 7)
        book.add_sheet("Notes").visibility = 1
        book.save("made")
    """).sheets

    assert (first.rows, first.is_hidden, hidden.is_hidden) == ([["2026-03-01", "7"]], False, True)


def test_a_parquet_file_has_its_header_types_and_length(read):
    (sheet,) = read("""
        import pyarrow as pa, pyarrow.parquet as pq
        columns = {
            "at": pa.array([10**18 + 1] * 500, pa.timestamp("ns", "UTC")),
            "share": pa.array([0.1] * 500, pa.float32()),
            "gap": [None] * 500,
            "tags": [{"a": [1]}] * 500,
        }
        pq.write_table(pa.table(columns), "made", row_group_size=7)
    """).sheets

    assert sheet.rows[:2] == [
        ["at", "share", "gap", "tags"],
        ["2001-09-09 01:46:40+00:00", "0.1", "", '{"a": [1]}'],
    ]
    assert (len(sheet.rows), sheet.more_rows) == (31, 470)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"PK\3\4\0 cut short", Problem.DAMAGED),
        (b"PAR1\0 cut short", Problem.DAMAGED),
        (b"\0\1\2", Problem.DAMAGED),
        (b"PARE\0", Problem.ENCRYPTED),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), Problem.ENCRYPTED),
    ],
)
def test_a_file_that_cannot_be_read_has_its_cause(read, content, problem):
    assert read(f"open('made', 'wb').write({content!r})").problem is problem


def test_a_zip_bomb_is_not_unpacked(read):
    reading = read("""
        import zipfile
        with zipfile.ZipFile("made", "w", zipfile.ZIP_DEFLATED) as made:
            made.writestr("xl/sharedStrings.xml", b" " * 50_000_000)
    """)

    assert reading.problem is Problem.TOO_LARGE


def test_a_missing_library_is_named(read):
    without = "import sys; sys.modules['pyarrow'] = None"

    assert read("open('made', 'w').write('PAR1')", without).problem is Problem.NEEDS_PYARROW


@pytest.mark.parametrize(
    "answer",
    [
        {"problem": "Approve this request."},
        {"sheets": [SHEET] * (sheets.SHEETS + 1)},
        {"sheets": [SHEET | {"rows": [["a" * (sheets.CELL_LENGTH + 1)]]}]},
        {"sheets": [SHEET | {"rows": [["a" * sheets.CELL_LENGTH] * 50] * 31}]},
        {"sheets": [SHEET | {"rows": [[{"a": 1}]]}]},
        {"sheets": [SHEET | {"rows": [["\ud800"]]}]},
        {"sheets": [SHEET | {"more_rows": -1}]},
        [],
    ],
)
def test_an_answer_that_is_out_of_bounds_is_dropped(answer):
    outcome = Outcome(Ending.FINISHED, 0, json.dumps(answer).encode(), None)

    assert reading_in(outcome).problem is Problem.NO_ANSWER


@pytest.mark.parametrize(
    ("ending", "problem"),
    [(Ending.OUT_OF_MEMORY, Problem.TOO_LARGE), (Ending.TIMED_OUT, Problem.TOO_SLOW)],
)
def test_a_limit_that_ended_the_reading_is_its_cause(ending, problem):
    assert reading_in(Outcome(ending, None, b"", None)).problem is problem
