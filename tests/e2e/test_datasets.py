"""A dataset, from the operator's command to the code that reads it."""

import asyncio

import pytest

from mayrun import MayrunError

pytestmark = pytest.mark.slow

TOTAL = "import pandas as pd\nprint(pd.read_csv('datasets/{}/2026/a.csv').amount.sum())"


@pytest.fixture
def exports(tmp_path):
    (tmp_path / "exports/2026").mkdir(parents=True)
    (tmp_path / "exports/2026/a.csv").write_text("region,amount\nnorth,40\nsouth,2\n")
    (tmp_path / "exports/helper.py").write_text("ANSWER = 7\n")
    return tmp_path / "exports"


async def test_code_reads_its_sessions_version_until_the_grant_is_revoked(team, exports):
    name, console, admin = team.name, team.console, f"/admin/{team.name}/"
    console.succeed("dataset", "add", name, exports, "--team", team.name)
    async with team.session(datasets=[name]) as session:
        (exports / "2026/a.csv").write_text("region,amount\nnorth,1\n")
        assert f"may read it: {team.name}." in console.succeed("dataset", "add", name, exports)

        result = await session.run(TOTAL.format(name))

        assert result.output.strip() == "42"
        assert "'2026/a.csv'" in session.instructions
        rows = map(str.split, console.succeed("dataset", "list", "--versions").splitlines())
        newer, older = (row[1] for row in rows if row[0] == name)
        for page, version in {result.url: older, session.url: older, admin: newer}.items():
            assert version in (await team.admin.get(page)).text
        console.succeed("dataset", "revoke", name, "--team", team.name)
        assert (await session.run("print(1)")).status == "refused"
    with pytest.raises(MayrunError, match="has no dataset"):
        async with team.session(datasets=name):
            pass


async def test_a_datasets_module_is_imported_once_a_person_approves(team, exports):
    team.console.succeed("dataset", "add", "code", exports, "--team", team.name)
    code = "from datasets.code import helper\nprint(helper.ANSWER)"
    async with team.session(datasets=["code"]) as session:
        running = asyncio.create_task(session.run(code))
        page = await team.reviewer.get(f"/requests/{await team.request_that_is('pending')}/")
        await team.approve_next()

        assert "Analysis reads no file of a dataset" in page.text
        assert (await running).output.strip() == "7"


async def test_an_input_in_a_datasets_place_is_refused(team, exports, tmp_path):
    team.console.succeed("dataset", "add", "place", exports, "--team", team.name)
    (tmp_path / "datasets/place").mkdir(parents=True)
    (tmp_path / "datasets/place/a.csv").write_text("1")

    with pytest.raises(MayrunError, match="in the way of the dataset"):
        async with team.session(datasets=["place"], inputs=[tmp_path / "datasets"]):
            pass


def test_a_backup_has_the_datasets(own_console, exports, tmp_path):
    first, second = own_console(), own_console()
    first.succeed("dataset", "add", "sales", exports, "--confidential")
    first.succeed("backup", tmp_path / "backup")

    second.run_alone("restore", tmp_path / "backup")

    assert second.succeed("dataset", "list") == first.succeed("dataset", "list")
    second.succeed("audit", "verify")
