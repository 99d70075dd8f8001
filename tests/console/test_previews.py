import pytest

from approvals.store import TeamFiles
from console.pages.previews import preview_of

TABLE = [["city", "note"], ["Málaga", "a, b; c"], ["Pune", "1,5"]]


@pytest.fixture
def preview(cast):
    def preview(name, content):
        return preview_of(cast.files({name: content}).files[0], TeamFiles(cast.team.id))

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
