import json
from dataclasses import asdict

from pydantic_core import to_json

from mayrun._connection import Address
from mayrun._results import File, Result


def test_a_result_that_is_logged_or_sent_to_a_model_has_no_token():
    source = Address.checked("http://127.0.0.1:1", "mayrun_secret"), "/sessions/1"
    result = Result("finished", 0, "", {"a.csv": File("a.csv", 3, "ab12", source)})

    for text in (repr(result), json.dumps(asdict(result)), to_json(result).decode()):
        assert "a.csv" in text
        assert "mayrun_secret" not in text
