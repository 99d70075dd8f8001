"""One rule says whether a file is the one that was asked for."""

from fnmatch import fnmatchcase
from random import Random

import pytest

from mayrun_verify.file_names import FilePattern

SHA256 = "0123456789ab" + "c" * 52


@pytest.mark.parametrize(
    ("typed", "matched", "passed_over"),
    [
        ("upi.csv", ["upi.csv", "in/UPI.CSV"], ["old_upi.csv", "upi.csv.bak", "upi.csv/a"]),
        ("./in/upi.csv", ["in/upi.csv", "a/in/upi.csv"], ["bin/upi.csv", "upi.csv"]),
        ("in\\upi.csv", ["in/upi.csv"], ["upi.csv"]),
        ("upi", ["old_upi.csv", "upi/a.csv"], ["up.i"]),
        ("/Makefile", ["src/Makefile"], ["Makefile.am"]),
        ("in/", ["in/a", "a/in/b/c"], ["bin/a", "in"]),
        ("upi*.csv", ["upi.csv", "in/upi_03.csv"], ["old_upi.csv", "upi.csvx"]),
        ("in/**/q?.csv", ["in/q1.csv", "in/a/b/q2.csv"], ["in/q.csv", "in/q12.csv"]),
        ("\u201cQ3\u00a0 r\u00e9sum\u00e9.pdf\u201d", ["q3 re\u0301sume\u0301.pdf"], ["q3.pdf"]),
        ("a\u2013b\u200b.csv", ["a-b.csv", "a\u2014b.csv"], ["ab.csv"]),
        ("STRASSE[1].csv", ["stra\u00dfe[1].csv"], ["strasse1.csv"]),
        ("\u200b", [], ["a"]),
    ],
)
def test_what_people_type_names_the_files_that_they_mean(typed, matched, passed_over):
    assert [path for path in matched + passed_over if FilePattern(typed).matches(path)] == matched


def test_twelve_digits_of_a_hash_are_enough():
    typed = [SHA256, f"SHA256:{SHA256[:12].upper()}", SHA256[:11], SHA256[1:20]]

    assert [FilePattern(each).matches("a", SHA256) for each in typed] == [True, True, False, False]


def test_a_glob_matches_as_the_standard_librarys_does():
    chance = Random(1)
    for _ in range(3000):
        pattern = FilePattern("".join(chance.choices("ab/.*?", k=chance.randint(1, 6))))
        path = "".join(chance.choices("ab/.", k=chance.randint(1, 7)))

        assert pattern.matches(path) == fnmatchcase(f"/{path}", pattern.glob), (pattern.text, path)


def test_many_stars_do_not_make_it_try_every_way():
    assert not FilePattern("*a" * 400 + "*b").matches("a" * 4000)
