from html.parser import HTMLParser

import pytest
from django.utils.html import escape

from approvals.actions import policies
from approvals.errors import Conflict
from approvals.policy.rules import PRESETS, parse_policy
from console.pages.policy_text import with_changes

pytestmark = pytest.mark.slow

PAGE = "/admin/default/policy/"
OURS = """\
# Agreed with the auditors.
version = 1
name    = 'finance'
expiry_seconds = 100  # short, on purpose
confidential = [
  "pay, 2026.xlsx",  # from HR
  "board/*",         # minutes
]

# Nothing leaves.
[categories]
  network = "deny"  # see the DPA

# Our staff numbers.
[patterns]
staff = 'EMP-\\d{6}'

[groups]
security = ["rita"]

[routes]
process = "security"
"""


class Editor(HTMLParser):
    """What a browser would send from the page."""

    def __init__(self, client, response):
        super().__init__()
        self.client, self.status, self.text = client, response.status_code, response.text
        self.fields, self.buttons, self._box = {}, {}, None
        self.feed(self.text.partition('id="policy"')[2])

    def handle_starttag(self, tag, attributes):
        has = dict(attributes)
        if tag == "textarea":
            self._box, self.fields[has["name"]] = has["name"], ""
        elif tag == "button" and "name" in has:
            self.buttons[has["name"]] = has.get("value", "")
        elif tag == "input" and "name" in has and (has["type"] != "radio" or "checked" in has):
            self.fields[has["name"]] = has.get("value", "")

    def handle_data(self, data):
        if self._box:
            self.fields[self._box] = data.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        self._box = None

    def press(self, button=None, **edits):
        pressed = {button: self.buttons[button]} if button else {}
        return Editor(self.client, self.client.post(PAGE, self.fields | edits | pressed))


@pytest.fixture
def opened(cast, client):
    client.force_login(cast.ada)

    def opened(text=OURS, query=""):
        policies.adopt(cast.team, text, cast.ada)
        return Editor(client, client.get(PAGE + query))

    return opened


def in_force(cast):
    return cast.team.policies.latest().text


@pytest.mark.parametrize(
    "text",
    [
        OURS,
        OURS.replace("auditors", "aud\u200bitors"),
        'version = 1\nname = "a"',
        *PRESETS.values(),
    ],
)
def test_a_form_that_nobody_touched_changes_no_byte(cast, opened, text):
    assert opened(text).press().press("adopt").status == 302

    assert in_force(cast) == text


def test_the_form_changes_only_what_the_admin_changed(cast, opened):
    edits = {
        "expiry_seconds": "30",
        "standing_approvals": "False",
        "confidential": "board/*\r\n\r\n hr/*.csv \r\n",
        "categories.network": "review",
        "categories.install": "deny",
        "sensitive.staff": "hold",
    }

    opened().press(**edits).press("adopt")

    assert in_force(cast) == (
        OURS.replace("= 100", "= 1800")
        .replace('  "pay, 2026.xlsx",  # from HR\n', "")
        .replace("# minutes\n]\n", '# minutes\n  "hr/*.csv",\n]\nstanding_approvals = false\n')
        .replace('"deny"  # see the DPA\n', '"review"  # see the DPA\ninstall = "deny"\n')
        + '\n[sensitive]\nstaff = "hold"\n'
    )


@pytest.mark.parametrize(
    "layout",
    [
        "",
        "[categories]",
        'categories.network = "deny"\n',
        'categories = { network = "deny" }\n',
        '[categories]\n"network" = "deny"\n[sensitive]',
        'categories.network = "deny"\nowner_may_approve = true\ncategories.install = "allow"',
    ],
)
def test_a_setting_can_be_changed_however_its_table_is_written(layout):
    changes = {("categories", "process"): "deny", ("categories", "network"): "allow"}

    text = with_changes(f'version = 1\nname = "a"\n{layout}', changes | {("expiry_seconds",): 5})

    policy = parse_policy(text)
    assert policy.categories.items() >= {"process": "deny", "network": "allow"}.items()
    assert policy.expiry_seconds == 5


def test_a_default_that_follows_other_settings_stays_as_the_form_showed_it(cast, opened):
    editor = opened('version = 1\nname = "allow-all"\n')
    categories = {name: "allow" for name in editor.fields if name.startswith("categories.")}

    editor.press(**categories).press("adopt")

    policy = parse_policy(in_force(cast))
    assert policy.allows_every_finding
    assert (policy.verdict_for_planted_files, policy.treatment_of("card")) == ("review", "mask")


@pytest.mark.parametrize(
    ("setting", "edits", "expiries"),
    [
        ("", {"expiry_seconds": "30"}, (1800, 86400)),
        ("", {"keyed_expiry_seconds": "120"}, (900, 7200)),
        ("", {"keyed_expiry_seconds": ""}, (900, 900)),
        ("expiry_seconds = 100", {"expiry_seconds": "30"}, (1800, 1800)),
        ("keyed_expiry_seconds = 100", {"keyed_expiry_seconds": ""}, (900, 900)),
    ],
)
def test_both_expiries_are_as_the_form_showed_them(cast, opened, setting, edits, expiries):
    opened(f'version = 1\nname = "a"\n{setting}').press(**edits).press("adopt")

    policy = parse_policy(in_force(cast))
    assert (policy.expiry_for(is_durable=False), policy.expiry_for(is_durable=True)) == expiries


