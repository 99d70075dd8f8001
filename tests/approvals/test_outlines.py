"""What a model is told of a file that it may not read."""

import pytest

from approvals.files.outlines import outline_of


@pytest.mark.parametrize(
    ("saved", "outline"),
    [
        (
            b"Pay, 2025\r\n\r\nwho;pay;x\r\nAsha;1;a\r\nTom;2;b\r\n",
            "columns 'who' (text), 'pay' (int",
        ),
        (b"\xef\xbb\xbfname,illness\nAsha,flu\n", "columns 'name' (text), 'illness' (text)"),
        (b"Asha,91000\nTom,48000\n", "its first row may be data"),
        (b"Asha,unknown\nTom,48000\n", "its first row may be data"),
        (b"Asha,flu\nTom,gout\n", "its first row may be data"),
        (b"Asha Rao,flu,Mexico City\nTom,gout,Oslo\n", "its first row may be data"),
        (b"Asha Rao,flu,pending\nTom,gout,12\n", "its first row may be data"),
        (b"Given Name,Gross Pay\nAsha,12\n", "columns 'Given Name' (text), 'Gross Pay' (integer)"),
        (b"asha@example.com,name\ntom@example.com,x\n", "its first row may be data"),
        (b"name,2023,2024\nAsha,1,2\n", "columns 'name' (text), '2023' (integer)"),
        ("id\tGröße\n1\t2\n".encode("utf-16"), "columns 'id' (integer), 'Größe' (integer); enc"),
        ("id,Gehalt €\n01,2\n".encode("cp1252"), "columns 'id' (digits, some"),
        (b"id,ssn\n1,536-22-1847\n", "columns 'id' (integer), 'ssn' (text)"),
        (b"", "no outline"),
        (b"PK\3\4\0\0", "no outline"),
    ],
)
def test_an_outline_quotes_only_a_row_that_is_surely_a_header(saved, outline):
    told = outline_of("a.CSV", saved)

    assert told.startswith(outline)
    assert not any(each in told.lower() for each in ("asha", "tom", "2025"))
