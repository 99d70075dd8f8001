"""The Policies and People tabs, and what a team may learn of profiles and datasets."""

import csv
import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from approvals.actions import datasets, decisions, people, processes, profiles, tokens
from approvals.audit import rule_history
from approvals.files import sources
from approvals.models import Event, Membership, PolicyVersion, Role, Token
from approvals.queries.access import System
from console.pages import rules
from sandbox.jobs import Image
from sandbox.profiles import parse_profile
from sandbox.selftest import Probe
from tests.rig.cast import FLAGGED, key
from tests.rig.downloads import downloaded
from tests.rig.evidence import checked, receipt_of

OPERATOR = System.OPERATOR


@pytest.fixture
def read(cast, client):
    def read(path, user=cast.otto):
        client.force_login(user)
        answer = client.get(path)
        assert answer.status_code == 200
        if answer.streaming:
            return downloaded(answer).decode("utf-8-sig")
        return " ".join(html.unescape(strip_tags(answer.text)).split())

    return read


@pytest.fixture
def add_dataset(tmp_path):
    def add(name, *teams, **options):
        (top := tmp_path / key()).mkdir()
        (top / "a.csv").write_text(key())
        return datasets.add(name, sources.listed(top), teams, **options)[0].short

    return add


def define(name, host):
    text = f'version = 1\n[network]\nhosts = ["{host}:443"]'
    version = profiles.define(parse_profile(name, text.encode()), OPERATOR)
    processes.store_self_test(version, Image(f"image-for-{host}", ()), [Probe("memory", True, "")])


def everywhere(cast, client, read):
    """All that the team's auditor is given, by each way in."""
    secret = tokens.create(key(), cast.team, OPERATOR, Token.Role.AUDITOR)
    feed = client.get("/api/v1/events?limit=200", headers={"Authorization": f"Bearer {secret}"})
    numbers = [each["event"]["number"] for each in feed.json()["events"]]
    assert numbers == sorted(set(numbers))
    return [feed.text, read("/audit/events/export?format=jsonl"), read("/audit/policies/")]


def test_each_policy_version_has_its_author_its_changes_and_its_requests(cast, client, read):
    cast.finished()
    cast.use_policy("# <b>first</b>\n")
    cast.finished("print(1)")
    edited = cast.submit()
    decisions.edit_and_approve(edited, cast.rita, edited.verdict.digest, [FLAGGED + "x = 1"])
    cast.use_policy("# second\n")
    # The pages go by the record, whatever the rows say.
    PolicyVersion.objects.update(text="forged", name="forged", adopted_by=cast.raj)

    listed, second, third = (read(f"/audit/policies/{n}") for n in ("", "default/2/", "default/3/"))

    assert [each.judged() for each in rule_history.policies(cast.team.id)] == [1, 2, 0]
    assert re.search(r"3\. ours .* by ada ✓ In force 0 requests 2\. ours .* 1\. standard", listed)
    assert "adopted by ada" in second
    assert "judged 2 requests" in second
    changes = client.get("/audit/policies/default/3/").text
    assert 'removed"><code># &lt;b&gt;first' in changes
    assert 'added"><code># second' in changes
    assert "forged" not in listed + second + third
    assert client.get("/audit/policies/default/4/").status_code == 404


def test_a_setting_that_goes_back_to_its_default_is_shown_as_changed(cast, client):
    cast.use_policy('no_findings = "review"\napprovals_needed = 1\n[categories]\ninstall = "deny"')
    cast.use_policy("")
    client.force_login(cast.otto)

    effects = client.get("/audit/policies/default/3/").context["effects"]

    assert [line.mark + line.text for line in effects] == [
        '-no_findings = "review"',
        '+no_findings = "allow"',
        '-categories.install = "deny"',
        '+categories.install = "review"',
    ]


def test_a_story_links_to_its_policy_only_for_those_who_may_read_it(cast, client):
    story = f"/requests/{cast.finished().id}/record"
    cast.use_policy("")

    for user, is_linked in ((cast.otto, True), (cast.rita, False)):
        client.force_login(user)
        assert ('href="/audit/policies/default/1/"' in client.get(story).text) == is_linked


def test_a_period_lists_only_what_was_in_force_then(cast, read):
    cast.use_policy("")
    people.set_role(cast.rita, cast.team, None, cast.ada)
    today = timezone.localdate()
    tomorrow, yesterday = today + timedelta(days=1), today - timedelta(days=1)

    assert "2 policy versions" in read(f"/audit/policies/?period={today}")
    assert "1 policy version in force" in read(f"/audit/policies/?since={tomorrow}")
    assert "0 policy versions" in read(f"/audit/policies/?until={yesterday}")
    assert "4 people and 1 token" in read(f"/audit/people/?on={today}")
    assert "rita" not in read(f"/audit/people/?on={tomorrow}")
    assert "outside the period" in read(f"/audit/people/?on={today}&since={tomorrow}")