def test_lists_and_numbers_are_read_as_people_type_them(cast, opened):
    editor = opened(OURS.replace("expiry_", "escalate_after_seconds = 5\nexpiry_"))
    edits = {"spot_check_percent": "2.5 %", "allowed_modules": '["dask", "xarray"]\r\ndask; numba'}

    editor.press(escalate_after_seconds="", expiry_seconds=" .5", **edits).press("adopt")

    policy = parse_policy(in_force(cast))
    assert (policy.escalate_after_seconds, policy.expiry_seconds) == (None, 30)
    assert (policy.spot_check_percent, policy.allowed_modules) == (2.5, ("dask", "xarray", "numba"))


@pytest.mark.parametrize(
    ("field", "typed", "label"),
    [
        ("expiry_seconds", "1,440", "Expire after"),
        ("expiry_seconds", "nan", "Expire after"),
        ("expiry_seconds", "43201", "Expire after"),
        ("escalate_after_seconds", "2", "Escalate after"),
        ("approvals_needed", "1.5", "Approvals needed"),
        ("approvals_needed", "11", "Approvals needed"),
        ("allowed_modules", "scikit-learn", "More allowed modules"),
        ("allowed_modules", "<b>", "More allowed modules"),
        ("confidential", "a.csv, b.csv", "Confidential uploads"),
        ("confidential", "*.csv *.xlsx", "Confidential uploads"),
        ("name", "", "Name"),
    ],
)
@pytest.mark.parametrize("button", [None, "view"])
def test_an_error_names_its_field_and_loses_nothing(opened, field, typed, label, button):
    editor = opened()
    edits = {field: typed, "categories.install": "deny"}

    refused = editor.press(button, **edits)

    assert refused.status == 400
    assert f'<a href="#setting-{field}">{label}</a>: ' in refused.text
    assert "<b>" not in refused.text
    assert refused.fields.items() >= {**edits, "carried": editor.fields["carried"]}.items()


def test_edits_carry_over_between_the_form_and_the_toml(cast, opened):
    toml = opened().press("view", approvals_needed="2")
    form = toml.press("view", draft=toml.fields["draft"].replace("Agreed", "Settled"))
    assert form.fields["approvals_needed"] == "2"

    form.press().press("view").press().press("adopt")

    assert in_force(cast).startswith("# Settled with")
    assert parse_policy(in_force(cast)).approvals_needed == 2


def test_toml_with_an_error_stays_in_its_box(opened):
    refused = opened(query="?view=toml").press("view", draft="version = ")

    assert (refused.status, refused.fields["draft"]) == (400, "version = ")


def test_a_broken_policy_in_force_opens_as_toml(cast, client):
    cast.team.policies.update(text="version = 7")
    client.force_login(cast.ada)

    assert Editor(client, client.get(PAGE)).fields["draft"] == "version = 7"


@pytest.mark.parametrize("view", ["form", "toml"])
def test_a_preset_can_be_adopted_from_either_view(cast, opened, view):
    replayed = opened(query=f"?preset=review-all&view={view}").press()
    assert escape('security = ["rita"]') in replayed.text.partition("line removed")[2]

    replayed.press("adopt")

    assert in_force(cast) == PRESETS["review-all"]


def test_a_form_that_changed_after_its_replay_is_replayed_again(cast, opened):
    again = opened().press().press("adopt", no_findings="deny")

    assert "not adopted yet" in again.text
    assert in_force(cast) == OURS


@pytest.mark.parametrize(("choice", "network"), [("merge", "review"), ("replace", "deny")])
def test_a_colleagues_version_is_overwritten_only_by_choice(cast, opened, choice, network):
    replayed = opened().press(approvals_needed="2")
    policies.adopt(cast.team, theirs := OURS.replace('"deny"', '"review"'), cast.ada)

    stale = replayed.press("adopt").press().press("view")
    assert "adopt" not in stale.buttons
    assert (stale.press().status, in_force(cast)) == (409, theirs)

    stale.press(choice).press("adopt")
    policy = parse_policy(in_force(cast))
    assert (policy.approvals_needed, policy.categories["network"]) == (2, network)


def test_the_choice_covers_only_the_version_that_was_shown(cast, opened):
    editor = opened()
    cast.use_policy("approvals_needed = 2")
    stale = editor.press()
    cast.use_policy("approvals_needed = 3")

    assert stale.press("replace").status == 409


def test_a_version_that_arrives_during_the_click_is_not_overwritten(cast):
    seen = cast.team.policies.latest().number
    cast.use_policy("approvals_needed = 2")

    with pytest.raises(Conflict):
        policies.adopt(cast.team, OURS, cast.ada, replacing=seen)


def test_keeping_both_keeps_what_each_did_to_one_list(cast, opened):
    editor = opened()
    policies.adopt(cast.team, OURS.replace('"board/*",', '"board/*", "legal/*",'), cast.ada)

    editor.press(confidential="board/*\r\nhr/*").press("merge").press("adopt")

    assert parse_policy(in_force(cast)).confidential == ("board/*", "legal/*", "hr/*")


@pytest.mark.parametrize("name", ["pay\u200broll.csv", " pay.csv", '"pay".csv'])
def test_adding_a_confidential_name_leaves_the_others_exactly_as_they_were(cast, opened, name):
    editor = opened(f"version = 1\nname = 'a'\nconfidential = ['{name}']\n")

    editor.press(confidential=editor.fields["confidential"] + "\r\nhr/*").press("adopt")

    assert parse_policy(in_force(cast)).confidential == (name, "hr/*")


def test_the_toml_view_keeps_an_unseen_character_in_a_line_that_was_not_edited(cast, opened):
    text = "version = 1\nname = 'a'\nconfidential = ['pay\u200broll.csv']\n"
    editor = opened(text, "?view=toml")

    editor.press(draft=editor.fields["draft"].replace("'a'", "'b'")).press("adopt")

    assert in_force(cast) == text.replace("'a'", "'b'")
