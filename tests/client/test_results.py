import json
from dataclasses import asdict

from pydantic_core import to_json

from mayrun._connection import Address
from mayrun._results import OUTPUT_LENGTH, File, Result, for_the_model


def test_a_result_that_is_logged_or_sent_to_a_model_has_no_token():
    source = Address.checked("http://127.0.0.1:1", "mayrun_secret"), "/sessions/1"
    result = Result("finished", 0, "", {"a.csv": File("a.csv", 3, "ab12", source)})

    for text in (repr(result), json.dumps(asdict(result)), to_json(result).decode()):
        assert "a.csv" in text
        assert "mayrun_secret" not in text


def test_the_names_of_many_written_and_deleted_files_fit_beside_the_longest_output():
    source = Address.checked("http://127.0.0.1:1", "token"), "/sessions/1"
    names = [f"{n:0200}" for n in range(2_000)]
    files = {name: File(name, 0, "", source) for name in names}

    told = for_the_model(Result("finished", 255, "x" * OUTPUT_LENGTH, files, tuple(names)))

    assert len(told) <= 20_000
    assert told.splitlines()[-1].startswith("Files deleted: 000")
    assert told.endswith(" and 1,990 more")
