import json
import subprocess
import sys

import httpx
import pytest

pytestmark = pytest.mark.slow


def mayrun(environment, *arguments):
    command = [sys.executable, "manage.py", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_the_first_command_makes_a_private_data_folder_and_no_account(own_console):
    console = own_console()

    made = mayrun(console.environment, "token", "create", "first")

    assert made.stdout.startswith("mayrun_")
    assert len(made.stdout.split()) == 1
    assert console.data.stat().st_mode & 0o077 == 0
    assert len((console.data / "secret-key").read_text()) >= 50
    assert console.succeed("user", "list") == ""
    assert console.succeed("team", "list").splitlines() == [
        "NAME     POLICY    STATE",
        "default  standard  running",
    ]


def test_help_leaves_the_data_folder_alone(own_console):
    console = own_console()

    ran = mayrun(console.environment, "user", "add", "--help")

    assert (ran.returncode, "--password-stdin" in ran.stdout) == (0, True)
    assert not console.data.exists()


def test_a_console_is_healthy_and_will_not_share_its_folder(console):
    second = mayrun(console.environment, "serve", "--port", "0")

    assert httpx.get(f"{console.url}/healthz").status_code == 200
    assert (second.returncode, "Another console is serving" in second.stderr) == (1, True)


def test_the_migrations_match_the_models(console):
    assert mayrun(console.environment, "makemigrations", "--check", "--dry-run").returncode == 0


def test_a_bad_setting_is_named(console):
    ran = mayrun(console.environment | {"MAYRUN_MAX_RUNS": "many"}, "team", "list")

    assert ran.stderr.startswith("Error: MAYRUN_MAX_RUNS: ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            ["policy", "use", "lenient"],
            "neither a file nor one of: standard, review-all, allow-all",
        ),
        (["policy", "show", "--team", "nobody"], "no team 'nobody'"),
        (["token", "create", "x", "--owner", "nobody"], "no user 'nobody'"),
        (["user", "add", "new", "--password-stdin"], "8 characters"),
        (["profile", "allow", "roomy"], "no profile named 'roomy'"),
        (["profile", "add", "missing.toml"], "cannot be read"),
    ],
)
def test_a_mistake_gets_one_clear_line(console, arguments, cause):
    ran = console.command(*arguments, stdin="\n")

    assert (ran.exit_code, ran.stdout) == (1, "")
    assert cause in ran.stderr


def test_policy_check_gives_a_line_for_each_file_in_order(console, tmp_path):
    files = {
        "plain.py": b"import pandas as pd\nprint(pd.read_csv('a.csv')['requests'].sum())\n",
        "windows.PY": b"\xef\xbb\xbfimport os\r\n\r\nos.remove('a.csv')\r\n",
        "peek.sh": b"cat /etc/passwd\n",
        "latin.py": b"print('\xe9')\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    printed = console.succeed("policy", "check", *(tmp_path / name for name in files), "--json")

    lines = [json.loads(line) for line in printed.splitlines()]
    assert [line["file"] for line in lines] == [str(tmp_path / name) for name in files]
    assert [line["verdict"] for line in lines] == ["allow", "review", "review", "deny"]
    assert [(f["line"], f["category"]) for f in lines[1]["findings"]] == [(3, "destructive")]
    assert "not UTF-8" in lines[3]["findings"][0]["message"]


def test_doctor_probes_each_wall(console):
    printed = console.succeed("doctor")

    assert "holds  network" in printed
    assert "FAILS" not in printed


def test_djangos_deployment_check_is_clean_behind_https(own_console):
    environment = own_console(MAYRUN_PUBLIC_URL="https://mayrun.example").environment

    checked = mayrun(environment, "check", "--deploy", "--fail-level", "WARNING")

    assert "no issues (0 silenced)" in checked.stdout, checked.stderr


@pytest.mark.parametrize("ending", ["/a b", "/mayrun?team=1"])
def test_a_public_url_that_cannot_be_served_is_refused(console, ending):
    public = {"MAYRUN_PUBLIC_URL": f"https://mayrun.example{ending}"}

    ran = mayrun(console.environment | public, "team", "list")

    assert ran.stderr.startswith("Error: MAYRUN_PUBLIC_URL: ")
