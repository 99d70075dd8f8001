import pytest

from approvals.actions import decisions, spot_checks
from approvals.policy.rules import PRESETS, parse_policy
from approvals.queries import replay
from tests.rig.cast import FLAGGED

LENIENT = 'version = 1\nname = "lenient"\n[categories]\nnetwork = "allow"\nprocess = "deny"\n'
PAGE = "/admin/default/policy/"


@pytest.fixture
def rejected(cast, client):
    client.force_login(cast.ada)
    rejected = cast.rejected(reason="It phones home.")
    cast.finished(f"{FLAGGED}# approved")
    cast.finished("import subprocess")
    cast.finished("import pickle\npickle.loads(b'')")
    cast.finished("print(1)")
    return rejected


def test_a_replay_counts_prompts_and_names_what_a_person_rejected(cast, rejected):
    result = replay.replay(cast.team, parse_policy(LENIENT))

    assert (result.replayed, result.prompts_before, result.prompts_after) == (5, 4, 1)
    assert [(each.request, each.who) for each in result.objections] == [(rejected, "rita")]
    assert [each.revision.blocks[0].code for each in result.newly_denied] == ["import subprocess"]


def test_an_old_rejection_is_replayed_however_much_came_after(cast, rejected, monkeypatch):
    monkeypatch.setattr(replay, "MAX_REQUESTS", 1)

    result = replay.replay(cast.team, parse_policy(LENIENT))

    assert (result.replayed, result.objections[0].request) == (2, rejected)


def test_edits_and_flagged_spot_checks_are_objections_too(cast):
    cast.use_policy("spot_check_percent = 100")
    spot_checks.answer(cast.finished("print(1)"), cast.raj, is_fine=False)
    edited = cast.submit()
    decisions.edit_and_approve(edited, cast.rita, edited.verdict.digest, ["print(2)"])

    result = replay.replay(cast.team, parse_policy(PRESETS["allow-all"]))

    assert [each.did for each in result.objections] == [
        "edited it first",
        "flagged it in a spot check",
    ]


def test_a_draft_is_adopted_only_as_it_was_replayed(cast, client, rejected):
    changed = client.post(PAGE, {"draft": LENIENT, "replayed": PRESETS["standard"], "adopt": ""})
    assert "It phones home." in changed.text
    assert cast.team.policies.latest().name == "standard"

    client.post(PAGE, {"draft": LENIENT, "replayed": LENIENT, "adopt": ""})

    adopted = cast.team.policies.latest()
    assert (adopted.name, adopted.adopted_by) == ("lenient", cast.ada)
    assert cast.submit(f"{FLAGGED}# later").verdict.policy == adopted


def test_a_bad_draft_is_kept_with_its_error(client, rejected):
    page = client.post(PAGE, {"draft": LENIENT.replace("network", "netwrok")})

    assert page.status_code == 400
    assert "<code>categories.netwrok</code> is not a category" in page.text
    assert "netwrok = " in page.text


def test_a_policy_saved_on_windows_gives_the_same_verdicts(cast, client, rejected):
    windows = "\ufeff" + LENIENT.replace("\n", "\r\n")

    assert parse_policy(windows) == parse_policy(LENIENT)
    assert cast.submit("\ufeffimport os\r\n\r\nos.remove('/a')\r\n").verdict.findings[0].line == 3
