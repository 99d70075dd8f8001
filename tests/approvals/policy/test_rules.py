import re
from pathlib import Path

import pytest

from approvals.policy.rules import PRESETS, InvalidPolicy, Verdict, parse_policy
from sandbox.blocks import Block, Language

HEAD = 'version = 1\nname = "ours"\n'
OPS = HEAD + '[groups]\nops = ["rita"]\n[routes]\n'
ORDINARY = "import pandas as pd\nprint(pd.read_csv('a.csv'))\n"
RISKY = "import os\nprint(os.environ)\n"


def judge(policy_text, code, workspace=None):
    return parse_policy(policy_text).judge([Block(Language.PYTHON, code)], workspace)


@pytest.mark.parametrize(
    ("preset", "ordinary", "risky"),
    [
        ("standard", Verdict.ALLOW, Verdict.REVIEW),
        ("review-all", Verdict.REVIEW, Verdict.REVIEW),
        ("allow-all", Verdict.ALLOW, Verdict.ALLOW),
    ],
)
def test_each_preset_gives_its_verdicts_and_reports_findings(preset, ordinary, risky):
    assert parse_policy(PRESETS[preset]).name == preset
    assert judge(PRESETS[preset], ORDINARY).verdict is ordinary
    assert judge(PRESETS[preset], RISKY).verdict is risky
    assert [finding.line for finding in judge(PRESETS[preset], RISKY).findings] == [2]


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("code", ["x = 1\nprint(x\n", "x = 1\nreturn x\n", "x = 1\n$ pip list\n"])
def test_a_syntax_error_is_denied_with_pythons_own_report(preset, code):
    judgement = judge(PRESETS[preset], code)

    assert judgement.verdict is Verdict.DENY
    assert "line 2" in judgement.syntax_error
    assert code.split("\n")[1] in judgement.syntax_error
    assert "SyntaxError" in judgement.syntax_error


def test_the_strictest_category_decides():
    policy = HEAD + '[categories]\nenvironment = "allow"\nnetwork = "deny"\n'

    assert judge(policy, RISKY).verdict is Verdict.ALLOW
    assert judge(policy, RISKY + "os.remove('a')\n").verdict is Verdict.REVIEW
    assert judge(policy, RISKY + "os.remove('a')\nimport socket\n").verdict is Verdict.DENY


def test_an_allowed_finding_does_not_skip_a_review_that_plain_code_would_get():
    policy = HEAD + 'no_findings = "review"\n[categories]\nenvironment = "allow"\n'

    assert judge(policy, RISKY).verdict is Verdict.REVIEW


def test_a_flood_of_findings_is_cut_short_but_cannot_hide_a_denied_one():
    policy = HEAD + '[categories]\nnetwork = "deny"\n'

    judgement = judge(policy, "eval('1')\n" * 500 + "import socket\n")

    assert judgement.verdict is Verdict.DENY
    assert len(judgement.findings) == 100
    assert any("402 more findings" in finding.message for finding in judgement.findings)


def test_allowed_modules_extend_the_allowlist_but_do_not_lift_known_risks():
    policy = HEAD + 'allowed_modules = ["ledgerkit", "requests"]\n'

    assert judge(HEAD, "import ledgerkit.utils").verdict is Verdict.REVIEW
    assert judge(policy, "import ledgerkit.utils").verdict is Verdict.ALLOW
    assert judge(policy, "import ledgerkit\nledgerkit.Table('/srv/a')").verdict is Verdict.REVIEW
    assert judge(policy, "import requests").verdict is Verdict.REVIEW


def test_crlf_and_a_bom_give_the_same_policy():
    clean = PRESETS["review-all"]

    assert parse_policy("\ufeff" + clean.replace("\n", "\r\n")) == parse_policy(clean)


def test_expiry_defaults_to_fifteen_minutes():
    assert parse_policy(HEAD).expiry_seconds == 900


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('name = "x"', "`version` is missing"),
        ('version = 2\nname = "x"', "`version` should be 1"),
        (HEAD + "expiry_seconds = 0", "`expiry_seconds` should be greater than or equal to 1"),
        (HEAD + "expiry_seconds = true", "`expiry_seconds` should be a valid integer"),
        (HEAD + "quorum = 2", "`quorum` is not a policy key"),
        (HEAD + 'allowed_modules = "a"', "`allowed_modules` should be a list"),
        (HEAD + 'allowed_modules = ["a-b"]', "`allowed_modules.0` should be a module name"),
        (HEAD + '[categories]\nnetwrok = "deny"', "`categories.netwrok` is not a category"),
        (HEAD + '[categories]\nnetwork = "no"', "`categories.network` should be 'allow', 'rev"),
        (HEAD + 'groups = ["rita"]', "`groups` should be a table, under the heading [groups]"),
        (HEAD + '[groups]\nops = "rita"', '`groups.ops` should be a list, such as ["rita"]'),
        (HEAD + "[groups]\nops = []", "`groups` has nobody in `ops`"),
        (HEAD + '[groups]\nops = ["rita, raj"]', "`groups.ops.0` should be one user's name"),
        (HEAD + '[groups]\n"Our ops" = ["rita"]', "`groups` cannot have `Our ops`"),
        (HEAD + '[routes]\nnetwork = "ops"', "unknown group, `ops`. Add it under [groups]"),
        (OPS + 'network = "opps"', "unknown group, `opps`. Use one of: ops"),
        (OPS + 'netwrok = "ops"', "`routes.netwrok` is not a category"),
        (OPS + 'network = ["ops"]', "`routes.network` should be the name of one group"),
        (OPS + 'network = "ops"\n[categories]\nnetwork = "allow"', "lets it run unasked"),
        (HEAD + "name =", "not valid TOML"),
    ],
)
def test_an_invalid_policy_names_the_key_and_the_cause(text, message):
    with pytest.raises(InvalidPolicy, match=re.escape(message)):
        parse_policy(text)


def test_the_manuals_example_is_a_working_policy():
    manual = (Path(__file__).parents[3] / "docs/reference/policy.md").read_text(encoding="utf-8")
    example = re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]

    assert judge(example, "import socket").verdict is Verdict.DENY
