import pytest

from approvals.policy.findings import Surroundings
from approvals.policy.rules import PRESETS, parse_policy
from sandbox.blocks import Block, Language
from sandbox.profiles import InvalidProfile, Profile, parse_profile

PATH = "/subscriptions/1-2/resourceGroups/data/sessionPools/agents"
POOL = f"https://westus2.dynamicsessions.io{PATH}"


def azure(pool=POOL, more='egress_off_attested_by = "Ada"'):
    return f'backend = "azure"\n[azure]\npool = "{pool}"\n{more}'


def parse(text):
    return parse_profile("ours", f"version = 1\n{text}".encode())


def test_an_azure_profile_starts_at_azures_time_limit():
    profile = parse(azure(f"{POOL}/"))

    assert (profile.runs_on, profile.limits.max_timeout) == (POOL, 220)
    assert Profile.model_validate(profile.model_dump(mode="json")) == profile


@pytest.mark.parametrize(
    "pool",
    [
        f"http://westus2.dynamicsessions.io{PATH}",
        f"http://127.0.0.1:8443{PATH}",
        f"https://westus2.dynamicsessions.io.example{PATH}",
        f"https://westus2.dynamicsessions.io@pool.example{PATH}",
        f"https://notdynamicsessions.io{PATH}",
        f"{POOL}?identifier=shared",
        "https://westus2.dynamicsessions.io",
    ],
)
def test_no_address_but_a_pools_is_taken(pool):
    with pytest.raises(InvalidProfile, match=r"azure\.pool: Give the pool's management endpoint"):
        parse(azure(pool))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (azure(more=""), "egress_off_attested_by: Field required"),
        (azure(more='egress_off_attested_by = " "'), "egress_off_attested_by:"),
        (azure() + "\n[limits]\nmax_timeout = 221", "ours: limits.max_timeout: Azure allows 220"),
        (azure() + "\negress = false", "azure.egress: Unknown key. The keys are pool"),
        ('backend = "azure"', "azure: Add this table"),
        ('[local]\nuser = "worker"', 'local: This table needs `backend = "local"`'),
        ('backend = "local"\nimage = "ours"', "image: The local backend cannot apply it"),
        ('backend = "local"\n[limits]\ncpus = 2', "limits.cpus: The local backend cannot"),
        ('backend = "local"\n[local]\npython = "python3"', "local.python:"),
    ],
)
def test_a_bad_profile_names_the_key_and_the_cause(text, complaint):
    with pytest.raises(InvalidProfile, match=complaint):
        parse(text)


@pytest.mark.parametrize(
    ("policy", "text", "code", "verdict"),
    [
        ("standard", 'backend = "local"', "print(1)", "review"),
        ("standard", 'backend = "local"', "print(", "deny"),
        ("allow-all", 'backend = "local"', "print(1)", "allow"),
        ("standard", azure(), "print(1)", "allow"),
        ("standard", "", "print(1)", "allow"),
    ],
)
def test_analysis_approves_only_where_there_are_walls(policy, text, code, verdict):
    around = Surroundings(has_walls=not parse(text).has_no_walls)
    judgement = parse_policy(PRESETS[policy]).judge(
        [Block(Language.PYTHON, code)], None, None, around
    )

    assert judgement.verdict == verdict