def test_people_are_exported_from_the_record_and_the_export_is_on_it(cast, read):
    people.set_role(cast.rita, cast.team, Role.ADMIN, cast.ada)
    Membership.objects.filter(user=cast.raj).delete()

    rows = list(csv.DictReader(read("/audit/people/export").splitlines()))

    assert [(row["holder"], row["name"], row["role"], row["ending"]) for row in rows] == [
        ("person", "ada", "admin", ""),
        ("person", "otto", "auditor", ""),
        ("person", "raj", "reviewer", ""),
        ("person", "rita", "reviewer", "changed"),
        ("person", "rita", "admin", ""),
        ("token", "analysts", "agent", ""),
    ]
    assert rows[3]["until"] == rows[4]["since"]
    assert rows[4]["given_by"] == "ada"
    assert "otto exported people as csv" in read("/audit/events/")


def test_a_team_learns_of_a_profile_only_what_held_while_it_could_use_it(cast, client, read):
    define("merger", "secret.example")
    profiles.allow(cast.other_team, "merger", OPERATOR)
    for host in ("before.example", "granted.example"):
        define("web", host)
    for team in (cast.team, cast.other_team):
        profiles.allow(team, "web", OPERATOR)
    define("web", "during.example")
    profiles.disallow(cast.team, "web", OPERATOR)
    define("web", "after.example")

    for given in everywhere(cast, client, read):
        assert set(re.findall(r"(\w+)\.example", given)) == {"granted", "during"}
        assert "merger" not in given
    tab = read("/audit/events/?kind=rules")
    assert tab.count("The profile web passed") == 2
    assert "merger" not in tab
    assert "merger" in read("/audit/events/?kind=rules", cast.outsider)
    assert "profile.self_tested" in [
        e.kind for e in checked(receipt_of(cast.finished().session)).events
    ]


def test_a_waiver_ends_with_the_grant_that_it_was_part_of(cast, read):
    profiles.set_waiver(cast.team, "default", "memory", "An old kernel", OPERATOR, waived=True)
    assert re.search(r"memory: An old kernel [^✓]* by the operator ✓", read("/audit/policies/"))
    profiles.disallow(cast.team, "default", cast.ada)
    profiles.allow(cast.team, "default", cast.ada)

    (history,) = (each for each in rule_history.profiles(cast.team.id) if each.name == "default")

    assert [(span.what, span.ended_by) for span in history.spans] == [
        *(("allowed", "ada"), ("definition", "ada"), ("waiver", "ada")),
        *(("allowed", ""), ("definition", "")),
    ]


def test_a_team_sees_what_happens_to_a_dataset_while_it_has_it(cast, client, read, add_dataset):
    add_dataset("layoffs", cast.other_team)
    before = add_dataset("sales", confidential=True)
    granted = add_dataset("sales", cast.team)
    datasets.set_confidential("sales", False)
    during = add_dataset("sales")
    datasets.set_confidential("sales", True)
    datasets.revoke("sales", cast.team)
    after = add_dataset("sales", confidential=False)

    for given in everywhere(cast, client, read):
        assert [each in given for each in (granted, during)] == [True, True]
        assert [each in given for each in ("layoffs", before, after)] == [False] * 3
    tab = read("/audit/events/?kind=rules")
    assert tab.count("sales no longer confidential") == tab.count("sales confidential") == 1
    (history,) = rule_history.datasets(cast.team.id)
    marks = [span for span in history.spans if span.what == "confidential"]
    assert [span.facts["at_grant"] for span in marks] == [True, False]
    assert all(span.until for span in history.spans)


def test_a_dataset_with_many_versions_lists_the_latest(cast, read, add_dataset, monkeypatch):
    monkeypatch.setattr(rules, "VERSIONS_LISTED", 2)
    versions = [add_dataset("sales", cast.team) for _ in range(3)]

    page = read("/audit/policies/")

    assert [each in page for each in versions] == [False, True, True]
    assert "The team could read it" in page
    assert "1 earlier version is not listed" in page


@pytest.mark.slow
def test_a_thousand_grants_do_not_break_the_record(cast, add_dataset):
    add_dataset("sales")
    for turn in range(1100):
        datasets.grant("sales", cast.team)
        datasets.set_confidential("sales", not turn % 2)
        datasets.revoke("sales", cast.team)

    parts = Event.of_granted([cast.team.id])

    assert sum(part.filter(kind__startswith="dataset.").count() for part in parts) == 1100
