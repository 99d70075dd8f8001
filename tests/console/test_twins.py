import re
from html import unescape

import pytest
from django.utils.html import strip_tags

from approvals.actions import erasure, sessions, tokens
from approvals.models import Token
from approvals.queries.access import System
from tests.rig.cast import key

REPORT = """import os
import pandas as pd
sales = pd.read_csv("sales.csv")
print(os.environ["REGION"], sales[sales.month == "march"].units.sum())
"""
CARD = "4111 1111 1111 1111"


@pytest.fixture
def shown(cast, client):
    """The panel that compares a request with the one just read, or else ""."""

    def shown(request, last_read):
        client.force_login(cast.rita)
        headers = {"HX-Request": "true", "Mayrun-Last-Read": str(last_read)}
        page = client.get(f"/requests/{request.id}/", headers=headers)
        assert page.status_code == 200
        panel = re.search(r'<section class="panel twin.*?</section>', page.text, re.S)
        return unescape(panel[0]) if panel else ""

    return shown


def waiting(cast, code):
    cast.with_inputs({"sales.csv": b"month,units\n"})
    return cast.submit(code)


def test_the_words_that_differ_are_marked_and_a_moved_finding_is_not_new(cast, shown):
    march, april = waiting(cast, REPORT), waiting(cast, "\n" + REPORT.replace("march", "april"))

    panel = shown(april, march.id)

    assert re.findall('class="changed">(.*?)<', panel) == ["march", "april"]
    assert "New on" not in panel


def test_the_odd_one_has_its_new_finding_called_out(cast, shown):
    usual, odd = waiting(cast, REPORT), waiting(cast, REPORT + 'os.remove("sales.csv")\n')

    panel = strip_tags(shown(odd, usual.id))

    assert "New on line 5 Destructive" in panel
    assert "1 line added, 0 removed" in panel


def test_a_hidden_character_in_a_changed_line_is_still_shown(cast, shown):
    plain, odd = waiting(cast, REPORT), waiting(cast, REPORT.replace("march", "mar\u200bch"))

    assert "U+200B" in shown(odd, plain.id)


def test_short_code_on_another_file_is_a_twin_and_other_code_is_not(cast, shown):
    first = waiting(cast, "import os; os.remove('sales.csv')")

    assert shown(waiting(cast, "import os; os.remove('costs.csv')"), first.id)
    assert not shown(waiting(cast, "import socket; socket.gethostname()"), first.id)
    assert not shown(waiting(cast, REPORT), first.id)


def test_the_other_requests_code_is_masked_once_it_is_decided(cast, shown):
    decided = cast.rejected(f"{REPORT}card = '{CARD}'\n")

    panel = shown(waiting(cast, f"{REPORT}card = None\n"), decided.id)

    assert ("card = " in panel, "1111" in panel) == (True, False)


def test_nothing_is_shown_of_a_request_that_cannot_be_read(cast, shown):
    token = Token.holding(tokens.create("theirs", cast.other_team, System.OPERATOR))
    theirs = cast.submit(REPORT, session=sessions.open_session(token, key(), "Theirs"))
    erased = cast.rejected(REPORT)
    sessions.leave(cast.session)
    erasure.erase(cast.session, None, "Asked for.", cast.ada)
    request = waiting(cast, REPORT)

    for last_read in (theirs.id, erased.id, request.id, "nonsense", ""):
        assert shown(request, last_read) == ""


def test_a_line_that_only_masking_tells_apart_is_no_change(cast, shown):
    code = f"card = '{CARD}'\n{REPORT}"
    decided = cast.rejected(code)

    panel = shown(waiting(cast, code.replace("march", "april")), decided.id)

    assert "1 line added, 1 removed" in panel
