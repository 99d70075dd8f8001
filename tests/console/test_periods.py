import html
import re
from datetime import UTC, date, datetime, timedelta
from random import Random

import pytest
from click.testing import CliRunner
from django.test import Client

from approvals.actions import tokens
from approvals.errors import Invalid
from approvals.models import Request, Token
from approvals.queries.access import System
from console.commands.audit import export
from console.pages.days import Days, read
from console.pages.periods import Period, RecentPeriod
from tests.console.test_lookup import body_of


def asked(**query):
    form = Period(query, [])
    assert form.is_valid(), form.errors
    return str(form.cleaned_data["since"]), str(form.cleaned_data["until"])


def presets(page):
    """By label, what choosing each would send."""
    options = re.findall(r'<option value="([^"]*)" data-days[^>]*>([^<]+)', str(page))
    return {html.unescape(label): value for value, label in options}


def test_a_day_is_read_as_people_write_it():
    ways = ["2026-03-01", "2026-3-1", "2026/03/01", "2026.3.1", "20260301", " 1 March 2026 "]
    ways += ["1st mar 2026", "March 1, 2026", "01-Mar-2026", "1MAR2026", "2026-03-01T00:00:00Z"]

    assert {asked(since=each, until=each) for each in ways} == {("2026-03-01", "2026-03-01")}
    assert asked(since="25/03/2026", until="3/26/2026") == ("2026-03-25", "2026-03-26")


def test_a_month_a_quarter_or_a_year_is_taken_whole():
    assert asked(since="2024-02", until="February 2024") == ("2024-02-01", "2024-02-29")
    assert asked(since="2026-Q2", until="q3 2026") == ("2026-04-01", "2026-09-30")
    assert asked(period="2026") == ("2026-01-01", "2026-12-31")


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("03/09/2026", "9 March 2026 or 3 September 2026. Write 2026-03-09 or 2026-09-03."),
        ("2026-02-30", "The calendar has no 2026-02-30"),
        ("13/13/2026", "The calendar has no"),
        ("0000", "The calendar has no"),
        ("26-03-01", "whole year"),
        ("1 Marble 2026", "whole year"),
        ("2026-03-01 14:00", "whole year"),
    ],
)
def test_a_day_is_never_guessed(typed, cause):
    with pytest.raises(Invalid, match=cause):
        read(typed)
    assert f'type="text" name="since" value="{typed}"' in str(Period({"since": typed}, [])["since"])


def test_months_quarters_and_years_leave_no_gap_and_are_read_back_by_their_names():
    chance = Random(1)
    for _ in range(100):
        today = date(2020, 1, 1) + timedelta(days=chance.randrange(4000))
        this, last = Days.latest(today, chance.choice([1, 3, 12]), 2)

        assert last.last + timedelta(days=1) == this.first <= today <= this.last
        assert (read(this.name), read(last.name)) == (this, last)


def test_presets_are_of_the_readers_zone_and_name_fixed_days(cast, client, monkeypatch):
    client.force_login(cast.otto)
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2020, 3, 31, 20, tzinfo=UTC))

    assert presets(client.get("/audit/").text)["Last quarter (Q4 2019)"] == "2019-10-01..2019-12-31"
    client.cookies["mayrun_zone"] = "Asia/Kolkata"
    for tab in ("/audit/", "/audit/events/", "/audit/oversight/"):
        assert presets(client.get(tab).text)["Last quarter (Q1 2020)"] == "2020-01-01..2020-03-31"


def test_with_no_script_the_preset_or_the_dates_count_whichever_was_changed():
    year = datetime.now(UTC).year - 2
    shown = presets(Period({"period": str(year)}, [])["period"])
    dates = {"since": f"{year}-02-03", "until": f"{year}-12-31"}

    assert asked(period=shown[str(year)], **dates) == (dates["since"], dates["until"])
    assert asked(period=shown[str(year - 1)], **dates)[0] == f"{year - 1}-01-01"
    assert asked(period=shown["Any time"], **dates) == ("None", "None")


def test_a_report_always_has_both_days():
    form = RecentPeriod({"period": ".."}, [])

    assert form.is_valid()
    assert (form.cleaned_data["until"] - form.cleaned_data["since"]).days == 29
    assert "Any time" not in presets(form["period"])


def test_the_api_and_the_command_read_days_as_the_page_does(cast):
    old, new = str(cast.rejected().id), str(cast.submit("print(1)").id)
    Request.objects.filter(id=old).update(submitted_at=datetime(2020, 3, 9, tzinfo=UTC))
    secret = tokens.create("siem", cast.team, System.OPERATOR, Token.Role.AUDITOR)
    siem = Client(headers={"Authorization": f"Bearer {secret}"})

    by_api = body_of(siem.get("/api/v1/export", {"since": "2020/3/9", "until": "2020-Q1"}))
    by_command = CliRunner().invoke(export, ["--since", "9 March 2020", "--until", "2020-3-9"])
    refused = siem.get("/api/v1/export", {"since": "03/09/2020"})

    assert (old in by_api, new in by_api) == (True, False)
    assert by_command.stdout == by_api
    assert refused.status_code == 400
    assert "can mean 9 March 2020 or 3 September 2020" in refused.text
